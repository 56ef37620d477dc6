"""The formats that hold turns, transcripts or a timeline. A new format is one module and one entry here."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vocaps.errors import NoHeaderError, TableError, VocapsError
from vocaps.formats import audacity, rttm, subtitles, textgrid, turn_tables, whisper
from vocaps.formats.reading import TurnFile
from vocaps.formats.tables import TABLE_SUFFIXES, Row
from vocaps.results import Segment


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    """The first is the one to write."""
    read: Callable[[TurnFile], Iterable[Row]]
    """Gives a Row of `reading.FIELDS` for each turn or line."""
    write: Callable[[Sequence[Segment], float], Iterable[str]] | None = None
    """Takes one recording's segments and its duration."""
    signature: str | None = None
    """A pattern for how its text starts, for files whose suffix does not settle the format."""
    made_for: Literal["turns", "transcript"] | None = None
    """Read for the other purpose, it is a folder's second choice."""
    media_type: str = "text/plain"
    entry_name: str = "line"
    """What `Row.number` counts, for warnings."""


FORMATS = {
    "srt": Format(
        (".srt",), subtitles.read, subtitles.write_srt, subtitles.SIGNATURE, "transcript", "application/x-subrip"
    ),
    "vtt": Format((".vtt",), subtitles.read, subtitles.write_vtt, subtitles.SIGNATURE, "transcript", "text/vtt"),
    "textgrid": Format(
        (".TextGrid",), textgrid.read, textgrid.write, textgrid.SIGNATURE, "turns", entry_name="interval"
    ),
    "audacity": Format((".txt",), audacity.read, audacity.write, audacity.SIGNATURE, "turns"),
    "rttm": Format((".rttm",), rttm.read, rttm.write, rttm.SIGNATURE, "turns"),
    "jsonl": Format((".jsonl",), turn_tables.read_jsonl, signature=r"\{.*\}\s*\n\s*\{"),
    "whisper-json": Format(
        (".json",), whisper.read_json, signature=whisper.JSON_SIGNATURE, made_for="transcript", entry_name="entry"
    ),
    "whisper-tsv": Format((".tsv",), whisper.read_tsv, signature=whisper.TSV_SIGNATURE, made_for="transcript"),
    "table": Format((".csv", ".tsv", ".txt", ".xlsx", ".parquet"), turn_tables.read_csv, entry_name="row"),
}

ACCEPTED_FORMATS = (
    "accepted formats are SRT, WebVTT, RTTM, TextGrid, Audacity labels, the JSON or TSV of Whisper, and tables "
    "(CSV, TSV, Excel, Parquet, JSON Lines) with the columns start, end, and speaker or text"
)

WRITABLE = tuple(name for name, format in FORMATS.items() if format.write)
"""The formats of one recording's timeline. Tables of any number of recordings are written by `rows.Rows`."""


def write(format: str, segments: Iterable[Segment], duration: float) -> str:
    """One recording's segments, such as a Timeline, as the text of a file. `duration` is the recording's."""
    if not (writer := format in FORMATS and FORMATS[format].write):
        raise VocapsError(f"cannot write {format!r}: choose from {', '.join(WRITABLE)}")
    return "".join(writer(list(segments), duration))


def with_suffix(path: str) -> list[Format]:
    """The formats that a file of this name may have."""
    return [format for format in FORMATS.values() if Path(path).suffix.lower() in map(str.lower, format.suffixes)]


def format_of(file: TurnFile) -> Format:
    if len(named := with_suffix(file.path)) == 1:
        return named[0]
    try:
        text = file.text.lstrip()
    except TableError as error:
        if named or not Path(file.path).is_file():
            raise
        raise TableError(f"{error}; {ACCEPTED_FORMATS}") from error
    return next((one for one in FORMATS.values() if one.signature and re.match(one.signature, text)), FORMATS["table"])


def read_rows(file: TurnFile, format: Format) -> list[Row]:
    """Read `file` as `format`. If it has another format, raise NoHeaderError with the accepted formats."""
    # "table" is the default for unidentified text, which need not be a table.
    is_unidentified = format is FORMATS["table"] and Path(file.path).suffix.lower() not in TABLE_SUFFIXES
    if is_unidentified and re.match(r"\s*<[?!\w]", file.text):
        raise NoHeaderError(f"{file.path} is XML, which is not read; {ACCEPTED_FORMATS}")
    try:
        return list(format.read(file))
    except NoHeaderError as error:
        cause = f"{file.path} is not in a recognised format" if is_unidentified else str(error)
        raise NoHeaderError(f"{cause}; {ACCEPTED_FORMATS}") from error
