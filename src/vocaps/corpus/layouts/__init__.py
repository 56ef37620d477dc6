"""The ways in which a folder or file describes its clips.

A layout is a function that lists a `Location`, or gives None where it does not apply. To add one, put it in `LAYOUTS`.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from vocaps.audio import MEDIA_SUFFIXES
from vocaps.corpus.known import PUBLIC_CORPORA
from vocaps.corpus.layouts import audformat, folders, manifest, pattern, public
from vocaps.corpus.layouts.location import LayoutOptions, Listing, Location
from vocaps.errors import CorpusError
from vocaps.formats.sheets import split_sheet

LAYOUTS: dict[str, Callable[[Location], Listing | None]] = {
    "pattern": pattern.read,
    "audformat": audformat.read,
    "manifest": manifest.read,
    **{name: partial(public.read, name) for name in PUBLIC_CORPORA},
    "folders": folders.read,
}
"""Tried in this order. Each key is a value of --layout."""

_ADVICE = (
    "use a folder per emotion, a manifest with the columns file and emotion, "
    "or --pattern, such as '{speaker}_{emotion}_{text}' or '{speaker}/{emotion}/*'"
)


def list_corpus(path: Path, options: LayoutOptions) -> Listing:
    """List a corpus without opening its audio."""
    if options.layout not in (None, *LAYOUTS):
        raise CorpusError(f"unknown layout {options.layout!r}: choose from {', '.join(LAYOUTS)}")
    if not split_sheet(path)[0].exists():
        raise CorpusError(f"{path}: no such file or folder")
    if not path.is_dir() and path.suffix.lower() in {*manifest.UNREAD_SUFFIXES, ".zip", *MEDIA_SUFFIXES}:
        raise CorpusError(f"{path}: a corpus is a folder, or a manifest saved as CSV, TSV, .xlsx or Parquet")
    location = Location(path, options)
    for name in [options.layout] if options.layout else LAYOUTS:
        if listing := LAYOUTS[name](location):
            listing.readings += location.notes
            return listing
    if not location.files:
        raise CorpusError(f"{path} holds no recordings")
    if options.layout:
        raise CorpusError("; ".join([f"{path} does not have the layout {options.layout}", *location.notes]))
    raise CorpusError("; ".join([f"cannot tell the emotions of the files in {path}: {_ADVICE}", *location.notes]))
