"""Train the emotion model that ships in the package. docs/model-card.md explains the stages.

python scripts/shipped/train_emotion.py CORPORA
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import command
import data
import numpy as np
import onnx
import torch
from emotion_encoder import Augmenter, SpeakerContrasts
from emotion_head import encode, encode_views, fit_capsules, fit_ratings
from scenes import Scenes
from targets import LABELS
from torch import Tensor
from torch.nn.functional import cross_entropy

from vocaps.corpus import Clip
from vocaps.files import atomic_write
from vocaps.inference import modelfile
from vocaps.inference.model import Model
from vocaps.nets.transfer import StepNetwork
from vocaps.training.loop import History, Objective, Schedule, fit
from vocaps.training.pretrained import PretrainedModel
from vocaps.training.saving import to_model_file

SCHEDULE, STEPS_PER_EPOCH = Schedule(9, 36, 1e-3, encoder_learning_rate=1e-4, weight_decay=0.05), 400
_UNSEEN_CORPUS_TEMPERATURE = 1.85  # The validation speakers share their corpora's sentences and rooms. Users do not.


def half_rate(released: PretrainedModel) -> StepNetwork:
    """The released network with its layers at 25 steps a second, and a capsule for surprise."""
    torch.manual_seed(0)
    settings = replace(released.network.settings, lower_layers=0, upper_layers=3, ratings=True)
    network, weights = StepNetwork(settings, released.network.shape, len(LABELS)), released.network.state_dict()
    known = dict(zip(released.model.labels, weights["head.matrices"], strict=True))
    surprise = 0.3 * network.head.matrices.data[-1] + 0.5 * known["happiness"] + 0.3 * known["fear"]
    network.load_state_dict(weights | {"head.matrices": torch.stack([*known.values(), surprise])}, strict=False)
    network.ratings.weight.data.zero_()
    return network.eval()


def tune(network: StepNetwork, contrasts: SpeakerContrasts, validation: Sequence[Clip], work: Path) -> History:
    """Leave the network halfway between its starting and its tuned weights, which holds best on other corpora."""
    start, speech = {name: value.clone() for name, value in network.state_dict().items()}, data.utterances(validation)

    def losses(network: StepNetwork, random: np.random.Generator, _: float) -> Iterator[Tensor]:
        return (contrasts.loss(network, random) for _ in range(STEPS_PER_EPOCH))

    def validate(network: StepNetwork) -> tuple[float, float]:
        clips, states = zip(*encode(network, speech), strict=True)
        activations = torch.cat([network.forward_hidden(one[None].float(), None).activations for one in states])
        truth = torch.tensor([LABELS.index(clip.emotion) for clip in clips])
        recalls = [(activations.argmax(1)[truth == label] == label).float().mean() for label in truth.unique()]
        return cross_entropy(network.head.logits(activations), truth).item(), float(np.mean(recalls))

    network.encoder.stem.requires_grad_(False)
    history = fit(network, Objective(STEPS_PER_EPOCH, losses, validate), SCHEDULE, 0, work / "emotion.pt")
    network.load_state_dict({name: (start[name] + value) / 2 for name, value in network.state_dict().items()})
    return history


def main() -> None:
    arguments = command.arguments(__doc__, "emotion.onnx")
    train, validation = data.split([clip for clip in data.training_clips(arguments.corpora) if clip.emotion in LABELS])
    validation = [clip for clip in validation if clip.corpus in data.ACTED]
    released, speech = PretrainedModel.open(data.released("emotion.onnx")), data.utterances(train)
    network = half_rate(released)
    augmenter = Augmenter(network, Scenes(arguments.corpora), speech)
    contrasts = SpeakerContrasts([one for one in speech if one.clip.corpus in data.ACTED], augmenter)
    history = tune(network, contrasts, validation[::2], arguments.work)

    encoded = encode_views(network, speech, augmenter)
    fit_capsules(network, encoded)
    fit_ratings(network, encoded)

    content = to_model_file(
        network, LABELS, train, validation, history, recipe="robust", training=asdict(SCHEDULE), init=released.model
    )
    model = Model(content, "the new model")
    info = replace(model.info, scale=model.info.scale / _UNSEEN_CORPUS_TEMPERATURE)
    with atomic_write(arguments.out) as file:
        file.write(modelfile.pack(onnx.load_model_from_string(content), info, model.seen_clips()))


if __name__ == "__main__":
    main()
