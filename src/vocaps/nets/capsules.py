"""Capsule layers after Sabour, Frosst and Hinton (2017), shared by every recipe."""

from typing import NamedTuple

import torch
from torch import Tensor

ROUTING_ROUNDS = 3


class Routed(NamedTuple):
    capsules: Tensor
    """(batch, classes, size)."""
    couplings: Tensor
    """(batch, classes, inputs): how each input capsule divides itself among the classes."""


def length(capsules: Tensor) -> Tensor:
    """The norm over the last axis, with a finite gradient at zero."""
    return (capsules * capsules).sum(-1).clamp(min=1e-12).sqrt()


def direction(vectors: Tensor) -> Tensor:
    return vectors / length(vectors).unsqueeze(-1)


def squash(vectors: Tensor) -> Tensor:
    """Keep each vector's direction and bring its length n to n² / (1 + n²)."""
    norm = length(vectors).unsqueeze(-1)
    return vectors * (norm / (1 + norm * norm))


def route(
    votes: Tensor, weights: Tensor | None = None, priors: Tensor | None = None, rounds: int = ROUTING_ROUNDS
) -> Routed:
    """Dynamic routing by agreement.

    Args:
        votes: (batch, classes, inputs, size), each input capsule's prediction of each class capsule.
        weights: (batch, 1, inputs), each input's share in the sums. Zero leaves padding out.
        priors: (classes, inputs), the log priors of the couplings. They are zero if not given.
    """
    logits = torch.zeros_like(votes[..., 0]) if priors is None else priors.expand(votes.shape[:-1])
    for remaining in reversed(range(rounds)):
        couplings = logits.softmax(1)
        shares = couplings if weights is None else couplings * weights
        capsules = squash(shares.unsqueeze(2) @ votes)
        if remaining:
            logits = logits + (votes @ capsules.transpose(2, 3)).squeeze(3)
    return Routed(capsules.squeeze(2), couplings)


def margin_loss(activations: Tensor, targets: Tensor) -> Tensor:
    """The margin loss (m+ 0.9, m- 0.1, lambda 0.5), averaged over clips. Targets may be soft."""
    present = targets * (0.9 - activations).relu() ** 2
    absent = 0.5 * (1 - targets) * (activations - 0.1).relu() ** 2
    return (present + absent).sum(-1).mean()
