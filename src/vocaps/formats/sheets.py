"""The typed cells of Excel workbooks, Parquet files and DataFrames, as the text that a CSV file would hold."""

import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import repeat
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from vocaps.errors import TableError, require_extra

MAX_TABLE_BYTES = 100_000_000
MAX_TABLE_ROWS = 1_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
UNCOMPUTED = "#UNCOMPUTED!"
"""Stands for a formula that was saved without its value."""

_MAX_CELLS = 20_000_000
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def cell_text(value: Any) -> str:
    """Whole numbers lose their ".0", lengths of time become seconds, and what is missing becomes ""."""
    if isinstance(value, str):
        return value.strip()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, Real) and not isinstance(value, Integral):
        return str(value).removesuffix(".0").replace("nan", "")
    return str(value)


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """The workbook and the sheet that "labels.xlsx#Sheet2" names."""
    match = re.fullmatch(r"(.*\.xls[xm])#(.+)", path.name, re.IGNORECASE)
    return (path.with_name(match[1]), match[2]) if match and not path.exists() else (path, None)


def check_rows(path: object, count: int) -> None:
    if count > MAX_TABLE_ROWS:
        raise TableError(f"{path} has more rows than the limit of {MAX_TABLE_ROWS:,}")


def parquet_rows(path: Path) -> Iterator[dict[str, Any]]:
    require_extra("tables", f"reading {path.name}")
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            check_rows(path, file.metadata.num_rows)
            for batch in file.iter_batches(64):  # A cell may hold a whole recording.
                yield from batch.to_pylist()
    except (ArrowException, OSError, ValueError) as error:
        raise TableError(f"cannot read {path} as Parquet: {error}") from error


def read_workbook(path: Path, sheet: str | None = None, max_rows: int | None = None) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, or of the one named."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as parts:
            if sum(part.file_size for part in parts.infolist() if ".xml" in part.filename) > 4 * MAX_TABLE_BYTES:
                raise TableError(f"{path} unpacks to more than the limit of {4 * MAX_TABLE_BYTES // 10**6} MB")
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),  # About styles and drop-down lists.
            closing(load_workbook(path, read_only=True, data_only=True)) as values,
            closing(load_workbook(path, read_only=True)) as formulas,
        ):
            titles = [
                one.title
                for one in values.worksheets
                if (one.title.casefold() == sheet.casefold() if sheet else one.sheet_state == "visible")
            ]
            if not titles:
                raise TableError(f"{path} has no sheet {sheet!r}: its sheets are {', '.join(values.sheetnames)}")
            return {title: _sheet_rows(path, values[title], formulas[title], max_rows) for title in titles}
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, TypeError, ValueError, OSError) as error:
        raise TableError(f"cannot read {path} as an Excel workbook: {error}") from error


def _sheet_rows(path: Path, values: Any, formulas: Any, max_rows: int | None) -> list[list[str]]:
    from openpyxl.utils import range_boundaries

    # openpyxl's streaming reader does not list merged cells, and its other reader makes an object for every empty one.
    with values._get_source() as source:
        xml = source.read()
    values.reset_dimensions()  # Some programs write a wrong size.
    formulas.reset_dimensions()
    written = formulas.iter_rows(max_row=max_rows, values_only=True) if re.search(rb"[<:]f[ >]", xml) else repeat(None)
    rows: list[list[str]] = []
    cells = 0
    for row, typed in zip(values.iter_rows(max_row=max_rows), written, strict=False):
        if (cells := cells + len(row)) > _MAX_CELLS:
            raise TableError(f"{path} has more cells than the limit of {_MAX_CELLS:,}")
        rows.append([_shown(cell, formula) for cell, formula in zip(row, typed or repeat(None), strict=False)])
    while rows and not any(rows[-1]):
        rows.pop()
    check_rows(path, len(rows))
    for area in _MERGED.findall(xml):
        column, top, _, bottom = range_boundaries(area.decode())
        for row in rows[top:bottom]:
            row += [""] * (column - len(row))
            row[column - 1] = "".join(rows[top - 1][column - 1 : column])
    return rows


def _shown(cell: Any, formula: object) -> str:
    value, style = cell.value, cell.number_format or ""
    if value is None:
        return UNCOMPUTED if formula is not None and cell.data_type == "n" else ""
    if isinstance(value, datetime.time) and "s" not in style:
        return f"{value:%H:%M}"  # Excel takes a typed 1:30 for hours and minutes.
    return cell_text(value).zfill(len(style) if set(style) == {"0"} and isinstance(value, Real) else 0)
