import logging
import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import run_cli, voice, write_wav
from onnx.numpy_helper import from_array

import vocaps
from vocaps import CorpusError, VocapsError, cache
from vocaps.corpus import load_corpus
from vocaps.corpus.splits import split_validation
from vocaps.inference.model import Model
from vocaps.inference.runtime import open_session
from vocaps.nets.transfer import StepNetwork, TransferSettings
from vocaps.nets.whisper import WhisperShape, pretrained
from vocaps.training import loop
from vocaps.training.calibration import best_scale
from vocaps.training.encoder_cache import EncoderCache, View
from vocaps.training.examples import prepare, speech_of
from vocaps.training.export import restore
from vocaps.training.graph import trace
from vocaps.training.pretrained import PretrainedModel
from vocaps.training.quantise import quantised, use_int8_products
from vocaps.training.recipes import AugmentConfig, choose_recipe
from vocaps.training.run import trainable
from vocaps.training.saving import to_model_file
from vocaps.training.trainer import Trainer


@pytest.fixture(scope="module")
def quick(tiny_whisper):
    return choose_recipe("transfer", encoder=str(tiny_whisper), epochs=3)


@pytest.fixture(scope="module")
def split(toy_corpus):
    return split_validation(load_corpus(toy_corpus).clips, 0)


@pytest.fixture(scope="module")
def trained(quick, split):
    return Trainer(quick).train(*split)


@contextmanager
def pretending_to_edit(name, monkeypatch):
    file, real = Path(vocaps.__file__).parent / name, cache.file_digest
    assert file.exists()
    with monkeypatch.context() as patch:
        patch.setattr(cache, "file_digest", lambda path: "edited" if path == file else real(path))
        cache.source_digest.cache_clear()
        yield
    cache.source_digest.cache_clear()


def tells_high_from_low(model):
    return [model.predict((voice(speed)[8000:26_000], 16_000)).emotion for speed in (0.81, 1.33)] == ["buồn", "vui vẻ"]


def test_transfer_learns_vietnamese_labels_with_a_speaker_kept_aside(trained, tiny_whisper):
    model = Model(trained.content, "")
    assert tells_high_from_low(model)
    assert (len(model.info.speakers), len(model.info.validation_speakers), len(model.seen_clips())) == (4, 1, 24)
    assert str(tiny_whisper.parent).encode() not in trained.content
    assert b"site-packages" not in trained.content


def test_the_unrouted_recipe_differs_from_transfer_only_in_its_poses_and_routing(trained, tiny_whisper, split):
    unrouted = Trainer(choose_recipe("transfer-unrouted", encoder=str(tiny_whisper), epochs=3)).train(*split)
    presence = trained.network.head.matrices[..., :1]
    torch.testing.assert_close(unrouted.network.head.matrices, presence, atol=0.01 * presence.abs().max(), rtol=0)
    model = Model(unrouted.content, "")
    assert tells_high_from_low(model)
    assert len(model.timeline(vocaps.SAMPLE)) >= 1
    with pytest.raises(VocapsError, match="no routing to show"):
        model.explain(vocaps.SAMPLE)


def test_the_int8_graph_agrees_with_the_network_at_any_length(trained):
    classifier, (speech,) = Model(trained.content, "").classifier, speech_of(voice())
    for samples in (speech[: 4 * 640], speech[: 33 * 640], np.pad(speech, (0, 80 * 640))):
        with torch.no_grad():
            expected = trained.network.cpu()(torch.tensor(samples)[None])
        outputs = classifier.infer(samples)
        for name, output in (outputs.named | {"activations": outputs.activations}).items():
            assert np.abs(output - getattr(expected, name)[0].numpy()).mean() < 0.03, name


def test_one_huge_step_in_a_deep_layer_costs_the_others_no_precision():
    torch.manual_seed(0)
    layer, steps = torch.nn.Linear(64, 8), torch.rand(1, 20, 64)
    steps[0, 0] *= 1000
    graph = trace(layer, steps, "steps", ["out"], any_length=False, as_inputs=["weight"])
    del graph.graph.input[1:]
    use_int8_products(graph.graph, {"weight"}, by_step={"weight"})
    stored = quantised("weight", layer.weight.detach())
    graph.graph.initializer.extend(from_array(value.contiguous().numpy(), name) for name, value in stored.items())
    (out,) = open_session(graph.SerializeToString()).run(None, {"steps": steps.numpy()})
    assert out[0, 1:] == pytest.approx(layer(steps)[0, 1:].detach().numpy(), abs=0.02)


