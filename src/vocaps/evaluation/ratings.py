"""Scores for ratings, on the clips that have them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from vocaps.corpus import Clip
from vocaps.corpus.agreement import correlations
from vocaps.evaluation.breakdown import groups
from vocaps.evaluation.intervals import compute_correlation_intervals
from vocaps.evaluation.resampling import Resampler
from vocaps.evaluation.scoring import Outcome
from vocaps.results import RATINGS

METRICS = ("ccc", "pearson")

_ERRORS_SHOWN = 5


class Rated(NamedTuple):
    """One rating's clips, with the listeners' values and the model's."""

    clips: list[Clip]
    truth: np.ndarray
    answers: np.ndarray


def rated(outcomes: Sequence[Outcome]) -> dict[str, Rated]:
    """Each rating that both the corpus and the model have."""
    found = {}
    for name in RATINGS:
        if own := [one for one in outcomes if name in one.answer.ratings and name in dict(one.clip.ratings)]:
            pairs = np.array([(dict(one.clip.ratings)[name], one.answer.ratings[name]) for one in own])
            found[name] = Rated([one.clip for one in own], pairs[:, 0], pairs[:, 1])
    return found


def rating_scores(outcomes: Sequence[Outcome], by: Sequence[str] = ()) -> dict[str, dict[str, Any]]:
    return {name: _summary(*one, by) for name, one in rated(outcomes).items()}


def _summary(clips: list[Clip], truth: np.ndarray, answers: np.ndarray, by: Sequence[str]) -> dict[str, Any]:
    def scored(members: Sequence[int]) -> dict[str, float]:
        return {
            "clips": len(members),
            **dict(zip(METRICS, correlations(truth[members], answers[members]), strict=True)),
        }

    def broken_down(column: str) -> dict[str, dict[str, float]]:
        return {name: scored(members) for name, members in groups(clips, column).items()}

    resampler = Resampler.from_clips(clips)
    estimates = resampler.estimate(lambda weights: correlations(truth, answers, weights))
    bounds = compute_correlation_intervals(estimates, resampler.clip_count)
    errors = np.abs(truth - answers)
    return scored(range(len(clips))) | {
        "mean_absolute_error": float(errors.mean()),
        "intervals": dict(zip(METRICS, bounds, strict=True)),
        "intervals_over": resampler.over,
        "interval_warning": resampler.warning,
        "by_corpus": broken_down("corpus"),
        "by_column": {column: broken_down(column) for column in by},
        "largest_errors": [
            {"file": clips[at].name, "truth": float(truth[at]), "answer": float(answers[at])}
            for at in np.argsort(-errors, kind="stable")[:_ERRORS_SHOWN]
        ],
    }
