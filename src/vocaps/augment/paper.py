"""Trinh Van et al.'s two augmentations, which give a clip noisy and voice-changed copies."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from vocaps.audio import SAMPLE_RATE
from vocaps.cache import digest, save_array, source_digest
from vocaps.corpus.clip import Clip
from vocaps.features.image import praat_sound
from vocaps.parallel import ordered_map
from vocaps.progress import track

NOISE_FLOOR_RISE_DB = 11.95
FORMANT_SHIFTS = {"male": 1.1, "female": 0.909}

_FLOOR_FRAME = 400
_QUIETEST_SHARE = 0.1
_PIECE_SAMPLES = 30 * SAMPLE_RATE
_PITCH_FLOOR, _PITCH_CEILING = 75.0, 600.0


def noise_floor(samples: np.ndarray) -> float:
    """The mean power of the quietest tenth of the 25 ms frames that hold no digital silence."""
    frames = samples[: len(samples) // _FLOOR_FRAME * _FLOOR_FRAME].reshape(-1, _FLOOR_FRAME)
    sounding = np.all(frames.reshape(-1, 8, _FLOOR_FRAME // 8).any(axis=2), axis=1)
    powers = np.sort(frames[sounding].var(axis=1))
    return float(powers[: max(1, round(_QUIETEST_SHARE * len(powers)))].mean()) if len(powers) else 0.0


def add_noise(samples: np.ndarray, seed: int) -> np.ndarray:
    """Add the white noise that raises the noise floor by 11.95 dB."""
    power = noise_floor(samples) * (10 ** (NOISE_FLOOR_RISE_DB / 10) - 1)
    noisy, random = samples.copy(), np.random.default_rng(seed)
    for start in range(0, len(noisy), _PIECE_SAMPLES):
        piece = noisy[start : start + _PIECE_SAMPLES]
        piece += random.normal(0, power**0.5, len(piece)).astype(np.float32)
    return noisy


def change_voice(samples: np.ndarray, formant_shift: float, seed: int) -> np.ndarray:
    """Multiply the formant frequencies, keeping pitch and duration: Praat's "Change gender"."""
    return np.concatenate([_change_piece(piece, formant_shift, seed) for piece in _pieces(samples)])


def _pieces(samples: np.ndarray) -> Iterator[np.ndarray]:
    """Cut at quiet moments. Praat resamples by one Fourier transform of all that it is given."""
    while len(samples) > _PIECE_SAMPLES:
        powers = samples[:_PIECE_SAMPLES].reshape(-1, _FLOOR_FRAME).var(axis=1)
        first = len(powers) // 2
        cut = (first + int(powers[first:].argmin())) * _FLOOR_FRAME + _FLOOR_FRAME // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


def _change_piece(samples: np.ndarray, formant_shift: float, seed: int) -> np.ndarray:
    sound = praat_sound(samples, _PITCH_FLOOR)
    from parselmouth import PraatWarning, praat

    praat.run(f"random_initializeWithSeedUnsafelyButPredictably ({seed})")
    with warnings.catch_warnings(action="ignore", category=PraatWarning):  # A whisper has no pitch to keep.
        changed = praat.call(sound, "Change gender", _PITCH_FLOOR, _PITCH_CEILING, formant_shift, 0.0, 1.0, 1.0)
    kept = changed.values[0, : len(samples)].astype(np.float32)
    return np.pad(kept, (0, len(samples) - len(kept)))


def variants(samples: np.ndarray, sex: str | None, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each copy with its name: three, or five where the sex is unknown and the voice moves both ways."""
    voices = chain([samples], (change_voice(samples, shift, seed) for shift in _shifts(sex)))
    copies = (copy for index, voice in enumerate(voices) for copy in (voice, add_noise(voice, seed + index)))
    next(copies)
    return zip(variant_names(sex), copies, strict=True)


def with_augmented_copies(clips: Sequence[Clip]) -> list[Clip]:
    """The clips and their copies, which are made on all cores and cached."""
    missing = [clip for clip in clips if not all(copy.samples_path.exists() for copy in augmented_copies_of(clip))]
    for _ in track(ordered_map(_store_copies, missing, processes=True), "Augmenting", len(missing)):
        pass
    return [member for clip in clips for member in (clip, *augmented_copies_of(clip))]


def augmented_copies_of(clip: Clip) -> list[Clip]:
    names, code = variant_names(_sex(clip)), source_digest("audio", "augment/paper.py", "features/image.py")
    return [replace(clip, origin=clip.key, variant=name, key=digest(clip.key, name, names, code)) for name in names]


def _sex(clip: Clip) -> str | None:
    # The paper grows EMO-DB six-fold, which takes both shifts for every speaker.
    return None if clip.corpus == "emodb" else clip.sex


def _shifts(sex: str | None) -> list[float]:
    return [FORMANT_SHIFTS[sex]] if sex else list(FORMANT_SHIFTS.values())


def variant_names(sex: str | None) -> list[str]:
    return ["noisy", *(f"formants{shift}{noise}" for shift in _shifts(sex) for noise in ("", "-noisy"))]


def _store_copies(clip: Clip) -> None:
    made = variants(clip.read(), _sex(clip), int(clip.key[:7], 16))
    for copy, (_, samples) in zip(augmented_copies_of(clip), made, strict=True):
        save_array(copy.samples_path, samples)
