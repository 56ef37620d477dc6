"""A table with a row per clip: the one that was given, or the one that lies in the folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from vocaps.corpus.clip import Clip
from vocaps.corpus.labels import KNOWN_LABELS, canonical_label, fold_text
from vocaps.corpus.layouts.columns import (
    FIELDS,
    REQUIRED,
    clips_of,
    describe_table,
    drop_unchosen,
    fields_to_read,
    first_table,
    headers,
    name_parts,
)
from vocaps.corpus.layouts.folders import folder_labels
from vocaps.corpus.layouts.location import LayoutOptions, Listing, Location, entries
from vocaps.corpus.layouts.rows import read_rows
from vocaps.errors import CorpusError
from vocaps.formats.sheets import parquet_rows, split_sheet
from vocaps.formats.tables import TABLE_SUFFIXES, column_key, is_header, preview_table, read_table
from vocaps.results import RATINGS

UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")

# The columns that predict; timeline and moments; a summary; and evaluate have written in every release.
_RESULT_COLUMNS = (
    {"file", "duration", "emotion", "confidence"},
    {"file", "channel", "speaker", "start", "end", "emotion", "confidence"},
    {"file", "channel", "speaker", "speech", "emotion"},
    {"file", "fold", "truth", "emotion", "confidence"},
)
_OR_LAYOUT = "or pass over it with --layout folders or a public corpus's name"


def read(location: Location) -> Listing | None:
    if not location.path.is_dir():
        return read_manifest(location.path, location.options)
    for folder in location.wrappers:
        if paths := find_manifests(folder, location):
            first, *others = (read_manifest(path, location.options) for path in paths)
            if not all(agree(first, other) for other in others):
                names = " and ".join(path.name for path in paths)
                raise CorpusError(f"{folder} holds {names}, which differ: in its place, name the manifests to use")
            first.tables = paths
            return first
    for root in location.wrappers[-1:]:
        if paths := [path for folder in entries(root) if folder.is_dir() for path in find_manifests(folder, location)]:
            names = " and ".join(map(str, paths[:3]))
            raise CorpusError(f"{root} holds {names}: in its place, name the manifests to use, {_OR_LAYOUT}")
    return None


def read_manifest(path: Path, options: LayoutOptions) -> Listing:
    if path.suffix.lower() == ".parquet":
        return read_rows(parquet_rows(path), options, path)
    read = partial(read_table, path, fields_to_read(options), encoding=options.encoding, chosen=options.columns)
    table = first_table(read, options.columns)
    if _is_results(table.header, []):
        # These are a model's, even where the user has mended the labels.
        drop_unchosen(table, RATINGS, options.columns)
    notes = []
    if _is_results(table.header, []) and "emotion" not in options.columns:
        if "truth" in table.header:
            raise CorpusError(f"{path} holds an evaluation's answers: choose its labels with --column emotion=truth")
        notes.append(f"{table.name} holds vocaps's own results, so its labels are a model's unless you changed them")
    entries = clips_of(table, path.parent, options, table.header)
    readings = describe_table(table, entries) + notes
    return Listing(entries, path.parent, readings, [split_sheet(path)[0]], used_columns=True)


def agree(one: Listing, other: Listing) -> bool:
    def told(listing: Listing) -> set[object]:
        clips = (entry for entry in listing.entries if isinstance(entry, Clip))
        return {
            (
                clip.path,
                clip.start,
                clip.end,
                clip.channel,
                fold_text(clip.emotion) or clip.ratings,
                fold_text(clip.speaker or ""),
            )
            for clip in clips
        }

    return told(one) == told(other)


def find_manifests(folder: Path, location: Location, *, strict: bool = True) -> list[Path]:
    """The folder's manifests. If `strict`, stops at a table that may hold the labels but cannot be read as one."""
    suffixes = (*TABLE_SUFFIXES, *UNREAD_SUFFIXES)
    tables = [path for path in entries(folder) if path.suffix.lower() in suffixes and path.is_file()]
    if (folder / "db.yaml").is_file():
        tables = [path for path in tables if not path.name.startswith("db.")]
    manifests, rated, doubts = [], [], []
    for path in tables:
        lines = [] if path.suffix.lower() in UNREAD_SUFFIXES else preview_table(path, location.options.encoding)
        columns = location.options.columns
        header = next((line for line in lines if is_header(line, FIELDS, REQUIRED, columns)), None)
        # Labels that the user has added to results, and chosen, are the user's.
        results = _is_results(header, lines) if header and columns.get("emotion", "emotion") == "emotion" else False
        if results or (header is None and any(_is_results(line, lines) for line in lines)):
            location.notes.append(f"{path} is not a manifest: it holds vocaps's own results")
        elif results is None:
            doubts.append(f"{path} may hold vocaps's own results: if its labels are yours, give it as the corpus")
        elif header:
            manifests.append(path)
        elif _holds_only_ratings(lines, location):
            rated.append(path)
        else:
            cause = "it has no columns file and emotion" if lines else "it is empty, or not CSV, TSV, .xlsx or Parquet"
            location.notes.append(f"{path} is not a manifest: {cause}")
            doubts += _doubts(path, lines, location)
    if strict and doubts and not manifests:
        raise CorpusError(f"{doubts[0]}, {_OR_LAYOUT}")
    asked = location.options.layout == "manifest" or location.options.columns
    if manifests or not strict or (rated and not asked and _is_labelled(location)):
        location.notes += (f"{path} has only ratings: to use them, give it as the corpus" for path in rated)
        return manifests
    return rated


