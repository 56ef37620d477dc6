"""Interpreting a manifest's `channel` column, which may hold audio channels or unrelated metadata."""

import re
from collections.abc import Sequence
from pathlib import Path

from vocaps.audio.spans import count_channels
from vocaps.corpus.clip import open_audio
from vocaps.corpus.labels import fold_text
from vocaps.errors import AudioError
from vocaps.formats.reading import NAMED_CHANNELS
from vocaps.formats.tables import Row
from vocaps.formats.text import one_line
from vocaps.parallel import ordered_map
from vocaps.progress import log

_CHANNEL_NUMBER = re.compile(r"(?:ch(?:annel)?[ _]?)?([0-9]{1,9})(?:[.,]0+)?")
_MIX_VALUES = {
    "",
    "-",
    "?",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "none",
    "null",
    "both",
    "mix",
    "mixed",
    "mono",
    "stereo",
}
_ADVICE = "write left or right, or pass --column channel=NAME to count from 0, or --column channel= to mix the channels"


def parse_channel(cell: str) -> int | None:
    """The number in `cell` as written, or the zero-based index of a name such as "left". None for any other text."""
    text = fold_text(cell)
    if match := _CHANNEL_NUMBER.fullmatch(text):
        return int(match[1])
    return NAMED_CHANNELS.get(text)


def resolve_channels(rows: Sequence[Row], paths: Sequence[Path], *, zero_based: bool) -> list[int | None]:
    """Each row's zero-based channel index, or None where the file is mono or its channels are mixed.

    Args:
        rows: the manifest's rows.
        paths: each row's audio file.
        zero_based: the column is known to hold zero-based channels. Otherwise its meaning is inferred from its values
            and the files' channel counts.

    Raises:
        TableError: the column is ambiguous, or `zero_based` is set and a value is not a channel of its file.
    """
    channels: list[int | None] = [None] * len(rows)
    cells = {index: row for index, row in enumerate(rows) if fold_text(row["channel"]) not in _MIX_VALUES}
    if not zero_based and all(parse_channel(row["channel"]) is None for row in cells.values()):
        return channels
    distinct_paths = list(dict.fromkeys(paths[index] for index in cells))
    counts = dict(zip(distinct_paths, ordered_map(_count_channels, distinct_paths), strict=True))
    readable = [(row, counts[paths[index]]) for index, row in cells.items() if counts[paths[index]]]
    if zero_based:
        if cause := _describe_invalid_channel(readable, 0):
            raise cause[0].error(f"{cause[1]}, counting from 0: correct it, or mix the channels with --column channel=")
        base: int | None = 0
    else:
        base = _infer_base([(row, count) for row, count in readable if count > 1])
    if base is not None:
        for index, row in cells.items():
            if counts[paths[index]] != 1:
                channels[index] = _get_channel_index(row, base)
    return channels


def _count_channels(path: Path) -> int:
    """0 for an unreadable file, which the scan reports."""
    try:
        return count_channels(open_audio(path))
    except AudioError:
        return 0


def _get_channel_index(row: Row, base: int) -> int | None:
    channel = parse_channel(row["channel"])
    if channel is None or fold_text(row["channel"]) in NAMED_CHANNELS:
        return channel
    return channel - base


def _describe_invalid_channel(rows: Sequence[tuple[Row, int]], base: int) -> tuple[Row, str] | None:
    """The first row whose value is not a channel of its file when counting from `base`, and the cause."""
    for row, channel_count in rows:
        if _get_channel_index(row, base) not in range(channel_count):
            return row, f"channel {row['channel']!r} is not among the {channel_count} channels of {row['file']}"
    return None


def _infer_base(rows: Sequence[tuple[Row, int]]) -> int | None:
    """The number of the first channel, from the rows of multichannel files. None if the column is other metadata."""
    if not rows:
        return None
    first_row = rows[0][0]
    zero_based_error = _describe_invalid_channel(rows, 0)
    one_based_error = _describe_invalid_channel(rows, 1)
    if zero_based_error is None:
        if one_based_error or all(fold_text(row["channel"]) in NAMED_CHANNELS for row, _ in rows):
            return 0
        raise first_row.error(f"the channel column may count from 0 or from 1: {_ADVICE}")
    if one_based_error:
        row, cause = max(zero_based_error, one_based_error, key=lambda error: error[0].number)
    elif all(parse_channel(row["channel"]) == channel_count for row, channel_count in rows):
        row = first_row
        cause = f"channel {row['channel']!r} may be the channel count of {row['file']}"
    else:
        return 1
    log.warning("%s", one_line(str(row.error(f"{cause}, so the column is ignored and all files are mixed: {_ADVICE}"))))
    return None
