"""A file of results as a kill, a spreadsheet or an editor left it. What is not replaced keeps its bytes."""

import csv
import io
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from vocaps.errors import VocapsError
from vocaps.files import atomic_write
from vocaps.files.cells import normalize_cell
from vocaps.formats.rows import Rows, label_columns
from vocaps.formats.text import csv_cell, json_line
from vocaps.results import columns

_BOM = "\ufeff"
_MAX_LINES_PER_ROW = 200
_MAX_LINES_ABOVE_HEADER = 20
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECIMAL_COMMA = re.compile(r"\d+,\d+")
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


@dataclass
class Row:
    text: str
    """As it stands in the file, with its line end."""
    name: str | None = None
    """Its recording. It is None for a header, a blank line or anything else that is no result."""
    times: list[float | None] = field(default_factory=list)
    scores: list[float | None] = field(default_factory=list)
    error: str = ""
    notes: dict[Any, Any] = field(default_factory=dict)
    """What the user has added to it."""
    cut: bool = False
    """It is the last, and may have been cut short by a kill. `name` is then as much as is left of the name."""
    cells: dict[str, Any] = field(default_factory=dict)
    """The values of vocaps's own columns, except `file`."""

    def get_cell(self, column: str) -> str:
        return normalize_cell(self.cells.get(column))


class ResultsFile(ABC):
    def __init__(self, path: Path, rows: Rows) -> None:
        self.path, self.rows, self.newline = path, rows, "\n"
        kind: Any = rows.kind
        self._columns = columns(kind)
        self.times = [name for name in ("duration", "start", "end", "speech") if name in self._columns]
        self.labels_found: list[str] | None = None
        """The labels of the results that it holds, once they are read."""
        self.outdated = False
        """It lacks columns, which `rewrite` adds."""
        self.header: Row | None = None

    def get_missing_columns(self) -> list[str]:
        return []

    @abstractmethod
    def read(self) -> Iterator[Row]:
        """Every row. Raises VocapsError if the file holds something other than results of this kind."""

    @abstractmethod
    def row(self, result: Mapping[str, Any], notes: Mapping[Any, Any] | None = None) -> Row:
        """A result, as this file would hold it."""

    def completed(self, row: Row) -> str:
        """The row's text, with any missing line end and columns."""
        return row.text if row.text.endswith(("\n", "\r")) else row.text + self.newline

    def rewrite(self, rows: Iterable[Row]) -> None:
        with atomic_write(self.path) as file:
            file.writelines(_encoded(self.completed(row)) for row in rows)
        self.outdated = False

    def append(self, rows: Iterable[Row]) -> None:
        """Write all of the rows or, on a full disk, none of them."""
        try:
            with self.path.open("ab", buffering=0) as file:
                size, rest = file.seek(0, 2), _encoded("".join(row.text for row in rows))
                try:
                    while rest:
                        rest = rest[file.write(rest) :]
                except BaseException:
                    file.truncate(size)
                    raise
        except OSError as error:
            raise VocapsError(f"cannot write {self.path}: {error.strerror}; run again to resume") from error

    def _open(self) -> TextIO:
        return self.path.open(encoding="utf-8", errors="surrogateescape", newline="")

    def foreign(self) -> VocapsError:
        return VocapsError(
            f"{self.path} exists and does not hold this command's results as UTF-8 text: "
            "choose another name, or replace it with --overwrite"
        )


