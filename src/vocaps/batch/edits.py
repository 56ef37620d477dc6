"""Detecting a user's edits to a results file, so that a rerun does not overwrite them."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vocaps.batch.results_file import Row
from vocaps.files.cells import normalize_cell
from vocaps.results import RATINGS, UNSURE

_SCORE_TOLERANCE = 1e-4
_CELL_TOLERANCE = 0.0015
"""For times and ratings, which differ in the last digit between processors."""
_SORT_COLUMNS = ("start", "end", "channel", "speaker")


class Checksums(NamedTuple):
    """One recording's rows as a CRC-32 per non-empty column, so that the state file holds no copy of their text."""

    columns: dict[str, int]
    row_count: int
    verified: bool
    """False if the rows were already in the file when the checksums were taken, and so may contain earlier edits."""


def compute_checksums(rows: Sequence[Row], *, verified: bool = True) -> Checksums:
    """The result depends on neither the order of `rows` nor the formatting of their cells."""
    rows = sorted(rows, key=lambda row: [row.get_cell(column) for column in _SORT_COLUMNS])
    checksums = {}
    for column in dict.fromkeys(column for row in rows for column in row.cells):
        cells = [row.get_cell(column) for row in rows]
        if any(cells):
            checksums[column] = zlib.crc32(json.dumps(cells).encode())
    return Checksums(checksums, len(rows), verified)


class ChecksumTable:
    """The checksums of the rows that vocaps wrote, by the name in their `file` column."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute(
            "CREATE TABLE IF NOT EXISTS checksums (name PRIMARY KEY, columns, row_count, verified) WITHOUT ROWID"
        )

    def get(self, name: str) -> Checksums | None:
        query = "SELECT columns, row_count, verified FROM checksums WHERE name = ?"
        record = self._database.execute(query, (os.fsencode(name),)).fetchone()
        return record and Checksums(json.loads(record[0]), record[1], bool(record[2]))

    def set(self, name: str, checksums: Checksums) -> None:
        values = (os.fsencode(name), json.dumps(checksums.columns), checksums.row_count, checksums.verified)
        self._database.execute("REPLACE INTO checksums VALUES (?, ?, ?, ?)", values)

    def drop_columns(self, columns: Iterable[str]) -> None:
        """Expect `columns` to be empty in every row. Deleting a whole column is not an edit of any recording."""
        patch = json.dumps(dict.fromkeys(columns))
        self._database.execute("UPDATE checksums SET columns = json_patch(columns, ?)", (patch,))


def find_edits(rows: Sequence[Row], expected: Checksums) -> list[str]:
    """Return what differs between `rows` and the rows that gave `expected`: column names, or the row count."""
    if len(rows) != expected.row_count:
        return ["row count"]
    actual = compute_checksums(rows).columns
    return [column for column in expected.columns | actual if expected.columns.get(column) != actual.get(column)]


def infer_edits(rows: Sequence[Row], reference: Sequence[Row]) -> list[str]:
    """`find_edits` for rows without verified checksums. `reference` is a new analysis of their recording.

    An edit to a number cannot be inferred once the audio has changed, so such rows are also backed up.
    """
    edits = [column for row in rows for column in _find_unknown_text(row, reference)]
    matches = [_match_by_scores(row, reference) for row in rows]
    indices = [index for index in matches if index is not None]
    for row, index in zip(rows, matches, strict=True):
        if index is not None:
            edits += _find_different_cells(row, reference[index])
    # Appended audio adds rows only at the end, so a gap or a repetition is a deleted or a copied row.
    if len(indices) == len(rows) and sorted(indices) != list(range(len(rows))):
        edits.append("row count")
    return edits


def is_prefix(rows: Sequence[Row], new_rows: Sequence[Row]) -> bool:
    """Whether `new_rows` start with `rows`, so that replacing `rows` loses no cell."""
    return compute_checksums(rows) == compute_checksums(new_rows[: len(rows)])


def find_inconsistent_cells(row: Row, labels: Sequence[str], min_confidence: float) -> list[str]:
    """`emotion` and `confidence` are functions of the scores, and a failure has no cell but `error`."""
    if row.error:
        return [column for column in row.cells if column != "error" and row.get_cell(column)]
    scores = [score or 0.0 for score in row.scores]
    top_score = max(scores, default=0.0)
    has_confidence = bool(row.get_cell("confidence"))
    emotions = [label for label, score in zip(labels, scores, strict=True) if score == top_score]
    if not top_score:
        emotions = [""]
    elif has_confidence and top_score < min_confidence:
        emotions = [UNSURE]
    is_edited = {
        "emotion": row.get_cell("emotion") not in map(normalize_cell, emotions),
        "confidence": has_confidence and not _are_close(row.get_cell("confidence"), str(top_score)),
        "scores": has_confidence and not _are_close(str(sum(scores)), "1"),
        "error": bool(row.get_cell("error")),
    }
    return [column for column in is_edited if is_edited[column]]


def has_unknown_speaker(row: Row, reference: Sequence[Row]) -> bool:
    """Whether `speaker` is neither a number, as diarization gives, nor a name that occurs in `reference`."""
    speaker = row.get_cell("speaker")
    is_numbered = speaker.removesuffix(".0").isdecimal()
    return bool(speaker) and not is_numbered and all(other.get_cell("speaker") != speaker for other in reference)


def _find_unknown_text(row: Row, reference: Sequence[Row]) -> list[str]:
    """Return the text columns of `row` whose value does not occur in `reference`."""
    columns = ["speaker"] if has_unknown_speaker(row, reference) else []
    for column in ("text", "warnings"):
        words = row.get_cell(column).split()
        if words and " ".join(words) not in " ".join(" ".join(other.get_cell(column) for other in reference).split()):
            columns.append(column)
    return columns


def _match_by_scores(row: Row, reference: Sequence[Row]) -> int | None:
    """Return the index of the most similar row of `reference` that has the same scores, and so the same audio."""
    if not any(row.scores):
        return None
    candidates = [
        index
        for index, other in enumerate(reference)
        if other.scores
        and all(abs((a or 0) - (b or 0)) <= _SCORE_TOLERANCE for a, b in zip(row.scores, other.scores, strict=True))
    ]
    return min(candidates, key=lambda index: len(_find_different_cells(row, reference[index])), default=None)


def _find_different_cells(row: Row, other: Row) -> list[str]:
    """An empty cell of `row` is skipped, since earlier releases filled fewer columns."""
    return [
        column
        for column in ("start", "end", "speech", "channel", "speaker", "text", *RATINGS)
        if row.get_cell(column) and not _are_close(row.get_cell(column), other.get_cell(column))
    ]


def _are_close(cell: str, other_cell: str) -> bool:
    try:
        return abs(float(cell) - float(other_cell)) <= _CELL_TOLERANCE
    except ValueError:
        return cell == other_cell
