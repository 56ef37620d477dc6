"""RTTM, the format of diarisers: `SPEAKER file channel start duration <NA> <NA> speaker <NA> <NA>`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from vocaps.errors import NoHeaderError
from vocaps.formats.captions import track_cells, track_name
from vocaps.formats.matching import is_named
from vocaps.formats.reading import TurnFile, channels_from_zero, with_cells
from vocaps.formats.tables import Row
from vocaps.formats.text import one_line
from vocaps.results import Segment, is_rated

SIGNATURE = r"(;;.*\s+)*(SPEAKER|SPKR-INFO)[ \t]+\S.*[ \t]\d"

_NONE = "<NA>"
_DEFAULT_FILE_ID = "waveform"  # pyannote's id for audio that came from no file.
_UNNAMED = (_NONE, _DEFAULT_FILE_ID)
# pyannote loads RTTM with pandas, which reads these ids as missing values and drops their lines.
_MISSING_VALUE = re.compile(r"<NA>|#?NA|-?nan|null|None", re.IGNORECASE)
_RECORD_OR_COMMENT = re.compile(r"^\s*(?:;;|SPEAKER\s|SPKR-INFO\s)", re.IGNORECASE | re.MULTILINE)
_ZERO = re.compile(r"[-+]?[0.,]+(?:e[-+]?\d+)?", re.IGNORECASE)
_NUMBER = r"[-+]?[\d.,]+(?:e[-+]?\d+)?"
# Names may hold spaces, so the fields are found around the two times, which a word follows.
_LINE = re.compile(
    rf"SPEAKER (?P<file>.+?) (?P<channel>\S+) (?P<start>{_NUMBER}) (?P<duration>{_NUMBER}) (?!{_NUMBER} )\S+ \S+ "
    r"(?P<speaker>.+?)(?: -?\d*\.\d+){0,2}(?: <NA>.*)?",
    re.IGNORECASE,
)


def write(segments: Sequence[Segment], duration: float) -> Iterator[str]:
    for segment in segments:
        if not (segment.emotion or segment.speaker or is_rated(segment)):
            continue
        # A field holds no space, and an underscore could not be told from that of SPEAKER_00.
        speaker = re.sub(r"\s|%(?=[0-9A-Fa-f]{2})", lambda match: quote(match[0]), track_name(segment))
        start, end = round(segment.start, 3), round(segment.end, 3)
        file_id = _build_file_id(segment.file)
        fields = file_id, (segment.channel or 0) + 1, f"{start:.3f}", f"{end - start:.3f}", _NONE, _NONE
        yield f"SPEAKER {' '.join(map(str, fields))} {one_line(speaker) or _NONE} {_NONE} {_NONE}\n"


def _build_file_id(recording: str | None) -> str:
    if not is_named(recording):
        return _DEFAULT_FILE_ID
    path = Path(recording)
    name = path.name if _MISSING_VALUE.fullmatch(path.stem) else path.stem
    if not name.strip() or _MISSING_VALUE.fullmatch(name):
        return _DEFAULT_FILE_ID
    return one_line("_".join(name.split()))


def read(file: TurnFile) -> Iterator[Row]:
    for row in channels_from_zero(_rows(file)):
        speaker = "" if row["speaker"].upper() == _NONE else unquote(row["speaker"])
        name = "" if row["file"] in _UNNAMED else row["file"]
        yield with_cells(row, **{"file": name} | track_cells(speaker))


def _rows(file: TurnFile) -> Iterator[Row]:
    if file.text.strip() and not _RECORD_OR_COMMENT.search(file.text):
        raise NoHeaderError(f"{file.path} has no SPEAKER lines")
    for number, line in enumerate(file.text.split("\n"), 1):
        if line.upper().split()[:1] != ["SPEAKER"]:
            continue
        fields = line.split()
        if not (match := _LINE.fullmatch(" ".join(fields))):
            defect = (
                "an RTTM line needs at least 8 fields, with numeric times: "
                "SPEAKER file channel start duration <NA> <NA> name"
            )
            yield Row(file.path, number, {"file": "".join(fields[1:2])}, defect=defect)
        elif not _ZERO.fullmatch(match["duration"]):
            yield Row(file.path, number, match.groupdict())
