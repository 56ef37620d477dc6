"""From the rows of any table to clips: what its columns may be called, and what its cells must hold."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from vocaps.audio import MEDIA_SUFFIXES, find_media
from vocaps.corpus.clip import Clip, Skipped
from vocaps.corpus.known import with_public_identity
from vocaps.corpus.labels import (
    KNOWN_LABELS,
    canonical_label,
    canonical_sex,
    fold_text,
    id_key,
    normalize_compatibility,
)
from vocaps.corpus.layouts.channels import parse_channel, resolve_channels
from vocaps.corpus.layouts.diarization import scope_speakers_to_recordings
from vocaps.corpus.layouts.location import LayoutOptions
from vocaps.corpus.ratings import number
from vocaps.errors import NoHeaderError
from vocaps.formats.tables import END_COLUMNS, SPEAKER_COLUMNS, START_COLUMNS, Row, Table, clean_text, column_key
from vocaps.results import RATINGS

_RATING_COLUMNS = ("{}", "{}mean", "mean{}", "{}rating", "{}score")
FIELDS = {
    "file": ("file", "path", "wav", "audio", "filename", "filepath", "fileid", "wavpath", "wavfile", "audiopath",
             "audiofile", "audiofilepath", "recording", "clip"),
    "emotion": ("emotion", "label", "class", "category", "emotions", "labels", "emotionlabel", "emo"),
    "speaker": (*SPEAKER_COLUMNS, "clientid"),
    "sex": ("sex", "gender"),
    "text": ("text", "sentence", "transcript", "transcription", "rawtext"),
    "start": START_COLUMNS,
    "end": END_COLUMNS,
    "duration": ("duration",),
    "channel": ("channel",),
    "corpus": ("corpus",),
    **{name: tuple(form.format(name) for form in _RATING_COLUMNS) for name in RATINGS},
    "split": ("split", "partition", "subset", "set", "splitname", "datasplit"),
}  # fmt: skip
REQUIRED = ("file", "emotion")

_NO_VALUE = {"", "n/a", "#n/a", "nan", "null", "-", "?"}


def headers(chosen: Mapping[str, str]) -> list[tuple[str, str]]:
    """The pairs of fields that make a line a manifest's header, in order of preference: ratings can do for emotions."""
    return [REQUIRED, *(("file", name) for name in RATINGS if not chosen.get("emotion"))]


def first_table(read: Callable[[Sequence[str]], Table], chosen: Mapping[str, str]) -> Table:
    """What `read` gives for the first of `headers` that it finds."""
    errors = []
    for required in headers(chosen):
        try:
            return _without_worded_ratings(read(required), chosen)
        except NoHeaderError as error:
            errors.append(error)
    raise errors[0]


def _without_worded_ratings(table: Table, chosen: Mapping[str, str]) -> Table:
    """Beside emotions, a column without any number, such as a valence of "negative", is not a rating."""
    if "emotion" in table.columns:
        worded = [name for name in RATINGS if all(number(row[name]) is None for row in table)]
        drop_unchosen(table, worded, chosen)
    return table


def drop_unchosen(table: Table, fields: Iterable[str], chosen: Mapping[str, str]) -> None:
    for field in fields:
        if field not in chosen and table.columns.pop(field, None) is not None:
            for row in table:
                row.cells.pop(field, None)


def kept_fields(options: LayoutOptions) -> dict[str, str]:
    """For each column to keep, the field under which a row has its cell."""
    # A `channel` column can group the scores even where `--column channel=` mixes the audio.
    field_names = {field: field for field in FIELDS if field != "channel"}
    field_names |= {column_key(name): field for field, name in options.columns.items()}
    return {name: field_names.get(column_key(name), f"by {name}") for name in options.keep}


def fields_to_read(options: LayoutOptions) -> Mapping[str, Sequence[str]]:
    """A split is read only where it is asked for, so that no run seems to have used it."""
    kept = {field: FIELDS.get(field, (column_key(name),)) for name, field in kept_fields(options).items()}
    return {field: names for field, names in FIELDS.items() if field != "split"} | kept


