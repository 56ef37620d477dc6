"""Resuming a run whose output is written only at the end, such as a ranking."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from pathlib import Path
from typing import Any

from vocaps import __version__
from vocaps.batch.job import Job, identity, stamp
from vocaps.batch.state import State
from vocaps.cache import file_digest
from vocaps.files import Kind, check_not_input, check_output
from vocaps.progress import track
from vocaps.results import Failure


def check_finished_output(out: Path, kind: Kind, state: State, inputs: Iterable[Path], overwrite: bool) -> None:
    """`check_output` for a file that the state may vouch for. With `overwrite`, the run starts anew."""
    if overwrite:
        state.clear()
    elif out.is_file() and file_digest(out) == state.get("output"):
        check_not_input(out, inputs)
    else:
        check_output(out, kind, inputs=inputs)


def resume_in_order(job: Job[Any], files: Sequence[str], state: State) -> list[Any]:
    """`resume`, as one result for each of the files, for an output that holds them all in memory anyway."""
    found = {identity(file): result for file, result in resume(job, files, state)}
    return [found[identity(file)] for file in files]


def resume(job: Job[Any], files: Iterable[str], state: State) -> Iterator[tuple[str, Any]]:
    """Each recording once, with its result as JSON or a Failure. Only those that are new or changed are analysed.

    The failures come first, as they happen, and then the results in the order of `files`.
    """
    database = state.database
    database.execute("CREATE TABLE IF NOT EXISTS kept (identity PRIMARY KEY, version, result)")
    database.execute("CREATE TEMP TABLE given (identity UNIQUE, file, version)")
    if state.get("checkpoint") != (settings := job.stored_settings | {"vocaps": __version__}):
        output = state.get("output")
        state.clear()
        state.set("output", output)
        state.set("checkpoint", settings)
    for file in files:
        version = f"{stamp(file) or os.urandom(8).hex()} {job.analysis.details(file)}"
        database.execute("INSERT OR IGNORE INTO given VALUES (?, ?, ?)", (identity(file), os.fsencode(file), version))
    joined = "FROM given LEFT JOIN kept USING (identity, version) WHERE result IS {} NULL ORDER BY given.rowid"
    database.execute(f"CREATE TEMP TABLE waiting AS SELECT given.* {joined.format('')}")
    (total,) = database.execute("SELECT count(*) FROM waiting").fetchone()
    started, finished = tee(database.execute("SELECT * FROM waiting ORDER BY rowid"))
    results = track(job.run(os.fsdecode(file) for _, file, _ in started), "Analysing", total)
    for result, (key, file, version) in zip(results, finished, strict=True):
        if isinstance(result, Failure):
            yield os.fsdecode(file), result
        else:
            database.execute("REPLACE INTO kept VALUES (?, ?, ?)", (key, version, json.dumps(result)))
            state.commit_now_and_then()
    if not database.execute("SELECT 1 FROM kept").fetchone():
        state.clear()
    database.commit()
    for file, kept in database.execute(f"SELECT file, result {joined.format('NOT')}"):
        yield os.fsdecode(file), json.loads(kept)
