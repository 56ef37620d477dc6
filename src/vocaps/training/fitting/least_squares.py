"""Least squares on a frozen encoder's cached summaries: the head's matrices are solved for.

One pass over the corpus sums the normal equations, whose size does not depend on it. Each epoch then
fits a ridge regression to what the earlier ones left over, so the choice of epoch sets the regularisation.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from vocaps.nets.capsules import direction
from vocaps.nets.heads import Outputs
from vocaps.nets.prototypes import PrototypeCapsules, SolvedHead, bell_windows, whole_window
from vocaps.nets.spectrogram import time_mask
from vocaps.nets.transfer import SummaryNetwork
from vocaps.progress import track
from vocaps.training.balancing import balanced_weights
from vocaps.training.dataset import Dataset, batched
from vocaps.training.encoder_cache import EncoderCache, View
from vocaps.training.examples import Example
from vocaps.training.fitting.options import FitOptions, FitResult
from vocaps.training.loop import History, best_epoch, record
from vocaps.training.recipes import RidgeSchedule

_WINDOWS = 4
_MAX_AUGMENTED_VIEWS = 4000  # A corpus of this size brings its own variety.
_STATISTICS_VIEWS = 1024
_JITTER = 1e-3  # Two prototypes may be one sound.


def prototype_count(examples: int, most: int) -> int:
    """A power of two, so that the folds of a cross-validation share one graph."""
    return min(most, 1 << (examples - 1).bit_length())


def fit_least_squares(network: SummaryNetwork, data: Dataset, options: FitOptions) -> FitResult:
    """The cache of encoded clips is all that a killed run needs, so there is no checkpoint."""
    recipe, schedule, head = options.recipe, options.recipe.schedule, network.requires_grad_(False).head
    assert isinstance(schedule, RidgeSchedule)
    views, load = cached_views(network, data, options)

    def forward(batch: Sequence[Example]) -> Outputs:
        summaries = network.scale(load([View(example) for example in batch]))
        return head.read(summaries, torch.ones_like(summaries[:, :, 0, 0]))

    def points_and_targets(batch: Sequence[View], summaries: Tensor) -> tuple[Tensor, Tensor]:
        return network.scale(summaries.mean(1))[:, -1], data.targets([view.example for view in batch], recipe.loss)

    def add(examples: Sequence[Example]) -> None:
        batches = batched(_weighted_views(examples, views), schedule.batch_size)
        for weighted in track(batches, "Training", len(batches)):
            batch, weights = zip(*weighted, strict=True)
            summaries, priors = load(batch), data.priors([view.example for view in batch])
            wanted = _wanted_votes(*points_and_targets(batch, summaries), priors, *poses)
            equations.add(network.scale(summaries), wanted, summaries.new_tensor(weights))

    held_out = set(data.validation)
    training = [view for view in views if view.example not in held_out]
    if options.from_scratch:
        initialise(network, training, load, schedule.batch_size)
    clean = training[: min(_STATISTICS_VIEWS, len(data.train))]
    poses = _pose_space(*points_and_targets(clean, load(clean)), head.matrices.shape[3] - 1)
    equations = NormalEquations(head, schedule.penalty)
    add(data.train)
    history: History = []
    for loss in islice(equations.solve(), schedule.epochs):
        record(history, loss, *data.validate(head, forward, schedule.batch_size))
        if best_epoch(history) == len(history) - 1:
            best = head.matrices.clone()
    head.matrices.copy_(best)

    def refit() -> None:
        add(data.validation)
        list(islice(equations.solve(), best_epoch(history) + 1))

    return FitResult(history, refit)


def cached_views(
    network: SummaryNetwork, data: Dataset, options: FitOptions
) -> tuple[list[View], Callable[[Sequence[View]], Tensor]]:
    """Encode the examples' views. Gives them, and what loads a batch's summaries over the head's windows."""
    augment = options.recipe.augment
    encoded, views = EncoderCache(network, augment, _summaries), _views(data, augment.views)
    encoded.fill(views)
    windows = slice(1, None) if isinstance(network.head, PrototypeCapsules) else slice(1)

    def load(batch: Sequence[View]) -> Tensor:
        stored = np.stack([np.load(encoded.path(view))[windows] for view in batch])
        return torch.from_numpy(stored).to(data.device).float()

    return views, load


