"""A recording's timeline, and the other views of its analysis: overall answer, summary and moments."""

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vocaps import audio
from vocaps.errors import VocapsError, require_extra
from vocaps.formats.turns import close_open_ends
from vocaps.inference.alignment import Piece, Span, align_lines, name_spans, select_longest, select_unmatched_lines
from vocaps.inference.classifier import Classifier
from vocaps.inference.moments import check_ranking, rank, stretches
from vocaps.inference.phrases import Phrase, pool, weighted_mean
from vocaps.inference.smoothing import overall_prediction, run_values, smooth
from vocaps.inference.transcripts import Part, divide_segments, joined, sentences, with_texts
from vocaps.inference.turns import select_within
from vocaps.results import UNSURE, Prediction, Segment, Summary, Turn

if TYPE_CHECKING:
    import pandas

_TRANSCRIPT_GRACE_SECONDS = 30.0  # Whisper may put a last line anywhere in its last window.


class _Group(NamedTuple):
    """The phrases behind one segment, and the turn or line that was given for it, if any."""

    phrases: list[Phrase]
    given: Turn | None = None
    run: list[Phrase] | None = None
    """If the segment is a part of a run, that run, whose emotion and scores it keeps."""


class Timeline(Sequence[Segment]):
    """A recording's segments, in order of start. It holds no audio."""

    def __init__(
        self,
        classifier: Classifier,
        recording: audio.Recording,
        phrases: list[Phrase],
        turns: Sequence[Turn] | None,
        min_confidence: float,
        warnings: Sequence[str] = (),
    ) -> None:
        self.file, self.labels = recording.name, classifier.labels
        self.seconds = recording.seconds
        """The recording's duration."""
        self.warnings = (*recording.warnings, *warnings)
        """Audio, turns or transcript lines that were lost or skipped."""
        self._classifier, self._phrases, self._min_confidence = classifier, phrases, min_confidence
        self._runs = smooth(classifier, phrases)
        self._has_turns = turns is not None
        self._summary_groups = [_Group(run) for run in self._runs]
        self._names: dict[int, str | None] = {}
        """A transcript's name for each phrase, by the phrase's `id`."""
        self._lines = [turn for turn in turns or () if turn.text]
        if turns is None:
            self._fill([_Group(run) for run in self._runs])
        else:
            by_turn = _grouped(phrases, lambda phrase: phrase.turn)
            self._fill([_Group(by_turn[index], turn) for index, turn in enumerate(turns)])

    def __len__(self) -> int:
        return len(self._segments)

    def __getitem__(self, index: Any) -> Any:
        return self._segments[index]

    def __repr__(self) -> str:
        return f"<Timeline of {self.file or 'a recording'}: {len(self)} segments in {self.seconds:.1f} s>"

    def with_transcript(self, lines: Sequence[Turn], warnings: Sequence[str] = ()) -> Timeline:
        """This timeline with a transcript's words and names. No emotion and no moment changes.

        A segment is cut where the line changes, unless it is a given turn. A line without speech becomes a segment
        without an emotion.

        Args:
            lines: the transcript.
            warnings: from reading the transcript.

        Raises:
            AudioError: most lines lie after the end of the recording.
        """
        lines = close_open_ends(lines, self.seconds)
        indices, skip_warnings = select_within(lines, self.seconds, "line of the transcript", _TRANSCRIPT_GRACE_SECONDS)
        lines = sorted((lines[index] for index in indices), key=lambda line: (line.start, line.end))
        spans: Sequence[Span] = self._segments if self._has_turns else self._phrases
        pieces = align_lines(lines, spans, by_speaker=self._has_turns)
        span_names = name_spans(pieces)
        aligned = copy.copy(self)
        vars(aligned).pop("prediction", None)
        if self._has_turns:
            segment_parts = divide_segments(pieces, range(len(spans)), lines)
            aligned._names = {id(phrase): span_names[phrase.turn or 0] for phrase in self._phrases}
            texts = [joined([part.text for part in parts]) for parts in segment_parts]
            groups = [
                _Group(group.phrases, Turn(turn.start, turn.end, name, turn.channel, text))
                for group, turn, name, text in zip(self._groups, spans, span_names, texts, strict=True)
            ]
        else:
            run_indices = {id(phrase): index for index, run in enumerate(self._runs) for phrase in run}
            segment_parts = divide_segments(pieces, [run_indices[id(phrase)] for phrase in self._phrases], lines)
            aligned._names = dict(zip(map(id, self._phrases), span_names, strict=True))
            groups = [group for pair in zip(self._runs, segment_parts, strict=True) for group in self._cut_run(*pair)]
            aligned._summary_groups = groups
        aligned._lines = sorted(
            (part.to_turn() for parts in segment_parts for part in parts if part.text), key=lambda line: line.start
        )
        aligned.warnings = (*self.warnings, *warnings, *skip_warnings, *_check_coverage(pieces))
        groups = groups + [_Group([], line) for line in select_unmatched_lines(lines, pieces)]
        aligned._fill(sorted(groups, key=lambda group: aligned._get_turn(group).start))
        return aligned

    def _cut_run(self, run: list[Phrase], parts: Sequence[Part]) -> Iterator[_Group]:
        """Each part lasts until the next one starts, so that together they cover the same time as the run."""
        turns = [part.to_turn() for part in parts]
        ends = [*(turn.start for turn in turns[1:]), run[-1].end]
        for part, turn, end in zip(parts, turns, ends, strict=True):
            phrases = [self._phrases[index] for index in dict.fromkeys(piece.span_index for piece in part.pieces)]
            yield _Group(phrases, replace(turn, end=end), run)

    def with_text(self, lines: Sequence[Turn]) -> Timeline:
        """This timeline with the text of each of its `phrases()`.

        No emotion changes. A long segment, unless it was given, is cut into sentences with their own ratings.
        """
        said, parts = {id(phrase): line.text for phrase, line in zip(self._phrases, lines, strict=True)}, []
        for group, segment in zip(self._groups, self._segments, strict=True):
            texts = [said[id(phrase)] for phrase in group.phrases]
            if group.given:
                parts.append((group, replace(segment, text=joined(texts) or segment.text)))
                continue
            for span in sentences(group.phrases, texts):
                part = _Group(group.phrases[span], run=group.phrases)
                parts.append((part, replace(self._segment(part), text=joined(texts[span]))))
        parts.sort(key=lambda part: part[1].start)
        worded = copy.copy(self)
        worded._groups, worded._segments = [group for group, _ in parts], [segment for _, segment in parts]
        worded._lines = list(lines)
        return worded

    @cached_property
    def prediction(self) -> Prediction:
        """The overall answer."""
        return overall_prediction(
            self._classifier, self._phrases, self._min_confidence, self.seconds, self.file, self.warnings
        )

    def summary(self) -> list[Summary]:
        """The seconds in each emotion, for each channel and speaker. Changes within a given turn count."""
        tracks = _grouped(self._summary_groups, self._get_track)
        silent = {(one.channel, one.speaker) for one in self if one.speaker} - set(tracks)
        order = sorted({*tracks, *silent} or {(None, None)}, key=_track_order)
        return [self._summary(channel, speaker, tracks[channel, speaker]) for channel, speaker in order]

    def moments(self, top: int = 10, by: str = "arousal") -> list[Segment]:
        """The `top` stretches of at most 10 s, by a rating or by an emotion's score, as `rank` orders them."""
        check_ranking(self._classifier, top, by)
        found = rank((self._segment(_Group(stretch)) for stretch in stretches(self._runs)), top, by)
        return with_texts(found, self._lines)

    def phrases(self) -> list[Segment]:
        """The pieces of a few seconds that segments are made of, without smoothing: what a curve is drawn from."""
        return [self._segment(_Group([phrase])) for phrase in self._phrases]

    @property
    def embeddings(self) -> np.ndarray:
        """(segments, width), from `model.timeline(source, embeddings=True)`. A segment without speech has NaNs."""
        if not self._phrases:
            return np.full((len(self), 0), np.nan, np.float32)
        if "embedding" not in self._phrases[0].named:
            raise VocapsError("this timeline keeps no embeddings: ask for them with embeddings=True")
        rows = np.full((len(self), len(self._phrases[0].named["embedding"])), np.nan, np.float32)
        for row, (phrases, *_) in zip(rows, self._groups, strict=True):
            if phrases:
                row[:] = weighted_mean(phrases, [phrase.named["embedding"] for phrase in phrases])
        return rows

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each segment, with a column for each label's score."""
        require_extra("tables", "to_pandas")
        from vocaps.formats.frames import data_frame

        return data_frame(Segment, self, self.labels)

    def _fill(self, groups: list[_Group]) -> None:
        # With nothing else to carry them, the warnings get a segment of their own.
        self._groups = groups or [_Group([], Turn(0.0, self.seconds))] * bool(self.warnings)
        self._segments = [self._segment(group) for group in self._groups]

    def _get_turn(self, group: _Group) -> Turn:
        """A group's times, channel, speaker and text."""
        phrases = group.phrases
        turn = group.given or Turn(phrases[0].start, phrases[-1].end, None, phrases[0].channel)
        if turn.speaker or not phrases:
            return turn
        names = ((self._names.get(id(phrase), phrase.speaker), phrase.end - phrase.start) for phrase in phrases)
        return Turn(turn.start, turn.end, select_longest(names), turn.channel, turn.text)

    def _get_track(self, group: _Group) -> tuple[int | None, str | None]:
        turn = self._get_turn(group)
        return turn.channel, turn.speaker

    def _segment(self, group: _Group) -> Segment:
        phrases, given, run = group
        values = pool(self._classifier, phrases) if given and not run else run_values(self._classifier, phrases)
        if run and values is not None:
            label_count = len(self.labels)
            values[:label_count] = run_values(self._classifier, run)[:label_count]
        turn = self._get_turn(group)
        answer = self._classifier.answer(values, self._min_confidence)
        return Segment(
            self.file,
            turn.channel,
            turn.speaker,
            turn.start,
            turn.end,
            **answer,
            text=turn.text,
            warnings=self.warnings,
        )

    def _summary(self, channel: int | None, speaker: str | None, groups: list[_Group]) -> Summary:
        seconds = dict.fromkeys(self.labels + [UNSURE] * (self._min_confidence > 0), 0.0)
        segments = [self._segment(group) for group in groups]
        for segment in segments if self.labels else ():
            seconds[segment.emotion or UNSURE] += segment.end - segment.start
        phrases = {id(phrase): phrase for group in groups for phrase in group.phrases}
        overall = self._classifier.answer(pool(self._classifier, list(phrases.values())), 0)
        ratings = {name: overall.get(name) for name in self._classifier.ratings}
        emotion = max(seconds, key=seconds.__getitem__) if groups and self.labels else None
        speech = sum((segment.end - segment.start for segment in segments), 0.0)
        return Summary(self.file, channel, speaker, speech, emotion, seconds, **ratings, warnings=self.warnings)


def _check_coverage(pieces: Sequence[Piece]) -> list[str]:
    """A warning if most of the speech has no line."""
    total = sum(piece.end - piece.start for piece in pieces)
    uncovered = sum(piece.end - piece.start for piece in pieces if piece.line_index is None)
    return [f"the transcript has no line for {uncovered / total:.0%} of the speech"] if 2 * uncovered > total else []


def _grouped(items: Iterable[Any], key: Callable[[Any], Hashable]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _track_order(track: tuple[int | None, str | None]) -> tuple[int, int, str]:
    channel, speaker = track[0] or 0, track[1] or ""
    return channel, len(speaker) * speaker.isdecimal(), speaker
