from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from vocaps.cli import options
from vocaps.cli.analysis_options import TimelineOptions
from vocaps.cli.console import Failures, warn
from vocaps.results import Failure, Prediction
from vocaps.viewer import MAX_SOUND_MB


def report(
    given: TimelineOptions,
    paths: options.Recordings,
    out: Annotated[Path, Option(help="The file to write. After a kill, a rerun resumes.", metavar="FILE")] = Path(
        "report.html"
    ),
    no_sound: Annotated[bool, Option("--no-sound", help="Leave the recordings' sound out.")] = False,
    max_sound_mb: Annotated[
        float, Option(min=0, help="Past this much sound, carry only the top moments'.", metavar="MB")
    ] = MAX_SOUND_MB,
    overwrite: options.Overwrite = False,
) -> None:
    """Write one web page about recordings, with their sound, to send to a colleague."""
    from vocaps import batch
    from vocaps.batch.checkpoint import resume_in_order
    from vocaps.batch.state import claim
    from vocaps.cache import digest
    from vocaps.files import Kind, check_output
    from vocaps.viewer.names import build_display_names
    from vocaps.viewer.report import write_report

    model, files, failures = given.loaded, list(given.files(paths)), Failures()
    check_output(out, Kind.REPORT, inputs=given.inputs(files), overwrite=overwrite)
    analysis = given.prepare(files)[1].with_pipes_kept(paths)
    names = build_display_names(files, paths)
    processes = not (analysis.pipes or analysis.transcribe)
    run = partial(batch.run, model, ray=given.ray, device=given.device, processes=processes)

    def tell(result: Prediction | Failure) -> None:
        failures.add(result) if isinstance(result, Failure) else warn(result.file, result.warnings)

    with claim(out if out.is_file() or not out.exists() else None) as state:

        def resume(task: batch.Task[Any], files: Sequence[str]) -> list[Any]:
            # The names that a report shows depend on all of its files.
            job = given.job(analysis, task, f"report {digest(names)}")
            return resume_in_order(replace(job, processes=processes), files, state)

        megabytes = 0 if no_sound else max_sound_mb
        write_report(model, names, analysis.timeline, analysis.source, run, out, megabytes, tell, resume)
        state.clear()
    failures.exit()
