"""The figures of docs/timelines.md: speakers, baselines, changes and moments, on recordings joined from clips.

python benchmarks/conversations.py CORPORA [CORPUS...]
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import check_clips, print_table
from scipy.optimize import linear_sum_assignment
from stitching import Stitched, conversations, draw, grouped, monologues, one_emotion, stitch

import vocaps
from vocaps.audio import find_media
from vocaps.corpus import Clip
from vocaps.formats.turns import load_turns
from vocaps.parallel import ordered_map

RECORDINGS = 40
_CHANGE_WITHIN_SECONDS = 0.5


def percent(hits: Sequence[Sequence[bool]]) -> str:
    """The share of all hits, with a 95% interval from resampling the recordings."""
    sums = np.array([(sum(own), len(own)) for own in hits])
    draws = sums[np.random.default_rng(0).integers(len(sums), size=(1000, len(sums)))].sum(axis=1)
    low, high = np.percentile(100 * draws[:, 0] / draws[:, 1], (2.5, 97.5))
    return f"{100 * sums[:, 0].sum() / sums[:, 1].sum():.0f} ({low:.0f}-{high:.0f})"


def rightly_attributed(truth: Sequence[str], found: Sequence[str | None]) -> list[bool]:
    """Under the best one-to-one match of names. No name counts as wrong."""
    counts, people, names = Counter(zip(truth, found, strict=True)), sorted(set(truth)), sorted(set(found) - {None})
    table = np.array([[counts[person, name] for name in names] for person in people]).reshape(len(people), -1)
    matched = {(people[row], names[column]) for row, column in zip(*linear_sum_assignment(-table), strict=True)}
    return [pair in matched for pair in zip(truth, found, strict=True)]


def right(recording: Stitched, segments: Sequence[vocaps.Segment], neutral: bool) -> list[bool]:
    pairs = zip(recording.clips, recording.verdicts(segments, "emotion"), strict=True)
    return [clip.emotion == found for clip, found in pairs if (clip.emotion == "neutral") == neutral]


def changes(recording: Stitched, segments: Sequence[vocaps.Segment], field: str) -> tuple[list[bool], list[bool]]:
    """Whether each reported change of `field` is a true one, and whether each true one is reported."""

    def between(items: Sequence, spans: Sequence) -> list[float]:
        pairs = pairwise(zip(items, spans, strict=True))
        return [(one[1] + other[0]) / 2 for (a, one), (b, other) in pairs if getattr(a, field) != getattr(b, field)]

    def near(times: list[float], others: list[float]) -> list[bool]:
        return [any(abs(time - other) <= _CHANGE_WITHIN_SECONDS for other in others) for time in times]

    true, found = between(recording.clips, recording.spans), between(segments, [(s.start, s.end) for s in segments])
    return near(found, true), near(true, found)


def acted(model: vocaps.Model, clips: list[Clip]) -> dict[str, str]:
    def timelines(recordings: list[Stitched], **options: object) -> list[tuple[Stitched, list[vocaps.Segment]]]:
        return list(ordered_map(lambda one: (one, list(model.timeline(one.source, **options))), recordings))

    def speakers(found: list) -> str:
        return percent([rightly_attributed([c.speaker for c in r.clips], r.verdicts(s, "speaker")) for r, s in found])

    def streamed(recording: Stitched) -> tuple[Stitched, list[vocaps.Segment]]:
        stream = model.stream()
        return recording, stream.feed(recording.samples) + stream.finish()

    random, cells = np.random.default_rng(1), {}
    talks, steady, alone = (list(make(clips, RECORDINGS, random)) for make in (conversations, one_emotion, monologues))
    default, live = timelines(talks), list(ordered_map(streamed, talks))
    cells["clips given to the right speaker"] = speakers(default)
    cells["the same, live"] = speakers(live)
    for name, found in (("", default), (", live", live), (", no baseline", timelines(talks, baseline=False))):
        cells[f"neutral clips kept neutral{name}"] = percent([right(*pair, neutral=True) for pair in found])
        cells[f"emotional clips found{name}"] = percent([right(*pair, neutral=False) for pair in found])
    for name, baseline in (("", True), (", no baseline", False)):
        found = timelines(steady, baseline=baseline)
        cells[f"one emotion throughout: clips found{name}"] = percent([right(*pair, neutral=False) for pair in found])
    counts = [len({segment.speaker for segment in segments}) for _, segments in timelines(alone)]
    cells["one-speaker recordings that get one speaker"] = percent([[count == 1] for count in counts])
    for field in ("speaker", "emotion"):
        precision, recall = zip(*(changes(*pair, field) for pair in default), strict=True)
        cells[f"changes of {field}: precision"] = percent(precision)
        cells[f"changes of {field}: recall"] = percent(recall)
    cells["angry clips among `moments --top 10`"] = percent([hidden_anger(model, clips, random) for _ in range(4)])
    return cells


def hidden_anger(model: vocaps.Model, clips: list[Clip], random: np.random.Generator) -> list[bool]:
    """Five actors' recordings of twenty neutral clips, each with two angry ones."""
    speakers, ranked = list(grouped(clips, lambda clip: clip.speaker_id).values()), []
    for index in random.permutation(len(speakers))[:5]:
        own = grouped(speakers[index], lambda clip: clip.emotion)
        recording = stitch(draw(draw(own["neutral"], 20, random) + draw(own["anger"], 2, random), 22, random), random)
        for moment in model.timeline(recording.source).moments(10):
            shared = recording.spans[:, 1].clip(max=moment.end) - recording.spans[:, 0].clip(min=moment.start)
            ranked.append((moment.arousal, recording.clips[shared.argmax()], (index, shared.argmax())))
    found = {place for _, clip, place in sorted(ranked, key=lambda one: -one[0])[:10] if clip.emotion == "anger"}
    return [at < len(found) for at in range(10)]


