"""Ratings such as arousal: reading their cells, and bringing a corpus's scale to 0 to 1."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vocaps.corpus.clip import Clip
from vocaps.corpus.labels import fold_text
from vocaps.errors import CorpusError
from vocaps.results import RATINGS

type Scale = tuple[float, float]
type Scales = str | Scale | Mapping[str, str | Scale]
"""The lowest and highest rating, as "1..5" or (1, 5); or those by rating or corpus, with "" for the rest."""

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d+)?|[.,]\d+)(?:e[-+]?\d+)?"
_SCALE = re.compile(rf"({_NUMBER}) *(?:\.\.|-|\u2013|:|to) *({_NUMBER})")


def number(text: str) -> float | None:
    """A cell's value, with a decimal point or comma."""
    text = _plain(text)
    return float(text.replace(",", ".")) if re.fullmatch(_NUMBER, text) else None


def _plain(text: str) -> str:
    return fold_text(text).replace("\u2212", "-")


def rating_names(clips: Sequence[Clip]) -> list[str]:
    present = {name for clip in clips for name, _ in clip.ratings}
    return [name for name in RATINGS if name in present]


def rescaled(clips: list[Clip], given: Scales | None) -> tuple[list[Clip], list[str]]:
    """The clips with ratings from 0 to 1, and a line on each scale that was used."""
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        for name, value in clip.ratings:
            values[clip.corpus][name].append(value)
    stated = _stated(given, list(values))
    scales, lines = {}, []
    for corpus, columns in values.items():
        corpus_scales = {name: stated.get(name) or stated.get(fold_text(corpus)) or stated.get("") for name in columns}
        spans = {name: (min(numbers), max(numbers)) for name, numbers in columns.items()}
        for name, (lowest, highest) in spans.items():
            low, high = corpus_scales[name] or _evident(
                corpus, {rating: spans[rating] for rating in spans if not corpus_scales[rating]}
            )
            if lowest < low or highest > high:
                raise CorpusError(
                    f"the {name} of {corpus} runs from {lowest:g} to {highest:g}, outside the scale {low:g}..{high:g}"
                )
            scales[corpus, name] = low, high - low
        told = ", ".join(f"{name} on {low:g}..{low + size:g}" for name in spans for low, size in [scales[corpus, name]])
        lines.append(f"{corpus}: ratings read as {told}")

    def scaled(clip: Clip) -> tuple[tuple[str, float], ...]:
        return tuple(
            (name, (value - low) / size) for name, value in clip.ratings for low, size in [scales[clip.corpus, name]]
        )

    return [replace(clip, ratings=scaled(clip)) if clip.ratings else clip for clip in clips], lines


def _evident(corpus: str, spans: Mapping[str, Scale]) -> Scale:
    """The one usual scale that all the columns fit, and fill too well to be a part of another."""
    lows, highs = zip(*spans.values(), strict=True)
    if min(lows) >= 0 and max(highs) <= 1:
        return 0, 1
    if min(lows) >= -1 and max(lows) < 0 and max(highs) <= 1:
        return -1, 1
    for top in (5, 7, 9):
        if 1 <= min(lows) <= 2 and top - 1 < max(highs) <= top and min(highs) > top - 2:
            return 1, top
    told = ", ".join(f"{name} from {low:g} to {high:g}" for name, (low, high) in spans.items())
    raise CorpusError(
        f"cannot tell the scale of the ratings of {corpus}, with {told}: state it, as in --rating-scale 1..7, "
        f"or leave a rating out with --column {next(iter(spans))}="
    )


def _stated(given: Scales | None, corpora: Sequence[str]) -> dict[str, Scale]:
    if not isinstance(given, Mapping):
        given = {} if given is None else {"": given}
    scales = {fold_text(str(name)): _scale(value) for name, value in given.items()}
    if scales and not corpora:
        raise CorpusError(f"--rating-scale is given, but there are no ratings: name a column {' or '.join(RATINGS)}")
    if unknown := scales.keys() - {"", *RATINGS, *map(fold_text, corpora)}:
        raise CorpusError(f"--rating-scale names {min(unknown)}: choose from {', '.join([*RATINGS, *corpora])}")
    return scales


def _scale(given: object) -> Scale:
    text = "..".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    if match := _SCALE.fullmatch(_plain(text)):
        low, high = (float(end.replace(",", ".")) for end in match.groups())
        if 0 < high - low < math.inf:
            return low, high
    raise CorpusError(f"a rating scale is its lowest and its highest value, such as 1..5 or -1..1, not {given!r}")