def _holds_only_ratings(lines: list[list[str]], location: Location) -> bool:
    """A column of emotions under an unknown name must not be passed over, unless the user has said so."""
    chosen = location.options.columns
    has_header = any(is_header(line, FIELDS, required, chosen) for required in headers(chosen) for line in lines)
    return has_header and ("emotion" in chosen or not _has_emotions([line for line in lines if len(line) > 1]))


def _is_labelled(location: Location) -> bool:
    """Whether the files' names or folders give their emotions."""
    return any(location.named) or bool(KNOWN_LABELS.keys() & folder_labels(location).values())


def _has_emotions(rows: list[list[str]]) -> bool:
    return 2 * sum(any(canonical_label(cell) in KNOWN_LABELS for cell in line) for line in rows) > len(rows)


def _is_results(header: Sequence[str], lines: Sequence[Sequence[str]]) -> bool | None:
    """Whether vocaps wrote this table. None where it may have, before some of its columns were deleted."""
    names = {column_key(name) for name in header}
    if "emotion" not in names:
        return False
    labels = {column_key(cell) for line in lines if line != header for cell in line if not cell[:1].isdigit()}
    has_scores = bool(names & (labels | KNOWN_LABELS.keys()) - {""})
    if any(columns <= names for columns in _RESULT_COLUMNS):
        return True if has_scores or names & {"error", "truth"} else None
    return None if {"emotion", "confidence"} <= names and has_scores else False


def _doubts(path: Path, lines: list[list[str]], location: Location) -> list[str]:
    """Why the other layouts must not be left to guess: this table may hold the labels."""
    labelled = _is_labelled(location)
    if path.suffix.lower() in UNREAD_SUFFIXES and not labelled:
        return [f"{path} cannot be read: if it holds the labels, save it as .xlsx or CSV"]
    stems = {name_parts(file.name)[-1] for file in location.files}
    rows = [line for line in lines if len(line) > 1 and any(name_parts(cell)[-1] in stems for cell in line)]
    if not rows:
        return []
    if not _has_emotions(rows) and labelled:
        return []
    header = next(line for line in lines if sum(map(bool, line)) >= sum(map(bool, rows[0])))
    return [
        f"{path} lists the recordings, but has no columns called file and emotion: name them so, "
        f"choose among {', '.join(header[:20])} with --column file=NAME --column emotion=NAME"
    ]
