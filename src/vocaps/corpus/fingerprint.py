"""Sketches of a clip's sound, by which its copies are found.

A fingerprint survives re-encoding, resampling, gain and added silence. A contour survives augmentation.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from vocaps.audio import SAMPLE_RATE
from vocaps.features.spectrum import power_spectra

_FRAMES, _WINDOW = 33, 1024
_BAND_STARTS = (np.geomspace(250, 3400, 10) * _WINDOW / SAMPLE_RATE).astype(int)  # What a telephone keeps.
# Counted against the bits that are set, about half of them, since digital silence sets none and is alike
# in every clip. Two takes of one sentence by one actor differ by more.
_MAX_DIFFERING_SHARE = 0.345
_SPAN_TOLERANCE = 0.06

_CONTOUR_FRAMES = 128
_HARMONIC_BINS = slice(2, 48)  # Up to 750 Hz.
# Cosines. Two takes of one word by one speaker can come near the first, and the second tells apart tones of one shape.
_MIN_LOUDNESS_MATCH, _MIN_PITCH_MATCH = 0.94, 0.6
_SAME_LENGTH_SECONDS = 0.002


def fingerprint(samples: np.ndarray) -> str:
    """Eight hex digits for the length of the loud part, then 256 bits for how its spectrum moves."""
    # Smoothing first keeps the span from depending on the treble, which codecs drop.
    centred = np.convolve(samples - samples.mean(), np.ones(4, np.float32), "same")
    energy = np.cumsum(centred**2, dtype=np.float64)
    first, last = np.searchsorted(energy, energy[-1] * np.array([0.01, 0.99]))
    power = power_spectra(samples, np.linspace(first, last, _FRAMES).astype(int), _WINDOW, _WINDOW)
    bands = np.add.reduceat(power, _BAND_STARTS, axis=1)[:, :-1]
    levels = np.log(bands + 1e-5 * bands.max() + 1e-30)
    return f"{last - first:08x}" + np.packbits(np.diff(np.diff(levels, axis=1), axis=0) > 0).tobytes().hex()


def same_sound(these: Sequence[str], those: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield each pair of indices whose fingerprints are of one recording."""
    if not (these and those):
        return
    spans, bits = _parse(those)
    order = np.argsort(spans, kind="stable")
    spans, bits = spans[order], bits[:, order]
    own_spans, own_bits = _parse(these)
    allowed = _MAX_DIFFERING_SHARE * np.bitwise_count(own_bits).sum(axis=0)
    firsts = np.searchsorted(spans, own_spans * (1 - _SPAN_TOLERANCE))
    stops = np.searchsorted(spans, own_spans / (1 - _SPAN_TOLERANCE), "right")
    for index, (first, stop) in enumerate(zip(firsts, stops, strict=True)):
        differing = np.bitwise_count(bits[:, first:stop] ^ own_bits[:, index, None]).sum(axis=0, dtype=np.uint16)
        for offset in np.flatnonzero(differing < allowed[index]):
            yield index, int(order[first + offset])


def _parse(fingerprints: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    bits = np.frombuffer(bytes.fromhex("".join(text[8:] for text in fingerprints)), np.uint64)
    return np.array([int(text[:8], 16) for text in fingerprints]), bits.reshape(-1, 4).T.copy()


def contour(samples: np.ndarray) -> bytes:
    """How the loudness bends over the whole clip, then where its lowest harmonics lie, as signed bytes."""
    centres = np.linspace(0, len(samples), _CONTOUR_FRAMES + 2).astype(int)
    power = power_spectra(samples - samples.mean(), centres, _WINDOW, _WINDOW).astype(np.float64)
    loudness = power.sum(axis=1)
    bends = np.diff(np.sqrt(np.maximum(loudness - np.quantile(loudness, 0.1), 0)), 2)
    spectrum = np.sqrt(power[:, _HARMONIC_BINS].sum(axis=0))
    parts = (bends, 2 * spectrum[3:-3] - spectrum[:-6] - spectrum[6:])
    return np.concatenate([127 * part / (np.abs(part).max() + 1e-30) for part in parts]).astype(np.int8).tobytes()


def same_take(contours: Sequence[bytes], durations: Sequence[float]) -> Iterator[tuple[int, int]]:
    """Yield each pair of indices that are one take, perhaps with noise added or its formants shifted."""
    order = np.argsort(durations, kind="stable")
    seconds = np.asarray(durations)[order]
    values = np.frombuffer(b"".join(contours), np.int8).reshape(len(order), -1)[order].astype(np.float32)
    bends, harmonics = (
        part / (np.linalg.norm(part, axis=1, keepdims=True) + 1e-9) for part in np.hsplit(values, [_CONTOUR_FRAMES])
    )
    for index, stop in enumerate(np.searchsorted(seconds, seconds + _SAME_LENGTH_SECONDS, "right")):
        for other in index + 1 + np.flatnonzero(bends[index + 1 : stop] @ bends[index] > _MIN_LOUDNESS_MATCH):
            if harmonics[other] @ harmonics[index] > _MIN_PITCH_MATCH:
                yield int(order[index]), int(order[other])
