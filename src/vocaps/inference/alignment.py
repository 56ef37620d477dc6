"""Aligning a transcript's lines with the speech: which line, and so which name, applies at each time."""

import heapq
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Protocol

from vocaps.results import Turn

_MAX_SLIVER_SECONDS = 0.3
"""A line that reaches no further into a neighbouring span is taken to be imprecisely timed."""
_MAX_UNCOVERED_SECONDS = 1.0
"""Shorter speech without a line belongs to the adjacent line of the same span."""
_MIN_MATCH = 0.5
"""The intersection over union at which a named line may go to a lane other than its name's usual one."""
_MIN_SHARED_SECONDS = 0.7
_MIN_SHARED_FRACTION = 0.2
"""How much of an unnamed line another lane's speech must fill to share its words."""
_MIN_USUAL_NAME_SHARE = 0.8
"""Below this, diarization has merged several named people, so that speaker's unnamed speech gets no name."""

type _Lane = tuple[int | None, str | None]
"""Speech that cannot overlap itself: a channel or, where turns are given, a speaker on a channel."""


class Span(Protocol):
    """A phrase, a turn, a line or a segment."""

    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...
    @property
    def channel(self) -> int | None: ...
    @property
    def speaker(self) -> str | None: ...


@dataclass(frozen=True, slots=True)
class Piece:
    """The part of one span of speech to which at most one line applies."""

    start: float
    end: float
    channel: int | None
    speaker: str | None
    """The line's name, or else the usual name of the span's speaker, or else the span's speaker."""
    span_index: int
    line_index: int | None


class SpanIndex:
    """Looks up spans, which must be sorted by start, by time."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._spans = spans
        self._starts = [span.start for span in spans]
        self._latest_ends = list(accumulate((span.end for span in spans), max))

    def find_overlaps(self, query: Span) -> Iterator[tuple[int, float]]:
        """Yield the index of each span that touches `query` on its channel, and the seconds of overlap."""
        for index in range(bisect_left(self._latest_ends, query.start), bisect_right(self._starts, query.end)):
            span = self._spans[index]
            overlap = compute_overlap(span, query)
            if overlap >= 0 and (None in (span.channel, query.channel) or span.channel == query.channel):
                yield index, overlap


def compute_overlap(first: Span, second: Span) -> float:
    """The seconds that two spans share, or minus the gap between them."""
    return min(first.end, second.end) - max(first.start, second.start)


def align_lines(lines: Sequence[Turn], spans: Sequence[Span], *, by_speaker: bool) -> list[Piece]:
    """Divide the speech among the lines.

    Args:
        lines: the transcript, sorted by start.
        spans: the phrases or the user's turns, sorted by start.
        by_speaker: whether the spans' speakers are certain and may overlap, as those of turns do.

    Returns:
        Pieces that cover every span exactly, in the order of `spans`.
    """
    lanes: list[_Lane] = [(span.channel, span.speaker if by_speaker else None) for span in spans]
    span_lines = defaultdict(list)
    for line_index, span_indices in enumerate(_match_lines(lines, spans, lanes)):
        for span_index in span_indices:
            span_lines[span_index].append(line_index)
    pieces = [
        Piece(start, end, span.channel, span.speaker, span_index, line_index)
        for span_index, span in enumerate(spans)
        for start, end, line_index in _partition_span(span, lines, span_lines[span_index])
    ]
    return _assign_names(_share_unnamed_lines(pieces, lines, lanes), lines, by_speaker)


def _match_lines(lines: Sequence[Turn], spans: Sequence[Span], lanes: Sequence[_Lane]) -> Iterator[list[int]]:
    """Yield each line's span indices, all from one lane: that of its name, or the one that best matches its times."""
    index = SpanIndex(spans)
    line_matches: list[dict[_Lane, tuple[float, list[int]]]] = []
    name_lanes: dict[str | None, Counter[_Lane]] = defaultdict(Counter)
    for line in lines:
        lane_overlaps: dict[_Lane, dict[int, float]] = defaultdict(dict)
        for span_index, overlap in index.find_overlaps(line):
            lane_overlaps[lanes[span_index]][span_index] = overlap
        matches = {lane: _score_match(line, spans, overlaps) for lane, overlaps in lane_overlaps.items()}
        line_matches.append(matches)
        if matches and line.speaker:
            name_lanes[line.speaker][max(matches, key=matches.__getitem__)] += round(1000 * (line.end - line.start))
    for line, matches in zip(lines, line_matches, strict=True):
        score, span_indices = max(matches.values(), default=(0.0, []))
        for usual_lane, _ in name_lanes[line.speaker].most_common(1):
            if usual_lane in matches:
                span_indices = matches[usual_lane][1]
            elif score < _MIN_MATCH:
                span_indices = []
        yield span_indices


def _score_match(line: Turn, spans: Sequence[Span], overlaps: dict[int, float]) -> tuple[float, list[int]]:
    """The intersection over union of a line and one lane's spans, and the indices of those spans without slivers."""
    longest = max(overlaps.values())
    durations = {
        index: duration
        for index, overlap in overlaps.items()
        if overlap >= min(longest, _MAX_SLIVER_SECONDS, (duration := spans[index].end - spans[index].start) / 2)
    }
    intersection = sum(overlaps[index] for index in durations)
    union = line.end - line.start + sum(durations.values()) - intersection
    return intersection / max(union, 1e-9), list(durations)


