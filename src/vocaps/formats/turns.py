"""A recording's turns or transcript, from a file, a folder or Python objects."""

import logging
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from vocaps.audio import MEDIA_SUFFIXES, Source, is_litter, source_name
from vocaps.errors import NoHeaderError, TableError
from vocaps.formats import registry
from vocaps.formats.entries import NoEntriesError, collect_entries, describe_skipped_rows
from vocaps.formats.matching import Matcher, is_named
from vocaps.formats.python_turns import read_objects
from vocaps.formats.reading import TurnFile
from vocaps.formats.tables import Row
from vocaps.results import Turn

type Turns = str | os.PathLike[str] | TurnIndex | Iterable[Any]
"""A file, a folder, a DataFrame, or Turns, dicts or tuples such as (start, end, speaker)."""

_LANGUAGE = re.compile(r"\.[a-z]{2}(-\w+)?$")
_TIME_TOLERANCE_SECONDS = 0.011


class Annotations(NamedTuple):
    """One recording's turns or transcript lines."""

    turns: list[Turn] | None
    """Sorted by start time, or None if the source has no entry for the recording.

    An entry that lasts until the recording ends has `end=math.inf`; see `close_open_ends`.
    """
    warnings: tuple[str, ...] = ()
    """Copied into results and reports, so they contain no path and no name of a file or recording."""


class TurnIndex:
    """Turns that are read once and matched to the `recordings` of a run. It can be pickled.

    Pass it, or the result of `lookup` or `of`, as `turns=`.

    Raises:
        TableError: the turns are unreadable or ambiguous, or are a single file that matches none of `recordings`.
            A directory's files are read only by `lookup`.
    """

    _purpose: ClassVar[str] = "turns"
    _unmatched_warning: ClassVar[str] = "no turns were found for this recording"
    _unmatched_log_template: ClassVar[str] = "%d of %d recordings have no turns and are analysed without them"

    def __init__(self, given: Turns, recordings: Iterable[str | None], encoding: str | None = None) -> None:
        self._encoding, self._recordings = encoding, list(recordings)
        self._files: dict[str, list[str]] = {}
        self._turns: dict[str, Annotations] = {}
        if not isinstance(given, str | os.PathLike):
            self._source, folder = f"{self._purpose}=", Path()
            if isinstance(given, Annotations):
                self._turns = {"": given}
            else:
                self._turns = self._group_rows(self._source, read_objects(given, self._purpose), "item")
        elif os.path.isdir(given):  # noqa: PTH112 - pathlib takes "" for "."
            self._source, folder = os.fspath(given), Path(given)
            self._files = _files_by_name(folder)
        else:
            self._source, folder = os.fspath(given), Path(given).parent
            self._turns = self._read(self._file(self._source))
        self._matcher = Matcher(self._source, self._files or self._turns, folder, filter(None, self._recordings))
        self._check_coverage()

    @classmethod
    def of_run(cls, given: Turns, recordings: Iterable[str | None], encoding: str | None = None) -> Self:
        """`given` itself if it is such an index already."""
        return given if isinstance(given, cls) else cls(given, recordings, encoding)

    def of(self, recording: str | None) -> list[Turn] | None:
        """Return `lookup(recording).turns`."""
        return self.lookup(recording).turns

    def lookup(self, recording: str | None) -> Annotations:
        """Return the turns of `recording` and the warnings from reading them.

        Raises:
            TableError: the match is ambiguous, or the recording's file in a directory is unreadable.
        """
        name: str | None
        entries, alone = self._files or self._turns, len(self._recordings) <= 1
        if not is_named(recording):
            if len(entries) > 1 or not alone:
                raise TableError(f"{self._source} is matched to recordings by name, and this recording has none")
            name, recording = next(iter(entries)), None
        elif "" not in entries:
            name = self._matcher.find_name(recording)
        elif alone:
            name = ""
        else:
            raise TableError(
                f"{self._source} does not say which of the {len(self._recordings)} recordings it is about: "
                "add a column `file`, or give a folder with a file named after each recording"
            )
        if name is None:
            return Annotations(None, (self._unmatched_warning,))
        return self._read_from_directory(name, recording) if self._files else self._turns[name]

    def count_unmatched(self) -> int:
        """Count the run's recordings for which the source has no entry."""
        if "" in self._turns:
            return 0
        return sum(is_named(name) and not self._matcher.has_match(name) for name in self._recordings)

    def _check_coverage(self) -> None:
        """Reject a single file that matches no recording of the run, and log the count of unmatched recordings."""
        unmatched_count = self.count_unmatched()
        recording_count = len(self._recordings)
        if not unmatched_count:
            return
        if unmatched_count == recording_count and not self._files:
            raise TableError(self._matcher.describe_mismatch(str(self._recordings[0])))
        if recording_count > 1:
            logging.getLogger("vocaps").warning(self._unmatched_log_template, unmatched_count, recording_count)

    def _read_from_directory(self, name: str, recording: str | None) -> Annotations:
        """Whisper writes several formats at once. Files that say the same thing are no ambiguity."""
        files = [self._file(path) for path in self._files[name]]
        suited = [file for file in files if registry.format_of(file).made_for in (None, self._purpose)]
        candidates: dict[str, Annotations] = {}
        format_errors = []
        has_empty_file = False
        for choice in (suited, [file for file in files if file not in suited]):
            for file in choice:
                try:
                    candidates[file.path] = type(self)(file.path, [recording], self._encoding).lookup(recording)
                except NoHeaderError as error:  # Another file of that name, such as Whisper's plain text.
                    format_errors.append(error)
                except NoEntriesError:  # Such as the output for a silent recording.
                    has_empty_file = True
            if candidates or has_empty_file:
                break
        if not candidates:
            if has_empty_file:
                return Annotations(None, (self._unmatched_warning,))
            raise format_errors[0]
        fullest = max(candidates.values(), key=lambda entry: sum(bool(turn.speaker) for turn in entry.turns or ()))
        if not all(_agree(entry.turns or [], fullest.turns or []) for entry in candidates.values()):
            raise TableError(f"{' and '.join(candidates)} differ, and each could be the {self._purpose}: keep only one")
        return fullest

    def _file(self, path: str) -> TurnFile:
        return TurnFile(path, self._encoding, self._purpose == "transcript")

    def _read(self, file: TurnFile) -> dict[str, Annotations]:
        format = registry.format_of(file)
        # In a writable format, the labels of turns may be emotions or notes, not words.
        keep_text = file.transcript or not format.write
        return self._group_rows(file.path, registry.read_rows(file, format), format.entry_name, keep_text=keep_text)

    def _group_rows(
        self, source: str, rows: Iterable[Row], entry_name: str, *, keep_text: bool = True
    ) -> dict[str, Annotations]:
        annotations = {}
        for name, entries in collect_entries(source, rows, is_transcript=self._purpose == "transcript").items():
            turns = entries.turns if keep_text else [replace(turn, text=None) for turn in entries.turns]
            warnings = describe_skipped_rows(entries.skipped_rows, entry_name, self._purpose)
            annotations[name] = Annotations(turns or None, warnings)
        return annotations


