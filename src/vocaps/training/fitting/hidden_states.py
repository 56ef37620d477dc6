"""Gradient descent on a frozen encoder's cached hidden states: only the capsules learn."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from torch import Tensor

from vocaps.nets.heads import Outputs
from vocaps.nets.transfer import StepNetwork
from vocaps.training.dataset import Dataset, padded
from vocaps.training.encoder_cache import EncoderCache, View
from vocaps.training.examples import ArrayCache
from vocaps.training.fitting.descent import Batch, descend, scale_hidden_states, scaling_batches
from vocaps.training.fitting.options import FitOptions, FitResult
from vocaps.training.losses import sequence_loss

_SHORTEST_CROP = 0.6


def fit_hidden_states(network: StepNetwork, data: Dataset, options: FitOptions) -> FitResult:
    config, views = options.recipe.loss, 1 + options.recipe.augment.views
    encoded, arrays = EncoderCache(network, options.recipe.augment, _every_step), ArrayCache()
    encoded.fill([*(View(one, number) for one in data.train for number in range(views)), *map(View, data.validation)])
    path = cache(encoded.path)

    def clean(batch: Batch) -> tuple[Tensor, Tensor]:
        return padded([arrays[path(View(example))] for example in batch], 4, data.device)

    def forward(network: StepNetwork, batch: Batch) -> Outputs:
        return network.forward_hidden(*clean(batch))

    def loss(batch: Batch, random: np.random.Generator, _: float) -> Tensor:
        # One length for the batch's crops wastes nothing on padding.
        size = max(8, round(batch[len(batch) // 2].steps * random.uniform(_SHORTEST_CROP, 1) / 4) * 4)
        crops = []
        for example in batch:
            whole = arrays[path(View(example, int(random.integers(views))))]
            start = random.integers(max(1, len(whole) - size + 1))
            crops.append(whole[start : start + size])
        states, steps = padded(crops, 4, data.device)
        outputs, targets = network.forward_hidden(states, steps), data.targets(batch, config).unsqueeze(1)
        return sequence_loss(network.head, outputs, targets, data.priors(batch), steps, config.step_loss)

    if options.from_scratch:
        scale_hidden_states(network, map(clean, scaling_batches(data, options)))
    return descend(network, data, options, loss, forward)


def _every_step(_: StepNetwork, states: Tensor, steps: Tensor) -> Iterator[Tensor]:
    return (row[:count] for row, count in zip(states, steps.tolist(), strict=True))
