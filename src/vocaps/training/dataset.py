"""What every fitting function works on: examples, their targets and batches, and the validation score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from vocaps.corpus import Clip
from vocaps.nets.heads import Head, Outputs
from vocaps.training.balancing import class_priors
from vocaps.training.examples import Example
from vocaps.training.recipes import LossConfig


@dataclass(frozen=True)
class Dataset:
    labels: list[str]
    train: list[Example]
    validation: list[Example]
    device: torch.device

    def only(self, wanted: Callable[[Clip], object]) -> Dataset:
        train, validation = ([one for one in side if wanted(one.clip)] for side in (self.train, self.validation))
        return Dataset(self.labels, train, validation, self.device)

    def targets(self, examples: Sequence[Example], loss: LossConfig) -> Tensor:
        """(batch, classes), each row summing to 1."""
        rows = np.stack([example.clip.target(self.labels, loss.listeners) for example in examples])
        rows += loss.smoothing * (rows.mean(axis=1, keepdims=True) - rows)
        return torch.from_numpy(rows).to(self.device)

    def priors(self, examples: Sequence[Example]) -> Tensor:
        """(batch, classes): the `class_priors` of each example's corpus."""
        uniform = np.ones(len(self.labels), np.float32)
        rows = np.stack([self._priors.get(example.clip.corpus, uniform) for example in examples])
        return torch.from_numpy(rows).to(self.device)

    def validate(
        self, head: Head, forward: Callable[[Sequence[Example]], Outputs], batch_size: int
    ) -> tuple[float, float]:
        """The loss and the unweighted average recall on the validation examples."""
        examples = sorted(self.validation, key=lambda example: example.steps)
        activations = torch.cat([forward(batch).activations for batch in batched(examples, batch_size)]).cpu()
        truth = torch.tensor([self.labels.index(example.clip.emotion) for example in examples])
        right = (activations.argmax(1) == truth).float()
        recall = np.mean([right[truth == label].mean() for label in truth.unique()])
        return cross_entropy(head.logits(activations), truth).item(), float(recall)

    @cached_property
    def _priors(self) -> dict[str, np.ndarray]:
        return class_priors([example.clip for example in self.train], self.labels)


def batched[Item](items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def padded(arrays: Sequence[np.ndarray], multiple: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """A batch with zeros after each array, and their lengths. Few distinct sizes let kernels be reused."""
    lengths = [len(array) for array in arrays]
    batch = np.zeros((len(arrays), -(-max(lengths) // multiple) * multiple, *arrays[0].shape[1:]), arrays[0].dtype)
    for row, array in zip(batch, arrays, strict=True):
        row[: len(array)] = array
    return torch.from_numpy(batch).to(device).float(), torch.tensor(lengths, device=device)
