"""Encoding 16 kHz mono samples as a media file: an array, a whole recording, or spans of one."""

import io
from collections.abc import Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from functools import lru_cache
from typing import IO, Literal, NamedTuple

import av
import numpy as np
from av.container import OutputContainer

from vocaps.audio.convert import SAMPLE_RATE
from vocaps.audio.recording import Block, Recording
from vocaps.audio.source import Source
from vocaps.audio.spans import Span, cut, position
from vocaps.errors import AudioError
from vocaps.parallel import ordered_map


class Encoding(NamedTuple):
    """Names are FFmpeg's."""

    container: str
    codec: str
    rate: int = SAMPLE_RATE
    bit_rate: int = 0
    options: dict[str, str] | None = None


type Format = Literal["wav", "webm"]

# Long frames spend less on headers, and the lowest effort is several times as fast.
_OPUS_OPTIONS = {"frame_duration": "60", "compression_level": "0", "application": "voip"}
# More browsers play Opus in WebM than in Ogg.
_ENCODINGS = {
    "wav": Encoding("wav", "pcm_s16le"),
    "webm": Encoding("webm", "libopus", bit_rate=16_000, options=_OPUS_OPTIONS),
}
WEBM_TYPE = "audio/webm"
MAX_SECONDS = 24 * 3600

_ENCODED_AT_ONCE = 30 * SAMPLE_RATE  # FFmpeg holds several copies of a frame.
_OPUS_FRAME, _OPUS_DELAY = 960, 104  # 60 ms, and the 6.5 ms that libopus looks ahead.
# A piece's encoder starts early, so that it has settled where its packets are used.
_PIECE_FRAMES, _LEAD_IN_FRAMES = 500, 10


def encode(
    samples: np.ndarray, container: str = "wav", codec: str = "pcm_f32le", rate: int = SAMPLE_RATE, bit_rate: int = 0
) -> bytes:
    """The bytes of a file. Names are FFmpeg's; the default, float WAV, can neither clip nor add noise."""
    buffer = io.BytesIO()
    with closing(_Encoder(buffer, Encoding(container, codec, rate, bit_rate))) as encoder:
        encoder.write(samples)
    return buffer.getvalue()


def encode_recording(source: Source, file: IO[bytes], jobs: int = 1) -> float:
    """Write a whole recording to a seekable file as mono Opus in WebM, about 2 kB a second, and return its seconds.

    Gaps become silence, so that a player's times are those of the recording's timeline. The codec takes
    longer than the analysis, so pieces are encoded on `jobs` cores and their packets are joined.

    Raises:
        AudioError: the source cannot be read, or is longer than a day.
    """
    recording = Recording(source, max_seconds=MAX_SECONDS)
    with closing(_Encoder(file, _ENCODINGS["webm"])) as encoder:
        for packets in ordered_map(_piece_packets, _pieces(recording), jobs):
            encoder.append(packets)
    return recording.seconds


def _pieces(recording: Recording) -> Iterator[tuple[np.ndarray, slice]]:
    """Overlapping stretches of the recording, each with the packets that are its own."""
    held, end, first = np.zeros(0, np.float32), 0, 0
    for start, (samples,) in recording:
        for part in _after_silence(start - end, samples):
            held = np.concatenate([held, part])
            while len(held) >= (size := (first + _PIECE_FRAMES) * _OPUS_FRAME):
                yield held[:size], slice(first, first + _PIECE_FRAMES)
                held, first = held[size - _LEAD_IN_FRAMES * _OPUS_FRAME :], _LEAD_IN_FRAMES
        end = start + len(samples)
    yield held, slice(first, None)


def _piece_packets(piece: tuple[np.ndarray, slice]) -> list[bytes]:
    samples, own = piece
    return (_opus_packets(samples) if samples.any() else _silent_packets(len(samples)))[own]


