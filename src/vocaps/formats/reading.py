"""What the readers of turns and transcripts share."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from vocaps.formats.tables import END_COLUMNS, SPEAKER_COLUMNS, START_COLUMNS, InvalidRowError, Row, read_text

FIELDS = {
    "start": START_COLUMNS,
    "end": END_COLUMNS,
    "duration": ("duration",),
    "speaker": (*SPEAKER_COLUMNS, "label", "name"),
    "channel": ("channel",),
    "file": ("file", "filename", "path", "recording", "uri"),
    "text": ("text", "transcript", "transcription", "utterance", "sentence"),
}
"""The cells of the Rows that a reader yields, each with the names that its column may have in a table."""

ROLE_COLUMNS = (
    *("speakerlabel", "speakertag", "role", "speakerrole", "participantrole", "party", "who", "character"),
    *("author", "sender", "voice", "side"),
)
"""Columns that identify the speaker in a table without a speaker column, in order of preference."""

OPEN_END = "inf"
"""The `end` cell of an entry that lasts until the recording ends."""

NAMED_CHANNELS = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}


@dataclass(frozen=True)
class TurnFile:
    """A file to read, for who speaks when or, as a `transcript`, for what is said."""

    path: str
    encoding: str | None = None
    transcript: bool = False

    @cached_property
    def text(self) -> str:
        return read_text(self.path, self.encoding)


def record_row(source: str, number: int, record: Any) -> Row:
    """A dict, or an object with attributes such as a Turn, as a Row."""
    if isinstance(record, Mapping):
        named = {str(name).strip().lower().replace("_", ""): value for name, value in record.items()}
        aliases = FIELDS | {"speaker": (*FIELDS["speaker"], *ROLE_COLUMNS)}
        values = {
            field: next((named[name] for name in (field, *names) if name in named), None)
            for field, names in aliases.items()
        }
    else:
        values = {field: getattr(record, field, None) for field in ("start", "end", "speaker", "channel", "text")}
    row = Row(source, number, {field: _cell(value) for field, value in values.items()})
    return mark_open_end(row, has_timedeltas=str(values["end"]) == "NaT")


def mark_open_end(row: Row, *, has_timedeltas: bool = False) -> Row:
    """Apply audformat's convention: a missing timedelta (NaT) as `end` means the end of the recording."""
    is_missing_timedelta = not row["end"] and (has_timedeltas or " day" in row["start"])
    if (row["end"] == "NaT" or is_missing_timedelta) and not row["duration"]:
        return with_cells(row, end=OPEN_END)
    return row


def parse_valid_span(row: Row) -> tuple[float, float] | None:
    """Return the start and end in seconds, or None if either is missing or invalid, or the end precedes the start."""
    try:
        start = row.seconds("start")
        end = row.seconds("end")
    except InvalidRowError:
        return None
    if row.defect or start is None or end is None or end < start:
        return None
    return start, end


def convert_milliseconds(row: Row) -> Row:
    """Convert the times of `row` from milliseconds to seconds. An invalid time stays as it is."""
    for field in ("start", "end", "duration"):
        with suppress(InvalidRowError):
            if (milliseconds := row.seconds(field)) is not None:
                row = with_cells(row, **{field: str(milliseconds / 1000)})
    return row


def with_cells(row: Row, **cells: str) -> Row:
    return replace(row, cells=row.cells | cells)


def channels_from_zero(given: Iterable[Row]) -> Iterator[Row]:
    """The rows with their channels counted from 0, or with none if the file does not tell channels apart.

    Diarisers write a constant 1 or 0, whatever the audio. Files count from 1 unless they have a 0.
    """
    rows = list(given)
    names = {row["channel"].lower() for row in rows if not row.defect} - {"", "<na>"}
    numbers = {name: int(name) for name in names if re.fullmatch(r"[0-9]{1,3}", name)}
    if names <= set(NAMED_CHANNELS):
        channels = {} if names == {"a"} else NAMED_CHANNELS
    elif names == set(numbers) and set(numbers.values()) not in ({0}, {1}):
        channels = {name: number - (0 not in numbers.values()) for name, number in numbers.items()}
    else:
        channels = {}
    return (with_cells(row, channel=str(channels.get(row["channel"].lower(), ""))) for row in rows)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, np.timedelta64):
        value = value / np.timedelta64(1, "s")
    # pandas has several ways to say "missing", and turns a column of whole numbers with a gap into floats.
    return "" if str(value) in ("None", "nan", "NaT", "<NA>") else str(value).removesuffix(".0")
