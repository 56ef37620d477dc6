"""A recording's sound as the viewer plays it: compressed clips, each placed on the recording's clock."""

import base64
import io
from collections.abc import Sequence
from typing import Any

from vocaps.audio import Source
from vocaps.audio.encode import WEBM_TYPE, encode_recording, encode_spans

_BYTES_PER_SECOND = 2900
_BYTES_PER_CLIP = 1200


def size(seconds: float) -> float:
    """About how many bytes a clip of this length adds to a page, as base64."""
    return _BYTES_PER_CLIP + _BYTES_PER_SECOND * seconds


def whole(source: Source, jobs: int = 1) -> list[dict[str, Any]]:
    file = io.BytesIO()
    seconds = encode_recording(source, file, jobs)
    return [_clip(0, seconds, file.getvalue())]


def parts(source: Source, spans: Sequence[tuple[float, float]]) -> list[dict[str, Any]]:
    """A clip for each stretch of `spans`, in order. Spans that overlap share one."""
    joined: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return [_clip(*joined[index], content) for index, content in sorted(encode_spans(source, joined, "webm"))]


def _clip(start: float, end: float, content: bytes) -> dict[str, Any]:
    return {"start": start, "end": end, "type": WEBM_TYPE, "data": base64.b64encode(content).decode()}
