"""Removing crosstalk: one channel's sound in another's microphone, or its echo on the line.

The speech detector ignores level, so it would take a faint leak for speech. As in an echo canceller, a leak is found
by GCC-PHAT, its linear part is subtracted, and what remains of it (reverberation, a codec's noise) is suppressed.
"""

from collections.abc import Iterable, Iterator
from itertools import permutations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_HOP = 512  # 32 ms.
_WINDOW = np.sin(np.pi * (np.arange(2 * _HOP) + 0.5) / (2 * _HOP)).astype(np.float32)
_BAND = 16
"""Bins that share one gain."""
_BINS = 256  # Up to 4 kHz, where a leak that is left over can be heard.
_SPEECH = slice(8, 232)  # 125 to 3600 Hz, which a telephone keeps.
_TINY = np.float32(1e-14)

# Each piece is judged afresh, since people and their microphones move.
_PIECE, _CONTEXT = 480 * _HOP, 32 * _HOP

_MIN_LOSS = 10.0
"""A leak has at most a tenth of its source's power. Channels that are closer than that are one sound in stereo."""
_MAX_GAIN = 0.25
"""The same limit for one frequency. Without it, a voice could be explained by its own leak, and removed."""
_DELAYS = np.arange(-1, 14)
"""Where to look for a leak, in hops: up to 0.4 s after its source."""
_MIN_PEAK, _MIN_COHERENCE = 7.0, 1.5  # Unrelated voices reach about 5 and 1.
_MIN_FRAMES, _MAX_FRAMES = 4, 96  # To estimate from.

_LAGS = np.arange(29, -3, -1)
"""The hops after its source in which a leak may sound: reverberation lasts up to a second."""
_CELLS, _ROUNDS = 3000, 10
_MARGIN = 8.0
"""How many times the predicted power a channel's own sound must have, to be told from the leak."""
_MIN_OWN_SHARE, _MIN_AUDIBLE_SHARE = 0.35, 0.05
_HOLD = 4
"""Frames kept on each side of a channel's own sound, for its weak beginning and end."""


def remove_crosstalk(blocks: Iterable[tuple[int, np.ndarray]]) -> Iterator[tuple[int, np.ndarray]]:
    """Blocks (position, samples shaped (channels, n)) without leaks. A channel that has none stays as it is."""
    held: list[np.ndarray] = []
    first = start = end = 0  # `held` runs from `first` to `end`, and has been given out up to `start`.
    for position, samples in blocks:
        if held and (position != end or len(samples) != len(held[0])):
            yield start, _cleaned(np.concatenate(held, axis=1))[:, start - first :]
            held = []
        if len(samples) == 1:
            yield position, samples
            continue
        if not held:
            first = start = position
        held.append(samples)
        end = position + samples.shape[1]
        # Half a piece stays behind, so that the last piece is long enough to learn from.
        while end - start >= _PIECE + _PIECE // 2:
            joined = held[0] if len(held) == 1 else np.concatenate(held, axis=1)
            stop = start + _PIECE - first
            yield start, _cleaned(joined[:, : stop + _CONTEXT])[:, start - first : stop]
            start += _PIECE
            held, first = [joined[:, stop - _CONTEXT :]], start - _CONTEXT
    if held:
        yield start, _cleaned(np.concatenate(held, axis=1))[:, start - first :]


def _cleaned(samples: np.ndarray) -> np.ndarray:
    spectra = [_stft(channel) for channel in samples]
    powers = [_power(spectrum[:, :_BINS]) for spectrum in spectra]
    leaks: dict[int, dict[int, int]] = {}
    for source, target in permutations(range(len(samples)), 2):
        if (delay := _leak_delay(spectra[source], spectra[target])) is not None:
            leaks.setdefault(target, {})[source] = delay

    def cancelled(target: int, references: np.ndarray) -> np.ndarray:
        residual = spectra[target]
        for source, delay in leaks[target].items():
            residual = _cancel(residual, _stft(references[source], delay))
        return residual

    references, cleaned = samples.copy(), samples.copy()
    if any(source in leaks for sources in leaks.values() for source in sources):
        # Otherwise, subtracting a channel would bring in what has leaked into it, such as the target's own echo.
        for target in leaks:
            references[target] = _istft(cancelled(target, references), samples.shape[1])
    for target, delays in leaks.items():
        residual = cancelled(target, references)
        _suppress(spectra[target], residual, np.stack([powers[source] for source in delays]), list(delays.values()))
        cleaned[target] = _istft(residual, samples.shape[1])
    return cleaned


