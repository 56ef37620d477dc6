from pathlib import Path
from typing import Annotated

from typer import Option

from vocaps.cli import options
from vocaps.cli.analysis_options import TimelineOptions
from vocaps.cli.console import Failures, warn
from vocaps.errors import ModelError, VocapsError
from vocaps.progress import log
from vocaps.results import Failure


def embed(
    given: TimelineOptions,
    paths: options.Recordings,
    out: Annotated[Path, Option(help="The .npz file to write. After a kill, a rerun resumes.", metavar="FILE")],
    segments: Annotated[bool, Option("--segments", help="A vector for each segment of the timeline.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a vector for each recording, to train a classifier of your own on."""
    from vocaps.batch.checkpoint import check_finished_output, resume
    from vocaps.batch.embeddings import Embeddings
    from vocaps.batch.state import claim
    from vocaps.files import Kind, check_writable

    if out.suffix.lower() != ".npz":
        raise VocapsError(f"--out must end in .npz, and {out} does not")
    if "embedding" not in given.loaded.classifier.output_names:
        raise ModelError(
            f"{given.loaded.name} gives no embedding: use the shipped model, or train a transfer model anew"
        )
    files, analysis = given.prepare(given.files(paths))
    if not segments and analysis.divides_recordings:
        raise VocapsError("speakers, turns and text apply only with --segments")
    task = analysis.segment_embeddings if segments else analysis.embedding
    job = given.job(analysis, task, "embed --segments" if segments else "embed")
    failures = Failures()
    embeddings = Embeddings(segments=segments)
    check_writable(out)
    with claim(out) as state:
        check_finished_output(out, Kind.EMBEDDINGS, state, given.inputs(paths), overwrite)
        for file, found in resume(job, files, state):
            if isinstance(found, Failure):
                failures.add(found)
            else:
                warn(file, found["warnings"])
                if not found["embeddings"]:
                    warn(file, ["no speech was found, so it has no vector"])
                embeddings.add(file, found)
        is_written = bool(embeddings) or not failures.count
        if is_written:
            embeddings.save(out)
        state.clear()  # No hidden copy of the voices stays behind.
    if not is_written:
        raise VocapsError(f"no speech was found, so {out} was not written")
    log.info("%s holds %d vector%s", out, len(embeddings), "s" * (len(embeddings) != 1))
    failures.exit()
