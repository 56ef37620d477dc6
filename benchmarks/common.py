"""What several benchmarks share."""

import logging
import sys
from pathlib import Path
from typing import Any

import vocaps
from vocaps.audio import find_media
from vocaps.corpus import Clip, load_corpus
from vocaps.corpus.scan import scan

# What the shipped weights never learned from is defined beside the scripts that train them.
sys.path.append(str(Path(__file__).parents[1] / "scripts/shipped"))


def interval(report: dict[str, Any], digits: int = 1) -> str:
    """An evaluation's UAR with its 95% interval, in percent."""
    low, high = report["intervals"]["uar"]
    return f"{100 * report['uar']:.{digits}f} ({100 * low:.1f}-{100 * high:.1f})"


def difference(first: Path, second: Path) -> str:
    """How far the second evaluation's UAR lies above the first's, with a paired interval, in points."""
    found = vocaps.compare(first, second)["differences"][0]["uar"]
    low, high = found["interval"]
    return f"{100 * found['difference']:+.1f} ({100 * low:+.1f} to {100 * high:+.1f}), p = {found['p']:.3f}"


def show_progress() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vocaps").setLevel(logging.INFO)


def check_clips(corpora: Path, name: str) -> list[Clip]:
    """The clips of a set that the shipped model never saw."""
    if name != "plain-check":
        return load_corpus(corpora / name).clips
    files = map(Path, find_media([corpora / name]))
    return scan([Clip(file, "neutral", name, file.stem.split("_")[0]) for file in files])


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_table(columns: dict[str, dict[str, str]]) -> None:
    """A Markdown table from each column's cells by row."""
    print("|", *(f"| {name}" for name in columns), "|\n| ---", "| --- " * len(columns) + "|")
    for row in dict.fromkeys(row for cells in columns.values() for row in cells):
        print(f"| {row}", *(f"| {cells.get(row, '')}" for cells in columns.values()), "|", flush=True)
