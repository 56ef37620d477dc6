"""The hidden database beside an output. It locks the output, and remembers what has been done."""

import json
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from vocaps.errors import VocapsError

_COMMIT_EVERY_SECONDS = 1.0


class State:
    """Lists of files live in `database`'s temporary tables, on disk, so memory does not grow with an archive."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database, self._committed = database, 0.0
        database.execute("CREATE TABLE IF NOT EXISTS facts (name PRIMARY KEY, value) WITHOUT ROWID")

    def get(self, name: str) -> Any:
        found = self.database.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return found and json.loads(found[0])

    def set(self, name: str, value: Any) -> None:
        self.database.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def clear(self) -> None:
        """Forget every earlier run."""
        for (table,) in self.database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            self.database.execute(f'DELETE FROM "{table}"')

    def settings_of_0_1(self) -> str | None:
        """All that release 0.1.0 kept."""
        if not self.database.execute("SELECT 1 FROM sqlite_master WHERE name = 'run'").fetchone():
            return None
        return self.database.execute("SELECT max(settings) FROM run").fetchone()[0]

    def commit_now_and_then(self) -> None:
        """What a kill loses of the last second is only done again."""
        if time.monotonic() - self._committed > _COMMIT_EVERY_SECONDS:
            self.database.commit()
            self._committed = time.monotonic()


def state_path(out: Path) -> Path:
    return out.with_name(f".{out.name}.vocaps")


@contextmanager
def claim(out: Path | None) -> Iterator[State]:
    """Open `out`'s state, which no other run can then open. With None, it lasts only for this run."""
    if out is None:
        with closing(sqlite3.connect("")) as database:
            yield State(database)
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    path = state_path(out)
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript("PRAGMA page_size = 1024; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
            with suppress(OSError):
                shutil.copymode(out, path)  # It is as private as the output.
            state = State(database)
            try:
                yield state
            finally:
                if database.execute("SELECT 1 FROM facts").fetchone():
                    database.commit()
                elif not state.settings_of_0_1():  # The run was refused, or has nothing left to remember.
                    database.close()
                    path.unlink(missing_ok=True)
    except sqlite3.Error as error:
        causes = {
            sqlite3.SQLITE_BUSY: "another run is writing it",
            sqlite3.SQLITE_NOTADB: f"{path} is damaged; delete that file, and run again",
            sqlite3.SQLITE_CORRUPT: f"{path} is damaged; delete that file, and run again",
        }
        cause = causes.get(error.sqlite_errorcode, f"{error}; run again to resume")
        raise VocapsError(f"cannot write {out}: {cause}") from error
