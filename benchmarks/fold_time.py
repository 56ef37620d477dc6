"""One `capsnet-full` fold of the paper protocol, against plain eager float32 PyTorch. Run it on an idle machine.

python benchmarks/fold_time.py CORPORA
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch
from papers import FOUR
from torch import nn

import vocaps
from vocaps.augment.paper import with_augmented_copies
from vocaps.corpus import load_corpus
from vocaps.nets.heads import GridCapsules
from vocaps.training.examples import prepare
from vocaps.training.recipes import RECIPES

TRAINING_FILES, TIMED_STEPS = 1757, 25


def plain_seconds(dropout: float) -> float:
    """The paper's layers as one would first write them, timed on some steps and scaled to a fold's."""
    layers = [
        nn.Conv2d(1, 64, 3, 2, 1),
        nn.ReLU(),
        nn.Dropout(dropout),
        nn.Conv2d(64, 16, 2, 2),
        nn.ReLU(),
        nn.Dropout(dropout),
    ]
    for _ in range(3):
        pad = nn.ZeroPad2d((0, 1, 0, 1))
        layers += [pad, nn.Conv2d(16, 16, 2, 2), nn.ReLU(), nn.Dropout(dropout), pad, nn.MaxPool2d(2, 1)]
    network = nn.Sequential(*layers, nn.Conv2d(16, 256, 9, 2, 4), head := GridCapsules(5, 160, 8, 4, False))
    schedule, optimiser = RECIPES["capsnet-full"].schedule, torch.optim.AdamW(network.parameters())
    images, times = torch.randn(schedule.batch_size, 1, 296, 296), []
    for _ in range(TIMED_STEPS + 1):
        optimiser.zero_grad()
        head.loss(network(images).activations, torch.eye(4)[0]).backward()
        optimiser.step()
        times.append(time.perf_counter())
    return (times[-1] - times[0]) / TIMED_STEPS * schedule.epochs * (TRAINING_FILES // schedule.batch_size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    emodb = parser.parse_args().corpora / "emodb"
    prepare(with_augmented_copies(load_corpus(emodb, emotions=FOUR).clips), RECIPES["capsnet-full"].features)
    with tempfile.TemporaryDirectory() as out:
        report = vocaps.evaluate(emodb, out, recipe="capsnet-full", protocol="paper", only_fold=1, device="cpu")
    print(f"A fold, with export and calibration: {report['training_seconds'][0]:.0f} s, UAR {report['uar']:.2%}")
    for dropout in (0.5, 0):
        print(f"Plain eager float32 with dropout {dropout}, training alone: {plain_seconds(dropout):.0f} s")


if __name__ == "__main__":
    main()
