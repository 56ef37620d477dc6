"""Audio without a header, as telephone systems store it. Its format and rate must come from the user or its name."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import av

from vocaps.audio.convert import Chunk
from vocaps.audio.decoding.frames import FrameBuffer
from vocaps.audio.decoding.suffixes import CONTAINER_SUFFIXES
from vocaps.errors import AudioError


class RawFormat(NamedTuple):
    codec: str
    """FFmpeg's name."""
    unit: int
    """The bytes of one channel that are decoded together."""
    rate: int | None = None
    """The rate, where the codec or the file's name fixes it."""


FORMATS = {
    "mulaw": RawFormat("pcm_mulaw", 1),
    "alaw": RawFormat("pcm_alaw", 1),
    "s16le": RawFormat("pcm_s16le", 2),
    "s16be": RawFormat("pcm_s16be", 2),
    "s24le": RawFormat("pcm_s24le", 3),
    "s32le": RawFormat("pcm_s32le", 4),
    "f32le": RawFormat("pcm_f32le", 4),
    "u8": RawFormat("pcm_u8", 1),
    "s8": RawFormat("pcm_s8", 1),
    "vox": RawFormat("adpcm_ima_oki", 1),
    "g722": RawFormat("g722", 1, 16_000),
    "g729": RawFormat("g729", 10, 8000),
    "gsm": RawFormat("gsm", 33, 8000),
}
FORMATS["ulaw"] = FORMATS["mulaw"]

# Asterisk's signed linear files, by the kilohertz in their suffix.
_SLN_RATES = {12: 12_000, 16: 16_000, 24: 24_000, 32: 32_000, 44: 44_100, 48: 48_000, 96: 96_000, 192: 192_000}
_NAMED = {
    **dict.fromkeys((".ulaw", ".mulaw", ".ul", ".ulw", ".mu", ".pcmu", ".g711u"), FORMATS["mulaw"]),
    **dict.fromkeys((".alaw", ".al", ".alw", ".pcma", ".g711a"), FORMATS["alaw"]),
    **dict.fromkeys((".sln", ".slin", ".s16le"), FORMATS["s16le"]),
    **{f".{name}": FORMATS[name] for name in ("vox", "g722", "g729")},
    **{f".sln{kilohertz}": FORMATS["s16le"]._replace(rate=rate) for kilohertz, rate in _SLN_RATES.items()},
}
COMPLETE_SUFFIXES = frozenset(suffix for suffix, format in _NAMED.items() if format.rate)
"""These say all that is needed."""
INCOMPLETE_SUFFIXES = frozenset({*_NAMED, ".pcm", ".raw", ".g711"}) - COMPLETE_SUFFIXES
HINT = "if it is audio without a header, give --raw FORMAT and --rate"

_SIGNATURES = (
    *(b"RIFF", b"RF64", b"riff", b"FORM", b".snd", b"caff", b"NIST_1A"),
    *(b"OggS", b"fLaC", b"ID3", b"#!AMR", b"\x1a\x45\xdf\xa3", b"\x30\x26\xb2\x75"),
)
_UNITS_PER_PACKET = 1 << 13


def check_format(name: object) -> None:
    if not isinstance(name, str) or name not in FORMATS:
        raise AudioError(f"the format of audio without a header is one of {', '.join(FORMATS)}, not {name!r}")


def choose_format(file: IO[bytes], suffix: str, raw: str | None, rate: int | None) -> RawFormat | None:
    """How to decode a file without a header, or None for a file that has one.

    Raises:
        AudioError: the format or the rate is not known.
    """
    if raw is None and suffix not in _NAMED and suffix not in INCOMPLETE_SUFFIXES:
        return None
    if _has_header(file, suffix):
        return None
    named = _NAMED.get(suffix)
    if raw and named and named.codec != FORMATS[raw].codec:
        raise AudioError(f"a {suffix} file is not {raw}: leave out --raw to go by the name, or rename the file")
    format = named or FORMATS.get(raw or "")
    if format is None or not (format.rate or rate):
        name = next((name for name, known in FORMATS.items() if known == format), "s16le")
        usual = rate or (8000 if format else 16_000)
        raise AudioError(
            f"this audio has no header, so give its format and sample rate, such as --raw {name} --rate {usual}"
            f' (in Python, vocaps.audio.Input(file, raw="{name}", rate={usual}))'
        )
    return format._replace(rate=format.rate or round(rate or 0))


def decode(file: IO[bytes], format: RawFormat, channels: int) -> Iterator[Chunk]:
    if channels > 1 and not format.codec.startswith("pcm"):
        raise AudioError(f"{format.codec} without a header has one channel, not {channels}")
    decoder = av.CodecContext.create(format.codec, "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.sample_rate, decoder.layout = format.rate or 0, f"{channels} channels"
    buffer, unit, rest = FrameBuffer(), format.unit * channels, b""
    try:
        while more := file.read(unit * _UNITS_PER_PACKET):
            data = rest + more
            whole = len(data) - len(data) % unit
            rest = data[whole:]
            for frame in decoder.decode(av.Packet(data[:whole])) if whole else ():
                yield from buffer.add(frame)
    except av.FFmpegError as error:
        raise AudioError(f"the file is not {format.codec} without a header ({error.strerror})") from error
    yield from buffer.flush()


def has_signature(head: bytes) -> bool:
    """Whether a file's first bytes are those of a common container."""
    return head.startswith(_SIGNATURES) or head[4:8] == b"ftyp"


def _has_header(file: IO[bytes], suffix: str) -> bool:
    """FFmpeg's probing will not do here: it finds MP3 frames in bare samples."""
    head = file.read(12)
    file.seek(0)

    return has_signature(head) or suffix in CONTAINER_SUFFIXES - {".wav", ".au", ".snd"}
