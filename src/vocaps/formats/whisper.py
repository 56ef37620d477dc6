"""The JSON and TSV of openai-whisper, whisperX, whisper.cpp and transformers."""

import json
from collections.abc import Sequence
from statistics import median
from typing import Any

from vocaps.errors import NoHeaderError, TableError
from vocaps.formats.reading import OPEN_END, TurnFile, convert_milliseconds, parse_valid_span, record_row
from vocaps.formats.tables import Row

JSON_SIGNATURE = r'\{\s*"|\[\s*\{'
# After the first row, invalid times and truncated rows are allowed, but not decimal times or further columns.
TSV_SIGNATURE = r"start\tend\ttext(?=\n\d+\t\d+\t|\n*\Z)(\n[-\w]*(\t[-\w]*(\t[^\t\n]*)?)?)*+\Z"

_TSV_FIELDS = ("start", "end", "text")
_SHORTEST_MILLISECONDS = 200


def read_json(file: TurnFile) -> list[Row]:
    try:
        content = json.loads(file.text)
    except (ValueError, RecursionError) as error:
        raise TableError(f"{file.path} is not valid JSON: {error}") from error
    if (segments := segments_of(content)) is None:
        raise NoHeaderError(f'{file.path} has no list of "segments" or "chunks"')
    rows = []
    for number, segment in enumerate(segments, 1):
        if isinstance(segment, dict) and not str(segment.get("text")).strip():
            continue  # What Whisper leaves of a line that it dropped.
        if isinstance(segment, dict) and isinstance(offsets := segment.get("offsets"), dict):
            times = {"start": offsets.get("from"), "end": offsets.get("to")}
            rows.append(convert_milliseconds(record_row(file.path, number, segment | times)))
        else:
            rows.append(record_row(file.path, number, segment))
    if rows and not any(row["start"] for row in rows):
        raise NoHeaderError(f'{file.path} has no entry with a "start" time')
    return rows


def segments_of(result: Any) -> list[Any] | None:
    """The segments in what a Whisper program returns."""
    if not isinstance(result, dict):
        return _convert_chunks(result) if isinstance(result, list) else None
    keys = ["segments", "transcription", "chunks"]
    # insanely-fast-whisper repeats the chunks under "speakers", with a speaker in each.
    if isinstance(result.get("speakers"), list) and any(map(_is_chunk, result["speakers"])):
        keys.insert(0, "speakers")
    return next((_convert_chunks(result[key]) for key in keys if isinstance(result.get(key), list)), None)


def _is_chunk(segment: Any) -> bool:
    timestamp = segment.get("timestamp") if isinstance(segment, dict) else None
    return isinstance(timestamp, list | tuple) and len(timestamp) == 2


def _convert_chunks(segments: list[Any]) -> list[Any]:
    """Give transformers' chunks a `start` and an `end`. A null end is the next chunk's start or the recording's end."""
    converted_segments = list(segments)
    next_start = OPEN_END
    for index, segment in reversed(list(enumerate(segments))):
        if _is_chunk(segment):
            start, end = segment["timestamp"]
            converted_segments[index] = segment | {"start": start, "end": next_start if end is None else end}
            next_start = start
    return converted_segments


def read_tsv(file: TurnFile) -> Sequence[Row]:
    """Whisper quotes nothing, so a CSV reader would trip over a line that starts with a quotation mark."""
    rows = []
    for number, line in enumerate(file.text.lstrip().split("\n")[1:], 2):
        cells = line.split("\t")
        if len(cells) == len(_TSV_FIELDS):
            rows.append(Row(file.path, number, dict(zip(_TSV_FIELDS, cells, strict=True))))
        elif line.strip():
            rows.append(Row(file.path, number, {}, defect="expected a start, an end and a text, separated by tabs"))
    return in_seconds([row for row in rows if row["text"].strip() or row.defect])


def in_seconds(rows: Sequence[Row]) -> Sequence[Row]:
    """A table's rows, converted if it is Whisper's: its columns, in whole numbers too far apart for seconds."""
    if {field for row in rows for field in row.cells} - {"speaker"} != set(_TSV_FIELDS):
        return rows
    spans = list(filter(None, map(parse_valid_span, rows)))
    if not spans or not all(time.is_integer() for span in spans for time in span):
        return rows
    if any(":" in row["end"] for row in rows):
        return rows
    # Nor does anyone take ten seconds to say each letter.
    shortest = max(_SHORTEST_MILLISECONDS, 10 * median(len(row["text"]) for row in rows))
    if median(end - start for start, end in spans) < shortest:
        return rows
    return [convert_milliseconds(row) for row in rows]