class JsonLinesFile(ResultsFile):
    def read(self) -> Iterator[Row]:
        others = False
        with self._open() as lines:
            for row in map(self._parsed, lines):
                others |= row.name is None and bool(row.text.lstrip(_BOM).strip())
                yield row
        # A failure looks the same whichever command wrote it.
        if others and self.labels_found is None:
            raise self.foreign()

    def row(self, result: Mapping[str, Any], notes: Mapping[Any, Any] | None = None) -> Row:
        return self._parsed(json_line({**result, **(notes or {})}))

    def _parsed(self, text: str) -> Row:
        try:
            found = json.loads(text.lstrip(_BOM))
        except (ValueError, RecursionError) as error:
            if _is_truncated_json(text, error) and text[:10] == '{"file": "'[: len(text)]:
                name = re.match(r'{"file": ("(?:[^"\\]|\\["\\nrt]|\\u[0-9a-f]{4})*)', text)
                return Row(text, json.loads(name[1] + '"', strict=False) if name else "", cut=True)
            return Row(text)
        if not isinstance(found, dict) or not _is_path(found.get("file")):
            return Row(text)
        known = self._columns
        notes = {key: value for key, value in found.items() if key not in known and key != "error"}
        cells = {key: value for key, value in found.items() if key not in notes and key != "file"}
        if isinstance(found.get("error"), str):
            return Row(text, found["file"], error=found["error"], notes=notes, cells=cells)
        scores = found.get(next(name for name, about in known.items() if about.get("per_label")))
        if not isinstance(scores, dict) or None in (times := [_number(found.get(name)) for name in self.times]):
            return Row(text)
        self.labels_found = self.labels_found or list(scores)
        label_scores = [_number(scores.get(label)) for label in self.rows.labels]
        return Row(text, found["file"], times, label_scores, notes=notes, cells=cells)


