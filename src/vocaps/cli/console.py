"""What the commands print."""

import sys
from collections.abc import Iterable, Sequence

from vocaps.formats.text import one_line
from vocaps.results import Failure


def emit(text: str) -> None:
    """Write a result at once, so that a pipe sees it while the run goes on."""
    sys.stdout.write(text)
    sys.stdout.flush()


def aligned(table: Sequence[Sequence[str]]) -> list[str]:
    """Rows of cells as lines with straight columns."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in table
    ]


def complain(file: str | None, reason: str) -> None:
    print(one_line(f"{file}: {reason}"), file=sys.stderr)


def warn(file: str | None, warnings: Iterable[str]) -> None:
    for warning in warnings:
        complain(file, f"warning: {warning}")


class Failures:
    """Names each failed file on stderr, and gives the run's exit status."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, failure: Failure) -> None:
        complain(failure.file, failure.error)
        self.count += 1

    def exit(self) -> None:
        if self.count > 1:
            print(f"{self.count} files failed", file=sys.stderr)
        sys.exit(int(self.count > 0))
