from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from vocaps.cli import options
from vocaps.cli.analysis_options import ReadingOptions
from vocaps.cli.console import Failures, emit
from vocaps.errors import require_extra
from vocaps.formats.text import one_line
from vocaps.results import Failure


def augment(
    reading: ReadingOptions,
    paths: options.Recordings,
    out: Annotated[Path, Option(help="The folder for the new WAV files.", metavar="DIR")],
    sex: Annotated[
        Literal["female", "male"] | None,
        Option(help="Shift formants only away from this sex's.", show_default="both ways"),
    ] = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Write the paper's noisy and voice-changed copies of recordings."""
    require_extra("train", "vocaps augment")
    from vocaps.augment.export import augment_files

    failures = Failures()
    for result in augment_files(reading.files(paths), out, sex, seed, reading.input(), overwrite=overwrite):
        if isinstance(result, Failure):
            failures.add(result)
        else:
            emit(one_line(str(result)) + "\n")
    failures.exit()
