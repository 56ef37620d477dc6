"""Where a command's rows go: to stdout, or into a file of results."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vocaps.cli.console import Failures, emit, warn
from vocaps.errors import VocapsError
from vocaps.formats.rows import Rows
from vocaps.results import Failure, Result

if TYPE_CHECKING:
    from vocaps.batch.job import Job

ROW_SUFFIXES = {".csv": "csv", ".jsonl": "jsonl"}


def chosen_format(format: str | None, out: Path | None, suffixes: Mapping[str, str] = ROW_SUFFIXES) -> str:
    if out is None:
        return format or "table"
    if (found := suffixes.get(out.suffix.lower())) is None:
        *some, last = suffixes
        raise VocapsError(f"--out must end in {', '.join(some)} or {last}, and {out} does not")
    if format not in (None, found):
        raise VocapsError(f"--out writes the format of its extension, and {out} is not {format}")
    return found


def names_single_file(paths: Sequence[str]) -> bool:
    return len(paths) == 1 and not Path(paths[0]).is_dir()


def write_rows(
    job: Job[list[Result]],
    files: Iterable[str],
    rows: Rows,
    out: Path | None,
    inputs: Iterable[Path],
    overwrite: bool,
    *,
    is_single_file: bool = False,
) -> None:
    """Run the job, and exit with 1 if a file failed. A table omits redundant columns if `is_single_file`."""
    failures = Failures()

    def report(outcome: Any) -> None:
        if isinstance(outcome, Failure):
            failures.add(outcome)
        elif outcome:
            warn(outcome[0].file, outcome[0].warnings)

    if out:
        from vocaps.batch.archive import update_archive

        update_archive(job, files, out, rows, report, inputs=inputs, overwrite=overwrite)
    else:
        outcomes: Iterable[list[Result] | Failure] = job.run(files)
        if is_single_file and rows.format == "table":
            outcomes = list(outcomes)
            results = [] if isinstance(outcomes[0], Failure) else outcomes[0]
            rows = rows.without_redundant_columns(results, is_single_file=True)
        emit(rows.header())
        for outcome in outcomes:
            emit(rows.line(outcome) if isinstance(outcome, Failure) else "".join(map(rows.line, outcome)))
            report(outcome)
    failures.exit()
