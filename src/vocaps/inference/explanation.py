"""Which moments of a recording went to which emotion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vocaps.inference.phrases import Phrase
from vocaps.results import Prediction


@dataclass(frozen=True)
class Explanation:
    """A prediction, with the routing behind it for each moment of speech."""

    prediction: Prediction
    labels: list[str]
    spans: np.ndarray
    """(moments, 2): each moment's start and end in seconds."""
    routing: np.ndarray
    """(moments, labels): the routing coefficients. Each row sums to 1."""
    support: np.ndarray
    """(moments, labels): what the moment adds to each emotion's capsule; negative where it takes away."""

    @property
    def evidence(self) -> np.ndarray:
        """(moments,): how much more each moment supports the predicted emotion than the others on average."""
        if self.prediction.emotion is None:
            return np.empty(0)
        own = self.support[:, self.labels.index(self.prediction.emotion)]
        return own - (self.support.sum(axis=1) - own) / (len(self.labels) - 1)

    def as_dict(self) -> dict[str, Any]:
        moments = [
            {"start": start, "end": end, "evidence": evidence, "routing": dict(zip(self.labels, routing, strict=True))}
            for (start, end), evidence, routing in zip(
                *(np.round(values.astype(float), 4).tolist() for values in (self.spans, self.evidence, self.routing)),
                strict=True,
            )
        ]
        return self.prediction.as_dict() | {"moments": moments}


def explain(prediction: Prediction, labels: list[str], phrases: Sequence[Phrase]) -> Explanation:
    spans, routing, support = [np.empty((0, 2))], [np.empty((0, len(labels)))], [np.empty((0, len(labels)))]
    for phrase in phrases:
        edges = np.linspace(*phrase.window, len(phrase.named["routing"]) + 1).clip(phrase.start, phrase.end)
        inside = np.diff(edges) > 1e-3
        spans.append(np.column_stack([edges[:-1], edges[1:]])[inside])
        routing.append(phrase.named["routing"][inside])
        support.append(phrase.named["support"][inside])
    return Explanation(prediction, labels, *map(np.concatenate, (spans, routing, support)))
