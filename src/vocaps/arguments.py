"""Checks on what a Python caller passes. On the command line, the options' types do this."""

import math
import os
from numbers import Integral

from vocaps.errors import VocapsError

MAX_SEED = 2**32 - 1


def check_path(name: str, value: object, *, optional: bool = False) -> None:
    if not (isinstance(value, str | os.PathLike) or (optional and value is None)):
        raise VocapsError(f"{name} must be a path, not {type(value).__name__}")


def check_whole_number(name: str, value: object, lowest: int, highest: float = math.inf) -> None:
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        limits = f"of at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
        raise VocapsError(f"{name} must be a whole number {limits}, not {value!r}")
