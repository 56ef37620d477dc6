"""Joining clips into recordings whose speakers, emotions and times are known."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from vocaps import Segment
from vocaps.audio import SAMPLE_RATE
from vocaps.corpus import Clip


class Stitched(NamedTuple):
    clips: Sequence[Clip]
    samples: np.ndarray
    spans: np.ndarray
    """(clips, 2): each clip's start and end in seconds."""

    @property
    def source(self) -> tuple[np.ndarray, int]:
        return self.samples, SAMPLE_RATE

    def verdicts(self, segments: Sequence[Segment], field: str) -> list[str | None]:
        """For each clip, the emotion or speaker that the segments give most of its time."""
        found = []
        for start, end in self.spans:
            seconds = defaultdict(float, {None: 0.0})
            for segment in segments:
                seconds[getattr(segment, field)] += max(0, min(end, segment.end) - max(start, segment.start))
            found.append(max(seconds, key=seconds.get))
        return found


@cache
def trimmed(clip: Clip) -> np.ndarray:
    """The clip from its first to its last 20 ms within 35 dB of the loudest."""
    samples = clip.read()
    power = samples[: len(samples) // 320 * 320].reshape(-1, 320).var(axis=1)
    loud = np.flatnonzero(power > power.max() * 10**-3.5)
    return samples[loud[0] * 320 : (loud[-1] + 1) * 320]


def stitch(clips: Sequence[Clip], random: np.random.Generator, longest_pause: float = 0.6) -> Stitched:
    """The trimmed clips, each followed by a pause of faint noise."""
    gaps = [random.normal(0, 3e-5, round(random.uniform(0, longest_pause) * SAMPLE_RATE)) for _ in clips]
    pieces = [piece for clip, gap in zip(clips, gaps, strict=True) for piece in (trimmed(clip), gap)]
    edges = np.cumsum([0, *map(len, pieces)])[:-1] / SAMPLE_RATE
    return Stitched(clips, np.concatenate(pieces, dtype=np.float32), edges.reshape(-1, 2))


def grouped(clips: Iterable[Clip], key: Callable[[Clip], Hashable]) -> dict[Hashable, list[Clip]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[key(clip)].append(clip)
    return groups


def draw(clips: Sequence[Clip], count: int, random: np.random.Generator) -> list[Clip]:
    """Without repeats, as far as there are enough."""
    return [clips[at] for at in np.resize(random.permutation(len(clips)), count)]


def conversations(clips: Sequence[Clip], count: int, random: np.random.Generator) -> Iterator[Stitched]:
    """Two actors take turns, each with ten neutral clips and, somewhere among them, four in one emotion."""
    speakers = list(grouped(clips, lambda clip: clip.speaker_id).values())
    for _ in range(count):
        sides = []
        for index in random.permutation(len(speakers))[:2]:
            emotions = grouped(speakers[index], lambda clip: clip.emotion)
            neutral, at = draw(emotions.pop("neutral"), 10, random), random.integers(11)
            sides.append(neutral[:at] + draw(emotions[random.choice(sorted(emotions))], 4, random) + neutral[at:])
        yield stitch([clip for pair in zip(*sides, strict=True) for clip in pair], random)


def one_emotion(clips: Sequence[Clip], count: int, random: np.random.Generator) -> Iterator[Stitched]:
    """Eight clips of one actor, all in the same emotion."""
    emotional = (clip for clip in clips if clip.emotion != "neutral")
    groups = list(grouped(emotional, lambda clip: (clip.speaker_id, clip.emotion)).values())
    return (stitch(draw(groups[at], 8, random), random) for at in random.permutation(len(groups))[:count])


def monologues(clips: Sequence[Clip], count: int, random: np.random.Generator) -> Iterator[Stitched]:
    """Fourteen clips of one actor: by turns in any emotions, and half each in two of them."""
    speakers = list(grouped(clips, lambda clip: clip.speaker_id).values())
    for number in range(count):
        own = speakers[number // 2 % len(speakers)]
        two = random.permutation(sorted({clip.emotion for clip in own}))[:2]
        halves = [one for emotion in two for one in draw([clip for clip in own if clip.emotion == emotion], 7, random)]
        yield stitch(halves if number % 2 else draw(own, 14, random), random)
