"""What a fitting function takes, beside the network and the dataset, and what it gives."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from vocaps.training.loop import History
from vocaps.training.recipes import Recipe


class FitOptions(NamedTuple):
    recipe: Recipe
    seed: int
    checkpoint: Path
    from_scratch: bool
    """The head is new, so its input scaling and any prototypes are first taken from the training examples."""


class FitResult(NamedTuple):
    history: History
    refit: Callable[[], None] | None = None
    """Fits the validation examples too, where that is cheap. It is called once the calibration is chosen."""
