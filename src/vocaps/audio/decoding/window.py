"""A range of a file's bytes, in the form that PyAV reads."""

import os
import re
from typing import IO

_SEARCH_BYTES, _LONGEST_MATCH = 1 << 16, 128


class Window:
    """Bytes `start` to `stop` of a file, as a file with a position of its own.

    It has no name, so FFmpeg goes by the content and not by the extension. `patches` replaces the
    bytes at some offsets, for reading only.
    """

    def __init__(self, file: IO[bytes], start: int, stop: int, patches: dict[int, bytes] | None = None) -> None:
        self._file, self._start, self._patches = file, start, patches or {}
        self.size, self._position = stop - start, 0

    def part(self, start: int, stop: int | None = None, patches: dict[int, bytes] | None = None) -> Window:
        stop = self.size if stop is None else stop
        return Window(self._file, self._start + start, self._start + stop, patches)

    def at(self, offset: int, count: int) -> bytes:
        if not 0 <= offset < self.size:
            return b""
        self._file.seek(self._start + offset)
        data = bytes(self._file.read(min(count, self.size - offset)))
        for where, patch in self._patches.items():
            first = where - offset
            if -len(patch) < first < len(data):
                data = (data[: max(first, 0)] + patch[max(-first, 0) :] + data[first + len(patch) :])[: len(data)]
        return data

    def find(self, pattern: re.Pattern[bytes], start: int) -> int:
        """Where the pattern first matches from `start` on, or `size`."""
        for offset in range(start, self.size, _SEARCH_BYTES):
            if match := pattern.search(self.at(offset, _SEARCH_BYTES + _LONGEST_MATCH)):
                return offset + match.start()
        return self.size

    def read(self, count: int) -> bytes:
        data = self.at(self._position, count)
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            return -1  # A damaged header points outside the file, and FFmpeg expects to be told so.
        self._position = position
        return position
