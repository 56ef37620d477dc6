"""What sits on top of a front end: emotion capsules, or a dense layer to compare them with."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from vocaps.nets.capsules import Routed, length, margin_loss, route, squash
from vocaps.nets.precision import half_precision

EMOTION_CAPSULE_SIZE = 16


class Outputs(NamedTuple):
    """A network's outputs. A model file has them under these names, but calls the activations "lengths"."""

    activations: Tensor
    """(batch, classes): the emotion capsules' lengths, or a dense head's outputs."""
    routing: Tensor | None = None
    """(batch, time, classes): the mean coupling of each moment's primary capsules."""
    support: Tensor | None = None
    """(batch, time, classes): what each moment adds to each emotion capsule, along its direction."""
    steps: Tensor | None = None
    """(batch, time, classes): the activations that each moment would give by itself."""
    embedding: Tensor | None = None
    """(batch, width): the mean and deviation over time of the encoder's top layers."""
    arousal: Tensor | None = None
    """(batch, time): from 0 to 1 in the mean over time."""
    valence: Tensor | None = None
    dominance: Tensor | None = None


class Head(nn.Module):
    """Every parameter outside `primary` has the class as its first axis, so that classes can be swapped."""

    def logits(self, activations: Tensor) -> Tensor:
        return 8 * activations

    def loss(self, activations: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(self.logits(activations), targets)


def read_routing(votes: Tensor, routed: Routed, per_moment: int, steps: Tensor | None = None) -> Outputs:
    def over_time(values: Tensor) -> Tensor:
        return values.unflatten(2, (-1, per_moment)).mean(3).transpose(1, 2)

    activations = length(routed.capsules)
    along = (votes @ (routed.capsules / activations.unsqueeze(2)).unsqueeze(3)).squeeze(3)
    return Outputs(activations, over_time(routed.couplings), over_time(routed.couplings * along), steps)


class GridCapsules(Head):
    """The papers' head: a fixed grid of primary capsules, each with its own matrix for each emotion."""

    def __init__(self, moments: int, per_moment: int, size: int, classes: int, learned_priors: bool) -> None:
        super().__init__()
        self.per_moment, self.size = per_moment, size
        count = moments * per_moment
        self.matrices = nn.Parameter(torch.randn(classes, count, size, EMOTION_CAPSULE_SIZE) * 0.02)
        self.priors = nn.Parameter(torch.zeros(classes, count)) if learned_priors else None

    def forward(self, maps: Tensor) -> Outputs:
        """`maps` is (batch, channels, frequency, time)."""
        primary = squash(maps.permute(0, 3, 2, 1).reshape(maps.shape[0], -1, self.size))
        votes = (primary.transpose(0, 1) @ self.matrices).permute(2, 0, 1, 3).contiguous()
        return read_routing(votes, route(votes, priors=self.priors), self.per_moment)

    def loss(self, activations: Tensor, targets: Tensor) -> Tensor:
        return margin_loss(activations, targets)


class GridDense(Head):
    """A softmax layer on the same maps as `GridCapsules`."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.output = nn.Linear(inputs, classes)

    def forward(self, maps: Tensor) -> Outputs:
        return Outputs(self.output(maps.relu().flatten(1)))

    def logits(self, activations: Tensor) -> Tensor:
        return activations


class SequenceCapsules(Head):
    """Primary capsules at each time step, with matrices shared over time and votes averaged: any length."""

    def __init__(self, width: int, classes: int, capsules: int, size: int = 16) -> None:
        super().__init__()
        self.capsules, self.classes = capsules, classes
        self.primary = nn.Linear(width, capsules * size)
        self.matrices = nn.Parameter(torch.randn(classes, capsules, size, EMOTION_CAPSULE_SIZE) * 0.25)

    def forward(self, features: Tensor, weights: Tensor) -> Outputs:
        """`features` is (batch, time, width); `weights` is (batch, time) and sums to 1 over time."""
        with half_precision(features.device, self.training):
            primary = self.primary(features)
        primary = squash(primary.float().unflatten(2, (self.capsules, -1)))
        # One product per primary capsule, over all clips, steps and classes at once.
        votes = primary.flatten(0, 1).transpose(0, 1) @ self.matrices.permute(1, 2, 0, 3).flatten(2)
        votes = votes.reshape(self.capsules, features.shape[0], -1, self.classes, EMOTION_CAPSULE_SIZE)
        steps = length(squash(votes.mean(0)))
        votes = self.classes * votes.permute(1, 3, 2, 0, 4).flatten(2, 3)
        shares = (weights / self.capsules).unsqueeze(2).expand(-1, -1, self.capsules).flatten(1).unsqueeze(1)
        return read_routing(votes, route(votes, shares), self.capsules, steps)

    def loss(self, activations: Tensor, targets: Tensor) -> Tensor:
        # Cross-entropy makes the activations comparable between classes, which calibration relies on.
        return margin_loss(activations, targets) + super().loss(activations, targets)
