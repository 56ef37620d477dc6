from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import vocaps
from vocaps.cli import options
from vocaps.cli.analysis_options import ReadingOptions
from vocaps.cli.console import emit, warn
from vocaps.errors import naming, require_extra
from vocaps.formats.rows import Rows
from vocaps.formats.text import clock, json_line, one_line
from vocaps.results import RATINGS, Prediction

_MAX_SECONDS = 3600
_MOMENTS_SHOWN = 8


def explain(
    reading: ReadingOptions,
    file: options.Recording,
    picture: Annotated[
        Path | None, Argument(help="Where --plot draws.", show_default="FILE's name as .explain.png")
    ] = None,
    plot: Annotated[bool, Option("--plot", help="Draw the spectrogram, pitch and routing.")] = False,
    model: options.ModelFile = None,
    per_channel: options.PerChannel = None,
    format: Literal["table", "jsonl"] = "table",
    overwrite: options.Overwrite = False,
) -> None:
    """Show which moments went to which emotion."""
    import numpy as np

    from vocaps import audio
    from vocaps.files import Kind, check_output, record_output

    if plot or picture:
        require_extra("train", "--plot, whose pitch comes from Praat,")
        picture = picture or Path(f"{Path(file).stem}.explain.png")
        check_output(picture, Kind.PICTURE, inputs=(file, model), overwrite=overwrite)
    with naming(file):
        source = audio.rereadable(reading.input(file)) if picture else reading.input(file)
        channel_mode = options.get_channel_mode(per_channel)
        explanation = vocaps.load(model, max_seconds=_MAX_SECONDS).explain(source, per_channel=channel_mode)
        samples = audio.read(source, _MAX_SECONDS) if picture else np.empty(0)
    warn(file, explanation.prediction.warnings)
    if format == "jsonl":
        emit(json_line(explanation.as_dict()))
    else:
        rows = Rows(
            "table",
            Prediction,
            explanation.labels,
            [name for name in RATINGS if getattr(explanation.prediction, name) is not None],
        )
        emit(rows.header() + rows.line(explanation.prediction.as_dict()))
        emit("\nThe moments that speak most for this answer:\n" * bool(len(explanation.spans)))
        for at in sorted(np.argsort(-explanation.evidence)[:_MOMENTS_SHOWN]):
            routed = one_line(
                f"{explanation.routing[at].max():.0%} routed to {explanation.labels[explanation.routing[at].argmax()]}"
            )
            emit(f"{clock(explanation.spans[at, 0])}  evidence {explanation.evidence[at]:+.2f}  {routed}\n")
    if picture:
        from vocaps.formats.plots import plot_explanation
        from vocaps.progress import log

        plot_explanation(explanation, samples, picture)
        record_output(picture, Kind.PICTURE)
        log.info("Drew %s", picture)