class TranscriptIndex(TurnIndex):
    """The same for `transcript=`: each Turn is a line, with its text."""

    _purpose = "transcript"
    _unmatched_warning = "no transcript was found for this recording"
    _unmatched_log_template = "%d of %d recordings have no transcript and are analysed without one"


def load_turns(given: Turns, recording: str | None, encoding: str | None = None) -> Annotations:
    """One recording's turns, in order of start."""
    return TurnIndex.of_run(given, [recording], encoding).lookup(recording)


def load_transcript(given: Turns, recording: str | None, encoding: str | None = None) -> Annotations:
    """One recording's lines, in order of start."""
    return TranscriptIndex.of_run(given, [recording], encoding).lookup(recording)


def with_indexes(sources: Iterable[Source], options: dict[str, Any]) -> tuple[Iterable[Source], dict[str, Any]]:
    """A run's sources and its options, in which `turns` and `transcript` are read once for all the sources."""
    for name, index in (("turns", TurnIndex), ("transcript", TranscriptIndex)):
        if options.get(name) is not None:
            sources = list(sources)
            options = options | {name: index.of_run(options[name], map(source_name, sources))}
    return sources, options


def close_open_ends(turns: Sequence[Turn], duration: float) -> list[Turn]:
    """Replace each `end=math.inf` by the recording's `duration`, in seconds."""
    return [replace(turn, end=max(turn.start, duration)) if math.isinf(turn.end) else turn for turn in turns]


def _files_by_name(folder: Path) -> dict[str, list[str]]:
    """The files under a folder, by their relative paths without the suffix, or the language of call.en.vtt."""
    files = defaultdict(list)
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_litter(name))
        for path in (Path(parent, name) for name in sorted(names) if not is_litter(name)):
            if registry.with_suffix(path.name) and path.is_file():
                name = path.relative_to(folder).with_suffix("").as_posix()
                files[name].append(str(path))
    if not files:
        raise TableError(f"{folder} holds no files of turns or transcripts; {registry.ACCEPTED_FORMATS}")
    translations: dict[str, list[str]] = defaultdict(list)
    for name, paths in files.items():
        if _LANGUAGE.search(name) and Path(name).suffix not in MEDIA_SUFFIXES:
            translations[_LANGUAGE.sub("", name)] += [path for path in paths if path.endswith((".srt", ".vtt"))]
    return {name: paths for name, paths in (translations | files).items() if paths}


def _agree(turns: list[Turn], fullest: list[Turn]) -> bool:
    return len(turns) == len(fullest) and all(
        math.isclose(turn.start, other.start, abs_tol=_TIME_TOLERANCE_SECONDS)
        and math.isclose(turn.end, other.end, abs_tol=_TIME_TOLERANCE_SECONDS)
        and _strip_speaker_prefix(turn.speaker) in ("", _strip_speaker_prefix(other.speaker))
        and (turn.text == other.text or not (turn.text and other.text))
        for turn, other in zip(turns, fullest, strict=True)
    )


def _strip_speaker_prefix(speaker: str | None) -> str:
    """whisper.cpp writes the same speaker as "speaker 0", "Speaker0" or "0", depending on the format."""
    return re.sub(r"^[Ss]peaker ?(?=\d)", "", speaker or "")
