"""A public corpus under its owners' file names, at any depth."""

from collections import Counter, defaultdict
from pathlib import Path

from vocaps.corpus.clip import Clip, Skipped
from vocaps.corpus.known import is_song
from vocaps.corpus.labels import KNOWN_LABELS
from vocaps.corpus.layouts.folders import folder_labels
from vocaps.corpus.layouts.location import Listing, Location
from vocaps.errors import CorpusError


def read(corpus: str, location: Location) -> Listing | None:
    """Applies where most names are of public corpora, and the most of them of `corpus`. The others come along."""
    named, chosen = location.named, location.options.layout
    counts = Counter(clip.corpus for clip in named if clip)
    if not counts[corpus] or not (
        chosen or (2 * counts.total() >= len(named) and max(counts.values()) == counts[corpus])
    ):
        return None
    if not chosen:
        _check_folders_agree(corpus, location, [clip for clip in named if clip])
    found = [_entry(file, clip) for file, clip in zip(location.files, named, strict=True)]
    return Listing(found, location.path, [f"{location.path}: layout {' and '.join(counts)}, by the files' names"])


def _entry(file: Path, clip: Clip | None) -> Clip | Skipped:
    if clip is None:
        return Skipped(str(file), "the name does not fit the corpus around it")
    return Skipped(str(file), "RAVDESS song, not speech") if is_song(clip) else clip


def _check_folders_agree(corpus: str, location: Location, clips: list[Clip]) -> None:
    """Stop where the user has sorted the files into classes other than their names'."""
    labels = folder_labels(location)
    emotions_in, folders_of = defaultdict(set), defaultdict(set)
    for clip in clips:
        emotions_in[labels.get(clip.path)].add(clip.emotion)
        folders_of[clip.speaker_id].add(labels.get(clip.path))
    # Folders such as positive/ and negative/ take whole emotions and divide speakers. Those of actors do the opposite.
    merging = len(emotions_in) < sum(map(len, emotions_in.values())) == len(
        {clip.emotion for clip in clips}
    ) and 2 * sum(len(folders) > 1 for folders in folders_of.values()) > len(folders_of)
    for clip in clips:
        label = labels.get(clip.path)
        if label and label != clip.emotion and (merging or label in KNOWN_LABELS):
            raise CorpusError(
                f"{clip.path} is {clip.emotion} by its name but {label} by its folder: "
                f"choose with --layout {corpus} or --layout folders"
            )