def describe_table(table: Table, entries: Sequence[Clip | Skipped]) -> list[str]:
    """Lines that tell the user how the columns of `table` were read to give `entries`."""
    clips = [entry for entry in entries if isinstance(entry, Clip)]
    if all(clip.channel is None for clip in clips):
        table.columns.pop("channel", None)
    lines = [f"{table.name}: layout manifest, {table.describe()}"]
    if any(clip.has_local_speaker for clip in clips):
        lines.append(
            f"{table.name}: speaker numbers apply within one recording. Replace them with names where a person recurs, "
            "or pass --column speaker=speaker if they are already ids across recordings"
        )
    return lines


def clips_of(
    rows: Iterable[Row], folder: Path, options: LayoutOptions, header: Sequence[str] = ()
) -> list[Clip | Skipped]:
    """A clip for each row. Relative paths start at `folder`. `header` tells whether vocaps wrote the table."""
    kept = kept_fields(options)
    files = _Files(folder)
    found: list[Clip | Skipped] = []
    sources: list[Row] = []
    for row in rows:
        sources.append(row)
        where = f"{row.path}, row {row.number}"
        ratings = _ratings(row) if _has(row, "file") else ()
        if not (_has(row, "file") and (ratings or _has(row, "emotion"))):
            label = next((name for name in ("emotion", *RATINGS) if name in row.cells), "emotion")
            found.append(Skipped(where, f"the {label if _has(row, 'file') else 'file'} cell is empty"))
            continue
        if (path := files.find(row)) is None:
            found.append(Skipped(where, f"no such file: {row['file']}"))
            continue
        speaker = clean_text(row["speaker"]) if _has(row, "speaker") else None
        emotion = canonical_label(row["emotion"]) if _has(row, "emotion") else ""
        clip = Clip(
            path, emotion, clean_text(row["corpus"]).replace("/", "-"), speaker,
            canonical_sex(row["sex"]), clean_text(row["text"]) or None, *row.span(), alias=row["alias"],
            ratings=ratings,
            cells=tuple((name, clean_text(row[field])) for name, field in kept.items() if _has(row, field)),
        )  # fmt: skip
        found.append(clip)
    clip_rows = [row for row, entry in zip(sources, found, strict=True) if isinstance(entry, Clip)]
    clips = _apply_channels_and_speakers(
        clip_rows, [entry for entry in found if isinstance(entry, Clip)], options, header
    )
    _check_conflicts(clip_rows, clips)
    entries = with_public_identity(clips)
    _check_speakers([(row, clip) for row, clip in zip(clip_rows, entries, strict=True) if isinstance(clip, Clip)])
    return [*entries, *(entry for entry in found if isinstance(entry, Skipped))]


def _apply_channels_and_speakers(
    rows: Sequence[Row], clips: Sequence[Clip], options: LayoutOptions, header: Sequence[str]
) -> list[Clip]:
    """vocaps's own results count channels from 0, and number the speakers of each recording from 1."""
    is_results = _is_result_table(header, rows)
    zero_based = is_results or bool(options.columns.get("channel"))
    channels = resolve_channels(rows, [clip.path for clip in clips], zero_based=zero_based)
    clips = [
        clip if channel is None else replace(clip, channel=channel)
        for clip, channel in zip(clips, channels, strict=True)
    ]
    return scope_speakers_to_recordings(clips) if is_results and "speaker" not in options.columns else clips


def _is_result_table(header: Sequence[str], rows: Sequence[Row]) -> bool:
    """Whether `timeline`, `moments` or a summary wrote this table, of which the user may have deleted columns."""
    names = set(map(column_key, header))
    if not {"channel", "speaker"} <= names or any(row["channel"] and number(row["channel"]) is None for row in rows):
        return False
    has_scores = len(names & KNOWN_LABELS.keys()) > 1 or bool(names & {"scores", "seconds", "error"})
    has_confidence = bool(names & {"confidence", "speech"})
    # Other tables have listeners' votes or a confidence too, but their channels usually count from 1.
    has_mixed_or_first_channel = any(not row["channel"] or parse_channel(row["channel"]) == 0 for row in rows)
    return (has_scores and has_confidence) or ((has_scores or has_confidence) and has_mixed_or_first_channel)


