"""Dividing a file into the files that were joined to make it, as by `cat` or in a chained Ogg stream.

Left to itself, FFmpeg stops at the first join, or decodes the next part with the first one's settings.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vocaps.audio.decoding import headers
from vocaps.audio.decoding.window import Window

_ID3 = re.compile(rb"ID3[\x02-\x04]\0[\0\x10\x20\x40\x80][\0-\x7f]{4}(?:[A-Z][A-Z0-9]{2}|\0\0\0)")
_APE_TAG = b"APETAGEX"
_MP3_END = re.compile(_ID3.pattern + b"|" + _APE_TAG)
_MP3 = re.compile(rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff]")
_ADTS = re.compile(rb"\xff[\xf0\xf1\xf8\xf9]")
_MP3_FRAME_COUNT = re.compile(rb"(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f](....)", re.DOTALL)
_MATROSKA = re.compile(rb"\x1a\x45\xdf\xa3.{1,40}\x42\x82.{1,8}(?:webm|matroska)", re.DOTALL)
_MATROSKA_CLUSTER, _MATROSKA_DURATION = re.compile(rb"\x1f\x43\xb6\x75"), re.compile(rb"\x44\x89[\x84\x88]")
_OGG_FIRST_PAGE, _OGG_LATER_PAGE = re.compile(rb"OggS\0\x02\0{8}"), re.compile(rb"OggS\0[\0\x01\x04\x05]")
_FLAC = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_AMR = re.compile(rb"#!AMR(?:-WB)?\n")

_MIN_PART_BYTES = 64
_DTS_SYNC = (b"\x7f\xfe\x80\x01", b"\xfe\x7f\x01\x80", b"\x1f\xff\xe8", b"\xff\x1f\x00\xe8")
_FRAME_SYNC = (b"\x0b\x77", b"\x77\x0b", *(bytes([0xFF, second]) for second in range(0xF0, 0xFE)))  # AC-3 and MPEG.
_PROBE_BYTES, _LONG_PROBE_BYTES = 8192, 32768
# FFmpeg's parser would hide the bytes that are skipped between frames.
_ADTS_OPTIONS = {"fflags": "+noparse+nofillin"}


class Part(NamedTuple):
    file: Window
    options: dict[str, str] | None = None
    """For FFmpeg's demuxer."""
    audio_start: int = 0
    """No audio comes before this offset."""
    declared_share: float | None = None
    """The audio that a header declares, as a share of what there is."""
    declared_frames: int | None = None
    """An MP3's count of frames."""
    has_duration: bool = False
    """Whether the duration that FFmpeg reports is read from the file, and not estimated."""
    block_bytes: int = 0
    """A WAV's packets are cut from a run of blocks of this size."""
    is_followed: bool = False


def find_parts(file: Window) -> Iterator[Part]:
    start = 0
    while start < file.size:
        body = _after_tags(rest := file.part(start))
        if start and rest.size - body < _MIN_PART_BYTES:
            return
        if start and body and not _ID3.match(rest.at(0, 32)):  # This tag ends the last part.
            start += _tag_bytes(rest.at(0, 32))
            continue
        part = _first_part(rest, body)
        yield part._replace(is_followed=part.file.size < rest.size)
        start += max(part.file.size, 1)


def _first_part(file: Window, body: int) -> Part:
    head = file.at(body, 64)
    if not body and headers.SIGNATURE.match(head):
        stop, patches, declared_share, audio_start = headers.measure(file)
        block = headers.wav_block_bytes(file)
        options = _wav_options(file, audio_start, block) if block else None
        return Part(file.part(0, stop, patches), options, audio_start, declared_share, block_bytes=block)
    if _MP3.match(head):
        count = _MP3_FRAME_COUNT.search(head)
        frames = int.from_bytes(count[1]) if count else None
        return Part(file.part(0, file.find(_MP3_END, body)), None, body, declared_frames=frames)
    if _ADTS.match(head):
        return Part(file, _ADTS_OPTIONS, body)
    if head[4:8] == b"ftyp":
        return Part(file.part(0, _mp4_stop(file)), has_duration=True)
    if _MATROSKA.match(head):
        stop = file.find(_MATROSKA, file.find(_MATROSKA_CLUSTER, body))
        return Part(file.part(0, stop), has_duration=bool(_MATROSKA_DURATION.search(file.at(body, 8192))))
    if _OGG_FIRST_PAGE.match(head):
        return Part(file.part(0, file.find(_OGG_FIRST_PAGE, file.find(_OGG_LATER_PAGE, body))))
    for signature in (_FLAC, _AMR):
        if signature.match(head):
            return Part(file.part(0, file.find(signature, body + 1)), has_duration=signature is _FLAC)
    return Part(file, audio_start=body)


def _after_tags(file: Window) -> int:
    offset = 0
    while size := _tag_bytes(file.at(offset, 32)):
        offset += size
    return offset


def _tag_bytes(head: bytes) -> int:
    """The size of the tag that starts so, or 0. A picture in one can pass for MP3 frames."""
    if _ID3.match(head):
        size = sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:10])))
        return size + (20 if head[5] & 0x10 else 10)
    if head.startswith(_APE_TAG):
        is_header = int.from_bytes(head[20:24], "little") & 1 << 29
        return 32 + (int.from_bytes(head[12:16], "little") if is_header else 0)
    return 128 if head.startswith(b"TAG") else 0


def _wav_options(file: Window, audio_start: int, block_bytes: int) -> dict[str, str] | None:
    """FFmpeg searches 32 packets of PCM for a compressed stream in disguise, which takes longer than decoding.

    One packet will do if it can hold seven frames. What is declared as stereo may hold long ones, so it gets a long
    packet if it shows a sync word. Only DTS from a CD may begin with more silence than that.
    """
    silent = block_bytes == 4 and not file.at(audio_start, 64).strip(b"\0")
    if silent and file.at(file.find(headers.NOT_ZERO, audio_start), 4).startswith(_DTS_SYNC):
        return None
    head = file.at(audio_start, _LONG_PROBE_BYTES) if 4 <= block_bytes <= 32 else b""
    suspect = head.lstrip(b"\0").startswith(_FRAME_SYNC) or any(sync in head for sync in _DTS_SYNC)
    return {"max_probe_packets": "1", "max_size": str(_LONG_PROBE_BYTES if suspect else _PROBE_BYTES)}


def _mp4_stop(file: Window) -> int:
    offset, needed = 0, {b"moov", b"mdat"}
    while len(box := file.at(offset, 16)) == 16 and box[4:8].isalpha():
        if box[4:8] == b"ftyp" and not needed:
            return offset
        needed.discard(box[4:8])
        size = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4])
        if size < 8:
            break
        offset += size
    return file.size