def test_a_killed_descent_resumes_and_ends_as_an_unbroken_one(tiny_whisper, split, monkeypatch, caplog):
    recipe, pace = choose_recipe("robust", encoder=str(tiny_whisper), epochs=3), loop._pace
    recipe = replace(recipe, schedule=replace(recipe.schedule, batch_size=2))
    unbroken = Trainer(recipe).train(*split).content
    with monkeypatch.context() as patch:
        patch.setattr(loop, "_pace", lambda step, steps: pace(step, steps) if step < 12 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            Trainer(recipe).train(*split)
    with caplog.at_level(logging.INFO, "vocaps"):
        assert Trainer(recipe).train(*split).content == unbroken
    assert "Resuming after epoch 1 of 3" in caplog.text
    assert Trainer(recipe, seed=1).train(*split).content != unbroken


def test_a_killed_encoding_goes_on_where_it_stopped(quick, split, tmp_path, monkeypatch):
    store, stored = EncoderCache._store, []

    def run(folder, limit):
        monkeypatch.setenv("VOCAPS_CACHE", str(tmp_path / folder))
        monkeypatch.setattr(
            EncoderCache, "_store", lambda *given: stored.append(store(*given)) if len(stored) < limit else 1 / 0
        )
        return Trainer(quick).train(*split).content

    unbroken, batches = run("unbroken", 99), len(stored)
    with pytest.raises(ZeroDivisionError):
        run("killed", batches + 1)
    assert (run("killed", 99), len(stored)) == (unbroken, 2 * batches)


def test_validation_clips_are_learned_only_after_the_epoch_is_chosen(quick, split, trained):
    swapped = [replace(clip, emotion={"buồn": "vui vẻ", "vui vẻ": "buồn"}[clip.emotion]) for clip in split[1]]
    misled = Trainer(quick).train(split[0], swapped)
    for one, other in zip(*(Model(run.content, "").info.history for run in (trained, misled)), strict=True):
        assert one["loss"] == other["loss"]
        assert one["validation_uar"] == pytest.approx(1 - other["validation_uar"])
    assert not torch.allclose(trained.network.head.matrices, misled.network.head.matrices, atol=0.01)


def test_one_epoch_of_least_squares_is_ridge_regression(tiny_whisper, split):
    from sklearn.linear_model import Ridge

    recipe = choose_recipe("transfer-linear", encoder=str(tiny_whisper), epochs=1)
    network = Trainer(replace(recipe, augment=AugmentConfig(views=0))).train(*split).network.cpu()
    clips = [*split[0], *split[1]]
    states = [
        network.hidden_states(network.spectrogram(torch.tensor(speech_of(clip.read())[0])[None]))[0] for clip in clips
    ]
    features = network.scale(
        torch.stack([torch.cat([one.mean(0).view(2, -1), one.std(0, correction=0).view(2, -1)], 1) for one in states])
    )
    inputs, targets = features[:, 0] / 8, [0.5 - (clip.emotion != "buồn") for clip in clips]
    expected = Ridge(recipe.schedule.penalty, fit_intercept=False).fit(inputs, targets).coef_
    assert network.head.matrices[0, 0, :, 0].numpy() == pytest.approx(expected, abs=0.05 * np.abs(expected).max())


def test_a_solved_model_times_a_change_and_explains_it(trained):
    model, (low, high) = Model(trained.content, ""), (voice(speed)[4000:30_000] for speed in (0.81, 1.33))
    first, second = model.timeline((np.concatenate([low, high]), 16_000))
    assert (first.emotion, second.emotion) == ("buồn", "vui vẻ")
    assert first.end == pytest.approx(len(low) / 16_000, abs=0.4)
    routing = model.explain((np.concatenate([low, high]), 16_000)).routing
    assert routing[5, 0] > routing[-5, 0]
    assert routing.sum(axis=1) == pytest.approx(1)


def test_a_solved_model_takes_a_new_label_and_keeps_a_known_one(trained, split):
    first = PretrainedModel(
        Model(trained.content, ""), restore(trained.content, Model(trained.content, "").info), "first"
    )
    renamed = ([replace(clip, emotion=clip.emotion.replace("buồn", "ủ rũ")) for clip in side] for side in split)
    model = Model(Trainer(first.fine_tuning_recipe(), init=first).train(*renamed).content, "")
    assert [model.predict((voice(speed), 16_000)).emotion for speed in (0.81, 1.33)] == ["ủ rũ", "vui vẻ"]


def test_an_encoder_that_learns_tells_the_voices_apart(tiny_whisper, split):
    recipe = choose_recipe("robust", encoder=str(tiny_whisper), epochs=5)
    recipe = replace(recipe, schedule=replace(recipe.schedule, batch_size=6, learning_rate=3e-3))
    assert tells_high_from_low(Model(Trainer(recipe).train(*split).content, ""))


def test_fine_tuning_keeps_arousal_and_valence_and_what_the_first_model_saw(toy_corpus, split, tmp_path):
    torch.manual_seed(0)
    settings = TransferSettings("none", lower_layers=0, upper_layers=3, taps=2, ratings=True)
    network = StepNetwork(settings, WhisperShape(80, 32, 2, 64), 2)
    train, validation = (
        [replace(clip, corpus="first", emotion=clip.emotion.replace("buồn", "neutral")) for clip in side]
        for side in split
    )
    history = [{"loss": 1.0, "validation_loss": 1.0, "validation_uar": 0.5}]
    content = to_model_file(network, ["neutral", "vui vẻ"], train, validation, history, recipe="robust", training={})
    (tmp_path / "first.onnx").write_bytes(content)
    first = vocaps.load(tmp_path / "first.onnx")
    neutral = [first.predict(clip.path, baseline=False) for clip in validation if clip.emotion == "neutral"]
    expected = {name: np.mean([getattr(one, name) for one in neutral]) for name in ("arousal", "valence")}
    assert first.info.neutral_ratings == pytest.approx(expected, abs=1e-3)
    rows = [{"file": clip.path, "valence": first.predict(clip.path).valence} for clip in validation]
    assert vocaps.evaluate(rows, tmp_path / "scored", model=first)["ratings"]["valence"]["ccc"] == pytest.approx(1)

    tuned = vocaps.train(toy_corpus, tmp_path / "tuned.onnx", init=tmp_path / "first.onnx", epochs=2)
    before, after = (model.classifier.infer(voice()[: 50 * 640]) for model in (first, tuned))
    for name in ("arousal", "valence", "embedding"):
        assert after.named[name] == pytest.approx(before.named[name], abs=1e-3)
    assert not np.allclose(after.activations, before.activations, atol=0.01)
    assert (tuned.info.corpora["first"], len(tuned.info.speakers)) == (24, 8)


@pytest.fixture(scope="module")
def one_sentence(tmp_path_factory):
    """As in an acted corpus, everyone says the same sentence, which is all that a few clips teach a papers' network."""
    folder = tmp_path_factory.mktemp("acted")
    for speaker in range(4):
        for label, speed in (("low", 0.8), ("high", 1.3)):
            write_wav(folder / f"{speaker}_{label}.wav", voice(speed + 0.03 * speaker))
    return split_validation(load_corpus(folder, pattern="{speaker}_{emotion}").clips, 0)


@pytest.mark.parametrize("recipe", ["capsnet-mel", "capsnet-f0", "capsnet-full", "emotcaps", "cnn-full"])
def test_each_papers_recipe_trains_exports_and_labels_an_unseen_speaker(recipe, one_sentence, tmp_path):
    Trainer(choose_recipe(recipe, epochs=6)).train(*one_sentence, tmp_path / "mô hình.onnx")
    model = vocaps.load(tmp_path / "mô hình.onnx")
    assert [model.predict((voice(speed), 16_000)).emotion for speed in (0.845, 1.345)] == ["low", "high"]
    assert model.predict((voice()[4000:8800], 16_000)).emotion in model.labels
    assert len(list(model.timeline(vocaps.SAMPLE))) == 1


def test_the_shipped_model_is_fitted_to_new_labels_from_the_command_line(toy_corpus, tmp_path):
    result = run_cli("train", toy_corpus / "nhãn.csv", "--init", "shipped", "--epochs", 4, "--out", tmp_path / "m.onnx")
    model = vocaps.load(tmp_path / "m.onnx")
    assert "1 unseen speaker" in result.stdout
    assert "no training clip has: anger, disgust, fear, happiness, neutral, sadness, surprise." in result.stderr
    assert "nanobind" not in result.stderr
    assert tells_high_from_low(model)
    assert "crema-d/1001" in model.info.speakers


def test_calibration_recovers_a_known_scale():
    random = np.random.default_rng(0)
    activations = random.random((4000, 4))
    truth = (7 * activations + random.gumbel(size=activations.shape)).argmax(axis=1)
    assert best_scale(activations, np.eye(4)[truth], np.ones(4000)) == pytest.approx(7, rel=0.08)


def test_faults_are_named_before_training(split, caplog):
    clips = [clip for clip in split[0] if clip.emotion == "buồn" or clip.speaker == split[0][0].speaker]
    assert len(trainable([*clips, clips[0], replace(clips[1], emotion="vui vẻ")])) == len(clips) - 1
    assert "vui vẻ has only one speaker" in caplog.text
    split_validation([clip for clip in clips if clip.speaker == clips[0].speaker] * 2, 0)
    assert "not speaker-independent" in caplog.text
    with pytest.raises(CorpusError, match="the clips have 1"):
        trainable([clip for clip in clips if clip.emotion == "buồn"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "nope"}, "unknown recipe"),
        ({"init": "shipped", "recipe": "transfer"}, "its own recipe"),
        ({"encoder": "./whsper"}, "no such folder"),
        ({"emotions": ["joy"], "recipe": "emotcaps"}, "joy, but there are no clips"),
        ({"recipe": ["transfer"]}, "unknown recipe"),
        ({"epochs": 2.5}, "epochs must be a whole number"),
        ({"seed": "0"}, "seed must be a whole number"),
        ({"init": 3}, "init must be a path, not int"),
        ({"device": "gpu"}, "choose auto, cpu or cuda"),
        ({"out": None}, "out must be a path"),
    ],
)
def test_wrong_settings_are_refused(toy_corpus, tmp_path, options, message):
    with pytest.raises(VocapsError, match=message):
        vocaps.train(toy_corpus, **{"out": tmp_path / "m.onnx"} | options)