def plain(model: vocaps.Model, clips: list[Clip]) -> str:
    random = np.random.default_rng(1)
    joined = [stitch(own, random) for own in grouped(clips, lambda clip: clip.speaker_id).values() if len(own) > 1]
    found = ordered_map(lambda recording: model.timeline(recording.source), joined)
    return percent([[s.emotion == "neutral" for s in own for _ in np.arange(s.start, s.end, 0.1)] for own in found])


def meetings(model: vocaps.Model, folder: Path) -> dict[str, str]:
    """Every 0.1 s in which exactly one person speaks."""
    attributed, commonest, sad = [], [], []
    for file in find_media([folder]):
        turns, segments = load_turns(folder / "turns.rttm", file).turns, model.timeline(file)
        truth, found = [], []
        for time in np.arange(0.05, segments.seconds, 0.1):
            if len(talking := {turn.speaker for turn in turns if turn.start <= time < turn.end}) == 1:
                truth += talking
                found.append(next((one.speaker for one in segments if one.start <= time < one.end), None))
        if truth:
            attributed.append(rightly_attributed(truth, found))
            commonest.append(rightly_attributed(truth, [name and "1" for name in found]))
        sad.append([one.emotion == "sadness" for one in segments for _ in np.arange(one.start, one.end, 0.1)])
    return {
        "single-speaker time given to the right speaker": percent(attributed),
        "the same, taking everyone for one speaker": percent(commonest),
        "speech time called sad": percent(sad),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("names", nargs="*", default=["ravdess", "nemo", "emotale"])
    arguments = parser.parse_args()
    model, corpora = vocaps.load(), arguments.corpora
    known = {name: [c for c in check_clips(corpora, name) if c.emotion in model.labels] for name in arguments.names}
    print_table({name: acted(model, clips) for name, clips in known.items()})
    for name in ("voices-check", "plain-check"):
        print(f"{name}, each speaker's clips joined: time called neutral:", plain(model, check_clips(corpora, name)))
    print("meetings:", meetings(model, corpora / "meetings"))


if __name__ == "__main__":
    main()
