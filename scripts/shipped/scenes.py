"""Putting clean speech in measured rooms, recorded backgrounds and other people's microphones."""

from collections.abc import Callable, Sequence
from pathlib import Path

import data
import numpy as np
import torch
from torch import Tensor
from torch.fft import irfft, rfft

from vocaps import audio
from vocaps.augment import channel
from vocaps.augment.channel import from_decibels, sometimes, uniform, unit_level

_ROOM_SAMPLES = 12_000


def batch_of(waves: Sequence[np.ndarray], size: int) -> tuple[Tensor, Tensor]:
    """The waves with zeros after them, and their lengths."""
    batch = np.zeros((len(waves), size), np.float32)
    for row, wave in zip(batch, waves, strict=True):
        row[: len(wave)] = wave
    return torch.from_numpy(batch), torch.tensor([len(wave) for wave in waves])


def replay(samples: np.ndarray, start: float, speed: float, size: int) -> np.ndarray:
    """`size` samples from `start` at another speed, silent outside the recording."""
    first, stop = max(0, int(start)), min(len(samples), int(start + speed * size) + 2)
    if stop <= first:
        return np.zeros(size, np.float32)
    return np.interp(start + speed * np.arange(size), np.arange(first, stop), samples[first:stop], 0, 0).astype("f4")


class Scenes:
    """Like `channel.random_channel`, but on a CPU it computes each effect only for the clips that get it."""

    def __init__(self, corpora: Path) -> None:
        self._rooms = batch_of([room[:_ROOM_SAMPLES] for room in data.rooms(corpora)], _ROOM_SAMPLES)[0]
        sounds = [audio.read(path) for path in data.nonspeech(corpora, kept_aside=False)]
        ambience = [audio.read(path) for path in data.ambience(corpora, kept_aside=False)]
        self._backgrounds = [torch.from_numpy(np.concatenate(kind)) for kind in (sounds, ambience)]

    def __call__(self, waves: Tensor, lengths: Tensor, strength: float = 1.0, lowest_snr_db: float = 6) -> Tensor:
        effects: tuple[tuple[float, Callable[[Tensor, Tensor], Tensor]], ...] = (
            (0.3, channel.dry_out),
            (0.15, lambda part, _: channel.reverberate(part)),
            (0.3, lambda part, _: self.in_a_room(part)),
            (0.5, lambda part, sizes: channel.add_noise(part, sizes, self.background(part), lowest_snr_db)),
            (0.85, lambda part, _: channel.microphone(part)),
            (0.2, lambda part, _: _coarsely_quantised(part)),
        )
        waves = waves.clone()
        for chance, effect in effects:
            if len(chosen := torch.nonzero(torch.rand(len(waves)) < chance * strength)[:, 0]):
                waves[chosen] = effect(waves[chosen], lengths[chosen])
        return waves

    def in_a_room(self, waves: Tensor) -> Tensor:
        """A measured room, heard from where it was measured or from nearer."""
        responses = self._rooms[torch.randint(len(self._rooms), (len(waves),))]
        responses = responses / responses.norm(dim=1, keepdim=True)
        responses[:, 8] += sometimes(0.6, uniform(waves, 0, 2.5), 0)[:, 0]
        size = -(-(waves.shape[1] + _ROOM_SAMPLES) // 4096) * 4096
        return irfft(rfft(waves, size) * rfft(responses, size), size)[:, : waves.shape[1]]

    def background(self, like: Tensor) -> Tensor:
        sources = [self._backgrounds[kind] for kind in torch.randint(2, (len(like),))]
        starts = [int(torch.randint(len(source) - like.shape[1], ())) for source in sources]
        return unit_level(torch.stack([one[at : at + like.shape[1]] for one, at in zip(sources, starts, strict=True)]))


def _coarsely_quantised(waves: Tensor) -> Tensor:
    """As when a very quiet recording is saved in 16 bits."""
    step = waves.abs().amax(1, keepdim=True) * from_decibels(uniform(waves, -60, -26)) + 1e-20
    return (waves / step).round() * step
