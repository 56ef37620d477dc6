from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import vocaps
from vocaps.cli import options
from vocaps.cli.analysis_options import PredictOptions
from vocaps.cli.rows import chosen_format, write_rows
from vocaps.formats.rows import Rows
from vocaps.progress import log


def predict(
    given: PredictOptions,
    paths: Annotated[
        list[str] | None, Argument(help="Recordings, folders of them, or - for stdin.", metavar="PATH...")
    ] = None,
    format: options.RowFormat = None,
    out: Annotated[
        Path | None, Option(help="Keep the rows in this .csv or .jsonl file; a rerun resumes.", metavar="FILE")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Label recordings with their emotion. With no PATH, label a synthetic sample."""
    if not paths:
        log.info("No recording was given, so this is the bundled sample. It is synthetic speech, not a person.")
    paths = paths or [str(vocaps.SAMPLE)]
    rows = Rows(chosen_format(format, out), vocaps.Prediction, given.loaded.labels, given.loaded.classifier.ratings)
    files, analysis = given.prepare(given.files(paths))
    write_rows(given.job(analysis, analysis.prediction, "predict"), files, rows, out, given.inputs(paths), overwrite)
