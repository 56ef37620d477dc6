"""Keeping a file of results current: each recording has one set of rows, whatever happened since the last run."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count, tee
from pathlib import Path
from typing import Any

from vocaps.batch.edits import compute_checksums
from vocaps.batch.job import Job, identity, stamp
from vocaps.batch.provenance import agree, check_settings, find_folder
from vocaps.batch.replacements import Replacement, replace_rows
from vocaps.batch.results_file import Row, open_results
from vocaps.batch.row_checks import RowChecker, Snapshot
from vocaps.batch.row_index import RowIndex
from vocaps.batch.state import State, claim, state_path
from vocaps.batch.worker import is_pipe
from vocaps.files import check_not_input, check_writable, write_text
from vocaps.formats.rows import Rows
from vocaps.progress import log, track
from vocaps.results import Failure, Result

Outcome = list[Result] | Failure

_REWRITE_EVERY_SECONDS = 60


def update_archive(
    job: Job[list[Result]],
    files: Iterable[str],
    out: Path,
    rows: Rows,
    on_outcome: Callable[[Outcome], None],
    *,
    inputs: Iterable[Path | None] = (),
    overwrite: bool = False,
) -> None:
    """Analyse the files that are new, changed or failed, and give each its rows in `out`. `overwrite` starts anew."""
    check_writable(out)
    with claim(out) as state:
        index = RowIndex(state.database, files)
        if out.exists() and not overwrite:
            check_not_input(out, chain(inputs, index.given()))
        archive = _Archive(job, out, rows, state, index, on_outcome)
        archive.open(overwrite)
        archive.update()


class _Archive:
    """New rows are appended at once. Rows that replace others are gathered, and written with the whole file."""

    def __init__(
        self,
        job: Job[list[Result]],
        out: Path,
        rows: Rows,
        state: State,
        index: RowIndex,
        on_outcome: Callable[[Outcome], None],
    ) -> None:
        self._job, self._state, self._index, self._results = job, state, index, open_results(out, rows)
        self._database = state.database
        self._checker = RowChecker(job, self._results, index, state.database)
        self._replacements: list[Replacement] = []
        self._on_outcome = on_outcome
        self._folder: str | None = None
        """What the relative names in the file start from."""
        self._database.execute("CREATE TEMP TABLE waiting (file, stamp, details)")

    def open(self, overwrite: bool) -> None:
        """Read the file, refuse it if it was made otherwise, and make it ready for more rows."""
        results, state, header = self._results, self._state, self._results.rows.header().encode()
        out, last = results.path, Row("\n")
        size = out.stat().st_size if out.exists() else 0
        if overwrite or not size or (size < len(header) and header.startswith(out.read_bytes())):
            write_text(out, header.decode())
            state.clear()
        elif state.get("checkpoint"):
            raise results.foreign()
        for last in results.read():
            if last.name and not last.cut:
                self._index.add(last)
        if not self._index and state.get("settings") != self._job.stored_settings:
            state.clear()
        proven = not self._index or check_settings(self._job, results, state)
        self._folder = find_folder(self._job, results, state, self._index, proven)
        self._index.locate(self._folder)
        if self._folder is None:
            log.warning("The recordings that %s names are not the ones here, so its rows stay beside the new ones", out)
        elif not proven:
            log.info("%s came without its %s, so its rows are checked against the audio", out, state_path(out).name)
        if state.settings_of_0_1():
            self._trust_rows_of_0_1()
        if results.outdated:
            self._checker.checksums.drop_columns(results.get_missing_columns())
        state.set("settings", self._job.stored_settings)
        state.set("folder", self._folder)
        state.set("results folder", str(out.parent.resolve()))
        self._database.commit()
        if results.outdated or not last.text.endswith(("\n", "\r")):
            drop = last.cut and self._was_being_written(last)
            results.rewrite(row for row in results.read() if not (row.cut and drop))

    def update(self) -> None:
        current = total = 0
        for file in self._index.given():
            if self._checker.is_current(waiting := Snapshot(file, stamp(file), self._job.analysis.details(file))):
                current += 1
            else:
                self._database.execute("INSERT INTO waiting VALUES (?, ?, ?)", (os.fsencode(file), *waiting[1:]))
                total += 1
        found = self._database.execute("SELECT * FROM waiting ORDER BY rowid")
        started, finished = tee(Snapshot(os.fsdecode(file), *rest) for file, *rest in found)
        outcomes, rewritten = self._job.run(one.file for one in started), time.monotonic()
        try:
            for outcome, waiting in zip(track(outcomes, "Labelling", total), finished, strict=True):
                self._on_outcome(self._store(waiting, outcome))
                self._state.commit_now_and_then()
                if time.monotonic() - rewritten > _REWRITE_EVERY_SECONDS:
                    self._replace_rows()
                    rewritten = time.monotonic()
        finally:
            self._replace_rows()
        log.info("%s is up to date: %d analysed now, %d before", self._results.path, total, current)

    def _trust_rows_of_0_1(self) -> None:
        """That release noted nothing of a recording, so a row counts if the audio is older than its last run."""
        last_run = state_path(self._results.path).stat().st_mtime
        for name in filter(lambda name: self._folder or Path(name).is_absolute(), self._index.all_names()):
            path = Path(os.fsdecode(identity(name, self._folder or "")))
            if (found := stamp(str(path))) and max(path.stat().st_mtime, path.stat().st_ctime) < last_run:
                self._index.mark_done(name, found, "", 1)
        self._database.execute("DELETE FROM run")

    def _was_being_written(self, cut: Row) -> bool:
        """Whether an unfinished last line is the start of a recording's row, and not something that the user typed."""
        complete_row_count = len(self._index.rows(cut.name or ""))
        if complete_row_count and complete_row_count == self._index.done(cut.name or "")[2]:
            return False
        absolute = (os.fsdecode(identity(file)) for file in self._index.given())
        names = chain(self._index.given(), self._index.all_names(), absolute)
        return self._results.rows.format == "jsonl" or any(name.startswith(cut.name or "") for name in names)

    def _store(self, snapshot: Snapshot, outcome: Outcome) -> Outcome:
        """Return `outcome`, or a Failure if storing it would overwrite an edit."""
        file, results = snapshot.file, [outcome] if isinstance(outcome, Failure) else outcome
        written = [one.as_dict() for one in results]
        piped = is_pipe(file)
        names = [self._name_for_pipe(file, written)] if piped else self._index.names_of(file) or [self._new_name(file)]
        name = names[0]
        old = self._index.rows(*names)
        if not (snapshot.stamp or piped) and isinstance(outcome, Failure) and old and not old[0].error:
            return outcome  # The audio is out of reach, which does not make its rows wrong.
        new = [
            self._results.row(one | {"file": name}, notes)
            for one, notes in zip(written, _carried(old, written), strict=True)
        ]
        checker = self._checker
        has_one_name = len(names) == 1
        if not old or (has_one_name and checker.is_completion(name, snapshot, new)):
            if self._index.done(name)[2]:
                log.warning("%s: rows were missing from %s, so it was analysed again", file, self._results.path)
            replacement = Replacement(snapshot, names, old, new, needs_backup=False)
        elif has_one_name and checker.keep_rows(name, snapshot, new):
            return outcome
        elif edited_columns := [column for alias in names for column in checker.find_edits(alias, snapshot, new)]:
            conflict = self._describe_conflict(", ".join(dict.fromkeys(edited_columns)))
            return Failure(file, f"{outcome.error}; {conflict}" if isinstance(outcome, Failure) else conflict)
        else:
            replacement = Replacement(snapshot, names, old, new, needs_backup=any(map(checker.needs_backup, names)))
        if old:
            self._replacements.append(replacement)
        else:
            self._results.append(new)
            self._mark_done(replacement)
        return outcome

    def _describe_conflict(self, edit: str) -> str:
        return (
            f"its rows in {self._results.path} are out of date, but were left as they are because they appear to be "
            f"edited ({edit}). Delete those rows to analyse it again, or replace the whole file with --overwrite"
        )

    def _mark_done(self, replacement: Replacement) -> None:
        name, *aliases = replacement.names
        rows = replacement.new_rows
        self._index.forget(*aliases)
        self._checker.mark_done(name, replacement.snapshot, compute_checksums(rows), len(rows))

    def _new_name(self, file: str) -> str:
        """The path as given if, like every relative name in the file, it holds from `_folder`. Else the whole path."""
        as_given = os.path.isabs(file) or (self._folder and identity(file, self._folder) == identity(file))  # noqa: PTH117
        if as_given and file.startswith("'"):
            return f"./{file}"  # In CSV, a leading apostrophe guards against formulas.
        return file if as_given else os.fsdecode(identity(file))

    def _name_for_pipe(self, file: str, written: list[dict[str, Any]]) -> str:
        """Other audio through the same pipe is another recording."""
        new = [self._results.row(one) for one in written]
        names = chain([file], (f"{'stdin' if file == '-' else file} ({number})" for number in count(2)))
        return next(name for name in names if not (old := self._index.rows(name)) or old[0].error or agree(old, new))

    def _replace_rows(self) -> None:
        if not self._replacements:
            return
        for replacement, is_applied in zip(
            self._replacements, replace_rows(self._results, self._replacements), strict=True
        ):
            if is_applied:
                self._mark_done(replacement)
            else:
                self._on_outcome(Failure(replacement.snapshot.file, self._describe_conflict("changed on disk")))
        self._replacements.clear()


def _carried(old: Sequence[Row], written: Sequence[dict[str, Any]]) -> list[dict[Any, Any]]:
    """The user's notes for each new row: those of the old rows that start nearest to it."""
    notes: list[dict[Any, Any]] = [{} for _ in written]
    for row in (row for row in old if row.notes and written):
        start = (row.times and row.times[0]) or 0
        distances = [abs(one.get("start", 0) - start) for one in written]
        own = notes[distances.index(min(distances))]
        own |= {key: note if own.get(key, note) == note else f"{own[key]}; {note}" for key, note in row.notes.items()}
    return notes
