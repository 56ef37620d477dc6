"""A model file as the start of more training."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from vocaps.corpus.labels import match_labels
from vocaps.features import FeatureSettings
from vocaps.inference import modelfile
from vocaps.inference.model import SHIPPED_MODEL, Model
from vocaps.training.export import Network, restore
from vocaps.training.recipes import Recipe, fine_tuning_recipe


@dataclass(frozen=True)
class PretrainedModel:
    model: Model
    network: Network
    key: str
    """A digest of the file."""

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> PretrainedModel:
        """The path "shipped" stands for the shipped model."""
        path = SHIPPED_MODEL if path == "shipped" else path
        content = modelfile.read_bytes(path)
        model = Model(content, os.fspath(path))
        return cls(model, restore(content, model.info), hashlib.sha256(content).hexdigest())

    def fine_tuning_recipe(self) -> Recipe:
        info = self.model.info
        features = FeatureSettings(**info.features) if info.features else None
        return fine_tuning_recipe(info.recipe, self.network.settings, features)

    def find_dropped_labels(self, labels: Iterable[str]) -> list[str]:
        """This model's labels that a model fine-tuned on `labels` will not have."""
        retained = set(match_labels(labels, self.model.labels).values())
        return [label for label in self.model.labels if label not in retained]

    def copy_into(self, network: Network, labels: Sequence[str]) -> None:
        """Give `network` these weights. A label that this model knows keeps its capsule; a new one starts afresh."""
        known, weights = self.model.labels, self.network.state_dict()
        matches = match_labels(labels, known)
        for name, value in network.state_dict().items():
            if not name.startswith("head.") or name.startswith("head.primary."):
                value.copy_(weights.get(name, value))  # A rating may be new.
                continue
            for index, label in enumerate(labels):
                if label in matches:
                    value[index] = weights[name][known.index(matches[label])]
