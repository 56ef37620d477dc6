"""Raw PCM, as it comes from a pipe or a socket."""

from typing import Any

import numpy as np

from vocaps.audio.arrays import to_array
from vocaps.audio.convert import to_float
from vocaps.audio.pcm_validation import PcmValidator, check_float_range
from vocaps.errors import AudioError

PCM_FORMATS = {"s16le": "<i2", "f32le": "<f4"}


class PcmReader:
    """Turns bytes into samples, wherever the chunks happen to be cut."""

    def __init__(self, format: str = "s16le") -> None:
        self._type, self._rest = np.dtype(PCM_FORMATS[format]), b""
        self._validator = PcmValidator(format)

    def read(self, chunk: bytes) -> np.ndarray:
        """Return the samples that `chunk` completes.

        Raises:
            AudioError: the stream is not PCM in this reader's format.
        """
        self._validator.check_chunk(chunk)
        data = self._rest + chunk
        count = len(data) // self._type.itemsize
        self._rest = data[count * self._type.itemsize :]
        samples = np.frombuffer(data, self._type, count)
        if self._type.kind == "f":
            check_float_range(samples)
        return samples


def chunk_samples(samples: Any, reader: PcmReader) -> np.ndarray:
    """A stream's chunk as one channel of float32. Plain bytes go through `reader`; a typed buffer keeps its type."""
    if _is_bytes(samples):
        return to_float(reader.read(bytes(samples)))
    chunk = to_array(samples)
    if chunk.ndim > 1 and chunk.size not in chunk.shape:
        raise AudioError(f"a stream takes one channel, not an array shaped {chunk.shape}")
    return to_float(chunk.reshape(-1))


def _is_bytes(samples: Any) -> bool:
    if isinstance(samples, memoryview):
        return samples.format.lstrip("@=<>!") in ("B", "c")
    # The last is a cffi buffer, which a sounddevice raw stream gives.
    return isinstance(samples, bytes | bytearray) or type(samples).__name__ == "buffer"
