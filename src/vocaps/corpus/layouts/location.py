"""What a layout is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from vocaps.audio import MEDIA_SUFFIXES, find_media, is_litter
from vocaps.corpus.clip import Clip, Skipped
from vocaps.corpus.known import imitations, recognise


@dataclass(frozen=True)
class LayoutOptions:
    """What the user said about how to read a corpus."""

    pattern: str | None = None
    encoding: str | None = None
    layout: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    keep: tuple[str, ...] = ()


@dataclass
class Listing:
    """A corpus's entries. A clip's `corpus` is empty unless the layout knows it, and is then named after `folder`."""

    entries: list[Clip | Skipped]
    folder: Path | None
    readings: list[str]
    """How it was read, as lines for the user."""
    tables: list[Path] = field(default_factory=list)
    """The files that were read, other than recordings."""
    used_columns: bool = False


@dataclass
class Location:
    """A folder or file that was given as a corpus."""

    path: Path
    options: LayoutOptions
    notes: list[str] = field(default_factory=list)
    """What the layouts that did not apply have passed over."""

    @cached_property
    def files(self) -> list[Path]:
        """The recordings in the folder, at any depth."""
        return [Path(file) for file in find_media([self.path])] if self.path.is_dir() else []

    @cached_property
    def named(self) -> list[Clip | None]:
        """What each of `files` is, if it is of a public corpus. Only a chosen layout is taken on trust."""
        clips = [recognise(file) for file in self.files]
        doubted = imitations(self.files, clips) - {self.options.layout}
        return [None if clip and clip.corpus in doubted else clip for clip in clips]

    @cached_property
    def wrappers(self) -> list[Path]:
        """The folder, and those inside it that only wrap the corpus, as unpacking an archive leaves them."""
        found = [self.path] if self.path.is_dir() else []
        while found:
            content = [one for one in entries(found[-1]) if one.is_dir() or one.suffix.lower() in MEDIA_SUFFIXES]
            if len(content) != 1 or not content[0].is_dir() or not any(map(Path.is_dir, entries(content[0]))):
                break
            if any(map(content[0].samefile, found)):
                break
            found.append(content[0])
        return found


def entries(folder: Path) -> list[Path]:
    """What the user has in a folder, without litter and the lock files of open workbooks."""
    return sorted(one for one in folder.glob("*") if not is_litter(one.name) and not one.name.startswith("~$"))
