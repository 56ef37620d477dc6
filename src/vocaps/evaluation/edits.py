"""Detecting a user's edits to an evaluation's predictions.csv, so that a rerun does not overwrite them."""

import csv
import io
import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

from vocaps.cache import digest
from vocaps.errors import VocapsError
from vocaps.evaluation.metrics import NO_SPEECH
from vocaps.formats.text import from_csv_cell

DIGEST_KEY = "predictions_digest"


def compute_predictions_digest(text: str) -> str:
    """A digest of the text of predictions.csv, independent of its line endings."""
    return digest(text.splitlines())


def check_predictions_unedited(directory: Path) -> None:
    """Raise VocapsError if `directory` has a predictions.csv that does not match the report beside it."""
    path = directory / "predictions.csv"
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        is_unedited = _is_unedited(path.read_text(encoding="utf-8"), directory)
    except FileNotFoundError, LookupError, TypeError, ValueError, csv.Error:
        is_unedited = False
    if not is_unedited:
        raise VocapsError(
            f"{path} was edited, or its report is missing or from another run: "
            "choose another --out, or replace it with --overwrite"
        )


def _is_unedited(text: str, directory: Path) -> bool:
    """report.json and report.html both hold the digest, so either is sufficient."""
    predictions_digest = compute_predictions_digest(text)
    page_path = directory / "report.html"
    if page_path.is_file() and predictions_digest.encode() in page_path.read_bytes():
        return True
    report = json.loads((directory / "report.json").read_bytes())
    if DIGEST_KEY in report:
        return report[DIGEST_KEY] == predictions_digest
    return _matches_report(text, report)


def _matches_report(text: str, report: dict[str, Any]) -> bool:
    """Whether the rows reproduce the totals of a report of release 0.1.0 or 0.2.0, which stored no digest."""
    header, *rows = ([from_csv_cell(cell) for cell in row] for row in csv.reader(io.StringIO(text)) if row)
    # A label may have the name of an earlier column.
    first_score = header.index("confidence") + 1
    first_rating = len(header) - 2 * len(report.get("ratings", ()))
    records = [dict(zip(header[:first_score], row, strict=False)) for row in rows]
    if len(rows) != report["clips"] or any(len(row) != len(header) for row in rows):
        return False
    for record, row in zip(records, rows, strict=True):
        cells = zip(header[first_score:first_rating], row[first_score:first_rating], strict=True)
        if not _matches_scores(record, {label: float(cell) for label, cell in cells if cell}):
            return False
    for name, rating in report.get("ratings", {}).items():
        index = header.index(f"true_{name}", first_rating)
        errors = [abs(float(row[index]) - float(row[index + 1])) for row in rows if row[index] and row[index + 1]]
        if not math.isclose(sum(errors), rating["mean_absolute_error"] * rating["clips"], abs_tol=1e-9):
            return False
    return _matches_class_counts([record for record in records if record["truth"]], report)


def _matches_scores(record: dict[str, str], scores: dict[str, float]) -> bool:
    if not scores:
        return not record["emotion"] and not record["confidence"]
    confidence = float(record["confidence"])
    is_distribution = math.isclose(sum(scores.values()), 1, abs_tol=1e-4)
    return is_distribution and scores[record["emotion"]] == confidence == max(scores.values())


def _matches_class_counts(records: list[dict[str, str]], report: dict[str, Any]) -> bool:
    if report["uar"] is None:
        return not records
    confusion = report["confusion"]
    expected_counts = Counter(
        {
            (truth, prediction): count
            for truth, counts in zip(confusion["truth"], confusion["counts"], strict=True)
            for prediction, count in zip(confusion["answers"], counts, strict=True)
        }
    )
    if Counter((record["truth"], record["emotion"] or NO_SPEECH) for record in records) != expected_counts:
        return False
    for column in records[0].keys() & {"speaker", "sex", "corpus", "fold"}:
        expected_sizes = {name: group["clips"] for name, group in report[f"by_{column}"].items()}
        if Counter(record[column] for record in records if record[column]) != expected_sizes:
            return False
    return True
