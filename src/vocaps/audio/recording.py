"""A recording as blocks of 16 kHz samples, placed on the clock that a player shows."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np

from vocaps.audio.convert import SAMPLE_RATE, Chunk, Converter
from vocaps.audio.crosstalk import remove_crosstalk
from vocaps.audio.decoding.losses import Losses
from vocaps.audio.source import Source, open_source, source_name
from vocaps.errors import AudioError, TooLongError

_MAX_FILLED_SECONDS = 2.0


class Block(NamedTuple):
    start: int
    """The first sample's position on the recording's clock. After a long gap it lies past the last block's end."""
    samples: np.ndarray
    """16 kHz float32, shaped (channels, samples)."""


class Recording:
    """Iterating gives the recording's blocks, with one channel if `mix`. Short gaps are filled with zeros.

    Channels that are kept apart lose what leaks from one into another, unless `keep_crosstalk`.
    The decoded chunks pass through `observe` before they are mixed or resampled.

    Raises:
        AudioError: the source is missing, undecodable or past a limit.
    """

    def __init__(
        self,
        source: Source,
        *,
        mix: bool = True,
        keep_crosstalk: bool = False,
        max_seconds: float = math.inf,
        observe: Callable[[Iterable[Chunk]], Iterable[Chunk]] = iter,
    ) -> None:
        self._keep_crosstalk = keep_crosstalk
        self._source, self._max_seconds = source, max_seconds
        self._observe = observe
        self.mix = mix
        self.name = source_name(source)
        self.warnings: list[str] = []
        """Audio that was lost, skipped or left on another track. Complete once the recording is read."""
        self.seconds = 0.0
        """How far it has been read, gaps included."""

    def __iter__(self) -> Iterator[Block]:
        return self._blocks() if self.mix or self._keep_crosstalk else starmap(Block, remove_crosstalk(self._blocks()))

    def _blocks(self) -> Iterator[Block]:
        losses = Losses()
        self.warnings.clear()
        try:
            for block in _converted(self._observe(open_source(self._source, losses)), self.mix):
                self.seconds = (block.start + block.samples.shape[1]) / SAMPLE_RATE
                if self.seconds > self._max_seconds:
                    raise TooLongError(f"the recording is longer than the limit of {self._max_seconds:g} s")
                yield block
        finally:
            self.warnings += losses.sentences()


def _converted(chunks: Iterable[Chunk], mix: bool) -> Iterator[Block]:
    converter, shape = None, None
    position, fed = 0, 0.0

    def placed(samples: np.ndarray) -> Block:
        nonlocal position
        position += samples.shape[1]
        return Block(position - samples.shape[1], samples)

    for start, samples, rate in chunks:
        jump = start - fed > _MAX_FILLED_SECONDS
        if converter is None or jump or shape != (rate, len(samples)):
            if converter is not None:
                yield placed(converter.finish())
            converter, shape = Converter(rate, len(samples), mix=mix), (rate, len(samples))
        if jump:
            position, fed = round(start * SAMPLE_RATE), start
        elif (missing := round((start - fed) * rate)) > 0:
            samples = np.concatenate([np.zeros((len(samples), missing), np.float32), samples], axis=1)
        fed += samples.shape[1] / rate
        yield placed(converter.convert(samples))
    if converter is None:
        raise AudioError("the recording is empty: it holds no samples")
    yield placed(converter.finish())
