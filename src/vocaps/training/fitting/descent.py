"""What the fitting functions that use gradient descent share: epochs of balanced batches."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from vocaps.corpus.sampling import sample_stratified
from vocaps.nets.grid import GridNetwork
from vocaps.nets.heads import Outputs
from vocaps.nets.spectrogram import time_mask
from vocaps.nets.transfer import StepNetwork
from vocaps.training import loop
from vocaps.training.balancing import balanced_weights
from vocaps.training.dataset import Dataset, batched
from vocaps.training.examples import Example
from vocaps.training.fitting.options import FitOptions, FitResult

Batch = Sequence[Example]

_BATCHES_SORTED_TOGETHER = 12
_SCALING_EXAMPLES = 512


def descend[Network: (GridNetwork, StepNetwork)](
    network: Network,
    data: Dataset,
    options: FitOptions,
    loss: Callable[[Batch, np.random.Generator, float], Tensor],
    forward: Callable[[Network, Batch], Outputs],
) -> FitResult:
    """Minimise `loss`, which is also told the share of training that is done.

    `forward` is for validation, which uses a copy of the network with averaged weights.
    """
    schedule = options.recipe.schedule
    assert isinstance(schedule, loop.Schedule)
    steps = max(schedule.min_steps, len(data.train) // schedule.batch_size)
    weights = balanced_weights([example.clip for example in data.train])
    together = 1 if options.recipe.features else _BATCHES_SORTED_TOGETHER  # Images all have one size.

    def losses(_: Network, random: np.random.Generator, done: float) -> Iterator[Tensor]:
        for batch in weighted_batches(data.train, weights, steps, schedule.batch_size, random, together):
            yield loss(batch, random, done)

    def validate(averaged: Network) -> tuple[float, float]:
        return data.validate(averaged.head, lambda batch: forward(averaged, batch), schedule.batch_size)

    objective = loop.Objective(steps, losses, validate)
    return FitResult(loop.fit(network, objective, schedule, options.seed, options.checkpoint))


def weighted_batches(
    examples: Sequence[Example],
    weights: np.ndarray,
    count: int,
    size: int,
    random: np.random.Generator,
    sorted_together: int = _BATCHES_SORTED_TOGETHER,
) -> list[Batch]:
    """An epoch of `count` batches. Examples of like length share a batch, which saves padding."""
    # Evenly spaced draws give each example its share of the epoch, with none left out by chance.
    order = random.permutation(len(weights))
    points = (np.arange(count * size) + random.uniform(0, 0.999)) / (count * size)
    drawn = [examples[at] for at in random.permutation(order[weights[order].cumsum().searchsorted(points)])]
    pools = (sorted(pool, key=lambda example: example.steps) for pool in batched(drawn, size * sorted_together))
    batches = [batch for pool in pools for batch in batched(pool, size)]
    return [batches[at] for at in random.permutation(len(batches))]


def scaling_batches(data: Dataset, options: FitOptions) -> list[Batch]:
    """Enough training examples to take the mean and deviation of a network's inputs from."""
    examples = sample_stratified(data.train, _SCALING_EXAMPLES, lambda example: example.clip.emotion)
    return batched(examples, options.recipe.schedule.batch_size)


@torch.no_grad()
def scale_hidden_states(network: StepNetwork, batches: Iterator[tuple[Tensor, Tensor]]) -> None:
    """Set the head's input scaling from batches of hidden states, each with its examples' lengths."""
    network.fit_scaling(torch.cat([states[time_mask(steps, states.shape[1])][::3] for states, steps in batches]))
