"""Ratings by least squares, on the summaries that the classes are solved on. They change no weight of the classes."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from vocaps.corpus.agreement import correlations
from vocaps.corpus.ratings import rating_names
from vocaps.nets.transfer import SummaryNetwork
from vocaps.progress import track
from vocaps.training.dataset import Dataset, batched
from vocaps.training.encoder_cache import View
from vocaps.training.examples import Example
from vocaps.training.fitting.least_squares import NormalEquations, cached_views, initialise
from vocaps.training.fitting.options import FitOptions, FitResult
from vocaps.training.loop import History, best_epoch
from vocaps.training.recipes import RidgeSchedule

_PENALTY = 5.0


def fit_ratings(network: SummaryNetwork, data: Dataset, options: FitOptions) -> FitResult:
    """Each rating is fitted to the clips that have it. The epoch is chosen by their mean validation CCC."""
    schedule = options.recipe.schedule
    assert isinstance(schedule, RidgeSchedule)
    views, load = cached_views(network.requires_grad_(False), data, options)
    counts, training = Counter(view.example for view in views), set(data.train)
    if options.from_scratch and not data.labels:
        initialise(network, [view for view in views if view.example in training], load, schedule.batch_size)
    heads = {name: network.ratings[name] for name in rating_names([example.clip for example in data.train])}
    for name, head in heads.items():
        if not head.matrices.any():  # A rating that is fitted further keeps its mean.
            head.mean.fill_(float(np.mean(_rated(data.train, name)[1])))
    equations = {name: NormalEquations(head, _PENALTY) for name, head in heads.items()}

    def summaries(batch: Sequence[View]) -> Tensor:
        """The head is linear, so the rating of the windows' mean is the mean of their ratings."""
        return network.scale(load(batch)).mean(1, keepdim=True)

    def add(examples: set[Example]) -> None:
        batches = batched([view for view in views if view.example in examples], schedule.batch_size)
        for batch in track(batches, "Training the ratings", len(batches)):
            inputs, own = summaries(batch), [view.example for view in batch]
            weights = inputs.new_tensor([1 / counts[example] for example in own])
            for name, head in heads.items():
                rows, values = _rated(own, name)
                if rows:
                    wanted = (inputs.new_tensor(values) - head.mean).unsqueeze(1)
                    equations[name].add(inputs[rows], wanted, weights[rows])

    def solve(epochs: int) -> History:
        solvers = zip(*(islice(one.solve(), epochs) for one in equations.values()), strict=True)
        return [{"loss": float(np.mean(losses)), "validation_ccc": validate()} for losses in solvers]

    def validate() -> float:
        found = []
        for name, head in heads.items():
            rows, values = _rated(data.validation, name)
            if rows:
                answers = torch.cat([head.rate(inputs)[:, 0] for inputs in held_out]).clamp(0, 1).cpu().numpy()
                found.append(correlations(np.array(values), answers[rows])[0])
        return float(np.mean(found or 0))

    add(training)
    held_out = [summaries(list(map(View, batch))) for batch in batched(data.validation, schedule.batch_size)]
    history = solve(schedule.epochs)
    solve(best_epoch(history) + 1)

    def refit() -> None:
        add(set(data.validation))
        solve(best_epoch(history) + 1)

    return FitResult(history, refit)


def _rated(examples: Sequence[Example], name: str) -> tuple[list[int], list[float]]:
    """Which of the examples have this rating, and their values."""
    found = {at: value for at, one in enumerate(examples) for rating, value in one.clip.ratings if rating == name}
    return list(found), list(found.values())
