"""The `vocaps` command: thin shells over the API.

Command modules import what is slow inside their functions, since every run loads all of them.
"""

import atexit
import gc
import glob
import logging
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from vocaps import __version__
from vocaps.cli.analysis_options import with_whisper_model
from vocaps.cli.groups import with_groups
from vocaps.errors import VocapsError
from vocaps.formats.text import one_line

# Each is the function of that name in the module of that name.
_COMMANDS = (
    "predict",
    "timeline",
    "moments",
    "report",
    "listen",
    "explain",
    "embed",
    "serve",
    "train",
    "evaluate",
    "compare",
    "corpus",
    "features",
    "augment",
    "info",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"vocaps {__version__}")
        raise typer.Exit


def _vocaps(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Recognise emotion in speech with capsule networks."""


def build_app(only: str | None = None) -> typer.Typer:
    """The command tree; just one branch of it if `only` names a command, which starts faster."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_vocaps)
    for name in [only] if only in _COMMANDS else _COMMANDS:
        app.command(name)(with_groups(getattr(import_module(f"vocaps.cli.{name}"), name)))
    return app


def _escape_existing_path(argument: str) -> str:
    """Keep Typer on Windows from expanding the file name call[1].wav to call1.wav."""
    if os.name == "nt" and os.path.lexists(argument):
        return glob.escape(argument)
    return argument


def _skip_final_collection() -> None:
    """Exit faster, unless PyTorch has imported Triton: nanobind reports its uncollected objects as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    if not {"train", "evaluate"} & set(sys.argv[1:2]):
        # NumPy's BLAS would start a thread for each core, which spins through start-up and is never used.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(_skip_final_collection)
    # Results are UTF-8 whatever the locale, and a file name that is not passes through unchanged.
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    logger = logging.getLogger("vocaps")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        try:
            # Typer expands wildcards on Windows only if it reads `sys.argv` itself.
            sys.argv[1:] = map(_escape_existing_path, with_whisper_model(sys.argv[1:]))
            build_app(sys.argv[1] if sys.argv[1:] else None)(prog_name="vocaps")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes stdout again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
    except (VocapsError, OSError) as error:
        sys.exit(one_line(f"vocaps: {error}"))
