"""Finding the header and the columns of a CSV, TSV, Excel or Parquet table, however it was saved."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from vocaps.errors import NoHeaderError, TableError
from vocaps.formats import sheets
from vocaps.formats.sheets import MAX_TABLE_BYTES

TABLE_SUFFIXES = (".csv", ".tsv", *sheets.WORKBOOK_SUFFIXES, ".parquet")

SPEAKER_COLUMNS = tuple(
    person + ending
    for person in ("speaker", "spk", "spkr", "actor", "subject", "participant", "talker", "person", "informant")
    for ending in ("", "id", "name", "no", "nr", "number", "code")
)
START_COLUMNS = ("start", "starttime", "begin", "onset", "tmin", "from")
END_COLUMNS = ("end", "endtime", "stop", "tmax", "to")

_HEADER_WITHIN_ROWS = 50
_PREVIEW_CHARACTERS = 200_000
_FAILED_FORMULAS = {"#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", sheets.UNCOMPUTED}
_OTHER_UNIT = re.compile(r"(start|end)(time)?(ms|msec|milliseconds|samples?|frames?)")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\x1a"))
_CLOCK = re.compile(r"(?:(\d+) days?\.? )?(?:(?:(\d+):)?(\d+):)?(\d*\.?\d*(?:e[-+]?\d+)?) ?s?", re.IGNORECASE)
_WHOLE_DAYS = re.compile(r"\d+ days?", re.IGNORECASE)
_ISO_DURATION = re.compile(r"P(?:(\d+)D)?T(?=\d)(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


def clean_text(text: str) -> str:
    """One spelling for text that looks the same: composed, trimmed, with single spaces."""
    return unicodedata.normalize("NFC", " ".join(text.translate(_INVISIBLE).split()))


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    """The text of a user's file, which is UTF-8 unless `encoding` says otherwise."""
    return _read_text(Path(path), encoding, preview=False)


def _read_text(path: Path, encoding: str | None, preview: bool) -> str:
    advice = "save it as UTF-8, or name its encoding with --encoding (such as utf-16 or cp1252)"
    try:
        if not preview and path.stat().st_size > MAX_TABLE_BYTES:
            raise TableError(f"{path} is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB")
        with path.open(encoding=encoding or "utf-8", errors="replace" if preview else "strict") as file:
            text = file.read(_PREVIEW_CHARACTERS if preview else None)
    except UnicodeError as error:
        raise TableError(f"{path} is not {encoding or 'UTF-8'} text: {advice}") from error
    except LookupError as error:
        raise TableError(f"--encoding {encoding} is not a known encoding") from error
    except OSError as error:
        raise TableError(f"cannot read {path}: {error.strerror}") from error
    if "\0" in text:
        raise TableError(f"{path} is not {encoding or 'UTF-8'} text: {advice}")
    return text.translate(_INVISIBLE)


class InvalidRowError(TableError):
    """One row is invalid. The other rows of its file may still be usable."""

    reason: str
    """The cause, without the path or any cell value."""


@dataclass(frozen=True, slots=True)
class Row:
    """One row's trimmed cells, by field. A field that the table lacks reads as empty."""

    path: str
    number: int
    cells: dict[str, str]
    delimiter: str = " "
    defect: str = ""
    """Why the row could not be split into cells, if so."""

    def __getitem__(self, field: str) -> str:
        return self.cells.get(field, "")

    def error(self, cause: str) -> TableError:
        return TableError(f"{self.path}, row {self.number}: {cause}")

    def build_invalid_error(self, cause: str, reason: str) -> InvalidRowError:
        error = InvalidRowError(*self.error(cause).args)
        error.reason = reason
        return error

    def seconds(self, field: str) -> float | None:
        """A time written as seconds, with a point or a comma, as [h:]m:s, or as pandas writes a timedelta."""
        text = unicodedata.normalize("NFKC", self[field])
        if text.lower() in ("", "nat", "nan", "na", "n/a", "null"):
            return None
        if self.delimiter == "," and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise self.error(f"the comma in {field} {text!r} may mark decimals or thousands: use a point")
        time_text = text.replace(",", ".").removeprefix("+")
        if _WHOLE_DAYS.fullmatch(time_text):
            time_text += " 0"
        match = _CLOCK.fullmatch(time_text) or _ISO_DURATION.fullmatch(time_text)
        try:
            parts = zip(match.groups("0") if match else [""], (86_400, 3_600, 60, 1), strict=True)
            if math.isfinite(value := sum(float(part) * unit for part, unit in parts)):
                return value
        except ValueError:
            pass
        reason = f"its {field} is negative" if re.match(r"-\.?\d", text) else f"its {field} is not a time"
        raise self.build_invalid_error(f"{field} {text!r} is not a time: write seconds (1.5) or h:mm:ss", reason)

    def span(self) -> tuple[float | None, float | None]:
        """The start and the end, which may be given as a duration."""
        start, end = self.seconds("start"), self.seconds("end")
        if start is not None and end is None and (duration := self.seconds("duration")) is not None:
            end = start + duration
        if end is not None and end <= (start or 0):
            reason = "it ends before it starts" if end < (start or 0) else "its duration is zero"
            raise self.build_invalid_error(f"end {end:g} is not after start {self['start'] or 0}", reason)
        return start, end


