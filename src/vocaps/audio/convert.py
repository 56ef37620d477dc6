"""Resampling and mixing: the one way from samples at any rate and layout to what a model hears."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import av
import numpy as np

from vocaps.errors import AudioError

SAMPLE_RATE = 16_000
MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_CHANNELS = 32

# Two channels count as inverted from a block that correlates below the first value until one above the second.
_INVERTED_CORRELATION = -0.7
_IN_PHASE_CORRELATION = 0.3
# A resampler's buffers grow to the size of its input, and only the garbage collector frees them.
_RESAMPLED_AT_ONCE = 1 << 15


class Chunk(NamedTuple):
    """Samples as a source holds them."""

    start: float
    """In seconds. It is never before the end of the last chunk."""
    samples: np.ndarray
    """float32, shaped (channels, samples)."""
    rate: int


def check_limits(rate: Any, channels: Any) -> None:
    """Refuse rates and channel counts that no recorder makes."""
    if not isinstance(rate, Real):
        raise AudioError(f"the sample rate must be a number of samples per second, not {rate!r}")
    if not isinstance(channels, Integral):
        raise AudioError(f"the number of channels must be a whole number, not {channels!r}")
    if rate < MIN_RATE or not rate <= MAX_RATE:
        raise AudioError(f"a sample rate of {rate} Hz is outside the limits of {MIN_RATE} to {MAX_RATE} Hz")
    if not 1 <= int(channels) <= MAX_CHANNELS:
        raise AudioError(f"{channels} channels is outside the limits of 1 to {MAX_CHANNELS}")


def to_float(samples: np.ndarray) -> np.ndarray:
    """Scale integer or float samples to float32 with full scale at 1."""
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):
            floats = samples.astype(np.float32, copy=False)
        if not np.isfinite(floats).all():
            raise AudioError("the samples hold NaN or infinity")
        return floats
    if samples.dtype.kind not in "iu":
        raise AudioError(f"samples must be integers or floats, not {samples.dtype}")
    # No audio has 64 bits: that type is what NumPy makes of a list of narrower integers.
    full_scale = 2.0 ** (8 * min(samples.dtype.itemsize, 4) - 1)
    floats = samples.astype(np.float32, order="C")
    floats *= np.float32(1 / full_scale)
    return floats - 1 if samples.dtype.kind == "u" else floats


class _Resampler:
    """One channel to 16 kHz. The output does not depend on how the input is cut up."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        # By default, FFmpeg starts a thread for each core and uses none.
        self._resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE, threads=1)

    def __call__(self, samples: np.ndarray, last: bool) -> np.ndarray:
        if self._rate == SAMPLE_RATE:
            return samples
        frames = []
        for start in range(0, len(samples), _RESAMPLED_AT_ONCE):
            piece = np.ascontiguousarray(samples[start : start + _RESAMPLED_AT_ONCE])
            frame = av.AudioFrame.from_ndarray(piece[None], "flt", "mono")
            frame.sample_rate = self._rate
            frames += self._resampler.resample(frame)
        if last:
            frames += self._resampler.resample(None)
        return np.concatenate([samples[:0], *(frame.to_ndarray()[0] for frame in frames)])


class Converter:
    """Turns float32 chunks shaped (channels, samples) at one rate into 16 kHz chunks.

    With `mix`, the result has one channel.
    """

    def __init__(self, rate: int, channels: int, *, mix: bool = True) -> None:
        check_limits(rate, channels)
        rate = round(float(rate))
        self._mix = mix and channels > 1
        self._resamplers = [_Resampler(rate) for _ in range(1 if mix else channels)]
        # Mixing works on fixed blocks, so that its decisions do not depend on the size of chunks.
        self._block = rate // 4
        self._unmixed = np.empty((channels, 0), np.float32)
        self._inverted = np.zeros((1, channels, channels), bool)

    def convert(self, chunk: np.ndarray, *, last: bool = False) -> np.ndarray:
        if self._mix:
            chunk = self._mixed(chunk, last)[None]
        return np.stack([resample(row, last) for resample, row in zip(self._resamplers, chunk, strict=True)])

    def finish(self) -> np.ndarray:
        """The samples still held back."""
        return self.convert(self._unmixed[:, :0], last=True)

    def _mixed(self, chunk: np.ndarray, last: bool) -> np.ndarray:
        samples = np.ascontiguousarray(np.concatenate([self._unmixed, chunk], axis=1) if self._unmixed.size else chunk)
        whole = samples.shape[1] // self._block * self._block
        mixed = self._mix_blocks(samples[:, :whole].reshape(len(samples), -1, self._block))
        self._unmixed = samples[:, whole:].copy()
        if last and self._unmixed.size:
            return np.concatenate([mixed, self._mix_blocks(self._unmixed[:, None])])
        return mixed

    def _mix_blocks(self, blocks: np.ndarray) -> np.ndarray:
        """Average (channels, blocks, samples), undoing any polarity inversion, which may begin or end in any block."""
        channels, count, _ = blocks.shape
        if not count:
            return np.empty(0, np.float32)
        centred = blocks - blocks.mean(axis=2, keepdims=True)
        covariances = np.einsum("ibt,jbt->bij", centred, centred).astype(float)
        powers = covariances.diagonal(axis1=1, axis2=2)
        scales = np.sqrt(powers[:, :, None] * powers[:, None, :])
        is_inverted = covariances < _INVERTED_CORRELATION * scales
        is_decisive = is_inverted | (covariances > _IN_PHASE_CORRELATION * scales)
        # Each pair of channels takes the state of its last decisive block. Row 0 is the state before these blocks.
        last_decisive = np.maximum.accumulate(is_decisive * np.arange(1, count + 1)[:, None, None])
        inverted_pairs = np.take_along_axis(np.concatenate([self._inverted, is_inverted]), last_decisive, axis=0)
        self._inverted = inverted_pairs[-1:]
        loudest = powers.argmax(axis=1)
        inverted = inverted_pairs[np.arange(count), loudest]
        # The lower channel keeps its sign, so that the mix does not change sign when another becomes the loudest.
        inverted ^= (inverted & (np.arange(channels) < loudest[:, None])).any(axis=1, keepdims=True)
        weights = (np.where(inverted, -1, 1) / channels).astype(np.float32)
        return np.einsum("bi,ibt->bt", weights, blocks).reshape(-1)
