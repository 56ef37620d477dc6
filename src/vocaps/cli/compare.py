from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import vocaps
from vocaps.cli.console import aligned, emit
from vocaps.formats.text import csv_line, json_line, one_line

_WORDS = {"uar": "UAR", "f1": "F1", "ccc": "CCC", "pearson": "Pearson"}
_CLIPS_SHOWN = 20


def compare(
    reports: Annotated[list[Path], Argument(help="Folders that evaluate wrote.", metavar="REPORT_DIR...")],
    format: Annotated[
        Literal["table", "json", "csv"], Option(help="json has everything; csv has the clips on which the runs differ.")
    ] = "table",
) -> None:
    """Put evaluations side by side, and test each against the first with a paired test over speakers."""
    found = vocaps.compare(reports)
    clips = [["file", "speaker", "truth", *(run["name"] for run in found["runs"])]]
    clips += [[one["file"], one["speaker"] or "", one["truth"], *one["answers"]] for one in found["differing_clips"]]
    if format == "table":
        emit("".join(one_line(line) + "\n" for line in _lines(found, clips)))
    else:
        emit(json_line(found) if format == "json" else "".join(map(csv_line, clips)))


def _lines(found: dict[str, Any], clips: list[list[str]]) -> Iterator[str]:
    runs, metrics = found["runs"], found["metrics"]
    yield f"{found['clips']} shared test clips; 95% intervals over {found['resampled']} {found['intervals_over']}"
    yield ""
    table = [["", *(run["name"] for run in runs)]]
    for key in ("subject", "protocol", "encoder", "seed", "version"):
        table.append([key, *("-" if run[key] is None else str(run[key]) for run in runs)])
    table += [[_name(key), *(_score(key, run[key], run["intervals"][key]) for run in runs)] for key in metrics]
    yield from aligned(table)
    for test in found["differences"]:
        yield from ("", f"{test['run']} minus {test['against']}, paired:")
        yield from aligned([
            [_name(key), _score(key, test[key]["difference"], test[key]["interval"], "+"), _verdict(test[key])]
            for key in metrics
        ])  # fmt: skip
    yield from ("", f"The emotions differ on {len(clips) - 1} clips.") if "uar" in metrics else ()
    yield from aligned(clips[: 1 + _CLIPS_SHOWN]) if clips[1:] else ()
    yield from ["--format csv lists them all."] * (len(clips) - 1 > _CLIPS_SHOWN)
    yield from ["", *found["notes"]] * bool(found["notes"])


def _name(key: str) -> str:
    return " ".join(_WORDS.get(word, word) for word in key.split("_"))


def _score(key: str, value: float, interval: list[float], sign: str = "") -> str:
    unit, digits = (1, 3) if key.endswith(("_ccc", "_pearson")) else (100, 1)
    return "{} ({} to {})".format(*(f"{unit * number:{sign}.{digits}f}" for number in (value, *interval)))


def _verdict(test: dict[str, Any]) -> str:
    low, high = test["interval"]
    return f"p = {test['p']:.3f}, " + ("better" if low > 0 else "worse" if high < 0 else "no clear difference")
