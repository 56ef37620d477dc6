"""An audformat database: tables about the same files, whose columns db.yaml gives a scheme."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vocaps.corpus.labels import KNOWN_LABELS, canonical_label, get_label_key
from vocaps.corpus.layouts import manifest
from vocaps.corpus.layouts.columns import FIELDS, clips_of, kept_fields
from vocaps.corpus.layouts.location import Listing, Location
from vocaps.errors import CorpusError
from vocaps.formats.tables import Row, column_key, preview_table, read_table, read_text

_INDEX = ("file", "start", "end")
_MAIN_SPEAKER_SHARE = 0.8


@dataclass(frozen=True)
class _Column:
    table: str
    path: Path
    name: str
    index: tuple[str, ...]
    """The table's columns that say what a row is about: a file and its times, or a speaker."""
    scheme_id: str
    scheme: dict[str, Any]
    split: str
    """The type of the split that db.yaml puts the table in, such as "train"."""

    def __str__(self) -> str:
        return f"{self.table}/{self.name}"

    def is_called(self, field: str) -> bool:
        return column_key(self.name) in FIELDS[field] or column_key(self.scheme_id) in FIELDS[field]

    def rows(self, field: str, encoding: str | None) -> list[Row]:
        """The rows in which this column, read as `field`, has a value."""
        index = self.index if "file" in self.index else ("speaker",)
        chosen = dict(zip(index, self.index, strict=False)) | {field: self.name}
        table = read_table(self.path, dict.fromkeys(chosen, ()), list(chosen), encoding, chosen)
        return [row for row in table if row[field]]


def read(location: Location) -> Listing | None:
    """Reads the folder of a db.yaml; or, given one of its tables, the database with that table's labels."""
    path, options = location.path, location.options
    given = path.name.startswith("db.") and not path.is_dir()
    folders = [path.parent] if given else location.wrappers
    if not (folder := next((folder for folder in folders if (folder / "db.yaml").is_file()), None)):
        return None
    columns = _columns(folder, options.encoding)
    labels = _emotion_columns(columns, path if given and path.name != "db.yaml" else None, options.columns)
    if not labels:
        names = ", ".join(str(column) for column in columns if "file" in column.index) or "no tables"
        raise CorpusError(f"{path}: no scheme is of emotions: choose with --column emotion=NAME, from {names}")
    rows, used = _labelled_rows(labels, options.encoding), {"emotion": labels}
    for field in ("speaker", "sex", "text"):
        used[field] = _chosen(columns, field, options.columns)
        rows = _joined(rows, field, used[field], options.encoding)
    rows = _with_speaker_facts(rows, "sex", FIELDS["sex"], used["speaker"])
    for name, field in kept_fields(options).items():
        if field not in used:
            keys = [column_key(options.columns.get(field, name))]
            used[field] = [one for one in columns if column_key(one.name) in keys and _is_joinable(one)]
            rows = _joined(rows, field, used[field], options.encoding) if used[field] else rows
            rows = _with_speaker_facts(rows, field, keys, used["speaker"])
    told = ", ".join(f"{field}={'+'.join(map(str, own))}" for field, own in used.items() if own)
    unused = ", ".join(str(column) for column in columns if not any(column in own for own in used.values()))
    readings = [f"{path}: layout audformat, columns {told}" + f"; not used: {unused}" * bool(unused)]
    tables = [folder / "db.yaml", *dict.fromkeys(column.path for column in columns)]
    listing = Listing(clips_of(rows, folder, options), folder, readings, tables, used_columns=True)
    for other in [] if given or options.layout else manifest.find_manifests(folder, location, strict=False):
        if not manifest.agree(listing, manifest.read_manifest(other, options)):
            raise CorpusError(f"{other} and db.yaml differ: choose with --layout manifest or --layout audformat")
    return listing


