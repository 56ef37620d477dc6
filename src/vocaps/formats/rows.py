"""Results as rows: a table to read, JSON Lines or CSV. Each row is written as soon as it is known."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from vocaps.formats.text import clock, csv_line, json_line, one_line
from vocaps.results import Failure, Result, columns

_TABLE_CELLS = {"confidence": "{:.0%}", "duration": "{:.1f} s", "speech": "{:.1f}"}


def label_columns(kind: type[Result], labels: Sequence[str]) -> dict[str, str]:
    """Each label's column. A label called "text", say, gets `scores.text`, as `text` is taken."""
    fixed, names = {*columns(kind), "error"}, {}
    for label in labels:
        name = label
        while name in fixed or (name != label and name in labels):
            name = f"{_per_label(kind)}.{name}"
        names[label] = name
    return names


@dataclass(frozen=True)
class Rows:
    """Formats results of one `kind`, and Failures, as "table", "jsonl" or "csv"."""

    format: str
    kind: type[Result]
    labels: Sequence[str]
    ratings: Sequence[str] = ()
    """The ratings that the model gives (`model.classifier.ratings`). The table shows only these."""
    hidden_columns: Collection[str] = ()
    """Columns that the table omits."""

    @cached_property
    def names(self) -> list[str]:
        """The CSV's columns. Programs read them by position, so new ones belong after `error`."""
        names, at = list(columns(self.kind)), list(columns(self.kind)).index(_per_label(self.kind))
        return [*names[:at], *self._label_columns.values(), "error", *names[at + 1 :]]

    def without_redundant_columns(self, results: Sequence[Result], *, is_single_file: bool) -> Rows:
        """For a table of exactly these results: omit `channel` if it is empty, and `file` if only one was named."""
        hidden_columns = ["file"] if is_single_file else []
        if all(getattr(result, "channel", None) is None for result in results):
            hidden_columns.append("channel")
        return replace(self, hidden_columns=hidden_columns)

    def header(self) -> str:
        if self.format == "csv":
            return csv_line(self.names)
        return self._table_line({name: name for name in self.names}) if self.format == "table" else ""

    def line(self, result: Result | Failure | Mapping[str, Any]) -> str:
        """A result, or its `as_dict()`, as one row."""
        row = dict(result) if isinstance(result, Mapping) else result.as_dict()
        if self.format == "jsonl":
            return json_line(row)
        per_label = row.get(_per_label(self.kind), {})
        row |= {name: per_label.get(label) for label, name in self._label_columns.items()}
        if self.format == "csv":
            return csv_line("; ".join(cell) if isinstance(cell, list) else cell for cell in map(row.get, self.names))
        if "error" in row:
            return ""  # The reason goes to stderr, on the same terminal, as warnings do.
        cells = {name: self._cell(name, row.get(name)) for name in ("file", *self._table_widths)}
        if not row.get("emotion") and any(row.get(name) is not None for name in self.ratings):
            cells["emotion"] = "-"  # There is speech, but the model has no labels.
        return self._table_line(cells, f'"{row["text"]}"' if row.get("text") else "")

    @cached_property
    def _label_columns(self) -> dict[str, str]:
        return label_columns(self.kind, self.labels)

    @cached_property
    def _table_widths(self) -> dict[str, int]:
        own = list(columns(self.kind))
        shown = [name for name in own[: own.index(_per_label(self.kind))] if name != "file"] + list(self.ratings)
        if "confidence" not in own:  # Otherwise it stands for the labels' numbers.
            shown += self._label_columns.values()
        widths = {"start": 12, "end": 12, "speaker": 10, "emotion": max([9, *map(len, self.labels)])}
        return {name: widths.get(name, len(name)) for name in shown if name not in self.hidden_columns}

    def _table_line(self, cells: Mapping[str, str], text: str = "") -> str:
        # The file and the text come last, since rows are printed before the longest is known.
        padded = (one_line(cells[name]).ljust(width) for name, width in self._table_widths.items())
        file_cell = [] if "file" in self.hidden_columns else [one_line(cells["file"])]
        return "  ".join([*padded, *file_cell, one_line(text)]).rstrip() + "\n"

    def _cell(self, name: str, value: Any) -> str:
        if value is None:
            return "no speech" if name == "emotion" else "-"
        if name in ("start", "end"):
            return clock(value)
        if name not in columns(self.kind):
            return f"{value:.1f}"
        return _TABLE_CELLS.get(name, "{:.2f}" if isinstance(value, float) else "{}").format(value)


def _per_label(kind: type[Result]) -> str:
    return next(name for name, about in columns(kind).items() if about.get("per_label"))
