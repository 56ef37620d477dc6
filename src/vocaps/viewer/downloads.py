"""The files that the viewer offers, made by the writers that the commands use."""

from collections.abc import Sequence
from typing import Any

from vocaps.formats import registry
from vocaps.formats.rows import Rows
from vocaps.formats.text import json_line
from vocaps.results import Prediction, Result, Segment, Summary

_ANNOTATIONS = {
    "vtt": "Subtitles (WebVTT)",
    "srt": "Subtitles (SRT)",
    "textgrid": "Praat (TextGrid)",
    "rttm": "Speaker turns (RTTM)",
}


def downloads(
    labels: Sequence[str], overall: Prediction, segments: Sequence[Segment], summary: Sequence[Summary] = ()
) -> list[dict[str, Any]]:
    """A file is its `header` and `body`. Several recordings' `joinable` bodies can follow one header."""

    def table(title: str, suffix: str, rows: Rows, results: Sequence[Result]) -> dict[str, Any]:
        return _file(title, suffix, "".join(map(rows.line, results)), rows.header(), joinable=True)

    files = [
        table("Segments (CSV)", ".csv", Rows("csv", Segment, labels), segments),
        table("Overall result (CSV)", "-overall.csv", Rows("csv", Prediction, labels), [overall]),
    ]
    if summary:
        rows = Rows("csv", Summary, list(summary[0].seconds))
        files.append(table("Time in each emotion (CSV)", "-summary.csv", rows, summary))
    kinds: dict[str, Sequence[Result]] = {"overall": [overall], "summary": summary, "segment": segments}
    lines = (json_line({"type": kind} | result.as_dict()) for kind, results in kinds.items() for result in results)
    files.append(_file("Everything (JSON Lines)", ".jsonl", "".join(lines), joinable=True))
    for format, title in _ANNOTATIONS.items():
        suffix = registry.FORMATS[format].suffixes[0]
        files.append(_file(title, suffix, registry.write(format, segments, overall.duration)))
    return files


def _file(title: str, suffix: str, body: str, header: str = "", *, joinable: bool = False) -> dict[str, Any]:
    return {"title": title, "suffix": suffix, "header": header, "body": body, "joinable": joinable}
