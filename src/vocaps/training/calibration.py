"""Fitting what turns activations into probabilities, and measuring a typical neutral voice."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vocaps.augment.degrade import HARSH
from vocaps.corpus import Clip
from vocaps.corpus.sampling import sample_stratified
from vocaps.inference.classifier import log_softmax
from vocaps.inference.model import Model
from vocaps.inference.modelfile import ModelInfo
from vocaps.parallel import ordered_map
from vocaps.training.examples import speech_of

_SCALES = np.geomspace(0.05, 200, 350)


def calibrate(model: Model, validation: Sequence[Clip]) -> ModelInfo:
    """The model's description with the best scale and, if there are neutral clips, their mean outputs.

    A sample of the validation clips, stratified by emotion, is run clean and through one harsh channel.
    """
    classifier, labels = model.classifier, model.labels
    if not (validation := [clip for clip in validation if clip.emotion]):
        return model.info
    most = 48 if classifier.takes_images else 300
    # Sorted by emotion, every class cycles through all the degradations.
    validation = sorted(validation, key=lambda clip: (clip.emotion, clip.key))
    clips = sample_stratified(validation, most, lambda clip: clip.emotion)
    degradations = list(HARSH.values())

    def infer(index: int) -> list[np.ndarray]:
        clean = clips[index].read()
        copies = clean, degradations[index % len(degradations)](clean, np.random.default_rng(index))
        utterances = (max(speech_of(copy, classifier.takes_images), key=len) for copy in copies)
        return [classifier.values(classifier.infer(utterance)) for utterance in utterances]

    values = np.array(list(ordered_map(infer, range(len(clips)))))
    activations, ratings = values[..., : len(labels)] / classifier.scale, values[..., len(labels) :]
    counts = Counter(clip.emotion for clip in clips)
    targets = np.array([clip.target(labels, listeners=0) for clip in clips])
    weights = np.array([1 / counts[clip.emotion] for clip in clips])
    scale = best_scale(np.concatenate(activations), targets.repeat(2, axis=0), weights.repeat(2))
    if not any(neutral := [clip.emotion == "neutral" for clip in clips]):
        return replace(model.info, scale=scale)
    return replace(
        model.info,
        scale=scale,
        neutral_lengths=activations[neutral, 0].mean(axis=0).tolist(),
        neutral_ratings=dict(zip(classifier.ratings, ratings[neutral, 0].mean(axis=0).tolist(), strict=True)),
    )


def best_scale(activations: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """Minimise the weighted log loss."""
    # As in Platt scaling: a few clips that are all right do not justify certainty.
    doubt = 2 / (len(targets) + 2)
    targets = targets * (1 - doubt) + doubt / targets.shape[1]
    return float(max(_SCALES, key=lambda scale: weights @ (targets * log_softmax(scale * activations)).sum(axis=1)))