class Table(list[Row]):
    """The rows of a table, and how its header was read."""

    name: str
    header: list[str]
    columns: dict[str, int]
    """Where in the header each field's column is."""

    def describe(self) -> str:
        """Which column was read as which field, and which were not read."""
        used = (
            field if (name := self.header[at]) == field else f"{field}={name}" for field, at in self.columns.items()
        )
        unused = [name for at, name in enumerate(self.header) if name and at not in self.columns.values()]
        return f"columns {', '.join(used)}" + f"; not used: {', '.join(unused)}" * bool(unused)


class Sheet(NamedTuple):
    """A file's cells: one sheet of a workbook, or a text split at one delimiter."""

    name: str
    lines: Iterable[list[str]]
    delimiter: str = " "


def column_key(name: str) -> str:
    """A column's name in lower case, without spaces, punctuation or the unit "(s)"."""
    return re.sub(r"\(s\w*\)|\[s\w*\]|[\W_]", "", clean_text(name).lower())


def read_table(
    path: str | os.PathLike[str],
    fields: Mapping[str, Sequence[str]],
    required: Sequence[str],
    encoding: str | None = None,
    chosen: Mapping[str, str] | None = None,
    *,
    allow_defects: bool = False,
) -> Table:
    """Read the rows under the first line that names every `required` field.

    `fields` gives each field's usual column names, as `column_key` spells them. `chosen` gives the user's own choice
    of column for some, where "" means none; pass it, even if empty, where the user has the option --column.
    One sheet of a workbook is named as "labels.xlsx#Sheet2". With `allow_defects`, a malformed row is returned with
    `Row.defect` set instead of raising TableError.
    """
    readings = _sheets(Path(path), encoding, preview=False)
    return parse_table(str(path), readings, fields, required, chosen, allow_defects=allow_defects)


def parse_table(
    name: str,
    readings: Iterable[Sheet],
    fields: Mapping[str, Sequence[str]],
    required: Sequence[str],
    chosen: Mapping[str, str] | None = None,
    *,
    allow_defects: bool = False,
) -> Table:
    """`read_table`, for cells that are already at hand."""
    tables: dict[str, Table] = {}
    widest: list[str] = []
    for sheet in readings:
        lines = enumerate(sheet.lines, 1)
        for number, header in islice(lines, 0 if sheet.name in tables else _HEADER_WITHIN_ROWS):
            widest = max(widest, [cell for cell in header if cell], key=len)
            if is_header(header, fields, required, chosen):
                table = tables[sheet.name] = Table()
                table.name, table.header = sheet.name, header
                table.columns = _columns(Row(sheet.name, number, {}), header, fields, chosen)
                table += (_row(table, at, line, sheet.delimiter) for at, line in lines if any(line) and line != header)
                if not allow_defects and (malformed_row := next((row for row in table if row.defect), None)):
                    raise malformed_row.error(malformed_row.defect)
                break
    if not tables:
        wanted = " and ".join(
            (chosen or {}).get(field) or f"{field} (or {', '.join(fields[field][1:4])})" for field in required
        )
        advice = f": choose among {', '.join(widest[:20])} with --column FIELD=NAME" * (chosen is not None)
        raise NoHeaderError(f"{name} has no header row with the columns {wanted}{advice * bool(widest)}")
    first, *others = [table for table in tables.values() if table] or tables.values()
    if any([row.cells for row in other] != [row.cells for row in first] for other in others):
        names = ", ".join(repr(table.name) for table in (first, *others))
        raise TableError(f"{name} has several sheets that could be meant: in its place, give one or more of {names}")
    return first


def is_header(
    line: Sequence[str], fields: Mapping[str, Sequence[str]], required: Sequence[str], chosen: Mapping[str, str] | None
) -> bool:
    return all(_matches(line, field, fields[field], chosen or {}) for field in required)


