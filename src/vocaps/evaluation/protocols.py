"""Ways of dividing a corpus into folds."""

import os
import random
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vocaps.augment.paper import with_augmented_copies
from vocaps.corpus import Clip
from vocaps.corpus.labels import fold_text, id_key, normalize_compatibility
from vocaps.corpus.splits import given_split, grouped_kfold, stratified_kfold
from vocaps.errors import CorpusError, TableError
from vocaps.formats.tables import clean_text, read_text

GROUPED_FOLDS = 5
SPEAKER_BASELINE = "speaker-baseline"
PAPER_TEST_FILES = {"neutral": 42, "boredom": 42, "anger": 70, "happiness": 41}
_PAPER_FILES, _PAPER_FOLDS = 2148, 10


@dataclass(frozen=True)
class Fold:
    train: list[Clip]
    test: list[Clip]
    validation: list[Clip] | None = None
    """Given where the protocol fixes it. Otherwise speakers of `train` are set aside."""


def _testing_on(clips: Sequence[Clip], tests: Sequence[list[Clip]]) -> list[Fold]:
    sets = [set(test) for test in tests]
    return [Fold([clip for clip in clips if clip not in aside], test) for test, aside in zip(tests, sets, strict=True)]


def _voice(clip: Clip) -> tuple[str, str]:
    """What a split keeps whole: a speaker, or a corpus without speaker ids, whose clips might be of anyone."""
    return clip.corpus, clip.speaker or ""


def _by_speaker(clips: Sequence[Clip], most: int, seed: int) -> list[list[Clip]]:
    with_ids = {clip.corpus for clip in clips if clip.speaker}
    if unknown := [clip.name for clip in clips if not clip.speaker and clip.corpus in with_ids]:
        raise CorpusError(
            f"a corpus needs a speaker id on every clip or on none, but {len(unknown)} lack one, such as {unknown[0]}"
        )
    voices = set(map(_voice, clips))
    if not with_ids or len(voices) < 2:
        raise CorpusError("this protocol needs speaker ids, and at least two speakers")
    return grouped_kfold(clips, _voice, min(most, len(voices)), seed)


def _speakers(clips: Sequence[Clip], seed: int) -> list[Fold]:
    if len({clip.speaker_id for clip in clips}) < 2:
        # The audit says that this score is not speaker-independent.
        return _testing_on(clips, [part for part in stratified_kfold(clips, GROUPED_FOLDS, seed) if part])
    return _testing_on(clips, _by_speaker(clips, GROUPED_FOLDS, seed))


def _loso(clips: Sequence[Clip], seed: int) -> list[Fold]:
    return _testing_on(clips, sorted(_by_speaker(clips, len(clips), seed), key=lambda test: _voice(test[0])))


def _corpora(clips: Sequence[Clip], seed: int) -> list[Fold]:
    names = sorted({clip.corpus for clip in clips})
    if len(names) < 2:
        raise CorpusError(f"the corpora protocol needs at least two corpora, and every clip is from {names[0]}")
    return _testing_on(clips, [[clip for clip in clips if clip.corpus == name] for name in names])


def _texts(clips: Sequence[Clip], seed: int) -> list[Fold]:
    sentences = sorted({clip.sentence for clip in clips})
    if "" in sentences or len(sentences) < 2:
        raise CorpusError("the texts protocol needs a text on every clip, and at least two different ones")
    random.Random(seed).shuffle(sentences)
    by_speaker, folds = _testing_on(clips, _by_speaker(clips, GROUPED_FOLDS, seed)), []
    parts = min(len(by_speaker), len(sentences))
    for index, fold in enumerate(by_speaker):
        unseen = set(sentences[index % parts :: parts])
        if test := [clip for clip in fold.test if clip.sentence in unseen]:
            folds.append(Fold([clip for clip in fold.train if clip.sentence not in unseen], test))
    return folds


def _rotating_validation(rest: Sequence[Clip], test: list[Clip], seed: int) -> list[Fold]:
    parts = [part for part in stratified_kfold(rest, _PAPER_FOLDS, seed) if part]
    return [Fold(fold.train, test, fold.test) for fold in _testing_on(rest, parts)]


def _clips(clips: Sequence[Clip], seed: int) -> list[Fold]:
    (fold,) = _testing_on(clips, stratified_kfold(clips, _PAPER_FOLDS + 1, seed)[:1])
    return _rotating_validation(fold.train, fold.test, seed)


def _paper(clips: Sequence[Clip], seed: int) -> list[Fold]:
    files = with_augmented_copies(clips)
    if len(files) != _PAPER_FILES or {clip.emotion for clip in files} != set(PAPER_TEST_FILES):
        return _clips(files, seed)
    random.Random(seed).shuffle(files)
    taken: Counter[str] = Counter()
    test: list[Clip] = []
    rest: list[Clip] = []
    for clip in files:
        taken[clip.emotion] += 1
        (test if taken[clip.emotion] <= PAPER_TEST_FILES[clip.emotion] else rest).append(clip)
    return _rotating_validation(rest, test, seed)


def _manifest(clips: Sequence[Clip], seed: int) -> list[Fold]:
    train, dev, test = given_split(clips, "test")
    return [Fold(train, test, dev or None)]


PROTOCOLS: dict[str, Callable[[Sequence[Clip], int], list[Fold]]] = {
    "speakers": _speakers,
    SPEAKER_BASELINE: _speakers,
    "loso": _loso,
    "texts": _texts,
    "corpora": _corpora,
    "manifest": _manifest,
    "clips": _clips,
    "paper": _paper,
}


def folds_from_file(clips: Sequence[Clip], path: str | os.PathLike[str], encoding: str | None) -> list[Fold]:
    """One line per fold: its test speakers, as ids or corpus/id, separated by commas."""
    spellings: dict[str, set[str]] = {}
    for clip in clips:
        if clip.speaker and clip.speaker_id:
            for spelling in (fold_text(clip.speaker_id), fold_text(clip.speaker), id_key(clip.speaker)):
                spellings.setdefault(spelling, set()).add(clip.speaker_id)
    tests: list[list[Clip]] = []
    line_of: dict[str | None, int] = {}
    for number, line in enumerate(read_text(path, encoding).splitlines(), 1):
        names = [
            name
            for cell in re.split(r"[,;\t\u3001]", normalize_compatibility(line))
            if (name := clean_text(cell).strip("\"'"))
        ]
        if not names or names[0].startswith("#"):
            continue
        for name in names:
            matches = spellings.get(fold_text(name)) or spellings.get(id_key(name)) or set()
            if len(matches) != 1:
                cause = f"could be {' or '.join(sorted(matches))}" if matches else "is not in the corpus"
                raise TableError(f"{path}, line {number}: the speaker {name!r} {cause}")
            if line_of.setdefault(min(matches), number) != number:
                raise TableError(f"{path}, line {number}: the speaker {name!r} is already tested in another fold")
        tests.append([clip for clip in clips if line_of.get(clip.speaker_id) == number])
    if not tests:
        raise TableError(f"{path} names no speakers")
    return _testing_on(clips, tests)
