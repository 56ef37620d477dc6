"""A frozen encoder's output for each view of an example, cached so that it serves every epoch and every fold."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vocaps.augment.channel import random_channel
from vocaps.augment.voice import random_voice, roughen
from vocaps.cache import cache_path, digest, save_array, source_digest
from vocaps.inference.vad import STEP
from vocaps.nets.transfer import FRAMES_PER_STEP, HOP, TransferNetwork
from vocaps.progress import track
from vocaps.training.dataset import padded
from vocaps.training.examples import Example
from vocaps.training.recipes import AugmentConfig

_SOURCES = "augment", "nets", "training/dataset.py", "training/encoder_cache.py", "training/fitting"
_BATCH_STEPS = 800


class View(NamedTuple):
    example: Example
    number: int = 0
    """0 is the example as it is, and the others are augmented."""


def spectrograms(
    network: TransferNetwork, waves: Sequence[np.ndarray], augment: AugmentConfig | None = None
) -> tuple[Tensor, Tensor]:
    """Power spectrograms, augmented if `augment` is given, and each one's number of frames."""
    batch, lengths = padded(waves, 4 * STEP, network.tap_means.device)
    if augment is None:
        return network.spectrogram(batch), lengths // HOP
    batch = random_channel(batch, lengths, strength=augment.channel)
    power, frames = random_voice(roughen(network.spectrogram(batch)), lengths // HOP, augment.voice)
    return power[:, :, : int(frames.max())], frames


def weights_digest(weights: Iterable[Tensor]) -> str:
    hashed = hashlib.sha256()
    for weight in weights:
        hashed.update(weight.detach().cpu().contiguous().numpy().data)
    return hashed.hexdigest()


class EncoderCache:
    """Freezes the network's encoder.

    `keep` takes the network, a batch's hidden states and each clip's number of steps, and gives what to store for each.
    """

    def __init__(
        self, network: TransferNetwork, augment: AugmentConfig, keep: Callable[[Any, Tensor, Tensor], Iterable[Tensor]]
    ) -> None:
        self._network, self._augment, self._keep = network, augment, keep
        weights = weights_digest(network.encoder.requires_grad_(False).state_dict().values())
        layout = network.shape, network.settings.lower_layers, network.settings.taps, network.settings.floor
        self._key = digest(source_digest(*_SOURCES), keep.__name__, weights, layout, augment.channel, augment.voice)

    def path(self, view: View) -> Path:
        return cache_path("encoded", digest(self._key, view.example.path.stem, view.number))

    def fill(self, views: Iterable[View]) -> None:
        """Store those that are not cached yet."""
        batches: list[list[View]] = []
        missing = (view for view in views if not self.path(view).exists())
        for view in sorted(missing, key=lambda view: (view.number, view.example.steps)):
            if not batches or batches[-1][0].number != view.number or _is_full(batches[-1]):
                batches.append([])
            batches[-1].append(view)
        for batch in track(batches, "Encoding", len(batches)):
            self._store(batch)

    @torch.no_grad()
    def _store(self, views: Sequence[View]) -> None:
        torch.manual_seed(int(digest(views[0].example.key, views[0].number)[:8], 16))
        waves = [np.load(view.example.path) for view in views]
        power, frames = spectrograms(self._network, waves, self._augment if views[0].number else None)
        kept = self._keep(self._network, self._network.hidden_states(power, frames), frames // FRAMES_PER_STEP)
        for view, array in zip(views, kept, strict=True):
            save_array(self.path(view), array.half().cpu().numpy())


def _is_full(batch: Sequence[View]) -> bool:
    return len(batch) * batch[-1].example.steps >= _BATCH_STEPS
