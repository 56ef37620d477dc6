"""Labelling test clips through the code that `predict` runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vocaps.audio import SAMPLE_RATE
from vocaps.augment.degrade import HARMLESS, HARSH
from vocaps.corpus import Clip
from vocaps.inference.model import Model
from vocaps.parallel import ordered_map
from vocaps.progress import track


@dataclass(frozen=True)
class Answer:
    emotion: str | None
    confidence: float | None
    scores: dict[str, float]
    stressed: dict[str, str | None]
    """The emotion after each degradation, in a stress test."""
    ratings: dict[str, float] = field(default_factory=dict)
    """Each of the model's ratings. Where no speech is found, that is the middle of the scale."""


@dataclass(frozen=True)
class Outcome:
    clip: Clip
    fold: int
    answer: Answer


def answer_all(model: Model, clips: Sequence[Clip], stress: bool) -> list[Answer]:
    def answer(clip: Clip) -> Answer:
        samples, random = clip.read(), np.random.default_rng(int(clip.key, 16))
        prediction = model.predict((samples, SAMPLE_RATE))
        stressed = {
            name: model.predict((degrade(samples, random), SAMPLE_RATE)).emotion
            for name, degrade in (HARMLESS | HARSH if stress and clip.emotion else {}).items()
        }
        given = {name: getattr(prediction, name) for name in model.classifier.ratings}
        ratings = {name: 0.5 if value is None else value for name, value in given.items()}
        return Answer(prediction.emotion, prediction.confidence, prediction.scores, stressed, ratings)

    return list(track(ordered_map(answer, clips, model.jobs), "Scoring", len(clips)))
