"""Comparing table cells independently of how a spreadsheet formatted them."""

import csv
import hashlib
import io
import re
import unicodedata
from contextlib import suppress
from pathlib import Path


def normalize_cell(value: object) -> str:
    """Return one spelling for a CSV cell or JSON value, such as "0.5" for "0,50" and "5E-01". None gives ""."""
    if value is None:
        return ""
    if isinstance(value, dict):
        return str(sorted((key, normalize_cell(item)) for key, item in value.items()))
    if isinstance(value, list):
        value = "; ".join(map(str, value))
    text = unicodedata.normalize("NFC", str(value)).replace("\r\n", "\n").strip().removeprefix("'")
    with suppress(ValueError):
        return str(float(text.replace(",", ".")))
    if text.casefold() in ("true", "false"):
        return text.casefold()
    return text


def compute_table_digest(path: Path) -> str:
    """Return a digest of the normalized cells of each non-empty row. The delimiter is the first one in the file."""
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    delimiter = re.search(r"[,;\t]", text)
    records = csv.reader(io.StringIO(text), delimiter=delimiter[0] if delimiter else ",")
    with suppress(csv.Error):  # Text that is not CSV is hashed as it is.
        text = repr([list(map(normalize_cell, record)) for record in records if any(record)])
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:32]
