"""Deciding, for one recording of a results file, whether its rows are current and whether they may be replaced."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from vocaps.batch import edits, migration
from vocaps.batch.job import Job
from vocaps.batch.provenance import agree
from vocaps.batch.results_file import ResultsFile, Row
from vocaps.batch.row_index import RowIndex
from vocaps.results import Result


class Snapshot(NamedTuple):
    """A recording as it was before it was read, so that one that changes meanwhile is read again by the next run."""

    file: str
    stamp: str | None
    details: str


class RowChecker:
    """`name` is a value of the `file` column. Rows are those that `index` holds, as of the start of the run."""

    def __init__(
        self, job: Job[list[Result]], results: ResultsFile, index: RowIndex, database: sqlite3.Connection
    ) -> None:
        self._job = job
        self._results = results
        self._index = index
        self.checksums = edits.ChecksumTable(database)

    def is_current(self, snapshot: Snapshot) -> bool:
        """Also starts tracking edits to current rows that an earlier release wrote."""
        if not snapshot.stamp or len(names := self._index.names_of(snapshot.file)) != 1:
            return False
        name = names[0]
        rows = self._index.rows(name)
        if not self._is_unchanged(name, snapshot) or any(row.error for row in rows) or self._is_truncated(name, rows):
            return False
        if not self.checksums.get(name):
            if migration.is_stale(self._job, snapshot.file, rows):
                return False
            self.checksums.set(name, self._get_checksums(name))
        return True

    def is_completion(self, name: str, snapshot: Snapshot, new_rows: Sequence[Row]) -> bool:
        """Whether `new_rows` only add the rows that a truncated file lacks."""
        rows = self._index.rows(name)
        if len(rows) >= len(new_rows) or not edits.is_prefix(rows, new_rows):
            return False
        if self._index.done(name)[2] is None:
            return self._index.is_last(name)
        return self._is_unchanged(name, snapshot) and self._is_truncated(name, rows)

    def keep_rows(self, name: str, snapshot: Snapshot, new_rows: Sequence[Row]) -> bool:
        """If `new_rows` repeat the earlier analysis, mark the rows as current, edits included, and return True."""
        rows = self._index.rows(name)
        checksums = self.checksums.get(name)
        row_checksums = edits.compute_checksums(rows)
        new_checksums = edits.compute_checksums(new_rows)
        if new_checksums in (checksums, row_checksums):
            checksums = new_checksums
        elif not agree(rows, new_rows) or (self._index.done(name)[1] or "") != snapshot.details:
            return False
        elif not checksums:
            if migration.gains_speakers(rows, new_rows):
                return False
            checksums = new_checksums if self._infer_edits(snapshot.file, rows, new_rows) else row_checksums
        self.mark_done(name, snapshot, checksums, len(rows))
        return True

    def find_edits(self, name: str, snapshot: Snapshot, new_rows: Sequence[Row]) -> list[str]:
        """Return the edited columns that replacing the rows with `new_rows` would overwrite."""
        rows = self._index.rows(name)
        checksums = self._get_checksums(name)
        edited_columns = edits.find_edits(rows, checksums)
        if not checksums.verified:
            mixed_rows = migration.reproduce_mixed_rows(self._job, self._results, snapshot.file, rows)
            edited_columns += self._infer_edits(snapshot.file, rows, mixed_rows or new_rows)
        if not new_rows and any(row.notes for row in rows):
            edited_columns.append("added column")
        return edited_columns

    def needs_backup(self, name: str) -> bool:
        """Whether the rows may hold an edit that `find_edits` cannot detect."""
        return not self._get_checksums(name).verified and not all(row.error for row in self._index.rows(name))

    def mark_done(self, name: str, snapshot: Snapshot, checksums: edits.Checksums, row_count: int) -> None:
        self._index.mark_done(name, snapshot.stamp, snapshot.details, row_count)
        self.checksums.set(name, checksums)

    def _is_unchanged(self, name: str, snapshot: Snapshot) -> bool:
        return self._index.done(name)[:2] == (snapshot.stamp, snapshot.details)

    def _is_truncated(self, name: str, rows: Sequence[Row]) -> bool:
        """Whether rows are missing as after a crash: all of them, or some of the file's last recording."""
        return len(rows) < (self._index.done(name)[2] or 0) and (not rows or self._index.is_last(name))

    def _get_checksums(self, name: str) -> edits.Checksums:
        """Return the stored checksums, or else unverified ones with the row count that an earlier release recorded."""
        if checksums := self.checksums.get(name):
            return checksums
        rows = self._index.rows(name)
        row_count = self._index.done(name)[2] or len(rows)
        return edits.compute_checksums(rows, verified=False)._replace(row_count=row_count)

    def _infer_edits(self, file: str, rows: Sequence[Row], reference: Sequence[Row]) -> list[str]:
        edited_columns = edits.infer_edits(rows, reference)
        if edited_columns and migration.matches_transcript(self._job, file, rows, reference):
            edited_columns = []
        for row in rows:
            edited_columns += edits.find_inconsistent_cells(
                row, self._results.rows.labels, self._job.analysis.min_confidence
            )
        return edited_columns