class CsvFile(ResultsFile):
    """Columns are found by name, and new rows take on the file's delimiter, decimal mark and line ends."""

    def __init__(self, path: Path, rows: Rows) -> None:
        super().__init__(path, rows)
        self._labels = label_columns(rows.kind, rows.labels)
        self._delimiter, self._decimal_mark, self._width = ",", ".", 0
        self._found: dict[str, int] = {}

    def read(self) -> Iterator[Row]:
        with self._open() as file:
            for text in islice(file, _MAX_LINES_ABOVE_HEADER):
                if self._is_header(text):
                    self.header = Row(text)
                    yield self.header
                    break
                yield Row(text)
            else:
                raise self.foreign()
            for text, cells in self._records(file):
                row = self._parsed(text, cells)
                if row.name and _UNDECODED.search(cells[self._found["file"]]) and not row.cut:
                    raise VocapsError(f"{self.path} was saved in another encoding than UTF-8: save it as CSV UTF-8")
                if row.name and not row.cut:
                    self._width = max(self._width, len(cells))
                    if any(_DECIMAL_COMMA.fullmatch(cells[at]) for at in self._found.values() if at < len(cells)):
                        self._decimal_mark = ","
                yield row

    def row(self, result: Mapping[str, Any], notes: Mapping[Any, Any] | None = None) -> Row:
        values = dict(zip(self.rows.names, next(csv.reader([self.rows.line(result)])), strict=True))
        if self._decimal_mark != ".":
            numbers = [name for name, about in self._columns.items() if about["digits"] and name in values]
            values |= {name: values[name].replace(".", ",") for name in (*numbers, *self._labels.values())}
        cells_by_index = {index: values[name] for name, index in self._found.items()} | dict(notes or {})
        cells = [cells_by_index.get(index, "") for index in range(self._width)] + [
            values[name] for name in self.get_missing_columns()
        ]
        return self._parsed(self._line(cells), cells)

    def completed(self, row: Row) -> str:
        if not self.outdated or not (row.name or row is self.header):
            return super().completed(row)
        text = row.text.rstrip("\r\n")
        added = self.get_missing_columns() if row is self.header else [""] * len(self.get_missing_columns())
        padding = [""] * (self._width - len(self._split(text) or text.split(self._delimiter)))
        return text + self._line(["", *padding, *added])

    def rewrite(self, rows: Iterable[Row]) -> None:
        super().rewrite(rows)
        self._found |= {name: at for at, name in enumerate(self.get_missing_columns(), self._width)}
        self._width = max(self._width, *(at + 1 for at in self._found.values()))

    def get_missing_columns(self) -> list[str]:
        return [name for name in self.rows.names if name not in self._found]

    def _is_header(self, text: str) -> bool:
        for delimiter in ",;\t|":
            self._delimiter = delimiter
            cells = [cell.strip() for cell in self._split(text.lstrip(_BOM)) or ()]
            spellings = [normalize_cell(cell).casefold() for cell in cells]
            found = {
                name: cells.index(name) if name in cells else spellings.index(normalize_cell(name).casefold())
                for name in self.rows.names
                if normalize_cell(name).casefold() in spellings
            }
            has_labels = set(self._labels.values()) <= set(found)
            if {"file", "emotion", *self.times} <= set(found) and (has_labels or "error" in found):
                self._found, self._width = found, max(self._width, len(cells))
                self.newline = text[len(text.rstrip("\r\n")) :] or "\n"
                self.outdated = bool(self.get_missing_columns())
                between = [cell for cell in cells[found["emotion"] : found.get("error")] if cell not in self._columns]
                self.labels_found = list(self.rows.labels) if has_labels else between
                return True
        return False

    def _records(self, file: TextIO) -> Iterator[tuple[str, list[str]]]:
        """A quoted cell may hold line breaks, but a stray quote must not swallow the rows that follow it."""
        ahead: list[str] = []
        while text := ahead.pop(0) if ahead else file.readline():
            if (cells := self._split(text)) is None:
                ahead += islice(file, _MAX_LINES_PER_ROW - len(ahead))
                for count, line in enumerate(ahead, 1):
                    if line.count('"') % 2 == 0 and self._parsed(line, self._split(line) or []).times:
                        break
                    if (cells := self._split(joined := text + "".join(ahead[:count]))) is not None:
                        text, ahead = joined, ahead[count:]
                        break
            if cells is None:
                cells = [cell.strip('"') for cell in text.rstrip("\r\n").split(self._delimiter)]
            yield text, cells

    def _split(self, text: str) -> list[str] | None:
        try:
            records = list(csv.reader(io.StringIO(text, newline=""), delimiter=self._delimiter, strict=True))
        except csv.Error:
            return None
        return records[0] if len(records) == 1 else None

    def _parsed(self, text: str, cells: list[str]) -> Row:
        def cell(name: str) -> str:
            at = self._found.get(name, len(cells))
            return cells[at] if at < len(cells) else ""

        name, times = _file_name(cell("file")), [_number(cell(name)) for name in self.times]
        scores = [_number(cell(name)) for name in self._labels.values()]
        if not _is_path(name):
            return Row(text)
        if not text.endswith(("\n", "\r")) and (len(cells) <= max(self._found.values()) or self._split(text) is None):
            typed = (
                None in times and not cell("error") and any(cell(name) for name in ("emotion", *self._labels.values()))
            )
            return Row(text) if typed else Row(text, name, cut=True)
        ours = set(self._found.values())
        notes = {at: note for at, note in enumerate(cells) if note and at not in ours}
        values = {column: cell(column) for column in self._found if column != "file"}
        if None not in times or None not in scores:
            return Row(text, name, times, scores, notes=notes, cells=values)
        if cell("error") and not cell("emotion"):
            return Row(text, name, error=cell("error"), notes=notes, cells=values)
        return Row(text)

    def _line(self, cells: Iterable[str]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(cells)
        return line.getvalue().removesuffix("\r\n") + self.newline


def open_results(path: Path, rows: Rows) -> ResultsFile:
    return {"csv": CsvFile, "jsonl": JsonLinesFile}[rows.format](path, rows)


def _is_truncated_json(text: str, error: Exception) -> bool:
    """Whether parsing failed only because `text` ends early. A syntax error before the end is a user's typo."""
    if text.endswith(("\n", "\r")) or not isinstance(error, json.JSONDecodeError) or error.msg == "Extra data":
        return False
    return error.msg.startswith("Unterminated string") or len(text) - error.pos <= len("\\u0000")


def _file_name(cell: str) -> str:
    """Undo `csv_cell`."""
    name = cell[1:] if cell.startswith("'") and csv_cell(cell[1:]).startswith("'") and cell[1:2] != "'" else cell
    return _ESCAPED_BYTE.sub(lambda match: chr(int(match[1], 16)), name)


def _is_path(name: object) -> bool:
    try:
        return isinstance(name, str) and bool(name) and b"\0" not in os.fsencode(name)
    except UnicodeEncodeError:
        return False


def _number(value: object) -> float | None:
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        return None


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
