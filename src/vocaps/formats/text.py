"""Keeping users' text as text, wherever it is written."""

import csv
import io
import json
import re
from collections.abc import Iterable
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+@]|\s*-.|[\t\r]", re.DOTALL)


def _escaped(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def one_line(text: str) -> str:
    """Text that cannot start a new line or steer a terminal."""
    return _CONTROL.sub(_escaped, text)


def json_line(value: dict[str, Any]) -> str:
    # A file name that is not UTF-8 holds surrogates, which JSON carries only as escapes.
    return _SURROGATE.sub(_escaped, json.dumps(value, ensure_ascii=False)) + "\n"


def csv_cell(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return "'" * bool(_FORMULA.match(text)) + _SURROGATE.sub(_escaped, text)


def from_csv_cell(cell: str) -> str:
    """The text that `csv_cell` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(csv_cell(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


def clock(seconds: float, decimal_mark: str = ".") -> str:
    """hh:mm:ss.mmm."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{decimal_mark}{milliseconds % 1000:03}"
