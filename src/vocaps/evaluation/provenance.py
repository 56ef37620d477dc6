"""What a report records of its run, so that it can be cited and repeated."""

import os
import shlex
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from vocaps import __version__
from vocaps.inference.model import SHIPPED_MODEL, Model

if TYPE_CHECKING:
    from vocaps.training.trainer import Trainer

_IN_PYTHON = "<given in Python>"
_FLAGS = {"columns": "column", "label_map": "map"}
_DEFAULTS = {"protocol": "speakers", "device": "auto", "seed": 0}


def provenance(subject: Trainer | Model) -> dict[str, Any]:
    """For a finished model, the recipe, encoder and seed are those that it was trained with."""
    if isinstance(subject, Model):
        info, checksum = subject.info, subject.checksum
        made = info.recipe, info.network.get("settings", {}).get("encoder"), info.seed
    else:
        made = subject.recipe.name, getattr(subject.recipe.network, "encoder", None), subject.seed
        checksum = subject.init.model.checksum if subject.init else ""
    return {
        "version": __version__,
        **dict(zip(("recipe", "encoder", "seed"), made, strict=True)),
        "model_checksum": checksum or None,
    }


def command(corpus: object, options: Mapping[str, Any]) -> str:
    """The command line for these arguments of `evaluate`. Nothing comes from the process or its environment."""
    given = corpus if isinstance(corpus, list | tuple) else [corpus]
    are_paths = all(isinstance(one, str | os.PathLike) for one in given)
    words = ["vocaps", "evaluate", *(map(str, given) if are_paths else [_IN_PYTHON])]
    for name, value in options.items():
        if value != _DEFAULTS.get(name):
            words += _words("--" + _FLAGS.get(name, name).replace("_", "-"), value)
    return shlex.join(words)


def _words(flag: str, value: Any) -> Iterator[str]:
    if isinstance(value, bool):
        yield from [flag] * value
    elif isinstance(value, Model):
        yield from [flag, value.name] * (value.name != str(SHIPPED_MODEL))
    elif isinstance(value, Mapping):
        yield from (word for key, one in value.items() for word in (flag, f"{key}=" * bool(key) + _text(one)))
    elif flag == "--emotions":
        yield from (flag, ",".join(map(str, value)))
    elif flag == "--by":
        yield from (word for one in value for word in (flag, one))
    else:
        yield from (flag, _IN_PYTHON if flag == "--recipe" and not isinstance(value, str) else _text(value))


def _text(value: Any) -> str:
    return "..".join(map(str, value)) if isinstance(value, tuple | list) else "" if value is None else str(value)
