"""Converting the rows of any reader to turns. An invalid row is skipped, with a warning."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vocaps.errors import TableError
from vocaps.formats.reading import OPEN_END
from vocaps.formats.speaker_labels import is_unknown_speaker
from vocaps.formats.tables import InvalidRowError, Row, clean_text
from vocaps.results import Turn


class NoEntriesError(TableError):
    """A source is valid, but has no turn or no line with text."""


class SkippedRow(NamedTuple):
    row: Row
    error: InvalidRowError


class RecordingEntries(NamedTuple):
    """The entries of one recording. `turns` is sorted by start time."""

    turns: list[Turn]
    skipped_rows: list[SkippedRow]


def collect_entries(source: str, rows: Iterable[Row], *, is_transcript: bool) -> dict[str, RecordingEntries]:
    """Group `rows` by recording name, which is "" if the source names no recording.

    Raises:
        TableError: most rows are invalid, or only some rows name their recording.
        NoEntriesError: there is no usable row.
    """
    entries: dict[str, RecordingEntries] = defaultdict(lambda: RecordingEntries([], []))
    skipped_rows = []
    unnamed_row = None
    for row in rows:
        if is_transcript and not (row["text"] or row.defect):
            continue
        try:
            turn = _parse_turn(row, is_transcript=is_transcript)
        except InvalidRowError as error:
            skipped_rows.append(SkippedRow(row, error))
            continue
        if turn.end > turn.start or is_transcript:
            entries[clean_text(row["file"])].turns.append(turn)
            if not row["file"]:
                unnamed_row = unnamed_row or row
    _check_invalid_share(skipped_rows, sum(len(entry.turns) for entry in entries.values()))
    if not entries:
        raise NoEntriesError(f"{source} holds no " + ("lines with text" if is_transcript else "turns"))
    if unnamed_row and len(entries) > 1:
        raise unnamed_row.error("the file is missing, though other rows name theirs")
    for skipped in skipped_rows:
        name = clean_text(skipped.row["file"])
        # The `file` cell of a malformed row is unreliable, so that row may belong to any recording.
        is_attributable = name in entries or (name and not skipped.row.defect and "" not in entries)
        for affected_name in [name] if is_attributable else entries:
            entries[affected_name].skipped_rows.append(skipped)
    for entry in entries.values():
        entry.turns.sort(key=lambda turn: (turn.start, turn.end))
    return dict(entries)


def describe_skipped_rows(skipped_rows: Sequence[SkippedRow], entry_name: str, purpose: str) -> tuple[str, ...]:
    """Return at most one warning. It contains no path and no cell value."""
    if not skipped_rows:
        return ()
    row, error = skipped_rows[0]
    location = f"{entry_name} {row.number}"
    if len(skipped_rows) == 1:
        return (f"{location} of the {purpose} was skipped: {error.reason}",)
    return (f"{len(skipped_rows)} entries of the {purpose} were skipped, the first at {location}: {error.reason}",)


def _check_invalid_share(skipped_rows: Sequence[SkippedRow], valid_count: int) -> None:
    """Reject a source whose rows are mostly invalid, since the other rows are probably misread too."""
    if len(skipped_rows) <= valid_count:
        return
    message = str(skipped_rows[0].error)
    if len(skipped_rows) > 1:
        message += f" ({len(skipped_rows)} of {len(skipped_rows) + valid_count} entries are invalid)"
    raise TableError(message)


def _parse_turn(row: Row, *, is_transcript: bool) -> Turn:
    if row.defect:
        raise row.build_invalid_error(row.defect, "it is malformed")
    text = clean_text(row["text"]) or None
    start, end = _parse_times(row, allow_zero_duration=bool(text))
    if start is None or end is None:
        missing_field = "start" if start is None else "end"
        raise row.build_invalid_error("a turn needs a start and an end", f"it has no {missing_field} time")
    if not re.fullmatch(r"[0-9]{0,3}", channel := row["channel"]):
        raise row.error(f"a channel is a number that counts from 0, not {channel!r}")
    if not row["end"]:
        end = round(end, 9)  # The sum of a start and a duration.
    speaker = clean_text(row["speaker"])
    if is_unknown_speaker(speaker, include_words=is_transcript):
        speaker = ""
    return Turn(start, end, speaker or None, int(channel) if channel else None, text)


def _parse_times(row: Row, *, allow_zero_duration: bool) -> tuple[float | None, float | None]:
    if row["end"] == OPEN_END:
        return row.seconds("start"), math.inf
    if allow_zero_duration and row["start"] == row["end"]:  # Whisper writes such lines.
        return row.seconds("start"), row.seconds("end")
    return row.span()
