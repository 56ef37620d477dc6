"""Identify container and compressed audio formats from their bytes.

FFmpeg's probing is unsuitable for this, because it finds MP3 frames in raw PCM.
"""

import re

_HEADER_PATTERNS = {
    "WAV": rb"(?:RIFF|RIFX|RF64|BW64)....WAVE|riff\x2e\x91\xcf\x11",
    "AVI": rb"RIFF....AVI ",
    "AIFF": rb"FORM....AIF[FC]",
    "CAF": rb"caff\0\x01",
    "Sun AU": rb"\.snd\0\0",
    "NIST SPHERE": rb"NIST_1A",
    "Creative VOC": rb"Creative Voice",
    "WebM or Matroska": rb"\x1a\x45\xdf\xa3",
    "Ogg": rb"OggS\0",
    "Opus": rb"OpusHead",
    "FLAC": rb"fLaC",
    "WavPack": rb"wvpk",
    "Monkey's Audio": rb"MAC [\0-\xff][\x0e\x0f]",
    "TTA": rb"TTA1",
    "MP4": rb"\0...(?:ftyp|styp|moof|moov|mdat)",
    "ASF or WMA": rb"\x30\x26\xb2\x75\x8e\x66",
    "FLV": rb"FLV\x01",
    "NUT": rb"nut/multimedia",
    "AMR": rb"#!AMR",
    "SILK": rb"\x02?#!SILK",
    "iLBC": rb"#!iLBC",
    "MP3 or AAC with an ID3 tag": rb"ID3[\x02-\x04]\0",
    "MPEG-TS": rb"\x47\x40[\0\x11].{185}(?:\x47.{187}){2}\x47",
    "MPEG-PS": rb"\0\0\x01\xba.{8,20}\0\0\x01[\xbb-\xef]",
    "DTS": rb"\x7f\xfe\x80\x01[\xfc-\xff]",
    # The sync word is short, so the stream parameters after it must recur in the next frame.
    "AC-3": rb"\x0b\x77..(..).{58,4096}?\x0b\x77..\1",
    "gzip": rb"\x1f\x8b\x08[\0\x08]",
    "ZIP": rb"PK\x03\x04",
}
_HEADERS = {name: re.compile(pattern, re.DOTALL) for name, pattern in _HEADER_PATTERNS.items()}
_RECURRING_MARKERS = {"WebM or Matroska": b"\x1f\x43\xb6\x75", "Ogg": b"OggS\0", "MP4": b"moof\0\0\0"}

# MPEG Layer I is omitted: its sync word is the 16-bit sample -1.
_FRAME_SYNC = re.compile(rb"\xff[\xe2-\xe5\xf0-\xf5\xf8-\xfd]|\x56[\xe0-\xff]")
_FRAME_HEADER_BYTES = 6
_MIN_FRAME_COUNT = 4
_MPEG1_LAYER2_KBPS = (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384)
_MPEG1_LAYER3_KBPS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG2_KBPS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_MPEG1_SAMPLE_RATES = (44_100, 48_000, 32_000)
_MPEG_RATE_DIVISORS = {0b11: 1, 0b10: 2, 0b00: 4}
"""By the header's version bits: MPEG-1, MPEG-2 and MPEG-2.5."""


def identify_header(data: bytes) -> str | None:
    """Return the name of the container or compressed format that starts at offset 0 of `data`, if any."""
    for name, pattern in _HEADERS.items():
        if pattern.match(data):
            return name
    return _identify_frames(data, 0)


def identify_fragment(data: bytes) -> str | None:
    """Return the name of the format of `data`, which may start at any offset of a compressed stream."""
    for container_name, marker in _RECURRING_MARKERS.items():
        if marker in data:
            return container_name
    for match in _FRAME_SYNC.finditer(data):
        if name := _identify_frames(data, match.start()):
            return name
    return None


def _identify_frames(data: bytes, offset: int) -> str | None:
    """Require `_MIN_FRAME_COUNT` consecutive frames from `offset`, since one sync word is also a valid PCM sample."""
    names = set()
    for _ in range(_MIN_FRAME_COUNT):
        header = data[offset : offset + _FRAME_HEADER_BYTES]
        if len(header) < _FRAME_HEADER_BYTES or not _FRAME_SYNC.match(header):
            return None
        name, frame_bytes = _parse_frame_header(header)
        if frame_bytes <= _FRAME_HEADER_BYTES:
            return None
        names.add(name)
        offset += frame_bytes
    return names.pop() if len(names) == 1 else None


def _parse_frame_header(header: bytes) -> tuple[str, int]:
    """Return the format's name and the frame's length in bytes, which is 0 if `header` is invalid."""
    if header[0] == 0x56:
        return "AAC (LOAS)", 3 + (int.from_bytes(header[1:3]) & 0x1FFF)
    layer_bits = header[1] >> 1 & 0b11
    if layer_bits == 0:
        return "AAC (ADTS)", int.from_bytes(header[3:6]) >> 5 & 0x1FFF
    is_layer3 = layer_bits == 1
    name = "MP3" if is_layer3 else "MP2"
    bitrate_index = header[2] >> 4
    rate_index = header[2] >> 2 & 0b11
    if bitrate_index in (0, 15) or rate_index == 3:
        return name, 0
    rate_divisor = _MPEG_RATE_DIVISORS[header[1] >> 3 & 0b11]
    if rate_divisor == 1:
        bitrates = _MPEG1_LAYER3_KBPS if is_layer3 else _MPEG1_LAYER2_KBPS
        sample_count = 1152
    else:
        bitrates = _MPEG2_KBPS
        sample_count = 576 if is_layer3 else 1152
    bytes_per_second = bitrates[bitrate_index - 1] * 1000 // 8
    sample_rate = _MPEG1_SAMPLE_RATES[rate_index] // rate_divisor
    padding_bytes = header[2] >> 1 & 1
    return name, sample_count * bytes_per_second // sample_rate + padding_bytes
