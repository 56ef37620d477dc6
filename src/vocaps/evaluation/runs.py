"""Reading back what `evaluate` wrote, in any release, and finding the clips that runs share."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vocaps.corpus.labels import normalize_compatibility
from vocaps.errors import VocapsError
from vocaps.files.paths import File
from vocaps.formats.tables import Row, column_key, read_table, read_text
from vocaps.formats.text import from_csv_cell
from vocaps.results import RATINGS

_REQUIRED = ("file", "truth", "emotion")
_FIELDS = (*_REQUIRED, "speaker", "clip_key", *(f"{side}_{name}" for name in RATINGS for side in ("true", "predicted")))


@dataclass(frozen=True)
class Run:
    name: str
    report: dict[str, Any]
    rows: list[Row]
    """Those of predictions.csv. The papers' protocols give a clip one for each of ten models."""


def read_run(path: File) -> Run:
    """`path` is a report's folder, or a file in it."""
    folder = Path(path).parent if Path(path).is_file() else Path(path)
    for name in ("report.json", "predictions.csv"):
        if not (folder / name).is_file():
            raise VocapsError(f"{folder} has no {name}: give a folder that `vocaps evaluate --out` wrote")
    try:
        report = json.loads(read_text(folder / "report.json"))
    except ValueError, RecursionError:
        report = None
    if not (isinstance(report, dict) and {"uar", "subject", "protocol"} <= report.keys()):
        raise VocapsError(f"{folder / 'report.json'} is damaged, or is not a report of `vocaps evaluate`")
    table = read_table(folder / "predictions.csv", {field: (column_key(field),) for field in _FIELDS}, _REQUIRED)
    if len(table) != report.get("clips"):
        raise VocapsError(f"{table.name} has {len(table)} rows, but report.json beside it scores {report.get('clips')}")
    for row in table:
        row.cells.update({field: from_csv_cell(cell) for field, cell in row.cells.items()})
    return Run(str(folder), report, table)


def clip_ids(runs: Sequence[Run]) -> list[list[str]]:
    """For each row of each run, what names its clip in all of them, wherever the corpus lay.

    That is a digest of the file. Release 0.1.0 recorded none, so then it is the speaker and the end of the path.
    """
    if all(row["clip_key"] for run in runs for row in run.rows):
        return [[row["clip_key"] for row in run.rows] for run in runs]
    paths = [[tuple(row["file"].replace("\\", "/").split("/")) for row in run.rows] for run in runs]
    depth = 1
    while any(len({path[-depth:] for path in own}) < len(set(own)) for own in paths):
        depth += 1
    with_speakers = all(any(row["speaker"] for row in run.rows) for run in runs)
    return [
        [
            "/".join(
                [normalize_compatibility(row["speaker"].partition("/")[2]) if with_speakers else "", *path[-depth:]]
            )
            for row, path in zip(run.rows, own, strict=True)
        ]
        for run, own in zip(runs, paths, strict=True)
    ]
