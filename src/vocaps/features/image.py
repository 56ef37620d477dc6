"""A clip as a square image: one row per feature, with the hop set so that the frames span the clip or its loop."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from vocaps import audio
from vocaps.errors import require_extra
from vocaps.features.settings import LINEAR_BANDS, MEL_BANDS, PRAAT_STEP_SECONDS, FeatureSettings
from vocaps.features.spectrum import mel_filters, power_spectra

if TYPE_CHECKING:
    import parselmouth

WINDOW = 512
FFT_SIZE = 1024
"""The smallest power of two at which none of the 260 mel bands is empty."""

MAX_SECONDS = 3600

_RANGE_DB = 80
_EXCERPT_STEPS = 20  # On each side of a frame: Praat's longest window, and context for its pitch tracker.
_MODEL_LEVEL = 0.1


@dataclass(frozen=True)
class Features:
    values: np.ndarray
    """(rows, frames), float32 and finite."""
    rows: tuple[str, ...]
    times: np.ndarray
    """The centre of each frame, in seconds."""


def extract(source: audio.Source, settings: FeatureSettings | str = "melspec_f0_other") -> Features:
    """One of the papers' feature sets for a recording.

    Raises:
        AudioError: the source cannot be read.
        MissingExtraError: the set needs Praat, which is not installed.
    """
    return _extract(
        audio.read(source, MAX_SECONDS), FeatureSettings(settings) if isinstance(settings, str) else settings
    )


def model_input(samples: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """The image that a network is given, in training and in use: that of the utterance at a fixed level."""
    centred = samples - samples.mean()
    return _extract(centred * np.float32(_MODEL_LEVEL / (centred.std() + 1e-12)), settings).values


def praat_sound(samples: np.ndarray, pitch_floor: float) -> parselmouth.Sound:
    """Samples for Praat, lengthened with silence if they are shorter than its longest window."""
    require_extra("train", "Praat's pitch and formant analysis")
    import parselmouth

    shortest = round(max(0.1, 7 / pitch_floor) * audio.SAMPLE_RATE)
    return parselmouth.Sound(np.pad(samples, (0, max(0, shortest - len(samples)))), audio.SAMPLE_RATE)


def frame_positions(length: int, settings: FeatureSettings) -> np.ndarray:
    """The centre of each of the image's frames, in a clip of `length` samples."""
    frames, length = len(settings.rows), max(length, 1)
    return (np.arange(frames) + 0.5) * max(length, settings.loop_seconds * audio.SAMPLE_RATE) / frames % length


def in_clip_order(values: np.ndarray, length: int, settings: FeatureSettings) -> np.ndarray:
    """From a row for each equal part of the image, a row for each equal part of the clip, which a loop repeats."""
    positions, parts = frame_positions(length, settings), len(values)
    frames = np.histogram2d(positions / length, np.linspace(0, 1, len(positions)), parts, [(0, 1), (0, 1)])[0]
    return frames / frames.sum(axis=1, keepdims=True).clip(min=1) @ values


def _extract(samples: np.ndarray, settings: FeatureSettings) -> Features:
    frames, positions = len(settings.rows), frame_positions(len(samples), settings)
    times = positions / audio.SAMPLE_RATE
    power = power_spectra(samples, positions.astype(int), WINDOW, FFT_SIZE)
    if settings.name == "spectrogram":
        # Up to 4 kHz, where 128 bands are narrow enough to show the harmonics of the voice.
        bands = power[:, 1 : FFT_SIZE // 4 + 1].reshape(frames, LINEAR_BANDS, -1).mean(axis=2)
    else:
        bins, weights = _mel_filters()
        bands = np.einsum("bwf,bw->fb", np.ascontiguousarray(power.T)[bins], weights)
    levels = 10 * np.log10(bands.T + 1e-20)
    parts = [np.maximum(levels, levels.max() - _RANGE_DB)]
    if settings.needs_praat:
        excerpts, moved = _excerpts(samples, positions)
        sound, sound_times = praat_sound(excerpts, settings.pitch_floor), moved / audio.SAMPLE_RATE
        hop_seconds = max(len(samples) / audio.SAMPLE_RATE, settings.loop_seconds, 1e-3) / frames
        from vocaps.features.prosody import pitch_rows
        from vocaps.features.vocal_tract import vocal_tract_rows

        parts.append(pitch_rows(sound, sound_times, hop_seconds, settings))
        if "intensity" in settings.rows:
            parts.append(vocal_tract_rows(sound, sound_times, power, settings))
    return Features(np.concatenate(parts, dtype=np.float32), settings.rows, times)


def _excerpts(samples: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a long recording, only what lies around `positions`, and where they are in that.

    Praat's time and memory grow with all that it is given. Its frames stay where they were, since whole steps are
    left out, and so does its threshold of silence, since the peak is kept.
    """
    step = round(PRAAT_STEP_SECONDS * audio.SAMPLE_RATE)
    if len(samples) < 2 * _EXCERPT_STEPS * step * len(positions):
        return samples, positions
    kept = np.zeros(len(samples) // step + 1, bool)
    for centre in np.append(positions, [samples.argmax(), samples.argmin(), len(samples)]).astype(int) // step:
        kept[max(centre - _EXCERPT_STEPS, 0) : centre + _EXCERPT_STEPS] = True
    left_out = step * np.cumsum(~kept)[positions.astype(int) // step]
    return samples[kept.repeat(step)[: len(samples)]], positions - left_out


@cache
def _mel_filters() -> tuple[np.ndarray, np.ndarray]:
    """Each band's few bins and their weights. A dense product would wake BLAS threads, which then spin."""
    filters = mel_filters(MEL_BANDS, FFT_SIZE).T
    bins = np.argsort(-filters, axis=1)[:, : np.count_nonzero(filters, axis=1).max()]
    return bins, np.take_along_axis(filters, bins, axis=1)
