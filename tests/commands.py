"""Running the command line in the test's own process, which saves its start-up."""

import csv
import io
import logging
import sys
from contextlib import ExitStack, chdir
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from typer.testing import CliRunner

from vocaps import VocapsError
from vocaps.batch.tasks import Analysis
from vocaps.cli import build_app


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    read: list[str]
    """The name of each recording that was opened."""


class _Stderr(logging.Handler):
    def emit(self, record):
        print(record.getMessage(), file=sys.stderr, flush=True)


def command(*arguments, cwd=".", stdin=None):
    logger, arguments = logging.getLogger("vocaps"), list(map(str, arguments))
    with (
        chdir(cwd),
        ExitStack() as stack,
        mock.patch.object(Analysis, "source", autospec=True, side_effect=Analysis.source) as opened,
        mock.patch.object(logger, "handlers", [_Stderr()]),
    ):
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.INFO)
        result = CliRunner().invoke(build_app(arguments[0]), arguments, input=stdin)
    if not isinstance(result.exception, VocapsError | SystemExit | None):
        raise result.exception
    refusal = str(result.exception) if isinstance(result.exception, VocapsError) else ""
    read = sorted(Path(call.args[1]).name for call in opened.call_args_list)
    return Run(result.exit_code, result.stdout, result.output + refusal, read)


def csv_rows(path, **options):
    text = path.read_bytes().decode("utf-8-sig", "surrogateescape")
    return list(csv.DictReader(io.StringIO(text, newline=""), **options))
