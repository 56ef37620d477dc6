"""Dividing clips so that no speaker is on both sides."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

from vocaps.corpus.clip import Clip
from vocaps.errors import CorpusError
from vocaps.progress import log

_VALIDATION_SHARE = 0.1


def grouped_kfold(clips: Sequence[Clip], group: Callable[[Clip], Hashable], parts: int, seed: int) -> list[list[Clip]]:
    """Divide whole groups among `parts` lists, evenly within each corpus and sex."""
    groups = defaultdict(list)
    for clip in clips:
        groups[group(clip)].append(clip)
    order = list(groups.values())
    random.Random(seed).shuffle(order)
    order.sort(key=lambda members: (members[0].corpus, members[0].sex or ""))
    return [[clip for members in order[part::parts] for clip in members] for part in range(parts)]


def stratified_kfold(clips: Sequence[Clip], parts: int, seed: int) -> list[list[Clip]]:
    """Divide single clips among `parts` lists, evenly within each emotion, whoever speaks them.

    Augmented copies that are files of the corpus go with their original.
    """
    takes = defaultdict(list)
    for index, clip in enumerate(clips):
        takes[clip.take if clip.take and not clip.origin else index].append(clip)
    order = list(takes.values())
    random.Random(seed).shuffle(order)
    order.sort(key=lambda take: take[0].emotion)
    return [[clip for take in order[part::parts] for clip in take] for part in range(parts)]


def given_split(clips: Sequence[Clip], *needed: str) -> tuple[list[Clip], list[Clip], list[Clip]]:
    """The corpus's own train, dev and test clips, of which those `needed` must not be empty."""
    if not any("split" in dict(clip.cells) for clip in clips):
        raise CorpusError(
            "the corpus gives no split: add a column called split with train, dev or test in each row, "
            "or choose one with --column split=NAME"
        )
    if stray := next((clip for clip in clips if not clip.split), None):
        cell = dict(stray.cells).get("split", "")
        raise CorpusError(f"the split of {stray.name} is {repr(cell) if cell else 'empty'}: write train, dev or test")
    sides = {name: [clip for clip in clips if clip.split == name] for name in ("train", "dev", "test")}
    if empty := [name for name in needed if not sides[name]]:
        raise CorpusError(f"the corpus's split has no usable {empty[0]} clips")
    return sides["train"], sides["dev"], sides["test"]


def split_validation(clips: Sequence[Clip], seed: int) -> tuple[list[Clip], list[Clip]]:
    """Set about a tenth of each corpus's speakers aside, leaving half of each corpus and emotion to train on.

    Where no speaker can be spared, single clips are set aside, with a warning.
    """
    speakers: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        if clip.speaker_id:
            speakers[clip.corpus][clip.speaker_id].append(clip)
    totals = Counter(clip.emotion for clip in clips)
    left, held_out, shuffler = totals.copy(), set(), random.Random(seed)
    sizes = Counter(clip.corpus for clip in clips)
    for corpus, members in speakers.items():
        wanted, spare = max(1, round(_VALIDATION_SHARE * len(members))), sizes[corpus] / 2
        for speaker in shuffler.sample(sorted(members), len(members)):
            own = Counter(clip.emotion for clip in members[speaker])
            leaves_enough = all(left[emotion] - count >= totals[emotion] / 2 for emotion, count in own.items())
            if wanted and own.total() <= spare and leaves_enough:
                left -= own
                spare -= own.total()
                held_out.add(speaker)
                wanted -= 1
    if held_out:
        validation = [clip for clip in clips if clip.speaker_id in held_out]
    else:
        cause = "too few speakers" if speakers else "no speaker ids"
        log.warning("%s to set any aside: validating on single clips, which is not speaker-independent", cause)
        # Augmented copies go with their original.
        takes = {clip.take or clip: clip for clip in clips}
        counts = Counter(clip.emotion for clip in takes.values())
        drawn = (clip for clip in stratified_kfold(list(takes.values()), 5, seed)[-1] if counts[clip.emotion] > 1)
        chosen = {clip.take or clip for clip in drawn}
        validation = [clip for clip in clips if (clip.take or clip) in chosen]
    if not validation:
        raise CorpusError(f"{len(clips)} clips are too few to train on: give at least 3 of each emotion")
    aside = set(validation)
    return [clip for clip in clips if clip not in aside], validation
