"""What `vocaps train --init` gains on nEMO's held-out speakers from a few clips of its first four.

python benchmarks/fitting.py CORPORA
"""

import argparse
import random
import tempfile
import time
from pathlib import Path
from statistics import mean

import vocaps
from vocaps.corpus import Clip, load_corpus
from vocaps.formats.text import csv_line

DRAWS = 5


def manifest(path: Path, clips: list[Clip]) -> Path:
    path.write_text("file,emotion\n" + "".join(csv_line([str(clip.path.resolve()), clip.emotion]) for clip in clips))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    corpus = load_corpus(parser.parse_args().corpora / "nemo")
    shared = [label for label in corpus.labels if label in vocaps.load().labels]
    development = sorted({clip.speaker_id for clip in corpus.clips})[:4]
    few = [clip for clip in corpus.clips if clip.speaker_id in development]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        test = manifest(folder / "test.csv", [clip for clip in corpus.clips if clip.speaker_id not in development])
        before = vocaps.evaluate(test, folder, emotions=shared)["uar"]
        print(f"| none | {len(shared)} | {100 * before:.1f} | |", flush=True)
        for count in (5, 20):
            scores, seconds = [], []
            for seed in range(DRAWS):
                drawn = random.Random(seed).sample(few, len(few))
                chosen = [clip for label in shared for clip in [one for one in drawn if one.emotion == label][:count]]
                started = time.monotonic()
                model = vocaps.train(manifest(folder / "few.csv", chosen), folder / "fitted.onnx", init="shipped")
                seconds.append(time.monotonic() - started)
                scores.append(100 * vocaps.evaluate(test, folder, model=model, emotions=shared)["uar"])
            spread = f"{mean(scores):.1f} ({min(scores):.1f}-{max(scores):.1f})"
            print(f"| {count} | {len(shared)} | {spread} | {max(seconds):.0f} s |", flush=True)


if __name__ == "__main__":
    main()
