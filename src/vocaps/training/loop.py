"""The one loop for gradient descent: warm-up and cosine decay, averaged weights, the best epoch, resuming."""

import copy
import io
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from vocaps.errors import VocapsError
from vocaps.files import atomic_write
from vocaps.progress import log, track

History = list[dict[str, float]]
"""Each epoch's loss, validation loss and validation recall."""

_CHECKPOINT_SHARE = 0.05  # Of the time that training takes.
_WARM_UP_SHARE = 0.08
_AVERAGED_SHARE = 0.12


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    encoder_learning_rate: float | None = None
    """For the network's `encoder`, if it differs: lower for pretrained weights, higher for a few small kernels."""
    weight_decay: float = 0.01
    min_steps: int = 8
    """An epoch goes over a small corpus more than once to reach this many updates."""


class Objective(NamedTuple):
    """What `fit` minimises, and how it scores an epoch. Both functions take the network."""

    steps_per_epoch: int
    losses: Callable[[Any, np.random.Generator, float], Iterator[Tensor]]
    """The loss of each batch of one epoch, which starts when the given share of training is done."""
    validate: Callable[[Any], tuple[float, float]]
    """The validation loss and unweighted average recall."""


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one."""
    if name not in ("auto", "cpu", "cuda"):
        raise VocapsError(f"unknown device {name!r}: choose auto, cpu or cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise VocapsError("PyTorch finds no CUDA device here: use --device cpu")
    # TF32 would put a noise floor under the spectrogram, which is a convolution.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def fit(network: nn.Module, objective: Objective, schedule: Schedule, seed: int, checkpoint: Path) -> History:
    """Train `network` and leave it with the averaged weights of its best epoch. Gives the learning curve.

    Each epoch draws from its own seed, so a run resumed from `checkpoint` ends as an unbroken one.
    """
    steps = schedule.epochs * objective.steps_per_epoch
    optimiser = _optimiser(network, schedule)
    averaged = copy.deepcopy(network).eval()
    moving = {name for name, value in network.named_parameters() if value.requires_grad}
    moving |= {name for name in network.state_dict() if ".running_" in name}
    current, average = ({name: net.state_dict()[name] for name in sorted(moving)} for net in (network, averaged))
    best, history = copy.deepcopy(average), []
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        network.load_state_dict(saved["current"], strict=False)
        averaged.load_state_dict(saved["average"], strict=False)
        optimiser.load_state_dict(saved["optimiser"])
        best, history = saved["best"], saved["history"]
        log.info("Resuming after epoch %d of %d", len(history), schedule.epochs)

    next_save = -math.inf
    remaining = range(len(history) * objective.steps_per_epoch, steps)
    for step in track(remaining, "Training", len(remaining)):
        epoch, position = divmod(step, objective.steps_per_epoch)
        if position == 0:
            random = np.random.default_rng([seed, epoch])
            torch.manual_seed(int(random.integers(2**32)))
            losses, total = objective.losses(network.train(), random, step / steps), torch.zeros(())
        for group in optimiser.param_groups:
            group["lr"] = group["peak_lr"] * _pace(step, steps)
        loss = next(losses)
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        total = total + loss.detach()
        weight = 1 / max(1, _AVERAGED_SHARE * (step + 1))
        torch._foreach_lerp_(list(average.values()), list(current.values()), weight)
        if position + 1 < objective.steps_per_epoch:
            continue

        with torch.no_grad():
            validation_loss, uar = objective.validate(averaged)
        record(history, total.item() / objective.steps_per_epoch, validation_loss, uar)
        if best_epoch(history) == epoch:
            best = copy.deepcopy(average)
        if (started := time.monotonic()) > next_save:
            state = {"current": current, "average": average, "best": best, "history": history}
            with atomic_write(checkpoint) as file:
                file.write(_serialise(state | {"optimiser": optimiser.state_dict()}))
            next_save = started + (time.monotonic() - started) / _CHECKPOINT_SHARE
    network.load_state_dict(best, strict=False)
    network.eval()
    return history


def record(history: History, loss: float, validation_loss: float, uar: float) -> None:
    if not math.isfinite(loss):
        raise VocapsError(f"training diverged in epoch {len(history) + 1}: lower the learning rate")
    history.append({"loss": loss, "validation_loss": validation_loss, "validation_uar": uar})
    log.debug("epoch %d: loss %.3f, validation loss %.3f, UAR %.3f", len(history), loss, validation_loss, uar)


def best_epoch(history: History) -> int:
    """The last epoch within two points of the best validation UAR or CCC, which a few speakers measure roughly."""
    scores = [epoch["validation_uar" if "validation_uar" in epoch else "validation_ccc"] for epoch in history]
    return max(index for index, score in enumerate(scores) if score >= max(scores) - 0.02)


def _serialise(state: dict[str, Any]) -> memoryview:
    # Written straight to a file, a full disk would surface as an opaque RuntimeError.
    torch.save(state, buffer := io.BytesIO())
    return buffer.getbuffer()


def _pace(step: int, steps: int) -> float:
    return min((step + 1) / (_WARM_UP_SHARE * steps), 0.5 + 0.5 * math.cos(math.pi * step / steps))


def _optimiser(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    groups: dict[tuple[bool, bool], list[nn.Parameter]] = {}
    apart = set(network.get_submodule("encoder").parameters()) if schedule.encoder_learning_rate else set()
    for parameter in network.parameters():
        if parameter.requires_grad:
            groups.setdefault((parameter in apart, parameter.ndim > 1), []).append(parameter)
    return torch.optim.AdamW(
        [
            {
                "params": parameters,
                "peak_lr": schedule.encoder_learning_rate if in_encoder else schedule.learning_rate,
                "weight_decay": schedule.weight_decay * is_matrix,
            }
            for (in_encoder, is_matrix), parameters in groups.items()
        ],
        betas=(0.9, 0.98),
        fused=True,
    )