def preview_table(path: Path, encoding: str | None = None) -> list[list[str]]:
    """The first lines of every reading of a file, to tell what kind of table it is. Stray bytes do not matter here."""
    lines: list[list[str]] = []
    for sheet in _sheets(path, encoding, preview=True):
        with suppress(TableError) if sheet.delimiter != " " else nullcontext():
            lines += islice(sheet.lines, _HEADER_WITHIN_ROWS)
    return lines


def records_sheet(name: str, records: Iterable[Mapping[Any, Any]]) -> Sheet:
    """Dicts as the lines under a header that has every key."""
    rows = [{str(key): sheets.cell_text(value) for key, value in record.items()} for record in records]
    header = list({key: None for row in rows for key in row})
    return Sheet(name, [header, *([row.get(key, "") for key in header] for row in rows)])


def _sheets(given: Path, encoding: str | None, preview: bool) -> Iterator[Sheet]:
    (path, sheet), max_rows = sheets.split_sheet(given), _HEADER_WITHIN_ROWS if preview else None
    if path.suffix.lower() in sheets.WORKBOOK_SUFFIXES:
        workbook = sheets.read_workbook(path, sheet, max_rows)
        for title, lines in workbook.items():
            width = max(map(len, lines), default=0)
            name = f"{path}#{title}" if len(workbook) > 1 else str(given)
            yield Sheet(name, (line + [""] * (width - len(line)) for line in lines))
    elif path.suffix.lower() == ".parquet":
        yield records_sheet(str(path), islice(sheets.parquet_rows(path), max_rows))
    else:
        text = _read_text(path, encoding, preview)
        sheets.check_rows(path, text.count("\n"))
        yield from (Sheet(str(path), _split(path, text, delimiter), delimiter) for delimiter in ",;\t|")


def _split(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ([cell.strip() for cell in line] for line in reader)
    except csv.Error as error:
        raise TableError(f"{path}, row {reader.line_num}: {error} (is a quote left open?)") from error


def _matches(header: Sequence[str], field: str, aliases: Sequence[str], chosen: Mapping[str, str]) -> list[int]:
    """The columns that could hold a field: the chosen one, else the one of its own name, else those of its aliases."""
    if field in chosen:
        exact = [at for at, name in enumerate(header) if name and clean_text(name) == clean_text(chosen[field])]
        return exact or [at for at, name in enumerate(header) if name and column_key(name) == column_key(chosen[field])]
    taken = set(map(column_key, chosen.values()))
    free = {at: key for at, key in enumerate(map(column_key, header)) if key not in taken}
    return [at for at, key in free.items() if key == field] or [at for at, key in free.items() if key in aliases]


def _columns(
    where: Row, header: list[str], fields: Mapping[str, Sequence[str]], chosen: Mapping[str, str] | None
) -> dict[str, int]:
    columns = {}
    for field, aliases in fields.items():
        found = _matches(header, field, aliases, chosen or {})
        if len(found) > 1:
            clash = " and ".join(header[index] for index in found)
            advice = f"name only one {field!r}" if chosen is None else f"choose with --column {field}=NAME"
            raise where.error(f"the columns {clash} could each be the {field}: {advice}")
        if found:
            columns[field] = found[0]
        elif chosen and chosen.get(field):
            raise where.error(f"there is no column {chosen[field]!r}: there are {', '.join(filter(None, header))}")
    if "start" in fields:
        # Times in another unit must not be passed over, unless the user has said which columns hold the times.
        times = [header[columns[end]] for end in ("start", "end") if end in columns]
        suspects = map(column_key, times if "start" in (chosen or {}) else header)
        if other := next(filter(_OTHER_UNIT.fullmatch, suspects), None):
            raise where.error(f"the column {other} is not in seconds: convert it, and name it start or end")
    return columns


def _row(table: Table, number: int, line: list[str], delimiter: str) -> Row:
    row = Row(table.name, number, {field: line[at] for field, at in table.columns.items() if at < len(line)}, delimiter)
    width = len(table.header)
    if delimiter != " " and any(cell.count(delimiter) >= width - 1 and "\n" in cell for cell in line):
        raise row.error("a quote is left open, so this row runs into the next ones")
    if any(line[width:]):
        return replace(row, defect=f"more cells than the header has: put quotes around cells that hold {delimiter!r}")
    for field, cell in row.cells.items():
        if cell in _FAILED_FORMULAS:
            defect = f"the formula for the {field} has no value ({cell}): compute it in a spreadsheet and save"
            return replace(row, defect=defect)
    return row
