"""Random rooms, noise, microphones and lines, so that the channel tells nothing about the label.

Each function takes a batch of waveforms (batch, samples) on any device and draws afresh for each.
"""

import torch
from torch import Tensor
from torch.fft import irfft, rfft, rfftfreq
from torch.nn.functional import avg_pool1d, interpolate, pad

from vocaps.audio import SAMPLE_RATE

_ROOM_SAMPLES = 12_000


def uniform(like: Tensor, low: float, high: float) -> Tensor:
    """One draw per clip, shaped to broadcast against `like`."""
    return torch.empty(len(like), *[1] * (like.ndim - 1), device=like.device).uniform_(low, high)


def sometimes(chance: float, changed: Tensor, original: Tensor | float) -> Tensor:
    return torch.where(uniform(changed, 0, 1) < chance, changed, original)


def from_decibels(level: Tensor) -> Tensor:
    return 10 ** (level / 20)


def unit_level(waves: Tensor) -> Tensor:
    return waves * (waves.square().mean(1, keepdim=True) + 1e-20).rsqrt()


def smooth_curves(like: Tensor, knots: int, size: int) -> Tensor:
    """(batch, size): straight lines between `knots` standard normal values."""
    values = torch.randn(len(like), 1, knots, device=like.device)
    return interpolate(values, size, mode="linear", align_corners=True)[:, 0]


def _hertz(size: int, device: torch.device) -> Tensor:
    return rfftfreq(size, 1 / SAMPLE_RATE, device=device)


def _tone_colour(like: Tensor, size: int, spread_db: Tensor) -> Tensor:
    """A smooth random frequency response, with its detail spread as hearing's is."""
    position = torch.log1p(_hertz(size, like.device) / 300)
    return from_decibels(spread_db * smooth_curves(like, 9, 256))[:, (position / position[-1] * 255).long()]


def coloured_noise(like: Tensor) -> Tensor:
    """Noise of unit level, from rumble to hiss."""
    size = like.shape[1]
    slope = (_hertz(size, like.device) + 60) ** uniform(like, -1.1, 0.2)
    return unit_level(irfft(rfft(torch.randn_like(like)) * slope * _tone_colour(like, size, uniform(like, 0, 6)), size))


def dry_out(waves: Tensor, lengths: Tensor) -> Tensor:
    """Take away steady noise and some reverberation, as a studio or a phone's noise suppressor would.

    Without this, a corpus recorded at one gain teaches that a clean recording means a loud emotion.
    """
    window = torch.hann_window(512, device=waves.device)
    spectra = torch.stft(waves, 512, 256, window=window, return_complex=True)
    power = spectra.real**2 + spectra.imag**2
    smooth = avg_pool1d(power, 3, 1, 1)
    frames = torch.arange(power.shape[2], device=waves.device)
    inside = (frames > 0) & (frames < (lengths // 256 - 1).clamp(min=2)[:, None, None])
    floor = torch.where(inside, smooth, torch.inf).amin(2, keepdim=True)
    floor = avg_pool1d(floor.transpose(1, 2), 9, 1, 4).transpose(1, 2)
    echo = pad(smooth, (4, -4)) * uniform(power, 0, 0.25)
    gain = 1 / (1 + ((floor * uniform(power, 4, 30) + echo) / (smooth + 1e-20)).clamp(max=1e3) ** 2)
    gain = torch.maximum(gain, from_decibels(uniform(power, -30, -10)))
    return torch.istft(spectra * gain, 512, 256, window=window, length=waves.shape[1])


def reverberate(waves: Tensor) -> Tensor:
    """A room with a decay time of 0.15 to 1 s, heard from near or far."""
    seconds = torch.arange(_ROOM_SAMPLES, device=waves.device) / SAMPLE_RATE
    noise = torch.randn(len(waves), _ROOM_SAMPLES, device=waves.device)
    decay = from_decibels(-60 * seconds / uniform(waves, 0.15, 1.0))
    # Walls soak up the treble sooner than the bass.
    dull = avg_pool1d(noise.unsqueeze(1), 7, 1, 3)[:, 0]
    tail = (noise * decay ** uniform(waves, 1, 2) + dull * decay * uniform(waves, 0, 2)) * (seconds > 0.002)
    response = tail / tail.norm(dim=1, keepdim=True) * from_decibels(uniform(waves, -10, 14))
    response[:, 0] = 1
    size = -(-(waves.shape[1] + _ROOM_SAMPLES) // 4096) * 4096
    return irfft(rfft(waves, size) * rfft(response, size), size)[:, : waves.shape[1]]


def add_noise(waves: Tensor, lengths: Tensor, backgrounds: Tensor | None, lowest_snr_db: float) -> Tensor:
    noise = coloured_noise(waves)
    if backgrounds is not None:
        noise = sometimes(0.35, unit_level(backgrounds), noise)
    level = (waves.square().sum(1) / lengths).sqrt().unsqueeze(1)
    return waves + noise * level * from_decibels(-uniform(waves, lowest_snr_db, 35))


def microphone(waves: Tensor) -> Tensor:
    """An uneven response; at times a narrow band, overload or a telephone line's companding."""
    size = waves.shape[1]
    hertz, never = _hertz(size, waves.device), torch.zeros_like(waves[:, :1])
    telephone = uniform(waves, 0, 1) < 0.2
    low = torch.where(telephone, uniform(waves, 30, 380), sometimes(0.4, uniform(waves, 30, 200), never + 1))
    high = torch.where(telephone, uniform(waves, 3300, 3900), sometimes(0.25, uniform(waves, 4000, 7800), 2e4))
    band = (1 + (low / (hertz + 1)) ** uniform(waves, 4, 12)).rsqrt() * torch.sigmoid((high - hertz) / 50)
    waves = irfft(rfft(waves) * band * _tone_colour(waves, size, uniform(waves, 0, 5)), size)
    waves = waves / (waves.abs().amax(1, keepdim=True) + 1e-20)
    waves = sometimes(0.12, torch.tanh(waves * uniform(waves, 1, 4)), waves)
    return sometimes(0.15, waves * (1 + torch.randn_like(waves) * uniform(waves, 0.005, 0.04)), waves)


def random_channel(waves: Tensor, lengths: Tensor, backgrounds: Tensor | None = None, strength: float = 1.0) -> Tensor:
    """All of the above, each at a chance in proportion to `strength`."""
    waves = sometimes(0.4 * strength, dry_out(waves, lengths), waves)
    waves = sometimes(0.45 * strength, reverberate(waves), waves)
    waves = sometimes(0.5 * strength, add_noise(waves, lengths, backgrounds, 6), waves)
    return sometimes(0.85 * strength, microphone(waves), waves)
