"""`load_corpus`: from what the user gave to checked clips."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, TypedDict

from vocaps.cache import digest
from vocaps.corpus.clip import Clip, Skipped
from vocaps.corpus.known import with_side_tables
from vocaps.corpus.labels import (
    SPLIT_NAMES,
    canonical_split,
    fold_text,
    id_key,
    normalize_compatibility,
    usual_spellings,
)
from vocaps.corpus.layouts import list_corpus
from vocaps.corpus.layouts.columns import FIELDS
from vocaps.corpus.layouts.location import LayoutOptions, Listing
from vocaps.corpus.layouts.rows import read_rows
from vocaps.corpus.ratings import Scales, rescaled
from vocaps.corpus.relabel import relabelled
from vocaps.corpus.repeats import duplicates, plain_copies
from vocaps.corpus.scan import scan
from vocaps.errors import CorpusError
from vocaps.formats.tables import clean_text
from vocaps.formats.text import one_line
from vocaps.progress import log

type Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
type CorpusSource = Paths | Iterable[Any]
"""Folders and manifests, a pandas DataFrame, or rows as dicts."""

_EXPECTED = "expected folders or manifests, a DataFrame, or rows as dicts with a file and an emotion"
_NAMED_IN_WARNING = 5


class CorpusOptions(TypedDict, total=False):
    """The keyword arguments of `load_corpus`, for functions that pass them on."""

    pattern: str | None
    encoding: str | None
    emotions: Sequence[str] | None
    columns: Mapping[str, str] | None
    layout: str | None
    label_map: Mapping[str, str] | None
    rating_scale: Scales | None


@dataclass(frozen=True)
class Corpus:
    """The usable clips of one or more corpora, and what was left out."""

    clips: list[Clip]
    skipped: list[Skipped]
    copies: list[Clip]
    """Further copies of a clip, as in a folder unpacked twice. They are not in `clips`."""
    inputs: list[Path]
    """Every file that was read or listed."""
    readings: list[str]
    """The layout and the columns that were used, as lines. `load_corpus` logs them."""

    @property
    def duplicates(self) -> list[list[int]]:
        """The indices in `clips` of each group that holds the same sound."""
        return duplicates(self.clips)

    @property
    def labels(self) -> list[str]:
        return sorted({clip.emotion for clip in self.clips} - {""})

    @property
    def hours(self) -> float:
        return sum(clip.duration for clip in self.clips) / 3600

    @property
    def losses(self) -> list[str]:
        """Audio of the clips' files that was lost, skipped or left on another track, as lines."""
        return list({f"{clip.alias or clip.path}: {text}": None for clip in self.clips for text in clip.warnings})

    def warn(self) -> None:
        """Log what was left out."""
        for lines in ([f"skipped {one.name}: {one.reason}" for one in self.skipped], self.losses):
            for line in lines[:_NAMED_IN_WARNING]:
                log.warning(one_line(line))
            if len(lines) > _NAMED_IN_WARNING:
                log.warning("and %d more like that; `vocaps corpus` lists them", len(lines) - _NAMED_IN_WARNING)
        if self.copies:
            log.warning("left out %d duplicate copies, such as %s", len(self.copies), one_line(self.copies[0].name))


def load_corpus(
    paths: CorpusSource,
    *,
    pattern: str | None = None,
    encoding: str | None = None,
    emotions: Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    layout: str | None = None,
    label_map: Mapping[str, str] | None = None,
    rating_scale: Scales | None = None,
    keep: Sequence[str] = (),
) -> Corpus:
    """Find and check the clips of one or more corpora.

    Args:
        paths: folders and manifests, a DataFrame, or rows as dicts. A row's file may also be a file's bytes,
            (samples, rate) or a Hugging Face audio dict.
        pattern: how the files are named, such as "{speaker}_{emotion}_{text}".
        emotions: keep only these, as they are called after `label_map`.
        columns: the column for a field, such as {"speaker": "Talker"}; "" for none.
        layout: a key of `vocaps.corpus.layouts.LAYOUTS`, in place of the first that applies.
        label_map: new names for labels, such as {"Rabbia": "anger"}.
        rating_scale: the ratings' lowest and highest value, such as (1, 7), where the values do not make it evident.
            A dict gives one for each rating or corpus that it names.
        keep: further columns to put in `Clip.cells`, such as "age" or "split".

    Raises:
        CorpusError: a layout is not recognised or is ambiguous, or no clip is usable.
        TableError: a manifest is unreadable or ambiguous.
    """
    options = _checked_options(pattern, encoding, layout, _text_pairs(columns, "columns"))
    options = replace(options, keep=tuple(keep))
    if isinstance(emotions, str) or not isinstance(emotions, Iterable | None):
        raise CorpusError(f"emotions must be a list of labels, such as ['anger', 'neutral'], not {emotions!r}")
    listings = list(_listings(paths, options))
    for listing in listings if "split" in keep else ():
        _split_by_names(listing)
    readings = [line for listing in listings for line in listing.readings]
    if options.columns and not any(listing.used_columns for listing in listings):
        raise CorpusError(f"no table has the columns that --column chooses: {'; '.join(readings)}")
    clips, side_tables = with_side_tables(_with_one_id_per_speaker(_merge_corpus_spellings(_named_clips(listings))))
    tables = [table for listing in listings for table in listing.tables]
    inputs = list(dict.fromkeys([*tables, *side_tables, *(clip.path for clip in clips)]))
    readings += [f"{table}: read for its corpus's sexes or votes" for table in side_tables if table not in tables]
    clips, scales = rescaled(clips, rating_scale)
    readings += scales
    for line in readings:
        log.info(one_line(line))

    wanted = None if emotions is None else list(map(str, emotions))
    checked = scan(relabelled(clips, _text_pairs(label_map, "label_map"), wanted)) if clips else []
    entries = chain(*(listing.entries for listing in listings), checked)
    skipped = [entry for entry in entries if isinstance(entry, Skipped)]
    clips = [entry for entry in checked if isinstance(entry, Clip)]
    if not clips:
        cause = f"{skipped[0].name}: {skipped[0].reason}" if skipped else "the corpus lists none"
        raise CorpusError(f"no usable clips; {cause}")
    copies = plain_copies(clips)
    kept = [clip for index, clip in enumerate(clips) if index not in copies]
    return Corpus(kept, skipped, [clips[index] for index in sorted(copies)], inputs, readings)


