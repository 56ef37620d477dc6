"""Giving a transcript's words to segments and moments. The text changes no emotion."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise

from vocaps.inference.alignment import Piece, SpanIndex
from vocaps.inference.phrases import Phrase
from vocaps.results import Segment, Turn

_MAX_LINE_SECONDS = 10.0
_SENTENCE_ENDS = tuple(".?!\u2026\u3002\uff1f\uff01\u061f\u0964")
_WORD_BOUNDARY = re.compile(r"\s+|(?<=[\u3001\u3002\uff0c\uff1f\uff01])")
_MID_SENTENCE_COST_SECONDS = 1.0
"""A line is cut within a sentence only if every sentence boundary lies this much further from the estimated time."""
_MAX_MERGED_SECONDS = 1.0
"""A part without text that is no longer than this joins its neighbour."""


@dataclass(slots=True)
class Part:
    """The pieces of one segment that have the same line and speaker."""

    pieces: list[Piece]
    text: str | None = None

    @property
    def speech_seconds(self) -> float:
        return sum(piece.end - piece.start for piece in self.pieces)

    def to_turn(self) -> Turn:
        first = self.pieces[0]
        return Turn(first.start, self.pieces[-1].end, first.speaker, first.channel, self.text)


def divide_segments(pieces: Sequence[Piece], segment_indices: Sequence[int], lines: Sequence[Turn]) -> list[list[Part]]:
    """Group pieces into parts, and give each word of `lines` to at most one part.

    Args:
        pieces: the result of `align_lines`.
        segment_indices: for each span that was aligned, the index of its segment.
        lines: the transcript.

    Returns:
        Each segment's parts, sorted by start.
    """
    segment_pieces = defaultdict(list)
    for piece in pieces:
        segment_pieces[segment_indices[piece.span_index]].append(piece)
    segment_parts: list[list[Part]] = [[] for _ in segment_pieces]
    line_parts = defaultdict(list)
    for index, parts in enumerate(segment_parts):
        for (line_index, _), group in groupby(segment_pieces[index], lambda piece: (piece.line_index, piece.speaker)):
            parts.append(Part(list(group)))
            if line_index is not None:
                line_parts[line_index].append(parts[-1])
    for line_index, parts in line_parts.items():
        parts.sort(key=lambda part: part.pieces[0].start)
        texts = split_text(lines[line_index].text or "", [part.speech_seconds for part in parts])
        for part, text in zip(parts, texts, strict=True):
            part.text = text
    return [_merge_parts_without_text(parts) for parts in segment_parts]


def _merge_parts_without_text(parts: Sequence[Part]) -> list[Part]:
    merged = list(parts[:1])
    for part in parts[1:]:
        previous = merged[-1]
        without_text = [candidate for candidate in (previous, part) if not candidate.text]
        is_mergeable = len(without_text) == 2 or any(
            candidate.speech_seconds <= _MAX_MERGED_SECONDS for candidate in without_text
        )
        if is_mergeable and previous.pieces[0].speaker == part.pieces[0].speaker:
            previous.pieces += part.pieces
            previous.text = previous.text or part.text
        else:
            merged.append(part)
    return merged


def split_text(text: str, durations: Sequence[float]) -> list[str | None]:
    """Divide `text` in proportion to `durations`, in seconds, at sentence boundaries where they are near."""
    if len(durations) == 1 or not text:
        return [text or None] * len(durations)
    characters_per_second = len(text) / sum(durations)
    penalty = _MID_SENTENCE_COST_SECONDS * characters_per_second
    costs = {
        match.start(): 0.0 if text[match.start() - 1] in _SENTENCE_ENDS else penalty
        for match in _WORD_BOUNDARY.finditer(text)
    }
    costs |= {0: 0.0, len(text): 0.0}
    offsets = sorted(costs)
    cuts = [0]
    for seconds in accumulate(durations[:-1]):
        target = seconds * characters_per_second
        # No boundary further than `penalty` beyond the two nearest ones can be the cheapest.
        first = max(bisect_right(offsets, target - penalty) - 2, 0)
        candidates = offsets[first : bisect_right(offsets, target + penalty) + 2]
        cuts.append(max(cuts[-1], min(candidates, key=lambda offset: abs(offset - target) + costs[offset])))
    return [text[start:end].strip() or None for start, end in pairwise([*cuts, len(text)])]


def with_texts(moments: Sequence[Segment], lines: Sequence[Turn]) -> list[Segment]:
    """Each moment with the text of the lines that share at least half of their own time, or of the moment's."""
    line_index = SpanIndex(lines)

    def get_text(moment: Segment) -> str | None:
        duration = moment.end - moment.start
        overlapping = [
            lines[index]
            for index, overlap in line_index.find_overlaps(moment)
            if 2 * overlap >= min(lines[index].end - lines[index].start, duration)
        ]
        speaker_lines = [line for line in overlapping if line.speaker in (None, moment.speaker)]
        return joined([line.text for line in speaker_lines or overlapping])

    return [replace(moment, text=get_text(moment)) for moment in moments]


def sentences(phrases: Sequence[Phrase], texts: Sequence[str | None]) -> Iterator[slice]:
    """A segment's phrases in parts short enough to read as subtitles, ending where a sentence does if one can."""
    first = 0
    while first < len(phrases):
        limit = phrases[first].start + _MAX_LINE_SECONDS
        stop = bisect_right(phrases, limit, first + 1, key=lambda phrase: phrase.end)
        if stop < len(phrases):
            stop = next((at for at in range(stop, first, -1) if (texts[at - 1] or "").endswith(_SENTENCE_ENDS)), stop)
        yield slice(first, stop)
        first = stop


def joined(texts: Sequence[str | None]) -> str | None:
    return " ".join(filter(None, texts)) or None