def _leak_delay(source: np.ndarray, target: np.ndarray) -> int | None:
    """By how many samples the target follows the source, if it does so where the source is much the louder."""
    level, target_level = _level(source), _level(target)
    frames = _much_louder(level, target_level)
    if len(frames) < _MIN_FRAMES:
        return None
    later = np.clip(frames + _DELAYS[:, None], 0, len(target) - 1)
    said, heard = source[frames, _SPEECH], target[later, _SPEECH]
    said_size, heard_size = np.abs(said) + _TINY, np.abs(heard) + _TINY
    used = (said_size > _MIN_LOSS**0.5 * heard_size) & (level[frames] > _MIN_LOSS * target_level[later])[..., None]
    heard *= used / heard_size
    heard *= said.conj() / said_size
    cross = np.zeros((len(_DELAYS), _HOP + 1), np.complex64)
    cross[:, _SPEECH] = heard.sum(axis=1) / np.sqrt(used.sum(axis=1) + 1)
    correlation = np.abs(np.fft.irfft(cross, norm="ortho"))
    hops, rest = np.unravel_index(correlation.argmax(), correlation.shape)
    # A room blurs the peak, but leaves the phases steady. The median is deaf to a hum that both channels have.
    coherence = np.sort(_power(cross[:, _SPEECH]))[:, said.shape[1] // 2].max()
    if correlation.max() <= _MIN_PEAK * np.sqrt(np.mean(correlation[hops] ** 2)) and coherence <= _MIN_COHERENCE:
        return None
    return int(_DELAYS[hops] * _HOP + (rest + _HOP) % (2 * _HOP) - _HOP)


def _cancel(target: np.ndarray, source: np.ndarray) -> np.ndarray:
    """`target` less what a short filter makes of `source`.

    The filter is fitted by reweighted least squares, in which the target's own speech counts for little.
    """
    frames = _much_louder(_level(source), _level(target))
    heard, said = target[frames], source[frames]
    product, power, error = heard * said.conj(), _power(said), heard
    for _ in range(3):
        # The second term stops one frame from outweighing the rest, as digital silence would.
        weights = _per_bin(1 / _per_band(_power(error) + 1e-8 * power), _HOP + 1)
        evidence = (weights * power).sum(axis=0) + _TINY
        response = (weights * product).sum(axis=0) / evidence
        error = heard - response * said
    # A response no larger than its standard error would add the source where it never was.
    response *= np.maximum(1 - 2 / (_power(response) * evidence), 0) * (_power(response) < _MAX_GAIN)
    residual = -response * source
    residual += target
    return residual


def _suppress(target: np.ndarray, residual: np.ndarray, sources: np.ndarray, delays: list[int]) -> None:
    """Turn down what the sources' power explains in `residual`, and silence the frames that hold nothing else."""
    power = _power(residual[:, :_BINS])
    noise = _noise(power)
    leak = _predict(power, noise, sources, delays)
    size, own = np.sqrt(power[:, _SPEECH]), (power > _MARGIN * (leak + noise))[:, _SPEECH]
    own_share = _around((size * own).sum(axis=1) / size.sum(axis=1), 1).mean(axis=1)
    audible = (_power(target[:, _SPEECH] - residual[:, _SPEECH]) + leak[:, _SPEECH] > noise[_SPEECH]).mean(axis=1)
    speaking = _around(own_share > _MIN_OWN_SHARE, _HOLD).any(axis=1)
    leaking = _around(audible > _MIN_AUDIBLE_SHARE, _HOLD).any(axis=1)
    residual[:, :_BINS] *= np.maximum(1 - 2 * leak / power, 0.1)
    residual[leaking & ~speaking] = 0


def _noise(power: np.ndarray) -> np.ndarray:
    """Each bin's steady noise. Its power is exponential, so its lowest tenth ends at a tenth of its mean."""
    sample = power[_spread(np.arange(len(power)), 2 * _MAX_FRAMES)]
    return 10 * np.sort(sample, axis=0)[len(sample) // 10]


def _predict(power: np.ndarray, noise: np.ndarray, sources: np.ndarray, delays: list[int]) -> np.ndarray:
    """The leaks' part of `power`: each source's power, spread over time by a kernel and scaled by a gain per band.

    Both are fitted by multiplicative updates under the Itakura-Saito divergence, on a sample of the cells. Cells far
    above the prediction are the channel's own sound, and lose their weight.
    """
    padded = np.pad(sources, ((0, 0), (int(_LAGS[0]), -int(_LAGS[-1])), (0, 0)), constant_values=_TINY)
    history = sliding_window_view(padded, len(_LAGS), axis=1)
    after = _LAGS - np.array(delays)[:, None] / _HOP
    kernels = np.where(after > -1, 0.1 * 0.7**after + (np.abs(after) < 1), 1e-3).astype(np.float32)
    levels = sliding_window_view(padded[..., _SPEECH].sum(axis=2), len(_LAGS), axis=1)
    recent = (levels @ kernels[..., None]).sum(axis=0)[:, 0]
    frames = np.resize(_much_louder(recent, power[:, _SPEECH].sum(axis=1), _CELLS), _CELLS)
    bins = np.random.default_rng(0).integers(_BINS, size=len(frames))
    past, seen, floor, bands = history[:, frames, bins], power[frames, bins], noise[bins], bins // _BAND
    lowest = np.sort(seen / (past @ kernels[..., None]).sum(axis=0)[:, 0])[len(seen) // 4]
    gains = np.full((len(sources), _BINS // _BAND), lowest)
    for step in range(2 * _ROUNDS):
        parts, scales = (past @ kernels[..., None])[..., 0], gains.take(bands, axis=1)
        expected = floor + (scales * parts).sum(axis=0)
        ratio = np.minimum(seen / expected, 1e9)
        weights = 1 / (expected * (1 + (ratio / _MARGIN) ** 2))
        terms = np.stack([weights * ratio, weights])
        if step % 2:
            up, down = ((terms * scales[:, None]) @ past).swapaxes(0, 1) + _TINY
            kernels *= up / down
        else:
            for gain, part in zip(gains, parts, strict=True):
                up, down = (np.bincount(bands, term * part, len(gain)) + _TINY for term in terms)
                gain *= up / down
    gains = np.minimum(gains, _MAX_GAIN / kernels.sum(axis=1, keepdims=True))
    return ((history @ kernels[:, None, :, None])[..., 0] * _per_bin(gains, _BINS)[:, None]).sum(axis=0)


def _much_louder(level: np.ndarray, other: np.ndarray, most: int = _MAX_FRAMES) -> np.ndarray:
    """Frames in which one channel sounds, and the other may hold no more than its leak."""
    frames = np.flatnonzero(level > _MIN_LOSS * other)
    return _spread(frames[level[frames] > 1e-3 * level[frames].max(initial=0)], most)


def _stft(samples: np.ndarray, delay: int = 0) -> np.ndarray:
    """Half-overlapping frames of `samples`, moved `delay` samples later."""
    length, margin = (-(-len(samples) // _HOP) + 2) * _HOP, abs(delay)
    padded = np.pad(samples, (_HOP + margin, 2 * _HOP + margin))[margin - delay :][:length]
    # With any other norm, NumPy takes a path that is eight times slower for float32.
    return np.fft.rfft(sliding_window_view(padded, 2 * _HOP)[::_HOP] * _WINDOW, norm="ortho")


def _istft(spectra: np.ndarray, length: int) -> np.ndarray:
    frames = np.fft.irfft(spectra, norm="ortho")
    frames *= _WINDOW
    return (frames[:-1, _HOP:] + frames[1:, :_HOP]).ravel()[:length]


def _power(spectra: np.ndarray) -> np.ndarray:
    return np.abs(spectra) ** 2 + _TINY


def _level(spectra: np.ndarray) -> np.ndarray:
    parts = spectra[:, _SPEECH].view(np.float32)
    return np.einsum("tf,tf->t", parts, parts) + _TINY


def _per_band(bins: np.ndarray) -> np.ndarray:
    return bins[:, :_HOP].reshape(len(bins), _HOP // _BAND, _BAND) @ np.full(_BAND, 1 / _BAND, np.float32)


def _per_bin(bands: np.ndarray, count: int) -> np.ndarray:
    return bands.take(np.arange(count) // _BAND, axis=1, mode="clip")


def _spread(indices: np.ndarray, most: int) -> np.ndarray:
    """At most so many, evenly spaced."""
    return indices if len(indices) <= most else indices[np.arange(most) * len(indices) // most]


def _around(values: np.ndarray, reach: int) -> np.ndarray:
    return sliding_window_view(np.pad(values, reach), 2 * reach + 1)
