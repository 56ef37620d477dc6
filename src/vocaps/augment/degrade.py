"""Fixed changes to a recording that should not change its label, for calibration and stress tests.

They use real codecs and a geometric room, and so differ from the random channels of training.
"""

import io
from collections.abc import Callable
from functools import cache

import numpy as np

from vocaps import audio
from vocaps.audio import SAMPLE_RATE
from vocaps.audio.encode import encode

Degradation = Callable[[np.ndarray, np.random.Generator], np.ndarray]

_SPEED_OF_SOUND = 343.0


def _through(samples: np.ndarray, container: str, codec: str, rate: int = SAMPLE_RATE, bit_rate: int = 0) -> np.ndarray:
    return audio.read(io.BytesIO(encode(samples, container, codec, rate, bit_rate)))


def _gain(decibels: float) -> Degradation:
    """As when saved in 16 bits: quiet audio gains rounding noise and loud audio clips."""
    return lambda samples, _: (samples * 10 ** (decibels / 20) * 32768).round().clip(-32768, 32767) / np.float32(32768)


def _filtered(samples: np.ndarray, response: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    size = 1 << len(samples).bit_length()
    spectrum = np.fft.rfft(samples, size) * response(np.fft.rfftfreq(size, 1 / SAMPLE_RATE) + 1e-3)
    return np.fft.irfft(spectrum, size)[: len(samples)].astype(np.float32)


def _telephone(samples: np.ndarray, _: np.random.Generator) -> np.ndarray:
    band = _filtered(samples, lambda hertz: ((1 + (300 / hertz) ** 8) * (1 + (hertz / 3400) ** 24)) ** -0.5)
    return _through(band * (0.7 / (np.abs(band).max() + 1e-12)), "wav", "pcm_mulaw", 8000)


def _noise(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """White or pink, 15 dB under the clip's mean power."""
    slope = random.choice([0, -0.5])
    noise = _filtered(random.standard_normal(len(samples)), lambda hertz: (hertz + 20) ** slope)
    return samples + noise * np.float32(samples.std() / noise.std() * 10 ** (-15 / 20))


@cache
def _room_response() -> np.ndarray:
    """Image sources in a 6 x 5 x 3 m room, heard from 2.3 m: a reverberation time of about 0.6 s."""
    sizes, talker, listener = (6.0, 5.0, 3.0), (1.7, 1.3, 1.6), (3.4, 2.8, 1.2)
    copies = np.arange(-40, 41)
    axes = [
        (np.where(copies % 2, (copies + 1) * size - source, copies * size + source) - ear) ** 2
        for size, source, ear in zip(sizes, talker, listener, strict=True)
    ]
    metres = np.sqrt(sum(np.ix_(*axes))).ravel()
    bounces = np.ravel(sum(np.ix_(*[np.abs(copies)] * 3)))
    delays = ((metres - metres.min()) / _SPEED_OF_SOUND * SAMPLE_RATE).round().astype(int)
    return np.bincount(delays, (-0.88) ** bounces / metres)[: SAMPLE_RATE * 3 // 4]


def _room(samples: np.ndarray, _: np.random.Generator) -> np.ndarray:
    padded = np.pad(samples, (0, len(_room_response())))
    wet = _filtered(padded, lambda hertz: np.fft.rfft(_room_response(), 2 * len(hertz) - 2))
    return wet * np.float32(samples.std() / wet.std())


HARMLESS: dict[str, Degradation] = {
    "gain -30 dB": _gain(-30),
    "gain +6 dB": _gain(6),
    "added silence": lambda samples, random: np.pad(samples, random.integers(SAMPLE_RATE // 2, 2 * SAMPLE_RATE, 2)),
    "MP3 at 64 kbit/s": lambda samples, _: _through(samples, "mp3", "libmp3lame", bit_rate=64_000),
    "Opus at 24 kbit/s": lambda samples, _: _through(samples, "ogg", "libopus", bit_rate=24_000),
    "100 ms cropped": lambda samples, _: samples[min(SAMPLE_RATE // 10, len(samples) // 2) :],
}
"""Changes that a listener would hardly notice: the label should stay the same."""

HARSH: dict[str, Degradation] = {"telephone line": _telephone, "noise at 15 dB": _noise, "reverberant room": _room}
"""Changes that hide some of the voice: little recall should be lost."""
