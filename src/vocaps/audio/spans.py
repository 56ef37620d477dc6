"""Taking the whole of a recording, or spans of it, in one pass."""

import logging
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from vocaps.audio.convert import SAMPLE_RATE
from vocaps.audio.recording import Block, Recording
from vocaps.audio.source import Source
from vocaps.errors import TooLongError

type Span = tuple[float | None, float | None]
"""Start and end in seconds. None is the recording's own."""

_MAX_GAP_SECONDS = 3600


def read(source: Source, max_seconds: float = math.inf) -> np.ndarray:
    """The whole recording as 16 kHz mono float32, with zeros in its gaps. What was lost is logged."""
    recording = Recording(source, max_seconds=max_seconds)
    samples = dict(read_spans(recording, [(None, None)])).get(0, np.zeros(0, np.float32))
    for warning in recording.warnings:
        logging.getLogger("vocaps").warning("%s: warning: %s", recording.name or "a recording", warning)
    return samples


def count_channels(source: Source) -> int:
    """The number of channels at the start of the recording. Only its first block is decoded."""
    return len(next(iter(Recording(source, mix=False, keep_crosstalk=True))).samples)


def read_spans(
    blocks: Iterable[Block], spans: Sequence[Span], max_seconds: float = math.inf
) -> Iterator[tuple[int, np.ndarray]]:
    """`read_channel_spans` for a mixed recording, with one-dimensional samples."""
    return ((index, samples) for index, (samples,) in read_channel_spans(blocks, spans, max_seconds))


def read_channel_spans(
    blocks: Iterable[Block], spans: Sequence[Span], max_seconds: float = math.inf
) -> Iterator[tuple[int, np.ndarray]]:
    """(index, samples shaped (channels, samples)) for each span as it is completed, with zeros in its gaps. See `cut`.

    Raises:
        TooLongError: a span is longer than `max_seconds`, or its gaps add up to more than an hour.
    """
    held = defaultdict(list)
    for index, block, last in cut(blocks, spans):
        first = position(spans[index][0])
        held[index].append(block)
        if (length := block.start + block.samples.shape[1] - first) > max_seconds * SAMPLE_RATE:
            raise TooLongError(f"longer than the limit of {max_seconds:g} s for a clip: give start and end times")
        if last:
            yield index, _joined(held.pop(index), first, length)


def cut(blocks: Iterable[Block], spans: Sequence[Span]) -> Iterator[tuple[int, Block, bool]]:
    """Divide one pass over `blocks` among `spans`, which may overlap.

    Yields (index of the span, its next block, whether that is its last). A span that ends in a gap
    gets an empty block at its end. One that starts after the recording ends yields nothing.
    """
    firsts = [position(start) for start, _ in spans]
    stops = [sys.maxsize if end is None else max(position(end), position(start)) for start, end in spans]
    waiting = sorted(range(len(spans)), key=firsts.__getitem__, reverse=True)
    active: list[int] = []
    for start, samples in blocks:
        after = start + samples.shape[1]
        while waiting and firsts[waiting[-1]] < after:
            active.append(waiting.pop())
        for index in active:
            first, stop = max(firsts[index] - start, 0), max(stops[index] - start, 0)
            yield index, Block(min(start + first, stops[index]), samples[:, first:stop]), stops[index] <= after
        active = [index for index in active if stops[index] > after]
    for index in active:
        yield index, Block(after, samples[:, :0]), True


def position(seconds: float | None) -> int:
    """The sample at a time."""
    return round(min(max(seconds or 0, 0) * SAMPLE_RATE, sys.maxsize))


def _joined(blocks: list[Block], first: int, length: int) -> np.ndarray:
    if (missing := (length - sum(block.samples.shape[1] for block in blocks)) / SAMPLE_RATE) > _MAX_GAP_SECONDS:
        raise TooLongError(f"the recording has {missing / 3600:.1f} hours of gaps, and at most one hour is filled in")
    joined = np.zeros((max(len(block.samples) for block in blocks), length), np.float32)
    for start, samples in blocks:
        joined[: len(samples), start - first :][:, : samples.shape[1]] = samples
    return joined
