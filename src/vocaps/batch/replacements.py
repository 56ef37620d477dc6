"""Replacing recordings' rows within a results file."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vocaps.batch.edits import compute_checksums
from vocaps.batch.results_file import ResultsFile, Row
from vocaps.batch.row_checks import Snapshot
from vocaps.errors import VocapsError
from vocaps.progress import log


class Replacement(NamedTuple):
    snapshot: Snapshot
    names: list[str]
    """Every name that the recording has in the file. `new_rows` use the first."""
    old_rows: list[Row]
    new_rows: list[Row]
    needs_backup: bool


def replace_rows(results: ResultsFile, replacements: Sequence[Replacement]) -> list[bool]:
    """Rewrite `results`, and return for each replacement whether it was applied.

    A replacement is skipped if the file no longer holds its `old_rows`, since the user has edited them meanwhile.
    """
    names = {name for replacement in replacements for name in replacement.names}
    rows_by_name = defaultdict(list)
    for row in results.read():
        if row.name in names:
            rows_by_name[row.name].append(row)
    is_applied = []
    pending: dict[str, Sequence[Row]] = {}
    backup_rows = []
    for replacement in replacements:
        rows = [row for name in replacement.names for row in rows_by_name[name]]
        is_applied.append(_are_equal(rows, replacement.old_rows))
        if is_applied[-1]:
            pending.update(dict.fromkeys(replacement.names, ()))
            pending[replacement.names[0]] = replacement.new_rows
            if replacement.needs_backup:
                backup_rows += rows
    if backup_rows:
        _back_up_rows(results, backup_rows)
    results.rewrite(_substitute_rows(results, pending))
    return is_applied


def _are_equal(rows: Sequence[Row], other_rows: Sequence[Row]) -> bool:
    same_notes = [row.notes for row in rows] == [row.notes for row in other_rows]
    return same_notes and compute_checksums(rows) == compute_checksums(other_rows)


def _substitute_rows(results: ResultsFile, pending: dict[str, Sequence[Row]]) -> Iterator[Row]:
    """Yield the file's rows, with each recording's new rows at the position of its first old row."""
    for row in results.read():
        if row.name in pending:
            yield from pending[row.name]
            pending[row.name] = ()
        else:
            yield row


def _back_up_rows(results: ResultsFile, rows: Sequence[Row]) -> None:
    backup_path = results.path.with_name(f"{results.path.name}.replaced")
    try:
        with backup_path.open("a", encoding="utf-8", errors="surrogateescape", newline="") as backup:
            if not backup.tell():
                shutil.copymode(results.path, backup_path)
                backup.write(results.header.text if results.header else "")
            backup.writelines(map(results.completed, rows))
    except OSError as error:
        raise VocapsError(f"cannot write {backup_path}: {error.strerror}; run again to resume") from error
    log.warning("The replaced rows had no checksums to rule out edits, so they are saved in %s", backup_path)