class NormalEquations:
    """One weighted least-squares problem for each layer that the head reads."""

    def __init__(self, head: SolvedHead, penalty: float) -> None:
        self._head, self._penalty, self._start = head, penalty, head.matrices.clone()
        classes, layers, inputs, size = self._start.shape
        self._gram = self._start.new_zeros(layers, inputs, inputs, dtype=torch.float64)
        self._cross = self._gram.new_zeros(layers, inputs, classes * size)
        self._energy = 0.0

    def add(self, summaries: Tensor, votes: Tensor, weights: Tensor) -> None:
        """Ask that the mean over each clip's windows give its `votes`, which is (batch, classes * size)."""
        roots = weights.sqrt().unsqueeze(1)
        wanted = roots * votes
        self._energy += wanted.square().sum().item()
        for layer, (gram, cross) in enumerate(zip(self._gram, self._cross, strict=True)):
            inputs = roots * self._head.inputs(summaries, layer).mean(1)
            gram += inputs.T @ inputs
            cross += inputs.T @ wanted

    def solve(self) -> Iterator[float]:
        """Each epoch sets the head's matrices, and gives the share of the votes' energy that they leave unexplained."""
        factors = [self._factor(layer) for layer in range(len(self._gram))]
        matrices = self._start.permute(1, 2, 0, 3).flatten(2).double()
        left_over = self._cross - self._gram @ matrices
        while True:
            for matrix, part, factor in zip(matrices, left_over, factors, strict=True):
                matrix += torch.cholesky_solve(part.float(), factor)
            left_over = self._cross - self._gram @ matrices
            self._head.matrices.copy_(matrices.unflatten(2, (len(self._start), -1)).permute(2, 0, 1, 3))
            yield 1 - (matrices * (self._cross + left_over)).sum().item() / len(matrices) / max(self._energy, 1e-12)

    def _factor(self, layer: int) -> Tensor:
        system = self._head.penalty(layer).double()
        system.diagonal().add_(_JITTER)
        return torch.linalg.cholesky(system.mul_(self._penalty).add_(self._gram[layer])).float()


def _summaries(network: SummaryNetwork, states: Tensor, steps: Tensor) -> Tensor:
    """The whole clip's summary and those of evenly spaced windows, so that one cache serves both heads."""
    inside = time_mask(steps, states.shape[1]).float()
    centres = steps.unsqueeze(1) * (torch.arange(_WINDOWS, device=states.device) + 0.5) / _WINDOWS
    return network.summarise(states, torch.cat([whole_window(inside), bell_windows(inside, centres)], 1))


def _views(data: Dataset, augmented: int) -> list[View]:
    """Clean views, then augmented ones. Keys are digests, so their order is arbitrary but alike in each fold."""
    examples = sorted(data.train + data.validation, key=lambda example: example.key)
    views = [View(example, number) for number in range(1 + augmented) for example in examples]
    return views[: len(examples) + _MAX_AUGMENTED_VIEWS]


def _weighted_views(examples: Sequence[Example], views: Sequence[View]) -> list[tuple[View, float]]:
    """An example weighs 1 on average, which its views share."""
    counts = {view.example: view.number + 1 for view in views}
    weights = balanced_weights([example.clip for example in examples]) * len(examples)
    return [
        (View(example, number), weight / counts[example])
        for example, weight in zip(examples, weights.tolist(), strict=True)
        for number in range(counts[example])
    ]


def initialise(
    network: SummaryNetwork, views: list[View], load: Callable[[Sequence[View]], Tensor], batch_size: int
) -> None:
    """Set the input scaling, and the prototypes if the head has any."""
    count = network.head.matrices.shape[2]
    views = (views * -(-count // len(views)))[:count]
    network.fit_scaling(load(views[:: -(-count // _STATISTICS_VIEWS)]).flatten(0, 1))
    if isinstance(network.head, PrototypeCapsules):
        means = [load(batch).mean(1) for batch in batched(views, batch_size)]
        network.head.set_prototypes(network.scale(torch.cat(means)))


def _pose_space(points: Tensor, targets: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Each emotion's centre, and the `size` main axes along which clips differ from theirs."""
    centres = targets.T @ points / targets.sum(0).clamp(min=1).unsqueeze(1)
    axes = torch.linalg.svd(points - targets @ centres, full_matrices=False).Vh[:size] if size else points[:0]
    return centres, pad(axes.T, (0, size - len(axes)))


def _wanted_votes(points: Tensor, targets: Tensor, priors: Tensor, centres: Tensor, axes: Tensor) -> Tensor:
    """(batch, classes * size): each emotion's presence, then the clip's pose within its own emotion."""
    poses = direction((points - targets @ centres) @ axes)
    # Presence is measured from the corpus's prior, so that its mean over any corpus is near 0 and the sound
    # of a corpus predicts nothing. Masking the loss instead would take a Gram matrix for each class.
    presence = targets - priors / priors.sum(1, keepdim=True)
    return torch.cat([presence.unsqueeze(2), targets.unsqueeze(2) * poses.unsqueeze(1)], 2).flatten(1)
