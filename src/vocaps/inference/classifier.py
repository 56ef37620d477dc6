"""Running a model's graph on one utterance, and turning what it gives into an answer."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import onnxruntime as ort

from vocaps.errors import VocapsError, require_extra
from vocaps.features.image import in_clip_order, model_input
from vocaps.features.settings import FeatureSettings
from vocaps.inference.modelfile import ACTIVATIONS_OUTPUT, ROUTING_OUTPUTS, ModelInfo
from vocaps.inference.vad import VadOptions, vad_options_for
from vocaps.results import RATINGS, UNSURE


class Outputs(NamedTuple):
    """A graph's outputs for one utterance. docs/model-format.md says which networks give which."""

    activations: np.ndarray
    """(labels,): the emotion capsules' lengths, or a dense head's outputs."""
    named: dict[str, np.ndarray]
    """Every other output, under its name in the model file."""


def log_softmax(logits: np.ndarray) -> np.ndarray:
    if not logits.size:  # A model may give ratings and no labels.
        return logits
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def check_confidence(min_confidence: float) -> None:
    if not isinstance(min_confidence, Real) or not 0 <= min_confidence <= 1:
        raise VocapsError(f"the minimum confidence must be a number from 0 to 1, not {min_confidence!r}")


class Classifier:
    """Safe to call from several threads.

    Its `values` are one vector: a logit for each label, then each of the model's ratings.
    """

    def __init__(self, session: ort.InferenceSession, info: ModelInfo) -> None:
        self._session, self.labels, self.scale = session, info.labels, info.scale
        self._features = FeatureSettings(**info.features) if info.features else None
        self.output_names = [output.name for output in session.get_outputs()]
        self.ratings = [name for name in RATINGS if name in self.output_names]
        self.takes_images = self._features is not None
        self.vad_options: VadOptions = vad_options_for(self.takes_images)
        self.neutral_values: np.ndarray | None = None
        """The values of a typical neutral voice, if the model was calibrated on any."""
        if info.neutral_lengths is not None:
            ratings = [info.neutral_ratings.get(name, 0.5) for name in self.ratings]
            self.neutral_values = np.append(self.scale * np.array(info.neutral_lengths), ratings)

    def check_installed(self) -> None:
        if self._features and self._features.needs_praat:
            require_extra("train", "this model uses Praat's pitch analysis, so predicting with it")

    def infer(self, samples: np.ndarray) -> Outputs:
        given = {"image": model_input(samples, self._features)[None]} if self._features else {"samples": samples[None]}
        outputs = self._session.run(self.output_names, given)
        named = {name: output[0] for name, output in zip(self.output_names, outputs, strict=True)}
        if self._features and self._features.loop_seconds:
            for name in named.keys() & ROUTING_OUTPUTS:
                named[name] = in_clip_order(named[name], len(samples), self._features)
        return Outputs(named.pop(ACTIVATIONS_OUTPUT), named)

    def values(self, outputs: Outputs) -> np.ndarray:
        return np.append(self.scale * outputs.activations, [outputs.named[name].mean() for name in self.ratings])

    def step_values(self, outputs: Outputs) -> np.ndarray | None:
        """(steps, values): what each 40 ms gives by itself, if the network tells."""
        if "steps" not in outputs.named:
            return None
        return np.column_stack([self.scale * outputs.named["steps"], *(outputs.named[name] for name in self.ratings)])

    def log_scores(self, values: np.ndarray) -> np.ndarray:
        return log_softmax(values[..., : len(self.labels)])

    def answer(self, values: np.ndarray | None, min_confidence: float) -> dict[str, Any]:
        """A result's emotion, confidence, scores and ratings. None stands for no speech."""
        if values is None:
            return {"emotion": None, "confidence": None, "scores": {}}
        scores = dict(zip(self.labels, np.exp(self.log_scores(values)).tolist(), strict=True))
        ratings = dict(zip(self.ratings, values[len(self.labels) :].clip(0, 1).tolist(), strict=True))
        if not scores:
            return {"emotion": None, "confidence": None, "scores": {}, **ratings}
        best = max(scores, key=scores.__getitem__)
        emotion = best if scores[best] >= min_confidence else UNSURE
        return {"emotion": emotion, "confidence": scores[best], "scores": scores, **ratings}
