"""The names that a report shows for its recordings. They reveal nothing of where the sender keeps them."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path


def build_display_names(files: Sequence[str], arguments: Iterable[object]) -> dict[str, str]:
    """Give each file a unique name.

    A file that was found under a directory is named from that directory down, and any other by its base name.
    Directories that all the files share are left out. Equal names get their parent directory, or else a number.

    Args:
        files: the recordings.
        arguments: the paths that the user gave. Those that are not directories are ignored.
    """
    roots = {_get_parts(path) for path in arguments if isinstance(path, str | os.PathLike) and os.path.isdir(path)}  # noqa: PTH112
    parts = {file: _get_parts(file) for file in files if os.path.lexists(file)}
    levels = zip(*(file_parts[:-1] for file_parts in parts.values()), strict=False)
    shared_count = len(list(takewhile(lambda directories: len(set(directories)) == 1, levels)))

    def build_name(file: str, min_part_count: int) -> str:
        if file not in parts:
            return "standard input" if file == "-" else Path(file).name
        file_parts = parts[file]
        root_indices = [index for index in range(len(file_parts)) if file_parts[: index + 1] in roots]
        first_index = min([len(file_parts) - min_part_count, *root_indices])
        return "/".join(file_parts[max(first_index, shared_count) :])

    name_counts = Counter(build_name(file, 1) for file in dict.fromkeys(files))
    occurrences: Counter[str] = Counter()
    names = {}
    for file in dict.fromkeys(files):
        name = build_name(file, 1 if name_counts[build_name(file, 1)] == 1 else 2)
        occurrences[name] += 1
        names[file] = name if occurrences[name] == 1 else f"{name} ({occurrences[name]})"
    return names


def _get_parts(path: str | os.PathLike[str]) -> tuple[str, ...]:
    return Path(os.path.abspath(path)).parts  # noqa: PTH100 - symbolic links keep their names
