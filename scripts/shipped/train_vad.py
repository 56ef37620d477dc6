"""Train the speech detector that ships in the package, going on from that of release 0.1.0.

python scripts/shipped/train_vad.py CORPORA
"""

from collections.abc import Iterator

import command
import data
import numpy as np
import onnxscript.optimizer
import torch
from scenes import Scenes
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from vad_network import SpeechDetector, add_silence_input
from vad_scenes import DetectionScenes

from vocaps import audio
from vocaps.files import atomic_write
from vocaps.training.graph import trace
from vocaps.training.loop import Objective, Schedule, fit

SCHEDULE, STEPS_PER_EPOCH = Schedule(12, 48, 1e-3, weight_decay=0.02), 250
_SPEECH_WEIGHT = torch.tensor(1.5)  # Missing speech costs a user more than a label on a noise.
_MAY_HOLD_VOICES = ("city", "coffee-shop")


def main() -> None:
    arguments = command.arguments(__doc__, "speech.onnx")
    corpora, scenes = arguments.corpora, Scenes(arguments.corpora)
    sounds = [audio.read(path) for path in data.nonspeech(corpora, kept_aside=False)]
    quiet = [path for path in data.ambience(corpora, kept_aside=False) if path.stem not in _MAY_HOLD_VOICES]
    sounds += [part for path in quiet for part in np.array_split(audio.read(path), 8)]
    train, validation = (DetectionScenes(side, sounds, scenes) for side in data.split(data.training_clips(corpora)))

    def losses(network: SpeechDetector, random: np.random.Generator, _: float) -> Iterator[Tensor]:
        for _ in range(STEPS_PER_EPOCH):
            yield binary_cross_entropy_with_logits(*train.attempt(network, random), pos_weight=_SPEECH_WEIGHT)

    def validate(network: SpeechDetector) -> tuple[float, float]:
        torch.manual_seed(0)
        attempts = [validation.attempt(network, np.random.default_rng(seed)) for seed in range(12)]
        logits, targets = (torch.cat(parts) for parts in zip(*attempts, strict=True))
        recalls = (logits[targets > 0.5] > 0).float().mean(), (logits[targets < 0.5] <= 0).float().mean()
        return binary_cross_entropy_with_logits(logits, targets).item(), float(sum(recalls)) / 2

    network = SpeechDetector()
    network.load_graph(data.released("speech.onnx"))
    fit(network, Objective(STEPS_PER_EPOCH, losses, validate), SCHEDULE, 0, arguments.work / "vad.pt")
    graph = trace(network, torch.zeros(1, 64_000), "samples", ["speech"], any_length=True)
    add_silence_input(graph := onnxscript.optimizer.optimize(graph))
    with atomic_write(arguments.out) as file:
        file.write(graph.SerializeToString())


if __name__ == "__main__":
    main()
