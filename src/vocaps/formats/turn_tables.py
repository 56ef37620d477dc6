"""Reading turns and transcripts from tables and JSON Lines, including those that `rows.Rows` writes."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import groupby
from pathlib import Path

from vocaps.errors import NoHeaderError
from vocaps.formats.reading import (
    FIELDS,
    ROLE_COLUMNS,
    TurnFile,
    channels_from_zero,
    convert_milliseconds,
    mark_open_end,
    record_row,
    with_cells,
)
from vocaps.formats.sheets import parquet_rows
from vocaps.formats.speaker_labels import extract_speakers, propagate_speakers
from vocaps.formats.tables import Row, read_table
from vocaps.formats.text import from_csv_cell
from vocaps.formats.whisper import in_seconds

_TIME_FIELDS = ("start", "end", "duration")
_MILLISECOND_SUFFIXES = ("ms", "msec", "millis", "milliseconds")


def read_csv(file: TurnFile) -> Iterable[Row]:
    """A table of turns or lines, which may be one that `Rows` wrote."""
    fields = FIELDS | {name: (name,) for name in ("confidence", "error", *ROLE_COLUMNS)}
    if not file.transcript:  # Among turns, a column such as `utterance` is likelier to hold ids.
        fields["text"] = ("text",)
    rows = _read_rows(file, fields)
    if rows and {"channel", "confidence", "error"} <= set(rows[0].cells):
        result_rows = (row for row in rows if not row["error"])
        return (with_cells(row, **{field: from_csv_cell(row[field]) for field in FIELDS}) for row in result_rows)
    return channels_from_zero(_complete_speakers(rows) if file.transcript else rows)


def read_jsonl(file: TurnFile) -> Iterator[Row]:
    for number, line in enumerate(file.text.split("\n"), 1):
        try:
            record = json.loads(line) if line.strip() else None
        except ValueError, RecursionError:
            yield Row(file.path, number, {}, defect="this line is not valid JSON")
            continue
        if record is not None and not (isinstance(record, dict) and record.get("error")):
            yield record_row(file.path, number, record)


def _read_rows(file: TurnFile, fields: dict[str, tuple[str, ...]]) -> Sequence[Row]:
    """Read the rows, with times in seconds and any role column as the speaker."""
    try:
        rows = _read_columns(file, fields, "start")
    except NoHeaderError:
        with suppress(NoHeaderError):
            return _read_millisecond_rows(file, fields)
        raise
    if _has_timedelta_column(Path(file.path)):
        return [mark_open_end(row, has_timedeltas=True) for row in rows]
    return in_seconds([mark_open_end(row) for row in rows])


def _read_millisecond_rows(file: TurnFile, fields: dict[str, tuple[str, ...]]) -> list[Row]:
    """Read a table whose time columns have names such as `start_ms`."""
    millisecond_fields = {field: aliases for field, aliases in fields.items() if field not in _TIME_FIELDS}
    for field in _TIME_FIELDS:
        millisecond_fields[f"{field}ms"] = tuple(
            name + unit for name in fields[field] for unit in _MILLISECOND_SUFFIXES
        )
    return [
        convert_milliseconds(with_cells(row, **{field: row[f"{field}ms"] for field in _TIME_FIELDS}))
        for row in _read_columns(file, millisecond_fields, "startms")
    ]


def _read_columns(file: TurnFile, fields: dict[str, tuple[str, ...]], start_field: str) -> list[Row]:
    required = (start_field, "text") if file.transcript else (start_field,)
    table = read_table(file.path, fields, required, file.encoding, allow_defects=True)
    speaker_field = next((field for field in ("speaker", *ROLE_COLUMNS) if field in table.columns), "speaker")
    rows = []
    for row in table:
        cells = {field: cell for field, cell in row.cells.items() if field not in ROLE_COLUMNS}
        rows.append(replace(row, cells=cells | {"speaker": row[speaker_field]}))
    return rows


def _has_timedelta_column(path: Path) -> bool:
    """Return whether `start` is a Parquet duration column, whose type is lost when the cells become text."""
    return path.suffix.lower() == ".parquet" and isinstance(next(parquet_rows(path), {}).get("start"), timedelta)


def _complete_speakers(rows: Iterable[Row]) -> Iterator[Row]:
    """Read speaker labels from the text of a recording that has no speaker cells, and fill in omitted speakers."""
    for _, group in groupby(rows, lambda row: row["file"]):
        recording_rows = list(group)
        if not any(row["speaker"] for row in recording_rows):
            recording_rows = extract_speakers(recording_rows)
        yield from propagate_speakers(recording_rows)
