"""From the labels that a corpus has to the classes that a run uses."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vocaps.corpus.clip import Clip
from vocaps.corpus.labels import canonical_label, fold_text, get_label_key, usual_spellings
from vocaps.errors import CorpusError

_NUMBER = re.compile(r"[-+]?(\d+(?P<fraction>[.,]\d+)?|(?P<bare>[.,]\d+))(e[-+]?\d+)?")
_MAX_CLASS_CODES = 30


def relabelled(clips: list[Clip], label_map: Mapping[str, str], emotions: Sequence[str] | None) -> list[Clip]:
    """The clips with each label spelled one way and renamed by `label_map`, and then only those of `emotions`."""
    usual = usual_spellings((clip.emotion for clip in clips), get_label_key)
    _check_present(list(label_map), usual, "--map names")
    targets: dict[str, str] = {}
    for old, new in label_map.items():
        if not canonical_label(new):
            raise CorpusError(f"--map gives {old} no new name: to leave a label out, list the others with --emotions")
        if get_label_key(targets.setdefault(get_label_key(old), canonical_label(new))) != get_label_key(new):
            raise CorpusError(f"--map gives {old} two names: {targets[get_label_key(old)]} and {new}")
    renamed = {label: targets.get(get_label_key(label), spelling) for label, spelling in usual.items()}
    usual = usual_spellings((renamed[clip.emotion] for clip in clips), get_label_key)
    clips = [replace(one, emotion=usual[renamed[one.emotion]], votes=_votes(one, targets, usual)) for one in clips]
    if emotions:
        _check_present(emotions, usual, "--emotions names")
        selected_keys = set(map(get_label_key, emotions))
        selected_labels = {label for label in usual if get_label_key(label) in selected_keys}
        clips = [clip for clip in clips if clip.emotion in selected_labels]
    _refuse_ratings(clips)
    return clips


def _check_present(names: Sequence[str], usual: Mapping[str, str], who: str) -> None:
    present = set(map(get_label_key, usual))
    if absent := [name for name in names if get_label_key(name) not in present]:
        labels = ", ".join(sorted(set(usual.values()) - {""})[:100])
        raise CorpusError(f"{who} {', '.join(absent)}, but there are no clips of that; there are {labels}")


def _votes(clip: Clip, targets: Mapping[str, str], usual: Mapping[str, str]) -> tuple[tuple[str, float], ...]:
    shares: dict[str, float] = defaultdict(float)
    for label, share in clip.votes:
        new = targets.get(label, label)
        shares[usual.get(new, new)] += share
    return tuple(shares.items())


def _refuse_ratings(clips: Sequence[Clip]) -> None:
    for corpus, labels in _labels_by_corpus(clips).items():
        numbers = [match for label in sorted(labels) if (match := _NUMBER.fullmatch(fold_text(label)))]
        fractions = [match[0] for match in numbers if match["fraction"] or match["bare"]]
        if 2 * len(numbers) > len(labels) and (fractions or len(numbers) > _MAX_CLASS_CODES):
            examples = " and ".join((fractions or [match[0] for match in numbers])[:2])
            raise CorpusError(
                f"the {len(labels)} labels of {corpus}, such as {examples}, are ratings, not classes: choose a column "
                "of emotions with --column emotion=NAME, name the numbers' classes with --map, "
                "or read them as a rating, as in --column arousal=NAME"
            )


def _labels_by_corpus(clips: Sequence[Clip]) -> dict[str, set[str]]:
    labels = defaultdict(set)
    for clip in clips:
        labels[clip.corpus].add(clip.emotion)
    return labels
