"""Checking the length in the header of a WAV, RF64, Wave64, AIFF, CAF or AU file against the file.

A recorder that is killed leaves the length that it last wrote, and FFmpeg stops there.
"""

import re
import struct
from typing import NamedTuple

from vocaps.audio.decoding.window import Window


class _Layout(NamedTuple):
    """Where the chunks begin, and how each gives its name and its size."""

    first: int
    order: str
    size_type: str
    align: int
    audio: bytes = b"data"
    name_bytes: int = 4
    size_includes_header: bool = False

    @property
    def header_bytes(self) -> int:
        return self.name_bytes + struct.calcsize(self.size_type)


_RIFF = _Layout(12, "<", "I", 2)
_LAYOUTS = {
    **dict.fromkeys((b"RIFF", b"RF64", b"BW64"), _RIFF),
    b"RIFX": _RIFF._replace(order=">"),
    b"riff": _Layout(40, "<", "Q", 8, name_bytes=16, size_includes_header=True),
    b"FORM": _Layout(12, ">", "I", 2, b"SSND"),
    b"caff": _Layout(8, ">", "Q", 1),
    b".snd": _Layout(0, ">", "I", 1),
}
SIGNATURE = re.compile(
    rb"(?:RIFF|RF64|BW64|RIFX)....WAVE|riff\x2e\x91\xcf\x11|FORM....AIF[FC]|caff\0\x01\0\0|\.snd\0\0", re.DOTALL
)
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")

_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_USUAL_CHUNKS = (b"LIST", b"id3 ", b"ID3 ", b"JUNK", b"iXML", b"bext", b"cue ")
_OTHER_FILES = (b"OggS", b"fLaC", b"\x1a\x45\xdf\xa3", b"#!AMR")
NOT_ZERO = re.compile(rb"[^\0]")
_RF64_SIZE_OFFSET, _BLOCK_SIZE_OFFSET = 28, 20
_UNKNOWN_SIZES = range(0x7F000000, 0x80000100), range(0xFFFFFF00, 1 << 32), range(1 << 62, 1 << 64)
_MIN_AUDIO_BYTES = 1024
_MAX_CHUNKS = 1000


class Extent(NamedTuple):
    stop: int
    """Where the file ends, or the next one begins."""
    patches: dict[int, bytes] | None = None
    """The header's corrections."""
    declared_share: float | None = None
    """The audio that the header declares, as a share of what there is."""
    audio_start: int = 0


def measure(file: Window) -> Extent:
    """The true extent of a file that begins with `SIGNATURE`."""
    layout = _LAYOUTS[magic := file.at(0, 4)]
    if (found := _audio_size_field(file, magic, layout)) is None:
        return Extent(file.size)
    start, field, field_type = found
    extra = layout.header_bytes * layout.size_includes_header
    declared = _number(file, field, field_type) - extra
    unknown = any(declared + extra in sizes for sizes in _UNKNOWN_SIZES) and start + declared > file.size
    if unknown or start + declared > file.size:
        stop = file.find(SIGNATURE, start)
        if unknown:
            return Extent(stop, {field: _packed(field_type, stop - start + extra)}, None, start)
        return Extent(stop, None, declared / max(stop - start, 1), start)
    end = start + max(declared, 0)
    if not _audio_follows(file, end, layout):
        return Extent(_next_file(file, end, layout), audio_start=start)
    stop = file.find(SIGNATURE, end)
    patches = {field: _packed(field_type, stop - start + extra)}
    if magic == b"FORM":
        patches[4] = _packed(">I", stop - 8)
    return Extent(stop, patches, declared / (stop - start) if declared > 8 else None, start)


def wav_block_bytes(file: Window) -> int:
    """The size of a sample of every channel, or of a codec's block. 0 for other files."""
    offset = _find_chunk(file, b"fmt ", _RIFF) if _LAYOUTS[file.at(0, 4)] is _RIFF else None
    return 0 if offset is None else _number(file, offset + _BLOCK_SIZE_OFFSET, "<H")


def _audio_size_field(file: Window, magic: bytes, layout: _Layout) -> tuple[int, int, str] | None:
    """Where the audio starts, and the offset and type of the field that gives its size."""
    if magic == b".snd":
        return _number(file, 4, ">I"), 8, ">I"
    if (offset := _find_chunk(file, layout.audio, layout)) is None:
        return None
    if file.at(layout.first, 4) == b"ds64":
        return offset + layout.header_bytes, _RF64_SIZE_OFFSET, "<Q"
    return offset + layout.header_bytes, offset + layout.name_bytes, layout.order + layout.size_type


def _find_chunk(file: Window, name: bytes, layout: _Layout) -> int | None:
    offset = layout.first
    for _ in range(_MAX_CHUNKS):
        if file.at(offset, 4) == name:
            return offset
        if (end := _chunk_end(file, offset, layout)) is None:
            break
        offset = end + -end % layout.align
    return None


def _chunk_end(file: Window, offset: int, layout: _Layout) -> int | None:
    """None if no chunk starts here."""
    size = _number(file, offset + layout.name_bytes, layout.order + layout.size_type)
    end = offset + max(size + layout.header_bytes * (not layout.size_includes_header), layout.header_bytes)
    return end if end <= file.size and _CHUNK_NAME.match(file.at(offset, 4)) else None


def _audio_follows(file: Window, end: int, layout: _Layout) -> bool:
    """Whether what follows the declared audio is more of it: not metadata, padding or another file."""
    if file.size - end < _MIN_AUDIO_BYTES:
        return False
    for offset in (end, end + -end % layout.align):  # Some writers leave out the padding.
        if file.at(offset, 16).startswith(TAGS + _USUAL_CHUNKS + _OTHER_FILES) or _chunk_end(file, offset, layout):
            return False
    sound = file.find(NOT_ZERO, end)
    return sound < file.size and file.find(SIGNATURE, sound) - sound >= _MIN_AUDIO_BYTES


def _next_file(file: Window, end: int, layout: _Layout) -> int:
    """Chunks are stepped over, since one may hold a file of its own."""
    for _ in range(_MAX_CHUNKS):
        for offset in (end, end + -end % layout.align):
            if SIGNATURE.match(head := file.at(offset, 16)) or head.startswith(_OTHER_FILES):
                return offset
        if (following := _chunk_end(file, offset, layout)) is None:
            break
        end = following
    return file.find(SIGNATURE, end)


def _number(file: Window, offset: int, type: str) -> int:
    return int.from_bytes(file.at(offset, struct.calcsize(type)), "little" if type[0] == "<" else "big")


def _packed(type: str, number: int) -> bytes:
    """The largest value that a field holds means "up to the end"."""
    return struct.pack(type, min(number, 256 ** struct.calcsize(type) - 1))
