"""Training on several corpora at once."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from vocaps.corpus import Clip, load_corpus
from vocaps.training import dataset
from vocaps.training.balancing import balanced_weights, class_priors
from vocaps.training.dataset import Dataset
from vocaps.training.examples import prepare
from vocaps.training.fitting.options import FitOptions
from vocaps.training.loop import Schedule
from vocaps.training.recipes import AugmentConfig, choose_recipe
from vocaps.training.run import trainable
from vocaps.training.trainer import Trainer, _fit


def clips_of(**corpora):
    return [Clip(Path(), label, corpus) for corpus, labels in corpora.items() for label in labels]


def test_every_emotion_and_every_corpus_within_it_counts_alike():
    clips = clips_of(large="a" * 4000 + "b" * 1000, small="a" * 200, stray="b")
    shares = Counter()
    for clip, weight in zip(clips, balanced_weights(clips), strict=True):
        shares[clip.corpus, clip.emotion] += weight
    assert shares["large", "b"] + shares["stray", "b"] == pytest.approx(0.5)
    assert shares["small", "a"] == pytest.approx(0.25, abs=0.02)
    assert shares["stray", "b"] < 0.03


def test_only_a_class_that_other_corpora_can_teach_is_damped():
    assert class_priors(clips_of(one="aaaaabbc"), list("abc"))["one"].tolist() == [1, 1, 1]
    priors = class_priors(clips_of(full="abc", part="ab", apart="d"), list("abcd"))
    assert priors["part"] == pytest.approx([1, 1, 0.1, 1])
    assert priors["full"] == pytest.approx([0.5, 0.5, 1, 1])
    assert priors["apart"].tolist() == [1, 1, 1, 1]


def test_labels_that_no_other_corpus_has_point_to_map(caplog):
    trainable(clips_of(english="ab" * 2, german="ab" * 2, italian="cd" * 2))
    (message,) = caplog.messages
    assert message.startswith("italian shares no emotion")
    assert "--map FROM=TO" in message


@pytest.fixture(params=["least squares", "hidden states", "waveforms", "images"])
def logits_after(request, toy_corpus, tiny_whisper, tmp_path):
    """Fits a network to two corpora, the low voice and the high one, and gives the mean logits on each."""
    descent = {"schedule": Schedule(1, 8, 3e-3, min_steps=40), "augment": AugmentConfig(channel=0, voice=0)}
    robust = replace(choose_recipe("robust", encoder=str(tiny_whisper)), **descent)
    recipe = {
        "least squares": choose_recipe("transfer-linear", encoder=str(tiny_whisper)),
        "hidden states": replace(robust, train_encoder=False),
        "waveforms": replace(robust, loss=replace(robust.loss, agreement=0)),
        "images": replace(choose_recipe("emotcaps"), schedule=Schedule(1, 8, 4e-4, min_steps=40)),
    }[request.param]
    examples = prepare([clip for clip in load_corpus(toy_corpus).clips if clip.speaker == "An"], recipe.features)

    def fit(low, high):
        # Every sound is given all of its corpus's labels, so nothing but the corpus says anything about them.
        labels, own = sorted({*low, *high}), {"buồn": low, "vui vẻ": high}
        train = [
            replace(one, clip=replace(one.clip, corpus=one.clip.emotion, emotion=label))
            for one in examples
            for label in own[one.clip.emotion]
        ]
        torch.manual_seed(0)
        network, checkpoint = Trainer(recipe)._network(labels, len(train)).eval(), tmp_path / "checkpoint"
        checkpoint.unlink(missing_ok=True)
        _fit(network, Dataset(labels, train, train[:1], torch.device("cpu")), FitOptions(recipe, 0, checkpoint, True))
        with torch.no_grad():
            outputs = torch.cat([network(torch.tensor(np.load(one.path))[None]).activations for one in examples])
        logits = network.head.logits(outputs)
        return [logits[[one.clip.emotion == voice for one in examples]].mean(0) for voice in own]

    return fit


def test_a_class_that_a_corpus_lacks_is_not_learned_as_absent_from_its_sound(logits_after, monkeypatch):
    def bias():
        with_it, without = (logits[2] - logits[:2].mean() for logits in logits_after("abc", "ab"))
        return float(with_it - without)

    adjusted = bias()
    monkeypatch.setattr(dataset, "class_priors", lambda *_: {})
    assert abs(adjusted) < 0.6 * bias()


def test_a_corpus_of_one_class_still_teaches_it(logits_after):
    both, single = (logits[0] - logits[1] for logits in logits_after("ab", "a"))
    assert single > max(both, 0) + 0.3
