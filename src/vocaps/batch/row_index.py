"""Which recording each row of a results file is about, and whether it is still current."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from vocaps.batch.job import identity
from vocaps.batch.results_file import Row


class RowIndex:
    """Only the table `done` outlasts the run. Names are stored as bytes, since they need not be valid UTF-8."""

    def __init__(self, database: sqlite3.Connection, files: Iterable[str]) -> None:
        self._database = database
        for table in (
            "TABLE IF NOT EXISTS done (name PRIMARY KEY, stamp, details, count) WITHOUT ROWID",
            "TEMP TABLE given (identity UNIQUE, file)",
            "TEMP TABLE rows (name, labelled, content)",
            "INDEX rows_by_name ON rows (name)",
            "TEMP TABLE names (identity, name UNIQUE)",
            "INDEX names_by_identity ON names (identity)",
        ):
            database.execute(f"CREATE {table}")
        given = ((identity(file), os.fsencode(file)) for file in files)
        database.executemany("INSERT OR IGNORE INTO given VALUES (?, ?)", given)

    def given(self) -> Iterator[str]:
        """This run's recordings, each once."""
        return self._names("SELECT file FROM given ORDER BY rowid")

    def add(self, row: Row) -> None:
        content = json.dumps([row.times, row.scores, row.error, list(row.notes.items()), row.cells])
        self._database.execute(
            "INSERT INTO rows VALUES (?, ?, ?)", (os.fsencode(row.name or ""), any(row.scores), content)
        )

    def __bool__(self) -> bool:
        return bool(self._database.execute("SELECT 1 FROM rows").fetchone())

    def rows(self, *names: str) -> list[Row]:
        """The rows of these names as the run found them, without their text."""
        query = "SELECT content FROM rows WHERE name = ? ORDER BY rowid"
        rows = []
        for name in names:
            for (content,) in self._database.execute(query, (os.fsencode(name),)):
                times, scores, error, notes, cells = json.loads(content)
                rows.append(Row("", name, times, scores, error, dict(notes), cells=cells))
        return rows

    def is_last(self, name: str) -> bool:
        """Whether the file's last row has this name."""
        return name in self._names("SELECT name FROM rows ORDER BY rowid DESC LIMIT 1")

    def all_names(self) -> Iterator[str]:
        """With those of recordings that gave no rows."""
        return chain(self._names("SELECT name FROM rows ORDER BY rowid"), self._names("SELECT name FROM done"))

    def labelled(self, *, absolute: bool = False) -> Iterator[str]:
        """The relative, or else the absolute, names that have scores."""
        names = self._names("SELECT DISTINCT name FROM rows WHERE labelled")
        return (name for name in names if os.path.isabs(name) == absolute)  # noqa: PTH117

    def has_relative_names(self) -> bool:
        return not all(map(os.path.isabs, self.all_names()))

    def locate(self, folder: str | None) -> None:
        """Take relative names to start from `folder`. With None, they match no recording."""
        known = (name for name in self.all_names() if folder or os.path.isabs(name))  # noqa: PTH117
        for name in (name for name, _ in groupby(known)):
            self._database.execute(
                "INSERT OR IGNORE INTO names VALUES (?, ?)", (identity(name, folder or ""), os.fsencode(name))
            )

    def names_of(self, file: str) -> list[str]:
        """What the results call this recording. Release 0.1.0 could give one recording several names."""
        return list(self._names("SELECT name FROM names WHERE identity = ? ORDER BY rowid", identity(file)))

    def done(self, name: str) -> tuple[str | None, str | None, int | None]:
        """The stamp and details that this name's rows were made from, and how many they were."""
        query = "SELECT stamp, details, count FROM done WHERE name = ?"
        return self._database.execute(query, (os.fsencode(name),)).fetchone() or (None, None, None)

    def mark_done(self, name: str, stamp: str | None, details: str, count: int) -> None:
        self._database.execute("REPLACE INTO done VALUES (?, ?, ?, ?)", (os.fsencode(name), stamp, details, count))

    def forget(self, *names: str) -> None:
        self._database.executemany("DELETE FROM done WHERE name = ?", ((os.fsencode(name),) for name in names))

    def _names(self, query: str, *values: bytes) -> Iterator[str]:
        return (os.fsdecode(name) for (name,) in self._database.execute(query, values))