def _columns(folder: Path, encoding: str | None) -> list[_Column]:
    import yaml

    try:
        # The base loader builds only text, lists and dicts, so the speaker 03 stays "03".
        header = yaml.load(read_text(folder / "db.yaml", encoding), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise CorpusError(f"{folder / 'db.yaml'} is not YAML: {' '.join(str(error).split())}") from error
    declared = _part(header, "tables") | _part(header, "misc_tables")
    # audformat, too, takes the Parquet file where a table is stored in both ways.
    stored = {path.stem[3:]: path for kind in ("csv", "parquet") for path in sorted(folder.glob(f"db.*.{kind}"))}
    if missing := sorted(declared.keys() - stored.keys()):
        raise CorpusError(
            f"{folder} has no CSV or Parquet file for the table {missing[0]}: save it with storage_format='parquet'"
        )
    columns = []
    for table in declared or stored:
        split_id = str(_part(declared, table).get("split_id", ""))
        split = str(_part(header, "splits", split_id).get("type", split_id))
        names = next(iter(preview_table(stored[table], encoding)), [])
        index = tuple(name for name in _INDEX if name in names) if "file" in names else tuple(names[:1])
        for name in (name for name in names if name not in index):
            scheme_id = str(_part(declared, table, "columns", name).get("scheme_id", ""))
            scheme = _part(header, "schemes", scheme_id)
            columns.append(_Column(table, stored[table], name, index, scheme_id, scheme, split))
    return columns


def _part(tree: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree if isinstance(tree, dict) else {}


def _chosen(columns: list[_Column], field: str, chosen: Mapping[str, str]) -> list[_Column]:
    """A choice names a table and a column, as in "gold/emotion", or else a table, a column or a scheme."""
    usable = [column for column in columns if "file" in column.index or (field == "sex" and _is_joinable(column))]
    usual = [column for column in usable if (_is_emotion(column) if field == "emotion" else column.is_called(field))]
    if not (name := chosen.get(field)):
        return usual if name is None else []
    found = (
        [column for column in usable if str(column) == name]
        or [column for column in usual if column.table == name]
        or [column for column in usable if name in (column.table, column.name, column.scheme_id)]
    )
    if not found:
        raise CorpusError(f"the database has no column {name!r}: it has {', '.join(map(str, usable))}")
    return found


def _is_joinable(column: _Column) -> bool:
    return "file" in column.index or column_key(column.index[0]) in FIELDS["speaker"]


def _is_emotion(column: _Column) -> bool:
    if column.scheme.get("dtype", "str") != "str" and "labels" not in column.scheme:
        return False  # A rating, such as emotion.confidence.
    labels = [canonical_label(str(label)) for label in _meanings(column).values()]
    by_labels = 2 * sum(label in KNOWN_LABELS for label in labels) > max(len(labels), 2)
    return by_labels or column_key(column.scheme_id or column.name).startswith("emotion")


def _meanings(column: _Column) -> dict[str, str]:
    """What each of a scheme's labels stands for: itself, unless it is a code such as {0: anger} or {W: anger}."""
    labels = column.scheme.get("labels")
    if not isinstance(labels, dict):
        return {label: label for label in labels if isinstance(label, str)} if isinstance(labels, list) else {}
    return {
        code: text if isinstance(text, str) and (code.isdecimal() or canonical_label(text) in KNOWN_LABELS) else code
        for code, text in labels.items()
    }


def _emotion_columns(columns: list[_Column], table: Path | None, chosen: Mapping[str, str]) -> list[_Column]:
    columns = [column for column in columns if table is None or column.path.stem == table.stem]
    # A column that is merely called "label" counts only if nothing says that it labels something else.
    return _chosen(columns, "emotion", chosen) or [
        column
        for column in columns
        if "file" in column.index and column_key(column.scheme_id or column.name) in FIELDS["emotion"]
    ]


def _labelled_rows(labels: list[_Column], encoding: str | None) -> list[Row]:
    """Several columns, such as those of a training and a test table, are joined where none contradicts another."""
    rows: dict[object, Row] = {}
    is_whole: dict[str, bool] = {}
    for column in labels:
        meanings, own = _meanings(column), column.rows("emotion", encoding)
        for row in own:
            row.cells["emotion"] = canonical_label(meanings.get(row["emotion"], row["emotion"]))
            whole = _span(row) == (0, math.inf)
            first = rows.get((row["file"], _span(row)), row)
            # A file in two splits' tables is in neither, which a run that needs the split then refuses.
            row.cells["split"] = " and ".join(sorted({first["split"], column.split} - {""}))
            if (
                get_label_key(first["emotion"]) != get_label_key(row["emotion"])
                or is_whole.get(row["file"], whole) != whole
            ):
                raise CorpusError(
                    f"the tables differ on {row['file']}, and each could be meant: "
                    f"choose with --column emotion=NAME, from {', '.join(map(str, labels))}"
                )
        rows |= {(row["file"], _span(row)): row for row in own}
        is_whole |= {row["file"]: _span(row) == (0, math.inf) for row in own}
    return list(rows.values())


def _span(row: Row) -> tuple[float, float]:
    start, end = row.span()
    return start or 0, end or math.inf


def _joined(rows: list[Row], field: str, columns: list[_Column], encoding: str | None) -> list[Row]:
    """Give each row the value that other tables have for its file at that time, or for its speaker."""
    about: dict[tuple[str, str], list[tuple[float, float, str]]] = defaultdict(list)
    for column in columns:
        for row in column.rows(field, encoding):
            key = "file" if "file" in column.index else "speaker"
            about[key, row[key]].append((*_span(row), row[field]))
    joined = []
    for row in rows:
        (start, end), seconds = _span(row), defaultdict[str, float](float)
        for first, last, value in about["file", row["file"]] or about["speaker", row["speaker"]]:
            if (overlap := min(end, last, 1e6) - max(start, first)) > 0:
                seconds[value] += overlap
        main = max(seconds, key=seconds.__getitem__, default="")
        if field == "speaker" and main and seconds[main] < _MAIN_SPEAKER_SHARE * sum(seconds.values()):
            raise row.error(
                f"{row['file']} has the speakers {' and '.join(seconds)} in {', '.join(map(str, columns))}: "
                "choose one column with --column speaker=TABLE/COLUMN, or none with --column speaker="
            )
        joined.append(replace(row, cells=row.cells | {field: main}))
    return joined


def _with_speaker_facts(rows: list[Row], field: str, keys: Sequence[str], speakers: list[_Column]) -> list[Row]:
    """A speaker scheme's labels may describe each speaker."""
    facts = {
        speaker: str(value)
        for column in speakers
        for speaker in _part(column.scheme, "labels")
        for key, value in _part(column.scheme, "labels", speaker).items()
        if column_key(key) in keys
    }
    return [replace(row, cells=row.cells | {field: row[field] or facts.get(row["speaker"], "")}) for row in rows]
