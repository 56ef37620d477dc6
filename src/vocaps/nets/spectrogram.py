"""A spectrogram inside the graph, so that a model file takes samples and training cannot drift from use."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d

from vocaps.audio import SAMPLE_RATE
from vocaps.features.spectrum import NYQUIST_HZ, hann, mel_filters


def time_mask(lengths: Tensor, size: int) -> Tensor:
    """(batch, size): True on each clip's own steps, False on its padding."""
    return torch.arange(size, device=lengths.device) < lengths.unsqueeze(1)


class Spectrogram(nn.Module):
    """Power spectra by convolution, which ONNX Runtime does faster than its STFT at these sizes."""

    basis: Tensor
    filters: Tensor

    def __init__(self, window: int, hop: int, bands: int, top_hz: float = NYQUIST_HZ) -> None:
        super().__init__()
        self.hop, self.padding = hop, (window - hop) // 2
        bins = round(top_hz * window / SAMPLE_RATE)
        waves = np.fft.rfft(np.eye(window)).T[:bins]
        basis = np.concatenate([waves.real, waves.imag]) * hann(window)
        basis -= basis.mean(axis=1, keepdims=True)  # Deaf to a DC offset.
        filters = mel_filters(bands, window)[:bins]
        filters = filters[:, filters.any(axis=0)]
        self.register_buffer("basis", torch.tensor(basis[:, None], dtype=torch.float32), persistent=False)
        self.register_buffer("filters", torch.tensor(filters.T.copy()), persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        """(batch, samples) to (batch, frequency bins, samples // hop)."""
        parts = conv1d(samples.unsqueeze(1), self.basis, stride=self.hop, padding=self.padding)
        real, imaginary = (parts * parts).chunk(2, 1)
        return real + imaginary

    def mel(self, power: Tensor) -> Tensor:
        """(batch, frequency bins, frames) to (batch, bands, frames)."""
        return self.filters @ power
