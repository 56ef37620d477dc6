import json
from dataclasses import make_dataclass, replace
from pathlib import Path

import onnx
import pytest
from helpers import json_lines, run_cli

import vocaps
from vocaps import ModelError, audio
from vocaps.features.image import model_input
from vocaps.inference import modelfile

FIXTURES = Path(__file__).parent / "fixtures"
FORMAT_1 = FIXTURES / "format-1" / "capsules.onnx"
CLIPS = {name: FIXTURES / "format-1" / f"{name}.wav" for name in ("low", "high")}
EXPECTED_OUTPUTS = {
    f"{directory}/{head}.onnx": outputs
    for directory in ("format-1", "format-2")
    for head, outputs in json.loads((FIXTURES / directory / "answers.json").read_bytes()).items()
}


@pytest.mark.parametrize("model_file", EXPECTED_OUTPUTS)
def test_a_released_model_predicts_as_it_did(model_file):
    model = vocaps.load(FIXTURES / model_file)
    for name, expected in EXPECTED_OUTPUTS[model_file].items():
        # Integer kernels differ a little between processors.
        outputs = model.classifier.infer(audio.read(CLIPS[name]))
        assert outputs.activations == pytest.approx(expected["lengths"], abs=0.02)
        # A whole file also goes through the speech detector, which a release may retrain.
        prediction = model.predict(CLIPS[name])
        assert prediction.scores == pytest.approx(expected["scores"], abs=0.15)
        assert prediction.arousal == pytest.approx(expected.get("arousal"), abs=0.15)
        assert prediction.valence == pytest.approx(expected.get("valence"), abs=0.15)
    assert model.info.speakers == ["toy/An", "toy/Bình", "toy/Chi", "toy/Dũng"]
    assert len(model.seen_clips()) == 24


@pytest.mark.parametrize("model_file", EXPECTED_OUTPUTS)
def test_a_released_model_can_still_be_trained_from(model_file, toy_corpus, tmp_path):
    import torch

    from vocaps.training.pretrained import PretrainedModel

    start, samples = PretrainedModel.open(FIXTURES / model_file), audio.read(CLIPS["low"])
    features = start.fine_tuning_recipe().features
    with torch.no_grad():
        restored = start.network(torch.tensor(model_input(samples, features) if features else samples)[None])
    assert restored.activations[0].numpy() == pytest.approx(EXPECTED_OUTPUTS[model_file]["low"]["lengths"], abs=0.03)

    model = vocaps.train(toy_corpus, tmp_path / "m.onnx", init=FIXTURES / model_file, epochs=1)
    assert [model.predict(clip).emotion for clip in CLIPS.values()] == ["buồn", "vui vẻ"]
    assert "toy/An" in model.info.speakers


def test_info_prints_the_metadata():
    assert "buồn, vui vẻ" in run_cli("info", FORMAT_1).stdout
    assert json_lines(run_cli("info", FORMAT_1, "--format", "jsonl").stdout)[0]["format_version"] == 1


def spoiled(kind):
    content, graph = FORMAT_1.read_bytes(), onnx.load(FORMAT_1)
    if kind == "newer":
        return modelfile.pack(
            graph, replace(vocaps.load(FORMAT_1).info, format_version=modelfile.FORMAT_VERSION + 1), []
        )
    del graph.metadata_props[:]
    middle = len(content) // 2
    flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
    return {
        "empty": b"",
        "text": b"hello",
        "cut": content[:middle],
        "flipped": flipped,
        "foreign": graph.SerializeToString(),
    }[kind]


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("empty", "damaged"),
        ("text", "damaged"),
        ("cut", "damaged"),
        ("flipped", "checksum"),
        ("foreign", "not a vocaps"),
        ("newer", "newer"),
    ],
)
def test_a_bad_model_is_refused_by_name(tmp_path, kind, message):
    (tmp_path / "mine.onnx").write_bytes(spoiled(kind))
    with pytest.raises(ModelError, match=f"mine.onnx .*{message}"):
        vocaps.load(tmp_path / "mine.onnx")


@pytest.mark.parametrize("location", ["weights.bin", "{}/weights.bin", "../..{}/weights.bin"])
def test_a_model_cannot_read_another_file(tmp_path, monkeypatch, location):
    monkeypatch.chdir(tmp_path)
    graph = onnx.load(FORMAT_1)
    tensor = max(graph.graph.initializer, key=lambda one: len(one.raw_data))
    Path("weights.bin").write_bytes(tensor.raw_data)
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location.format(tmp_path))
    Path("m.onnx").write_bytes(modelfile.pack(graph, vocaps.load(FORMAT_1).info, []))
    with pytest.raises(ModelError, match="self-contained"):
        vocaps.load("m.onnx")


def test_outputs_and_keys_that_this_release_does_not_know_are_ignored(model, tmp_path):
    graph = onnx.load(model.name)
    graph.graph.node.append(onnx.helper.make_node("Neg", ["lengths"], ["warmth"]))
    graph.graph.output.append(onnx.helper.make_tensor_value_info("warmth", onnx.TensorProto.FLOAT, None))
    later = make_dataclass("Later", [("licence", str, "MIT")], bases=(modelfile.ModelInfo,), frozen=True)
    (tmp_path / "later.onnx").write_bytes(modelfile.pack(graph, later(**vars(model.info)), []))
    assert vocaps.load(tmp_path / "later.onnx").predict(vocaps.SAMPLE) == model.predict(vocaps.SAMPLE)
