"""Moments: stretches of like length, which can be ranked against each other across recordings."""

import heapq
from collections.abc import Iterable, Iterator
from numbers import Integral

from vocaps.errors import VocapsError
from vocaps.inference.classifier import Classifier
from vocaps.inference.phrases import Phrase
from vocaps.results import RATINGS, Segment

MAX_MOMENT_SECONDS = 10.0
_ENOUGH_SECONDS = 2.0
_MIN_SECONDS = 0.7  # A scrap's score is mostly chance, so scraps would crowd the top.


def check_ranking(classifier: Classifier, top: int, by: str) -> None:
    if not isinstance(top, Integral) or top < 1:
        raise VocapsError(f"top must be a whole number of at least 1, not {top!r}")
    if by not in (choices := [*classifier.ratings, *classifier.labels]):
        raise VocapsError(f"this model cannot rank moments by {by!r}: choose from {', '.join(choices)}")


def stretches(runs: Iterable[list[Phrase]]) -> Iterator[list[Phrase]]:
    """Each run in pieces of a sentence or so: a phrase too short to stand alone joins its neighbour."""
    for run in runs:
        pieces = [run[:1]]
        for phrase in run[1:]:
            either_is_short = min(_speech(pieces[-1]), _speech([phrase])) < _ENOUGH_SECONDS
            if either_is_short and phrase.end - pieces[-1][0].start <= MAX_MOMENT_SECONDS:
                pieces[-1].append(phrase)
            else:
                pieces.append([phrase])
        yield from (piece for piece in pieces if _speech(piece) >= _MIN_SECONDS)


def rank(moments: Iterable[Segment], top: int, by: str) -> list[Segment]:
    """The `top` moments by a rating or an emotion's score: the highest first, but the lowest valence first.

    Ties keep their order.
    """
    select = heapq.nsmallest if by == "valence" else heapq.nlargest
    return select(top, moments, key=lambda moment: getattr(moment, by) if by in RATINGS else moment.scores[by])


def _speech(phrases: list[Phrase]) -> float:
    return sum(phrase.end - phrase.start for phrase in phrases)
