"""Heads whose votes are linear in their matrices, so that least squares finds those in seconds.

On a frozen encoder and a few hours of speech, this holds on new speakers better than gradient descent does.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from vocaps.nets.capsules import direction, length, route, squash
from vocaps.nets.heads import Head, Outputs, read_routing

_WINDOW_STEPS = 10  # The bell's standard deviation: a window covers about a second.
_STEPS_PER_MOMENT = 4
_POSE_SIZE = 7
_VOTE_AT_REST = 0.8  # Keeps a vote against an emotion from pointing backwards, which would lengthen its capsule.


def bell_windows(inside: Tensor, centres: Tensor) -> Tensor:
    """(batch, windows, steps): weights that fall away from `centres`, which is (batch or 1, windows), in steps."""
    steps = torch.arange(inside.shape[1], device=inside.device) + 0.5
    distances = (steps - centres.unsqueeze(2)) / _WINDOW_STEPS
    return (-0.5 * distances * distances + 1e4 * (inside.unsqueeze(1) - 1)).softmax(2)


def whole_window(inside: Tensor) -> Tensor:
    return (inside / inside.sum(1, keepdim=True)).unsqueeze(1)


class SolvedHead(Head, ABC):
    """Each layer votes by itself. Summaries are scaled, and shaped (batch, windows, layers, width)."""

    def __init__(self, layers: int, inputs: int, classes: int, size: int) -> None:
        super().__init__()
        self.matrices = nn.Parameter(torch.zeros(classes, layers, inputs, size))

    @abstractmethod
    def windows(self, inside: Tensor) -> Tensor:
        """The windows that a clip is summarised over."""

    @abstractmethod
    def inputs(self, summaries: Tensor, layer: int) -> Tensor:
        """What one layer's matrices multiply: (batch, windows, inputs)."""

    @abstractmethod
    def penalty(self, layer: int) -> Tensor:
        """(inputs, inputs): the quadratic form that says how rough a solution is."""

    @abstractmethod
    def read(self, summaries: Tensor, inside: Tensor) -> Outputs:
        """The outputs at each window. `inside` is (batch, windows), 0 on padding."""

    def window_of_steps(self, inside: Tensor) -> Tensor:
        """(steps,): which of `windows` speaks for each step."""
        return torch.arange(inside.shape[1], device=inside.device) * 0

    def votes(self, summaries: Tensor) -> Tensor:
        """(batch, windows, layers, classes, size)."""
        classes, layers = self.matrices.shape[:2]
        matrices = self.matrices.permute(1, 2, 0, 3).flatten(2)
        votes = [self.inputs(summaries, layer) @ matrices[layer] for layer in range(layers)]
        return torch.stack(votes, 2).unflatten(3, (classes, -1))


class PrototypeCapsules(SolvedHead):
    """Each layer gives a primary capsule every 160 ms: how like each remembered clip the speech around it is.

    A vote's first coordinate is the emotion's presence. The rest are its pose, which of the ways of voicing it.
    Unless `routed`, there are no poses and the presences are averaged, which is kernel ridge regression.
    """

    def __init__(self, layers: int, width: int, classes: int, prototypes: int, sharpness: float, routed: bool) -> None:
        super().__init__(layers, prototypes, classes, 1 + _POSE_SIZE * routed)
        self.sharpness, self.routed = sharpness, routed
        self.primary = nn.ModuleList(nn.Linear(width, prototypes, bias=False) for _ in range(layers))

    def set_prototypes(self, summaries: Tensor) -> None:
        """`summaries` is (prototypes, layers, width)."""
        for layer, prototypes in enumerate(self.primary.parameters()):
            prototypes.data.copy_(direction(summaries[:, layer]))

    def windows(self, inside: Tensor) -> Tensor:
        starts = torch.arange(inside.shape[1], device=inside.device)[::_STEPS_PER_MOMENT]
        return bell_windows(inside, starts.unsqueeze(0) + _STEPS_PER_MOMENT / 2)

    def window_of_steps(self, inside: Tensor) -> Tensor:
        return torch.arange(inside.shape[1], device=inside.device) // _STEPS_PER_MOMENT

    def inputs(self, summaries: Tensor, layer: int) -> Tensor:
        return self._likeness(self.primary[layer](direction(summaries[:, :, layer])))

    def penalty(self, layer: int) -> Tensor:
        prototypes = self.primary.get_parameter(f"{layer}.weight")
        return self._likeness(prototypes @ prototypes.T)

    def _likeness(self, cosines: Tensor) -> Tensor:
        return (self.sharpness * (cosines - 1)).exp()

    def forward(self, summaries: Tensor, inside: Tensor) -> Outputs:
        outputs = self.read(summaries, inside[:, ::_STEPS_PER_MOMENT])
        moments = self.window_of_steps(inside)
        return Outputs(outputs.activations, *(None if part is None else part[:, moments] for part in outputs[1:]))

    def read(self, summaries: Tensor, inside: Tensor) -> Outputs:
        votes = self.votes(summaries)
        if not self.routed:
            presence = votes.mean((2, 4))
            return Outputs((whole_window(inside) @ presence)[:, 0], steps=presence)
        votes = torch.cat([votes[..., :1] + _VOTE_AT_REST, votes[..., 1:]], 4)
        layers, classes = votes.shape[2:4]
        steps = length(squash(votes.mean(2)))
        votes = votes.flatten(1, 2).transpose(1, 2)
        shares = whole_window(inside.unsqueeze(2).expand(-1, -1, layers).flatten(1))
        return read_routing(votes, route(votes, classes * shares), layers, steps)


class PooledLinear(SolvedHead):
    """A linear layer on the whole clip's mean and deviation: the usual linear probe."""

    def __init__(self, layers: int, width: int, classes: int) -> None:
        super().__init__(layers, width, classes, 1)

    def windows(self, inside: Tensor) -> Tensor:
        return whole_window(inside)

    def inputs(self, summaries: Tensor, layer: int) -> Tensor:
        return summaries[:, :, layer] / summaries.shape[3] ** 0.5

    def penalty(self, layer: int) -> Tensor:
        return torch.eye(self.matrices.shape[2], device=self.matrices.device)

    def forward(self, summaries: Tensor, inside: Tensor) -> Outputs:
        return self.read(summaries, inside)

    def read(self, summaries: Tensor, inside: Tensor) -> Outputs:
        if not len(self.matrices):  # A model of ratings alone has no classes.
            return Outputs(summaries[:, 0, 0, :0])
        return Outputs(self.votes(summaries).mean((1, 2, 4)))


class LinearRating(PooledLinear):
    """One rating, such as arousal: its mean in training, plus a linear function of each window's summary."""

    mean: Tensor

    def __init__(self, layers: int, width: int) -> None:
        super().__init__(layers, width, 1)
        self.register_buffer("mean", torch.full((1,), 0.5))

    def rate(self, summaries: Tensor) -> Tensor:
        """(batch, windows)."""
        return self.mean + self.votes(summaries).mean((2, 3, 4))
