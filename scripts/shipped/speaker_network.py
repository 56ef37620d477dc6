"""The speaker network: a small x-vector TDNN."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d

from vocaps.nets.precision import half_precision
from vocaps.nets.spectrogram import Spectrogram

BANDS, FEATURES, WIDTH = 96, 640, 96
_CHANNELS = 256


def _layer(inputs: int, kernel: int, **spacing: int) -> nn.Module:
    return nn.Sequential(nn.Conv1d(inputs, _CHANNELS, kernel, **spacing), nn.ReLU(), nn.BatchNorm1d(_CHANNELS))


class SpeakerNetwork(nn.Module):
    """Samples to a vector for every 40 ms, whose mean over any stretch is that stretch's speaker embedding."""

    def __init__(self) -> None:
        super().__init__()
        self.spectrogram = Spectrogram(window=512, hop=320, bands=BANDS)
        self.stem = nn.Sequential(nn.BatchNorm1d(BANDS), _layer(BANDS, 4, stride=2, padding=1))
        self.blocks = nn.ModuleList(_layer(_CHANNELS, 3, padding=step, dilation=step) for step in (1, 2))
        self.expand = nn.Conv1d(_CHANNELS, FEATURES, 1)
        self.project = nn.Linear(FEATURES + BANDS, WIDTH)

    def features(self, mel: Tensor) -> Tensor:
        """(batch, steps, FEATURES + BANDS). The spectrum itself comes too: a speaker keeps their microphone."""
        levels = (mel / mel.mean((1, 2), keepdim=True).clamp(min=1e-20) + 1e-4).log()
        with half_precision(mel.device, self.training):
            hidden = self.stem(levels)
            for block in self.blocks:
                hidden = hidden + block(hidden)
            hidden = self.expand(hidden).relu()
        return torch.cat([hidden.float(), avg_pool1d(levels, 2)], 1).transpose(1, 2)

    def forward(self, samples: Tensor) -> Tensor:
        return self.project(self.features(self.spectrogram.mel(self.spectrogram(samples))))
