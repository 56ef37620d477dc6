"""Making any binary file object one that can be read more than once."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from vocaps.errors import AudioError

_IN_MEMORY_BYTES = 1 << 24


@contextmanager
def seekable(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """The file at its start, or a temporary copy of a pipe: an MP4 keeps its index at the end."""
    if getattr(file, "closed", False):
        raise AudioError("the file object is closed")
    if not isinstance(file.read(0), bytes | bytearray):
        raise AudioError("the file is open as text: open it in binary mode ('rb')")
    if hasattr(file, "seekable") and file.seekable():
        yield _rewound(file)
        return
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
        shutil.copyfileobj(file, spool)
        yield _rewound(spool)


def _rewound(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    if not file.read(1):
        raise AudioError("the file is empty (0 bytes)")
    file.seek(0)
    return file
