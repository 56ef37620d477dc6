"""Working on an upload for as long as its client waits for the answer."""

import asyncio
import os
import re
import tempfile
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, Any, cast

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from vocaps.audio import Input
from vocaps.errors import AudioError, TableError, TooLongError
from vocaps.formats.turns import Annotations, TranscriptIndex


class BadFileError(Exception):
    def __init__(self, name: str | None, error: AudioError) -> None:
        self.body = {"file": name, "error": str(error)}
        self.status = 413 if isinstance(error, TooLongError) else 422


class _AbandonableFile:
    """Ends early once `abandoned` is set, which stops whatever is reading it within a block."""

    def __init__(self, upload: UploadFile) -> None:
        self._file, self.name, self.abandoned = upload.file, upload.filename, False

    def read(self, size: int = -1) -> bytes:
        return b"" if self.abandoned else self._file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


class Upload:
    def __init__(self, file: _AbandonableFile, track: int | None) -> None:
        self._file, self.source = file, Input(cast(IO[bytes], file), track)

    async def run[Result](self, workers: Executor, work: Callable[..., Result], *arguments: Any) -> Result:
        if self._file.abandoned:
            raise HTTPException(400, "the client has left")
        return await asyncio.get_running_loop().run_in_executor(workers, work, *arguments)


@asynccontextmanager
async def receiving(request: Request, file: UploadFile, track: int | None) -> AsyncIterator[Upload]:
    """The request's one recording. If the client leaves, the work on it stops."""
    content = _AbandonableFile(file)

    async def abandon_on_disconnect() -> None:
        try:
            while (await request.receive())["type"] != "http.disconnect":
                pass
        finally:
            content.abandoned = True

    watcher = asyncio.create_task(abandon_on_disconnect())
    try:
        yield Upload(content, track)
    except AudioError as error:
        raise BadFileError(file.filename, error) from error
    finally:
        watcher.cancel()


def read_transcript(upload: UploadFile | None, recording: str | None) -> Annotations | None:
    # A form whose file field was left empty sends a part without a name.
    if upload is None or not (upload.filename or upload.size):
        return None
    name = upload.filename or "the transcript"
    suffix = re.search(r"(\.[A-Za-z0-9]{1,12})?\Z", name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"transcript{suffix and suffix[0]}")
        path.write_bytes(upload.file.read())
        try:
            return TranscriptIndex(path, [recording]).lookup(recording)
        except TableError as error:
            raise TableError(str(error).replace(os.fspath(path), name)) from error
