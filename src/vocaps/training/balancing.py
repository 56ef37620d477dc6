"""Training on several corpora at once, without learning the labels from the sound of their recordings."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vocaps.corpus import Clip

_HALF_WEIGHT_CLIPS = 20
_ABSENT_PRIOR = 0.1


def balanced_weights(clips: Sequence[Clip]) -> np.ndarray:
    """Each clip's share of the loss. Every emotion counts equally, and within it every corpus that has it.

    A corpus with only a handful of an emotion's clips counts for less, so that no clip dominates.
    """
    sizes = Counter((clip.corpus, clip.emotion) for clip in clips)
    weights = np.array([1 / (sizes[clip.corpus, clip.emotion] + _HALF_WEIGHT_CLIPS) for clip in clips])
    _, classes = np.unique([clip.emotion for clip in clips], return_inverse=True)
    weights /= np.bincount(classes, weights)[classes]
    return weights / weights.sum()


def class_priors(clips: Sequence[Clip], labels: Sequence[str]) -> dict[str, np.ndarray]:
    """For each corpus, a soft mask over `labels`: how much `balanced_weights` shows of each, the commonest being 1.

    Adding its logarithm to the logits in the loss (logit adjustment) accounts for which classes a corpus has,
    so the network gains nothing by recognising the corpus. For a single corpus it is all ones.
    """
    corpora = {corpus: index for index, corpus in enumerate(sorted({clip.corpus for clip in clips}))}
    shown = np.zeros((len(corpora), len(labels)))
    for clip, weight in zip(clips, balanced_weights(clips), strict=True):
        shown[corpora[clip.corpus], labels.index(clip.emotion)] += weight
    present = shown > 0
    # With no class of its own to contrast, a corpus teaches only against those that it lacks.
    floors = np.where(present.sum(1) > 1, _ABSENT_PRIOR, max(_ABSENT_PRIOR, 1 / (len(labels) + 1)))
    priors = np.maximum(shown / shown.max(1, keepdims=True), floors[:, None])
    # Classes that never meet in one corpus can be told apart only across corpora.
    priors[~(present @ present.T @ present)] = 1
    return dict(zip(corpora, priors.astype(np.float32), strict=True))
