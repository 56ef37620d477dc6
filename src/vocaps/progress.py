"""Progress bars and warnings. Both go to stderr, which leaves stdout to results."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta

log = logging.getLogger("vocaps")

_LOG_EVERY_SECONDS = 15.0


def track[Item](items: Iterable[Item], description: str, total: int | None) -> Iterator[Item]:
    """Yield `items`, showing the time left: as a bar on a terminal, else as occasional log lines."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            yield from bar.track(items, total=total, description=escape(description))
        return
    started = logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - logged > _LOG_EVERY_SECONDS:
            logged = now
            if total:
                left = timedelta(seconds=round((now - started) * max(total - done, 0) / done))
                log.info("%s: %d of %d, %s left", description, done, total, left)
            else:
                log.info("%s: %d done", description, done)
