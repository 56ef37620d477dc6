from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from vocaps.cli import options
from vocaps.cli.analysis_options import TimelineOptions
from vocaps.cli.console import Failures, emit, warn
from vocaps.cli.rows import chosen_format, names_single_file
from vocaps.formats.rows import Rows
from vocaps.progress import log
from vocaps.results import Failure, Segment


def moments(
    given: TimelineOptions,
    paths: options.Recordings,
    top: Annotated[int, Option(min=1, help="How many moments to give.")] = 10,
    by: Annotated[
        str,
        Option(
            help="What to rank them by: the highest first, but for valence the most negative first.",
            metavar="arousal|valence|EMOTION",
        ),
    ] = "arousal",
    clips: Annotated[Path | None, Option(help="Save each moment as a WAV file here.", metavar="DIR")] = None,
    format: options.RowFormat = None,
    out: Annotated[Path | None, Option(help="Write this .csv or .jsonl file; a rerun resumes.", metavar="FILE")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find the most heated moments in any number of recordings."""
    from vocaps.batch.checkpoint import check_finished_output, resume
    from vocaps.batch.clips import ClipFolder
    from vocaps.batch.state import claim
    from vocaps.cache import file_digest
    from vocaps.files import Kind, check_writable, write_text
    from vocaps.inference.moments import check_ranking, rank

    model, failures = given.loaded, Failures()
    rows = Rows(chosen_format(format, out), Segment, model.labels, model.classifier.ratings)
    check_ranking(model.classifier, top, by)
    folder = ClipFolder(clips, overwrite) if clips else None
    files, analysis = given.prepare(folder.without_clips(given.files(paths)) if folder else given.files(paths))
    if (clips or analysis.transcribe) and not given.ray:
        analysis = analysis.with_pipes_kept(paths)
    job = given.job(analysis, partial(analysis.moments, top=top, by=by), f"moments --top {top} --by {by}")
    # What is kept for each file has no transcription in it.
    job = replace(job, settings=job.settings | {"--transcribe": ""}, processes=not analysis.pipes)
    if out:
        check_writable(out)
    with claim(out) as state:
        if out:
            check_finished_output(out, Kind.MOMENTS, state, given.inputs(paths), overwrite)

        def candidates() -> Iterator[Segment]:
            for file, found in resume(job, files, state):
                if isinstance(found, Failure):
                    failures.add(found)
                    continue
                warn(file, warnings := tuple(found["warnings"]))
                yield from (Segment(**moment | {"file": file, "warnings": warnings}) for moment in found["moments"])

        best = rank(candidates(), top, by)
        if analysis.transcribe:
            best = analysis.with_text(model, best)
        rows = rows.without_redundant_columns(best, is_single_file=names_single_file(paths))
        text = rows.header() + "".join(map(rows.line, best))
        if out:
            if not overwrite:  # The file may have been edited during the analysis.
                check_finished_output(out, Kind.MOMENTS, state, (), overwrite=False)
            write_text(out, text, Kind.MOMENTS)
            state.set("output", file_digest(out))
            log.info("%s holds %d moments", out, len(best))
        else:
            emit(text)
    if folder:
        log.info("Saved %d clips in %s", folder.save(best, by, analysis.source), clips)
    failures.exit()