def _partition_span(span: Span, lines: Sequence[Turn], indices: Sequence[int]) -> list[tuple[float, float, int | None]]:
    """Cut a span into (start, end, line index). Where lines overlap, the one that started last applies."""
    times = {
        min(max(time, span.start), span.end) for index in indices for time in (lines[index].start, lines[index].end)
    }
    waiting = list(reversed(indices))
    active: list[tuple[float, float, int]] = []
    intervals: list[tuple[float, float, int | None]] = []
    for start, end in pairwise(sorted({span.start, span.end, *times})):
        while waiting and lines[waiting[-1]].start <= start:
            index = waiting.pop()
            heapq.heappush(active, (-lines[index].start, lines[index].end, index))
        while active and active[0][1] <= start:
            heapq.heappop(active)
        intervals.append((start, end, active[0][2] if active else None))
    starts: list[tuple[float, int | None]] = []
    for start, end, line_index in intervals:
        is_short_gap = line_index is None and end - start <= _MAX_UNCOVERED_SECONDS
        if not is_short_gap and not (starts and starts[-1][1] == line_index):
            starts.append((start if starts else span.start, line_index))
    starts = starts or [(span.start, None)]
    return [(start, end, line_index) for (start, line_index), (end, _) in pairwise([*starts, (span.end, None)])]


def _share_unnamed_lines(pieces: list[Piece], lines: Sequence[Turn], lanes: Sequence[_Lane]) -> list[Piece]:
    """Extend an unnamed line to speech of another lane that has no line, where the two lanes speak in sequence."""
    line_pieces = defaultdict(list)
    for piece in pieces:
        line_pieces[piece.line_index].append(piece)
    index = SpanIndex(lines)

    def find_line(piece: Piece) -> int | None:
        duration = piece.end - piece.start
        for line_index, overlap in index.find_overlaps(piece):
            line = lines[line_index]
            minimum = max(duration / 2, _MIN_SHARED_SECONDS, _MIN_SHARED_FRACTION * (line.end - line.start))
            simultaneous = sum(max(compute_overlap(piece, other), 0) for other in line_pieces[line_index])
            if not line.speaker and overlap >= minimum and simultaneous < duration / 2:
                return line_index
        return None

    if len(set(lanes)) < 2:
        return pieces
    return [replace(piece, line_index=find_line(piece)) if piece.line_index is None else piece for piece in pieces]


def _assign_names(pieces: Sequence[Piece], lines: Sequence[Turn], by_speaker: bool) -> list[Piece]:
    names = [None if piece.line_index is None else lines[piece.line_index].speaker for piece in pieces]
    track_durations: dict[_Lane, list[tuple[str | None, float]]] = defaultdict(list)
    for piece, name in zip(pieces, names, strict=True):
        if name:
            track_durations[piece.channel, piece.speaker].append((name, piece.end - piece.start))
    usual_names: dict[_Lane, str | None] = {}
    for (channel, speaker), durations in track_durations.items():
        usual_name = select_longest(durations)
        usual_seconds = sum(seconds for name, seconds in durations if name == usual_name)
        is_ambiguous = usual_seconds < _MIN_USUAL_NAME_SHARE * sum(seconds for _, seconds in durations)
        is_diarized = channel is None and not by_speaker
        usual_names[channel, speaker] = None if is_diarized and is_ambiguous else usual_name
    return [
        replace(piece, speaker=name or usual_names.get((piece.channel, piece.speaker), piece.speaker))
        for piece, name in zip(pieces, names, strict=True)
    ]


def select_longest(durations: Iterable[tuple[str | None, float]]) -> str | None:
    """The name with the most seconds in total, among pairs of a name and seconds."""
    totals: dict[str | None, float] = defaultdict(float)
    for name, seconds in durations:
        totals[name] += seconds
    return max(totals, key=totals.__getitem__, default=None)


def name_spans(pieces: Sequence[Piece]) -> list[str | None]:
    """For each span that `pieces` were cut from, the speaker who has most of its time."""
    durations = defaultdict(list)
    for piece in pieces:
        durations[piece.span_index].append((piece.speaker, piece.end - piece.start))
    return [select_longest(span_durations) for span_durations in durations.values()]


def select_unmatched_lines(lines: Sequence[Turn], pieces: Sequence[Piece]) -> Iterator[Turn]:
    """Yield the lines that no piece has, each on the channel of its speaker's speech, so that it adds no speaker."""
    matched_indices = {piece.line_index for piece in pieces}
    speaker_channels = {piece.speaker: piece.channel for piece in pieces}
    is_mixed = all(channel is None for channel in speaker_channels.values())
    for index, line in enumerate(lines):
        if index not in matched_indices:
            yield replace(line, channel=None if is_mixed else speaker_channels.get(line.speaker, line.channel))
