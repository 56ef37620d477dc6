"""This checkout beside release 0.1.0, for docs/benchmarks.md. Run it on an idle machine.

git worktree add ../vocaps-0.1.0 e7c6ddd
python benchmarks/previous_release.py CORPORA ../vocaps-0.1.0
"""

import argparse
import timeit
from pathlib import Path

import numpy as np
from common import row
from timing import VOCAPS, call, reading, run, save

import vocaps
from vocaps.audio import SAMPLE_RATE


def network_milliseconds(model: vocaps.Model, speech: np.ndarray) -> float:
    """Per second of speech, on one core."""
    seconds = min(timeit.repeat(lambda: model.classifier.infer(speech), number=20, repeat=10)) / 20
    return 1000 * seconds * SAMPLE_RATE / len(speech)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("previous", type=Path)
    parser.add_argument("--work", type=Path, default=Path("runs/previous-release"))
    arguments = parser.parse_args()
    corpora, work, source = arguments.corpora, arguments.work, arguments.previous / "src"
    old_model, previous = source / "vocaps/weights/emotion.onnx", ["env", f"PYTHONPATH={source}", *VOCAPS]

    speech = reading(corpora, 3.52)
    transfer = [work / "transfer-0.1.0.onnx", work / "transfer.onnx"]
    work.mkdir(parents=True, exist_ok=True)
    for command, path in zip((previous, VOCAPS), transfer, strict=True):
        if not path.exists():
            run(*command, "train", corpora / "emodb", "--out", path)
    for name, paths in (("the shipped network", (old_model, None)), ("a transfer network", transfer)):
        row(name, *(f"{network_milliseconds(vocaps.load(path), speech):.2f} ms per second of speech" for path in paths))

    clip, talk = save(work / "clip.wav", speech), save(work / "call.wav", call(corpora, 600))
    for name, repeats, *command in (
        ("the first label", 9, "predict", clip),
        ("timeline, a ten-minute call", 2, "timeline", talk),
    ):
        times = [[run(*release, *command).seconds for release in (previous, VOCAPS)] for _ in range(repeats)]
        row(name, *(f"{seconds:.2f} s" for seconds in np.min(times, axis=0)))


if __name__ == "__main__":
    main()