def _opus_packets(samples: np.ndarray) -> list[bytes]:
    with av.open(io.BytesIO(), "w", "webm") as unused:
        stream = _add_stream(unused, _ENCODINGS["webm"])
        return [bytes(packet) for packet in stream.encode(_frame(samples, 0)) + stream.encode(None)]


@lru_cache(maxsize=2)
def _silent_packets(count: int) -> list[bytes]:
    return _opus_packets(np.zeros(count, np.float32))


def encode_spans(
    source: Source, spans: Sequence[Span], format: Format = "wav", channels: Sequence[int | None] | None = None
) -> Iterator[tuple[int, bytes]]:
    """(index, a file's bytes) for each span as it is completed. Reading stops after the last one.

    `channels` gives each span's channel, with None for the mix. A span that starts after the
    recording ends yields nothing.
    """
    wanted = [None] * len(spans) if channels is None else channels
    encoders: dict[int, tuple[io.BytesIO, _Encoder]] = {}
    recording = Recording(source, mix=all(channel is None for channel in wanted), keep_crosstalk=True)
    left = len(spans)
    try:
        for index, block, last in cut(recording, spans) if spans else ():
            if index not in encoders:
                file = io.BytesIO()
                encoders[index] = file, _Encoder(file, _ENCODINGS[format])
            encoders[index][1].write(_channel(block, wanted[index]), block.start - position(spans[index][0]))
            if last:
                file, encoder = encoders.pop(index)
                encoder.close()
                yield index, file.getvalue()
                if not (left := left - 1):
                    return
    finally:
        for _, encoder in encoders.values():
            encoder.close()


def _channel(block: Block, channel: int | None) -> np.ndarray:
    if channel is None:
        return block.samples.mean(axis=0)
    return block.samples[channel] if channel < len(block.samples) else np.zeros_like(block.samples[0])


def _after_silence(gap: int, samples: np.ndarray) -> Iterator[np.ndarray]:
    """`gap` zeros and then the samples, in parts of a bounded size."""
    for whole in (np.broadcast_to(np.float32(0), max(gap, 0)), samples):
        yield from (whole[first : first + _ENCODED_AT_ONCE] for first in range(0, len(whole), _ENCODED_AT_ONCE))


def _add_stream(output: OutputContainer, encoding: Encoding) -> av.AudioStream:
    stream = output.add_stream(encoding.codec, encoding.rate, encoding.options, layout="mono")
    assert isinstance(stream, av.AudioStream)
    if encoding.bit_rate:
        stream.codec_context.bit_rate = encoding.bit_rate
    return stream


def _frame(samples: np.ndarray, start: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32)[None], "flt", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, start
    return frame


class _Encoder:
    def __init__(self, file: IO[bytes], encoding: Encoding) -> None:
        # Without "bitexact", Ogg and WebM hold a random serial number, and no two runs give the same file.
        self._output = av.open(file, "w", encoding.container, container_options={"fflags": "+bitexact"})
        self._stream, self._written = _add_stream(self._output, encoding), 0
        self._output.start_encoding()

    def write(self, samples: np.ndarray, start: int = 0) -> None:
        """Add samples, after silence up to the position `start`."""
        if start > MAX_SECONDS * SAMPLE_RATE:
            raise AudioError(f"at most {MAX_SECONDS // 3600} hours can be encoded")
        for part in _after_silence(start - self._written, samples):
            self._output.mux(self._stream.encode(_frame(part, self._written)))
            self._written += len(part)

    def append(self, packets: list[bytes]) -> None:
        """Add Opus packets that another encoder made."""
        time_base = Fraction(1, SAMPLE_RATE)
        for packet in map(av.Packet, packets):
            packet.stream, packet.time_base, packet.duration = self._stream, time_base, _OPUS_FRAME
            packet.pts = packet.dts = self._written - _OPUS_DELAY
            self._written += _OPUS_FRAME
            self._output.mux_one(packet)

    def close(self) -> None:
        with self._output:
            self._output.mux(self._stream.encode(None))
