"""Removing the repeated text of subtitles that scroll, or that highlight one word at a time."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vocaps.formats.reading import parse_valid_span, with_cells
from vocaps.formats.tables import Row

_HIGHLIGHT_TAG = re.compile(r"</?(?:[biuc]|font)(?:[ .][^<>]*)?>", re.IGNORECASE)
_MAX_HIGHLIGHT_GAP_SECONDS = 2.0
_MAX_SCROLL_GAP_SECONDS = 0.1


class Cue(NamedTuple):
    row: Row
    lines: list[str]


def merge_highlighted_cues(cues: Sequence[Cue]) -> list[Cue]:
    """Merge consecutive cues that differ only in which word is highlighted. `Cue.lines` must include the markup."""
    merged_cues: list[Cue] = []
    invalid_cues = []
    highlights: set[str] = set()
    previous_text = None
    for cue in cues:
        markup = " ".join(cue.lines)
        text = _HIGHLIGHT_TAG.sub("", markup)
        cue_highlights = {markup} - {text}
        is_repeat = text.split() == previous_text and bool(highlights or cue_highlights)
        if is_repeat and parse_valid_span(cue.row) is None:
            invalid_cues.append(cue)
            continue
        # The same highlight occurs twice only if the line is spoken twice.
        is_same_line = is_repeat and highlights.isdisjoint(cue_highlights)
        if is_same_line and _is_adjacent(merged_cues[-1], cue, _MAX_HIGHLIGHT_GAP_SECONDS):
            merged_cues[-1] = Cue(with_cells(merged_cues[-1].row, end=cue.row["end"]), cue.lines)
            highlights |= cue_highlights
        else:
            merged_cues.append(cue)
            highlights = cue_highlights
        previous_text = text.split()
    return sorted(merged_cues + invalid_cues, key=lambda cue: cue.row.number)


def remove_scrolled_lines(cues: Sequence[Cue], *, has_word_times: bool) -> Sequence[Cue]:
    """If the captions scroll, remove the lines that each cue repeats from the previous cue.

    `Cue.lines` must be plain text. `has_word_times` identifies YouTube's automatic captions, which always scroll.
    """
    repeat_counts = list(_count_repeated_lines(cues))
    has_scrolled = any(0 < count < len(cue.lines) for cue, count in zip(cues, repeat_counts, strict=True))
    repeating_cue_count = sum(map(bool, repeat_counts))
    if not (has_word_times or (has_scrolled and repeating_cue_count >= max(2, len(cues) / 3))):
        return cues
    return [Cue(cue.row, cue.lines[count:]) for cue, count in zip(cues, repeat_counts, strict=True)]


def _count_repeated_lines(cues: Sequence[Cue]) -> Iterator[int]:
    """Yield the number of leading lines of each cue that are the trailing lines of the previous cue."""
    previous = None
    for cue in cues:
        count = 0
        if previous:
            limit = len(cue.lines)
            if parse_valid_span(previous.row) and not _is_adjacent(previous, cue, _MAX_SCROLL_GAP_SECONDS):
                limit -= 1  # After a pause, an identical cue is new speech.
            sizes = range(min(limit, len(previous.lines)), 0, -1)
            count = next((size for size in sizes if cue.lines[:size] == previous.lines[-size:]), 0)
        yield count
        if cue.lines:
            previous = cue


def _is_adjacent(first: Cue, second: Cue, max_gap_seconds: float) -> bool:
    first_span = parse_valid_span(first.row)
    second_span = parse_valid_span(second.row)
    if first_span is None or second_span is None:
        return False
    return first_span[0] <= second_span[0] <= first_span[1] + max_gap_seconds