def _text_pairs(given: object, name: str) -> dict[str, str]:
    if not isinstance(given, Mapping | None):
        raise CorpusError(f"{name} must be a dict, not {type(given).__name__}")
    return {str(key): "" if value is None else str(value) for key, value in (given or {}).items()}


def _checked_options(pattern: Any, encoding: Any, layout: Any, columns: dict[str, str]) -> LayoutOptions:
    for name, value in (("pattern", pattern), ("encoding", encoding), ("layout", layout)):
        if not isinstance(value, str | None):
            raise CorpusError(f"{name} must be a string, not {type(value).__name__}")
    columns = {fold_text(field): name for field, name in columns.items()}
    for field, name in columns.items():
        if field not in FIELDS:
            raise CorpusError(f"--column takes FIELD=NAME, and {field!r} is not among the fields {', '.join(FIELDS)}")
        if field == "file" and not name:
            raise CorpusError(f"--column {field}= needs the name of a column")
    layout = layout and layout.lower()
    if layout and (layout == "pattern") != bool(pattern):
        raise CorpusError("give either --pattern or --layout")
    return LayoutOptions(pattern, encoding, layout, columns)


def _listings(given: Any, options: LayoutOptions) -> Iterator[Listing]:
    def is_table(item: object) -> bool:
        return hasattr(item, "itertuples") or (hasattr(item, "features") and not isinstance(item, Mapping))

    if isinstance(given, str | os.PathLike):
        yield list_corpus(Path(given), options)
    elif is_table(given):
        yield read_rows(given, options)
    elif isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
        advice = ": of a dataset give one split, and of columns make a DataFrame" * isinstance(given, Mapping)
        raise CorpusError(f"{_EXPECTED}, not {type(given).__name__}{advice}")
    else:
        items, index = iter(given), -1
        for index, item in enumerate(items):
            if isinstance(item, Mapping) and not index:
                yield read_rows(chain([item], items), options)
            elif isinstance(item, str | os.PathLike) or is_table(item):
                yield from _listings(item, options)
            else:
                raise CorpusError(f"{_EXPECTED}, but item {index + 1} is of type {type(item).__name__}")
        if index < 0:
            raise CorpusError(f"{_EXPECTED}, but none was given")


def _split_by_names(listing: Listing) -> None:
    """Where no column gives the split, names such as test.csv or train/ may."""
    clips = {at: entry for at, entry in enumerate(listing.entries) if isinstance(entry, Clip)}
    if not listing.folder or any("split" in dict(clip.cells) for clip in clips.values()):
        return
    words = [word for table in listing.tables[:1] for word in re.split(r"[\W_]", table.stem)]
    for at, clip in clips.items():
        inside = clip.path.relative_to(listing.folder).parts[:-1] if clip.path.is_relative_to(listing.folder) else ()
        if split := next(filter(None, map(canonical_split, [*words, *inside, listing.folder.resolve().name])), None):
            listing.entries[at] = replace(clip, cells=(*clip.cells, ("split", split)))


def _named_clips(listings: Sequence[Listing]) -> list[Clip]:
    """Name each corpus after its folder, with as many of the folders above as tell it from the others."""
    roots = [_root(listing.folder) for listing in listings]
    depths = dict.fromkeys(roots, 1)
    while True:
        names = {root: clean_text("-".join(root[-depth:])) for root, depth in depths.items()}
        counts = Counter(name.casefold() for name in names.values())
        if not (alike := [root for root in names if counts[names[root].casefold()] > 1 and depths[root] < len(root)]):
            break
        depths |= {root: depths[root] + 1 for root in alike}
    return [
        entry if entry.corpus else replace(entry, corpus=names[root], place=digest(root) if listing.folder else "")
        for listing, root in zip(listings, roots, strict=True)
        for entry in listing.entries
        if isinstance(entry, Clip)
    ]


def _root(folder: Path | None) -> tuple[str, ...]:
    parts = folder.resolve().parts[1:] or ("corpus",) if folder else ("rows",)
    # The folders train/ and test/ are parts of the corpus above them, and may share speakers.
    return parts[:-1] if len(parts) > 1 and fold_text(parts[-1]) in SPLIT_NAMES else parts


def _merge_corpus_spellings(clips: list[Clip]) -> list[Clip]:
    spellings = usual_spellings((clip.corpus for clip in clips), normalize_compatibility)
    return [
        clip if clip.corpus == spellings[clip.corpus] else replace(clip, corpus=spellings[clip.corpus])
        for clip in clips
    ]


def _with_one_id_per_speaker(clips: list[Clip]) -> list[Clip]:
    """One corpus's manifests may spell a speaker as An and an, or as 03 and 3."""
    speakers: dict[str, list[str]] = defaultdict(list)
    for clip in clips:
        speakers[clip.corpus] += [clip.speaker] if clip.speaker else []
    usual = {corpus: usual_spellings(names, id_key) for corpus, names in speakers.items()}
    return [replace(clip, speaker=usual[clip.corpus].get(clip.speaker or "")) for clip in clips]
