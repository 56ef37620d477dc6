"""Gathering a decoder's frames into arrays."""

import av
import numpy as np

from vocaps.audio.convert import SAMPLE_RATE, Chunk, to_float

_CHUNK_SAMPLES = 1 << 16  # Larger arrays cost more in page faults than they save.
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


class FrameBuffer:
    """Joins frames in C: a codec's frames are so short that NumPy's cost per frame would dominate."""

    def __init__(self) -> None:
        self._fifo, self._channels = av.AudioFifo(), 0
        self._start, self._rate = 0.0, SAMPLE_RATE

    def add(self, frame: av.AudioFrame) -> list[Chunk]:
        """The chunks that this frame completes."""
        frame.pts = None
        # The FIFO refuses a change of rate or sample format, but reads past a frame that has fewer channels.
        if (channels := frame.layout.nb_channels) == self._channels:
            try:
                self._fifo.write(frame)
            except ValueError:
                pass
            else:
                return self.flush() if self._fifo.samples >= _CHUNK_SAMPLES else []
        chunks = self.flush()
        self._fifo, self._channels, self._rate = av.AudioFifo(), channels, frame.sample_rate
        self._fifo.write(frame)
        return chunks

    def move_to(self, start: float) -> list[Chunk]:
        """Flush, and put the next frame at `start` seconds."""
        chunks = self.flush()
        self._start = start
        return chunks

    def empty(self) -> Chunk:
        """No samples, where the next would go."""
        return Chunk(self._start, np.zeros((self._channels or 1, 0), np.float32), self._rate)

    def flush(self) -> list[Chunk]:
        if (frame := self._fifo.read()) is None:
            return []
        chunk = Chunk(self._start, to_float(_samples(frame)), frame.sample_rate)
        self._start += frame.samples / frame.sample_rate
        return [chunk]


def _samples(frame: av.AudioFrame) -> np.ndarray:
    dtype, channels = _SAMPLE_TYPES[frame.format.packed.name], frame.layout.nb_channels
    if frame.format.is_planar:
        # AudioFrame.planes reads past its array at eight channels or more, so interleave those first.
        if channels < 8:
            return np.stack([np.frombuffer(memoryview(plane), dtype, frame.samples) for plane in frame.planes])
        (frame,) = av.AudioResampler(frame.format.packed).resample(frame)
    return np.frombuffer(memoryview(frame.planes[0]), dtype, frame.samples * channels).reshape(-1, channels).T
