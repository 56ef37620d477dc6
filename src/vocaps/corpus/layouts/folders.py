"""A folder per emotion."""

import re
from collections import Counter
from pathlib import Path

from vocaps.corpus.clip import Clip, Skipped
from vocaps.corpus.known import with_public_identity
from vocaps.corpus.labels import KNOWN_LABELS, SPLIT_NAMES, canonical_label, fold_text
from vocaps.corpus.layouts.location import Listing, Location


def read(location: Location) -> Listing | None:
    labels = folder_labels(location)
    if not labels or not (location.options.layout or _look_like_emotions(labels, location.wrappers[-1])):
        return None
    found = [
        Clip(file, labels[file], "") if file in labels else Skipped(str(file), "not in an emotion's folder")
        for file in location.files
    ]
    readings = [f"{location.path}: layout folders, one per emotion"]
    return Listing(with_public_identity(found), location.wrappers[-1], readings)


def folder_labels(location: Location) -> dict[Path, str]:
    """The folder just above each file, unless known emotions name another level."""
    names = {
        folder: [canonical_label(part) for part in folder.relative_to(location.wrappers[-1]).parts]
        for folder in {file.parent for file in location.files}
    }
    levels = Counter(
        at - len(parts)
        for parts in (names[file.parent] for file in location.files)
        for at, part in enumerate(parts)
        if part in KNOWN_LABELS
    )
    level = levels.most_common(1)[0][0] if levels else -1
    return {file: names[file.parent][level] for file in location.files if len(names[file.parent]) >= -level}


def _look_like_emotions(labels: dict[Path, str], root: Path) -> bool:
    """Folders with names that vocaps does not know could also be speakers, splits or just "audio"."""
    names = set(labels.values())
    if names & KNOWN_LABELS.keys():
        return True
    outermost = {label for file, label in labels.items() if file.parent.parent == root}
    named = {
        (label, KNOWN_LABELS[word])
        for file, label in labels.items()
        for word in re.findall(r"[^\W\d_]+", fold_text(file.stem))
        if word in KNOWN_LABELS
    }
    emotions_in = Counter(label for label, _ in named)
    mixed = all(emotions_in[name] > 1 for name in names)
    splits = set(map(fold_text, names)) <= SPLIT_NAMES.keys()
    return len(names) > 1 and names == outermost and not mixed and not splits
