"""A recording's results as the viewer takes them."""

import heapq
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vocaps.inference.timeline import Timeline
from vocaps.results import RATINGS, Segment
from vocaps.viewer.downloads import downloads

TOP_MOMENTS = 10
_SCORES_SHOWN = 8


def describe(timeline: Timeline, name: str) -> dict[str, Any]:
    """Everything but the sound, as JSON values. `name` takes the place of the file's path."""
    overall = replace(timeline.prediction, file=name)
    segments = [replace(segment, file=name) for segment in timeline]
    summary = [replace(one, file=name) for one in timeline.summary()]
    phrases = timeline.phrases()
    curve = [_only(phrase, "channel", "speaker", "start", "end", "arousal") for phrase in phrases]
    return {
        "file": name,
        "duration": round(timeline.seconds, 3),
        "warnings": list(timeline.warnings),
        "overall": overall.as_dict(),
        "summary": [_only(one, "channel", "speaker", "speech", "seconds", "arousal") for one in summary],
        "segments": [_drawn(segment) for segment in segments],
        "moments": [_drawn(moment) for moment in _moments(timeline, phrases)],
        "curve": None if overall.arousal is None else curve,
        "downloads": downloads(timeline.labels, overall, segments, summary),
    }


def _moments(timeline: Timeline, phrases: Sequence[Segment]) -> list[Segment]:
    """The top moments by arousal, and those of each emotion that was heard, in order of start."""
    found = timeline.moments(TOP_MOMENTS, "arousal") if timeline.prediction.arousal is not None else []
    for label in {phrase.emotion for phrase in phrases} & (set(timeline.labels) - {"neutral", *RATINGS}):
        found += [moment for moment in timeline.moments(TOP_MOMENTS, str(label)) if moment.emotion == label]
    unique = {(moment.start, moment.channel or 0, moment.speaker or ""): moment for moment in found}
    return [unique[key] for key in sorted(unique)]


def _drawn(segment: Segment) -> dict[str, Any]:
    fields = {name: value for name, value in segment.as_dict().items() if name not in ("file", "warnings")}
    likeliest = heapq.nlargest(_SCORES_SHOWN, segment.scores, key=segment.scores.__getitem__)
    return fields | {"scores": {label: round(segment.scores[label], 3) for label in likeliest}}


def _only(result: Any, *names: str) -> dict[str, Any]:
    fields = result.as_dict()
    return {name: fields[name] for name in names}
