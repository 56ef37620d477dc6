"""Clips that repeat others: duplicates of the same audio, and augmented copies."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from vocaps.corpus.clip import Clip, original_stem
from vocaps.corpus.fingerprint import same_sound, same_take


def with_groups(clips: Sequence[Clip]) -> list[Clip]:
    """Search the clips once, and note on each its `sound` and its `take`."""
    fingerprints = [clip.fingerprint for clip in clips]
    sounds = _first_connected(len(clips), same_sound(fingerprints, fingerprints))
    pairs = list(_augmented_pairs(clips, sounds))
    takes = _first_connected(len(clips), [*pairs, *enumerate(sounds)])
    augmented = {takes[index] for index, _ in pairs}
    return [
        replace(clip, sound=clips[sound].key, take=clips[take].key if take in augmented else "")
        for clip, sound, take in zip(clips, sounds, takes, strict=True)
    ]


def duplicates(clips: Sequence[Clip]) -> list[list[int]]:
    """The indices of each group that holds the same audio, among any clips of one scan. It searches nothing."""
    return _groups(clip.sound for clip in clips)


def augmented_copies(clips: Sequence[Clip]) -> list[Clip]:
    """All but one clip of each take. The one with the shortest name is taken for the original."""
    takes = ([clips[index] for index in group] for group in _groups(clip.take for clip in clips))
    return [clip for take in takes for clip in sorted(take, key=lambda clip: len(clip.path.stem))[1:]]


def original(clip: Clip) -> str:
    """What a clip shares with its augmented copies, whether they are files of the corpus or were made for this run."""
    return clip.take or clip.origin or clip.key or clip.name


def repeats_of(clips: Sequence[Clip], among: Sequence[Clip]) -> set[Clip]:
    """Those of `among` that are a duplicate, an augmented copy or the original of one of `clips`."""
    marks = {mark for clip in clips for mark in (clip.sound, original(clip)) if mark}
    return {clip for clip in among if clip.sound in marks or original(clip) in marks}


def plain_copies(clips: Sequence[Clip]) -> set[int]:
    """Clips that repeat an earlier one's sound, label, speaker and split, and its name or its bytes."""
    copies = set()
    for group in duplicates(clips):
        seen: set[object] = set()
        for index in group:
            clip = clips[index]
            about = clip.emotion, clip.ratings, clip.speaker_id, clip.split
            marks = {(about, mark) for mark in (clip.key, (clip.path.stem, clip.start, clip.channel))}
            if marks & seen:
                copies.add(index)
            seen |= marks
    return copies


def _groups(keys: Iterable[object]) -> list[list[int]]:
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return [group for key, group in groups.items() if key and len(group) > 1]


def _augmented_pairs(clips: Sequence[Clip], sounds: Sequence[int]) -> Iterable[tuple[int, int]]:
    """Augmenting keeps a clip's label and length. `vocaps augment` also keeps its name, and adds to it."""
    names = (
        (original_stem(clip.path), clip.emotion, clip.speaker, clip.start, clip.channel, round(clip.duration, 2))
        for clip in clips
    )
    for group in _groups(names):
        if any(original_stem(clips[index].path) != clips[index].path.stem for index in group):
            yield from ((group[0], index) for index in group[1:])
    for group in _groups(clip.emotion for clip in clips):
        for one, other in same_take([clips[at].contour for at in group], [clips[at].duration for at in group]):
            if sounds[group[one]] != sounds[group[other]]:
                yield group[one], group[other]


def _first_connected(count: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """For each index, the lowest that a chain of pairs joins it to."""
    parents = list(range(count))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for pair in pairs:
        low, high = sorted(map(root, pair))
        parents[high] = low
    return [root(index) for index in range(count)]
