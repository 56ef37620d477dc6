"""Which recording a name means, be it a cell of a table, an RTTM's file id or the path of a file of turns."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath, PureWindowsPath
from typing import NamedTuple, TypeGuard

from vocaps.audio import MEDIA_SUFFIXES
from vocaps.errors import TableError
from vocaps.formats.tables import clean_text

_Parts = tuple[str, ...]


class _Fit(NamedTuple):
    """How well a name fits a recording. Greater is better."""

    located: bool
    """The name, taken as a path, leads to the recording."""
    parts: int
    same_suffix: bool


class Matcher:
    """Pairs the `names` that `source` holds with the `recordings` of a run. Relative names start at `folder`.

    A name fits a recording whose path ends in it, so mon/001.wav never fits tue/001.wav. The suffix may be left out.
    """

    def __init__(self, source: str, names: Iterable[str], folder: Path, recordings: Iterable[str]) -> None:
        self._source = source
        self._endings: dict[_Parts, list[str]] = defaultdict(list)
        self._places: dict[_Parts, list[str]] = defaultdict(list)
        self._names, self._by_stem = list(names), dict[_Parts, str]()
        for name in self._names:
            path = PureWindowsPath(name)  # It takes both kinds of slash.
            parts, place = _parts(path), folder / path.as_posix()
            self._by_stem[parts[-1:]] = name
            self._places[_parts(_absolute(place))].append(name)
            if not path.anchor:
                self._endings[parts].append(name)
            elif not os.path.exists(place):  # noqa: PTH110 - pathlib raises on a name that is too long
                # A path from another machine needs only end as the recording's does.
                for first in range(len(parts) - 1):
                    self._endings[parts[first:]].append(name)
        self._claims: dict[str, dict[Path, tuple[_Fit, str]]] = defaultdict(dict)
        for recording in recordings:
            fit, best = self._best(recording)
            for name in best:
                self._claims[name][_absolute(recording)] = fit, recording

    def has_match(self, recording: str) -> bool:
        """Return whether any name matches `recording`, even ambiguously."""
        return bool(self._best(recording)[1])

    def describe_mismatch(self, recording: str) -> str:
        """Explain why no name matches `recording`."""
        if similar_name := self._by_stem.get(_parts(PurePath(recording), any_suffix=True)[-1:]):
            return f"{self._source} has nothing for {recording}: its {similar_name} is in another directory"
        return f"{self._source} has nothing for {recording}, only for {_some(self._names)}"

    def find_name(self, recording: str) -> str | None:
        """Return the name that matches `recording`, or None. Raise TableError if the match is ambiguous."""
        fit, best = self._best(recording)
        if not best:
            return None
        if len(best) > 1:
            raise TableError(f"{self._source} has {_some(best)}, which could each mean {recording}")
        own = _absolute(recording)
        for place, (other_fit, other) in self._claims[best[0]].items():
            if place != own and other_fit >= fit:
                raise TableError(f"{best[0]} in {self._source} could mean {recording} or {other}: give its folder too")
        return best[0]

    def _best(self, recording: str) -> tuple[_Fit, list[str]]:
        path, fits = _absolute(recording), defaultdict(set)
        for parts in {_parts(path), _parts(path, any_suffix=True)}:
            found = [(name, True, 0) for name in self._places.get(parts, ())]
            found += [(name, False, n) for n in range(1, len(parts) + 1) for name in self._endings.get(parts[-n:], ())]
            for name, located, count in found:
                suffix = PureWindowsPath(name).suffix.lower()
                fits[_Fit(located, count, suffix not in MEDIA_SUFFIXES or suffix == path.suffix.lower())].add(name)
        fit = max(fits, default=_Fit(False, 0, False))
        return fit, sorted(fits[fit])


def is_named(recording: str | None) -> TypeGuard[str]:
    """Return False for arrays, stdin and pipes, which cannot be matched by name."""
    return recording is not None and recording != "-" and not recording.startswith(("/dev/fd/", "/dev/stdin"))


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - links keep their names


def _parts(path: PurePath, *, any_suffix: bool = False) -> _Parts:
    """The folders and the stem, spelt one way: an RTTM writes a space as an underscore."""
    parts = [part for part in path.parts[bool(path.anchor) :] if part != ".."]
    if parts and (any_suffix or path.suffix.lower() in MEDIA_SUFFIXES):
        parts[-1] = path.stem
    return tuple(clean_text(part).replace(" ", "_") for part in parts)


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
