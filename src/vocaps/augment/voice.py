"""Random changes of voice, pace and codec, made on power spectrograms (batch, frequency bins, frames)."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from vocaps.augment.channel import smooth_curves, sometimes, uniform

MAX_STRETCH = 1.2


def _resample(values: Tensor, axis: int, rate: Tensor, size: int) -> Tensor:
    """Read `size` positions along `axis`, `rate` apart, between the neighbours and never past the end."""
    shape = [1, 1, 1]
    shape[axis] = size
    positions = (torch.arange(size, device=values.device).view(shape) * rate).clamp(max=values.shape[axis] - 1.001)
    below = positions.long()
    target = list(values.shape)
    target[axis] = size
    lower, upper = (values.gather(axis, (below + step).expand(target)) for step in (0, 1))
    return lower.lerp(upper, positions - below)


def random_voice(power: Tensor, frames: Tensor, spread: float) -> tuple[Tensor, Tensor]:
    """Shift pitch and formants, partly apart, and change the pace. Gives the new frame counts too.

    `spread` is the largest shift, as a natural logarithm.
    """
    levels = (power + 1e-9 * power.mean((1, 2), keepdim=True) + 1e-30).log()
    envelope = avg_pool2d(levels, (11, 1), 1, (5, 0), count_include_pad=False)
    pitch = sometimes(0.8, uniform(power, -spread, spread), 0)
    formants = 0.6 * pitch + sometimes(0.8, uniform(power, -spread, spread) / 3, 0)
    bins = power.shape[1]
    levels = _resample(envelope, 1, formants.exp(), bins) + _resample(levels - envelope, 1, pitch.exp(), bins)
    pace = sometimes(0.7, uniform(power, -spread, spread).exp().clamp(min=1 / MAX_STRETCH), 1)
    size = int(power.shape[2] * min(MAX_STRETCH, 1 + 1.1 * spread)) // 4 * 4
    frames = ((frames / pace.flatten()).long().clamp(4, size)) // 4 * 4
    return _resample(levels, 2, pace, size).exp(), frames


def roughen(power: Tensor) -> Tensor:
    """Drifting gain, a compressor or expander, and the uneven bands that a lossy codec leaves."""
    loudness = power.mean(1, keepdim=True)
    relative = avg_pool2d(loudness, (1, 9), 1, (0, 4)) / (loudness.mean(2, keepdim=True) + 1e-30)
    power = sometimes(0.4, power * (relative + 1e-3) ** uniform(power, -0.3, 0.3), power)
    power = sometimes(0.3, power * (0.5 * smooth_curves(power, 5, power.shape[2])).exp().unsqueeze(1), power)
    bands = torch.randn(len(power), 1, 24, power.shape[2] // 2, device=power.device)
    ripple = interpolate(bands, power.shape[1:])[:, 0] * uniform(power, 0, 0.5)
    return sometimes(0.3, power * ripple.exp(), power)