def test_a_model_replaces_only_an_earlier_model_that_the_run_does_not_read(toy_corpus, quick, trained, tmp_path):
    shutil.copytree(toy_corpus, tmp_path / "corpus")
    (tmp_path / "labels.xlsx").write_bytes(b"PK mine")
    (tmp_path / "first.onnx").write_bytes(trained.content)
    for out, options, message in (
        (tmp_path / "corpus/nhãn.csv", {}, "not a model"),
        (write_wav(tmp_path / "a.wav", voice()), {}, "not a model"),
        (tmp_path / "labels.xlsx", {}, "not a model"),
        (tmp_path / "first.onnx", {"init": tmp_path / "corpus/../first.onnx"}, "an input"),
    ):
        before = out.read_bytes()
        with pytest.raises(VocapsError, match=f"{message}.*--overwrite"):
            vocaps.train(tmp_path / "no corpus is read", out, **options)
        assert out.read_bytes() == before
    assert vocaps.train(toy_corpus, tmp_path / "first.onnx", recipe=quick, seed=1).info.seed == 1
    assert tells_high_from_low(vocaps.train(toy_corpus, tmp_path / "labels.xlsx", recipe=quick, overwrite=True))


def test_a_run_is_not_resumed_after_its_votes_encoder_or_code_changed(tiny_whisper, split, tmp_path, monkeypatch):
    from safetensors.torch import load_file, save_file

    weights = shutil.copytree(tiny_whisper, tmp_path / "whisper") / "model.safetensors"

    def key(train=split[0]):
        pretrained.cache_clear()
        return Trainer(choose_recipe("robust", encoder=str(weights.parent))).key(train, split[1])

    keys = [key(), key([replace(clip, votes=(("buồn", 1.0),)) for clip in split[0]])]
    assert key() == keys[0]
    save_file({name: 2 * value for name, value in load_file(weights).items()}, weights, {"format": "pt"})
    keys.append(key())
    for changed in ("nets/heads.py", "weights/speech.onnx"):
        with pretending_to_edit(changed, monkeypatch):
            keys.append(key())
    assert len(set(keys)) == 5


@pytest.mark.parametrize("changed", ["weights/speech.onnx", "inference/vad.py", "audio/convert.py", "augment/voice.py"])
def test_nothing_cached_outlives_the_code_that_made_it(trained, split, changed, monkeypatch):
    def path():
        return EncoderCache(trained.network, AugmentConfig(), zip).path(View(prepare(split[1][:1], None)[0], 1))

    before = path()
    with pretending_to_edit("cli/train.py", monkeypatch):
        assert path() == before
    with pretending_to_edit(changed, monkeypatch):
        assert path() != before
