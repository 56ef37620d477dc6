"""Gradient descent on cached feature images, for the papers' networks."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from vocaps.augment.channel import smooth_curves
from vocaps.nets.grid import GridNetwork
from vocaps.training.dataset import Dataset
from vocaps.training.examples import ArrayCache
from vocaps.training.fitting.descent import Batch, descend, scaling_batches
from vocaps.training.fitting.options import FitOptions, FitResult
from vocaps.training.losses import clip_loss

# The features form while the images move. The last epochs see them as they come in use.
_ROLLED_UNTIL = 2 / 3


def fit_images(network: GridNetwork, data: Dataset, options: FitOptions) -> FitResult:
    arrays, recipe = ArrayCache(), options.recipe

    def images(batch: Batch) -> Tensor:
        return torch.from_numpy(np.stack([arrays[example.path] for example in batch])).to(data.device)

    def loss(batch: Batch, random: np.random.Generator, done: float) -> Tensor:
        given = _jittered(images(batch), recipe.augment.jitter) if recipe.augment.jitter else images(batch)
        for index in np.flatnonzero(random.random(len(batch)) < recipe.augment.rolled * (1 - done / _ROLLED_UNTIL)):
            given[index] = given[index].roll(int(random.integers(given.shape[2])), 1)
        return clip_loss(network.head, network(given).activations, data.targets(batch, recipe.loss), data.priors(batch))

    if options.from_scratch:
        deviations, means = torch.std_mean(torch.cat(list(map(images, scaling_batches(data, options)))), (0, 2))
        network.row_means.copy_(means.unsqueeze(1))
        network.row_deviations.copy_(torch.where(deviations > 1e-6, deviations, 1).unsqueeze(1))
    return descend(network, data, options, loss, lambda averaged, batch: averaged(images(batch)))


def _jittered(images: Tensor, amount: float) -> Tensor:
    """Spectrograms in decibels, moved and stretched in time, stretched in frequency, and recoloured."""
    shift, pace, pitch = torch.empty(3, len(images), device=images.device).uniform_(-amount, amount)
    zero, pitch = torch.zeros_like(shift), pitch / 2
    # Coordinates run from -1 to 1, and 0 Hz stays where it is.
    moves = torch.stack([1 + pace, zero, 2 * shift, zero, 1 + pitch, pitch], 1).view(-1, 2, 3)
    grid = affine_grid(moves, [len(images), 1, *images.shape[1:]], align_corners=False)
    moved = grid_sample(images.unsqueeze(1), grid, padding_mode="reflection", align_corners=False)[:, 0]
    return moved + 15 * amount * smooth_curves(images, 5, images.shape[1]).unsqueeze(2)