def _check_conflicts(rows: Sequence[Row], clips: Sequence[Clip]) -> None:
    """Reject rows that give the same audio different labels, speakers or ratings."""
    labelled: dict[object, tuple[Row, Clip]] = {}
    for row, clip in zip(rows, clips, strict=True):
        first_row, first = labelled.setdefault((clip.alias, clip.path, clip.start, clip.end, clip.channel), (row, clip))
        for field in ("emotion", "speaker"):
            here, there = getattr(clip, field), getattr(first, field)
            if here and there and id_key(here) != id_key(there):
                raise row.error(f"{row['file']} is {here} here but {there} in row {first_row.number}")
        if clip.ratings != first.ratings:
            raise row.error(f"{row['file']} has other ratings in row {first_row.number}: give their mean in one row")


def _has(row: Row, field: str) -> bool:
    return fold_text(row[field]) not in _NO_VALUE


def _ratings(row: Row) -> tuple[tuple[str, float], ...]:
    found = []
    for name in (name for name in RATINGS if _has(row, name) and fold_text(row[name]) not in ("na", "<na>", "none")):
        if (value := number(row[name])) is None:
            raise row.error(f"the {name} {row[name]!r} is not a number: correct it, or leave the cell empty")
        found.append((name, value))
    return tuple(found)


def _check_speakers(labelled: list[tuple[Row, Clip]]) -> None:
    """Stop where one person might count as two, which would leak across a split."""
    with_ids = {normalize_compatibility(clip.corpus) for row, clip in labelled if row["speaker"] and clip.speaker}
    spellings: dict[tuple[str, str], tuple[Row, str]] = {}
    for row, clip in labelled:
        corpus = normalize_compatibility(clip.corpus)
        if clip.speaker is None and corpus in with_ids:
            raise row.error("the speaker cell is empty, while other rows have one: fill it in")
        if clip.speaker:
            first_row, first = spellings.setdefault((corpus, id_key(clip.speaker)), (row, clip.speaker))
            if fold_text(first) != fold_text(clip.speaker):
                other = f"{first!r} in row {first_row.number}"
                raise row.error(f"speaker {clip.speaker!r} may be the same person as {other}: spell them alike")


class _Files:
    """Finds the file that a cell means, also when the table was written on another machine."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, row: Row) -> Path | None:
        written = row["file"].replace("\\", "/")
        forms = (written, unicodedata.normalize("NFC", written), unicodedata.normalize("NFD", written))
        if path := _first_file(self._folder / form for form in forms):
            return path
        wanted = name_parts(written)
        # One path must end with the other: a namesake in another folder is another recording.
        matches = [
            (parts, path)
            for parts, path in self._by_stem.get(id_key(wanted[-1]), [])
            if all(one == other for one, other in zip(parts[-2::-1], wanted[-2::-1], strict=False))
        ]
        # A spreadsheet turns the name 007 into 7.
        paths = [path for parts, path in matches if parts[-1] == wanted[-1]] or [
            path for _, path in matches if written.isdecimal()
        ]
        if len(paths) > 1:
            raise row.error(f"{row['file']} could be {paths[0]} or {paths[1]}: give its path from the manifest")
        if self._by_stem:
            return paths[0] if paths else None
        # A table with a folder to itself, such as metadata/, may give paths from the folder above.
        return _first_file(self._folder / ".." / form for form in forms)

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[list[str], Path]]]:
        index = defaultdict(list)
        for path in map(Path, find_media([self._folder])):
            parts = name_parts(path.relative_to(self._folder).as_posix())
            index[id_key(parts[-1])].append((parts, path))
        return index


def name_parts(name: str) -> list[str]:
    """A path's folders and stem, spelled so that they can be compared."""
    name = clean_text(name).casefold().replace("\\", "/").removeprefix("./")
    stem, dot, suffix = name.rpartition(".")
    return (stem if dot + suffix in MEDIA_SUFFIXES else name).split("/")


def _first_file(paths: Iterable[Path]) -> Path | None:
    return next(filter(os.path.isfile, paths), None)  # Path.is_file raises on an overlong name.
