"""Whether explanations are faithful, for docs/timelines.md.

python benchmarks/explanations.py CORPORA
"""

import argparse
from pathlib import Path

import numpy as np
from common import check_clips

import vocaps
from vocaps.audio import SAMPLE_RATE
from vocaps.corpus import Clip


def faithfulness(model: vocaps.Model, clips: list[Clip]) -> str:
    """Cut out a quarter of the moments: those with the most evidence, or as many runs placed at random."""
    random, drops = np.random.default_rng(0), []
    for clip in clips:
        samples = clip.read()
        found = model.explain((samples, SAMPLE_RATE))
        if not (emotion := found.prediction.emotion):
            continue
        marked, drop = found.evidence >= np.quantile(found.evidence, 0.75), []
        for chosen in (marked, np.roll(marked, random.integers(len(marked)))):
            kept = np.ones(len(samples), bool)
            for start, end in (found.spans[chosen] * SAMPLE_RATE).astype(int):
                kept[start:end] = False
            drop.append(
                found.prediction.confidence - model.predict((samples[kept], SAMPLE_RATE)).scores.get(emotion, 0)
            )
        drops.append(drop)
    by_marked, by_chance = np.mean(drops, axis=0)
    return f"explain, {len(drops)} clips: score lowered {by_marked:.3f} by marked moments, {by_chance:.3f} by random"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    model, clips = vocaps.load(), check_clips(parser.parse_args().corpora, "ravdess")
    print(faithfulness(model, [clip for clip in clips if clip.emotion in model.labels][::7]))


if __name__ == "__main__":
    main()
