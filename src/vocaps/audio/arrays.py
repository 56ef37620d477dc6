"""Samples that are already in memory: arrays, tensors and lists."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from vocaps.audio.convert import Chunk, check_limits, to_float
from vocaps.errors import AudioError

_CHUNK_SAMPLES = 1 << 16


def to_array(samples: Any) -> np.ndarray:
    """The same values. A PyTorch tensor may be on any device, need grad, or have a type that NumPy lacks."""
    try:
        if hasattr(samples, "detach"):
            samples = samples.detach().cpu()
            samples = samples.float() if samples.is_floating_point() else samples
        return np.asarray(samples)
    except (TypeError, ValueError, RuntimeError) as error:
        raise AudioError(f"samples must be an array of numbers, with channels of equal length: {error}") from error


def array_chunks(samples: Any, rate: Any) -> Iterator[Chunk]:
    """Samples with their channels first or last."""
    if isinstance(samples, Real):
        raise AudioError("the samples come first: pass (samples, rate)")
    if getattr(rate, "shape", None) == ():
        rate = to_array(rate).item()
    if not isinstance(rate, Real):
        raise AudioError("the sample rate is missing or not a number: pass (samples, rate)")
    array = to_array(samples)
    if array.ndim not in (1, 2):
        raise AudioError(f"samples must have one or two dimensions, not the shape {array.shape}")
    array = np.atleast_2d(array)
    if array.shape[0] > array.shape[1]:
        array = array.T
    check_limits(rate, len(array) or 1)
    rate = round(float(rate))
    for start in range(0, array.shape[1] if array.size else 0, _CHUNK_SAMPLES):
        yield Chunk(start / rate, to_float(array[:, start : start + _CHUNK_SAMPLES]), rate)
