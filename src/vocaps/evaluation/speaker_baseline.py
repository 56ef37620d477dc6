"""The protocol in which a test speaker's unlabelled clips set their baseline."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vocaps.evaluation.scoring import Outcome
from vocaps.inference.classifier import log_softmax

NOTE = (
    "Each test speaker's answers are centred on all of that speaker's test clips, without their labels. "
    "That assumes that every speaker voices all the emotions. Do not compare it with a score on single clips."
)

_HALF_TRUSTED_CLIPS = 4


def centred_by_speaker(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The outcomes without each speaker's mean log scores. Ratings stay as they are."""
    speakers, centred = defaultdict(list), list(outcomes)
    for index, outcome in enumerate(outcomes):
        if outcome.answer.scores and outcome.clip.speaker_id:
            speakers[outcome.fold, outcome.clip.speaker_id].append(index)
    for indexes in speakers.values():
        labels = list(outcomes[indexes[0]].answer.scores)
        logs = np.log(np.maximum([list(outcomes[index].answer.scores.values()) for index in indexes], 1e-300))
        offset = logs.sum(axis=0) / (len(logs) + _HALF_TRUSTED_CLIPS)
        for index, scores in zip(indexes, np.exp(log_softmax(logs - offset)), strict=True):
            answer = replace(
                outcomes[index].answer,
                emotion=labels[scores.argmax()],
                confidence=float(scores.max()),
                scores=dict(zip(labels, scores.tolist(), strict=True)),
            )
            centred[index] = replace(outcomes[index], answer=answer)
    return centred
