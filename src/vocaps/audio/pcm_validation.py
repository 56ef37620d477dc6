"""Detect a byte stream that is not PCM of its declared sample format."""

import io
from contextlib import suppress

import numpy as np

from vocaps.audio.convert import SAMPLE_RATE, to_float
from vocaps.audio.decoding import headerless
from vocaps.audio.signatures import identify_fragment, identify_header
from vocaps.errors import AudioError

_BLOCK_BYTES = 12_288
"""A multiple of every sample width."""
_MAX_CHECKED_BLOCKS = 16
"""Constant blocks, such as leading silence, are not counted."""
_NOISE_ROUGHNESS = 0.2
"""The roughness above which a block resembles full-scale noise. Uniformly random samples have 0.67."""
_MIN_ROUGHNESS_RATIO = 8
"""How many times smoother a block must be in another sample format to be rejected."""
_MIN_DISTINCT_SAMPLES = 400
_MAX_CLIPPED_SHARE = 0.01
_MAX_FLOAT_MAGNITUDE = 100
"""40 dB of headroom above full scale."""

_G711 = "8-bit G.711 (mu-law or A-law)"
_ALTERNATIVE_FORMATS = (
    ("32-bit float PCM (f32le)", headerless.FORMATS["f32le"]),
    # f32le data is smooth as f64le too.
    ("float PCM (f64le or f32le)", headerless.RawFormat("pcm_f64le", 8)),
    ("big-endian or misaligned 16-bit PCM (s16be)", headerless.FORMATS["s16be"]),
    ("24-bit PCM (s24le)", headerless.FORMATS["s24le"]),
    ("32-bit integer PCM (s32le)", headerless.FORMATS["s32le"]),
    ("unsigned 8-bit PCM (u8)", headerless.FORMATS["u8"]),
    (_G711, headerless.FORMATS["mulaw"]),
    (_G711, headerless.FORMATS["alaw"]),
)


class PcmFormatError(AudioError):
    """A stream is in another format than declared, so the samples that were already read from it are invalid."""


class PcmValidator:
    """Checks the start of a stream in fixed blocks, so that the result does not depend on chunk boundaries."""

    def __init__(self, sample_format: str) -> None:
        self._sample_format = sample_format
        self._unchecked = b""
        self._is_first_block = True
        self._checked_block_count = 0

    def check_chunk(self, chunk: bytes) -> None:
        """Check the stream's next bytes.

        Raises:
            PcmFormatError: the stream is a container, compressed audio or another sample format.
                Every later call raises it too.
        """
        if self._checked_block_count >= _MAX_CHECKED_BLOCKS:
            return
        data = self._unchecked + chunk
        offset = 0
        try:
            if self._is_first_block and (name := identify_header(data[:_BLOCK_BYTES])):
                raise self._create_container_error(name)
            while offset + _BLOCK_BYTES <= len(data) and self._checked_block_count < _MAX_CHECKED_BLOCKS:
                self._check_block(data[offset : offset + _BLOCK_BYTES])
                self._is_first_block = False
                offset += _BLOCK_BYTES
        finally:
            self._unchecked = data[offset : offset + _BLOCK_BYTES]

    def _check_block(self, block: bytes) -> None:
        samples = to_float(np.frombuffer(block, "<i2"))
        roughness = _compute_roughness(samples)
        # Other data that is read as f32le fails `check_float_range`.
        if self._sample_format == "s16le" and roughness > _NOISE_ROUGHNESS and not _is_degenerate(samples):
            if name := identify_fragment(block):
                raise self._create_container_error(name)
            if name := _identify_sample_format(block, roughness / _MIN_ROUGHNESS_RATIO):
                raise PcmFormatError(
                    f"the stream appears to be {name}, not s16le PCM: "
                    "send mono s16le or f32le samples, and declare that format"
                )
        if roughness > 0:
            self._checked_block_count += 1

    def _create_container_error(self, name: str) -> PcmFormatError:
        return PcmFormatError(
            f"the stream is {name}, a container or compressed format, not raw PCM: pass it to `timeline` as a file, "
            f"or decode it with `ffmpeg -i INPUT -f {self._sample_format} -ac 1 -ar RATE -`"
        )


def check_float_range(samples: np.ndarray) -> None:
    """Raise AudioError if f32le `samples` hold NaN or a value far above full scale."""
    is_valid = np.abs(samples) <= _MAX_FLOAT_MAGNITUDE
    if not is_valid.all():
        raise AudioError(
            f"f32le PCM must hold samples from -1 to 1, got {samples[is_valid.argmin()]:g}: the stream may be "
            "integer PCM such as s16le, unscaled floats, or a container or compressed format"
        )


def _compute_roughness(samples: np.ndarray) -> float:
    """Return the mean absolute difference between consecutive samples, relative to full scale."""
    return float(np.abs(np.diff(samples.astype(float))).mean())


def _is_degenerate(samples: np.ndarray) -> bool:
    """Whether `samples` are clipped or have few values, as tones do. Their bytes can be smooth in another format."""
    clipped_share = min(np.mean(samples > 0.999), np.mean(samples < -0.999))
    return bool(clipped_share > _MAX_CLIPPED_SHARE) or len(np.unique(samples)) < _MIN_DISTINCT_SAMPLES


def _identify_sample_format(block: bytes, max_roughness: float) -> str | None:
    """Return the name of the first format in which the roughness of `block` is below `max_roughness`."""
    for name, raw_format in _ALTERNATIVE_FORMATS:
        # Bytes of another format can decode to NaN.
        with suppress(AudioError), np.errstate(invalid="ignore"):
            chunks = headerless.decode(io.BytesIO(block), raw_format._replace(rate=SAMPLE_RATE), 1)
            if _compute_roughness(np.concatenate([chunk.samples[0] for chunk in chunks])) < max_roughness:
                return name
    return None
