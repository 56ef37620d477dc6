import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import vocaps
from vocaps.cli import options
from vocaps.cli.analysis_options import TimelineOptions
from vocaps.cli.console import complain, emit, warn
from vocaps.cli.rows import ROW_SUFFIXES, chosen_format, names_single_file, write_rows
from vocaps.errors import VocapsError, require_extra
from vocaps.formats import registry
from vocaps.formats.rows import Rows
from vocaps.results import UNSURE, Failure, Result, Segment, Summary

if TYPE_CHECKING:
    _Format = str
else:
    _Format = Literal[("table", "jsonl", "csv", *registry.WRITABLE)]

_SUFFIXES = ROW_SUFFIXES | {registry.FORMATS[name].suffixes[0].lower(): name for name in registry.WRITABLE}


def timeline(
    given: TimelineOptions,
    paths: options.Recordings,
    format: Annotated[_Format | None, Option(show_default="table")] = None,
    out: Annotated[
        Path | None,
        Option(help="Write the format of this extension. With .csv or .jsonl, a rerun resumes.", metavar="FILE"),
    ] = None,
    summary: Annotated[bool, Option("--summary", help="Seconds in each emotion, by file and speaker.")] = False,
    plot: Annotated[Path | None, Option(help="Also draw the timeline.", metavar="PNG")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Show who spoke when, and how they sounded."""
    from vocaps.batch.worker import attempt
    from vocaps.files import Kind, check_output, record_output, write_text

    chosen, model = chosen_format(format, out, _SUFFIXES), given.loaded
    is_annotation = chosen in registry.WRITABLE
    if summary and is_annotation:
        raise VocapsError("--summary is written as table, jsonl or csv")
    labels = model.labels + [UNSURE] * (given.min_confidence > 0)
    rows = Rows(chosen, Summary if summary else Segment, labels if summary else model.labels, model.classifier.ratings)
    files, analysis = given.prepare(given.files(paths))
    job = given.job(analysis, analysis.summary if summary else analysis.segments, "timeline" + " --summary" * summary)
    is_single_file = names_single_file(paths)
    if not (plot or is_annotation):
        return write_rows(job, files, rows, out, given.inputs(paths), overwrite, is_single_file=is_single_file)

    if len(files := list(files)) > 1:
        raise VocapsError(f"{'--plot' if plot else chosen} holds one recording, and {len(files)} were given")
    if plot:
        require_extra("plot", "--plot")
        check_output(plot, Kind.PICTURE, inputs=given.inputs(files), overwrite=overwrite)
    if out and is_annotation:
        check_output(out, Kind.ANNOTATIONS, inputs=given.inputs(files), overwrite=overwrite)
    found = attempt(model, analysis.timeline, files[0])
    if plot and not isinstance(found, Failure):
        from vocaps.formats.plots import plot_timeline

        plot_timeline(found, labels, found.seconds, plot)
        record_output(plot, Kind.PICTURE)
    if not is_annotation:
        results: Any = found if isinstance(found, Failure) else list(found.summary() if summary else found)

        def task(model: vocaps.Model, file: str) -> list[Result]:
            """The recording is not analysed twice, and stdin could not be."""
            return results if file == files[0] else job.task(model, file)

        job_with_result = replace(job, task=task, ray=None)
        return write_rows(
            job_with_result, files, rows, out, given.inputs(files), overwrite, is_single_file=is_single_file
        )
    if isinstance(found, Failure):
        complain(found.file, found.error)
        sys.exit(1)
    warn(found.file, found.warnings)
    text = registry.write(chosen, found, found.seconds)
    if not out:
        return emit(text)
    check_output(out, Kind.ANNOTATIONS, overwrite=overwrite)  # The file may have been edited during the analysis.
    return write_text(out, text, Kind.ANNOTATIONS)
