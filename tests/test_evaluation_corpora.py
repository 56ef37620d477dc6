"""Evaluating on several corpora at once, and on corpora that are not files."""

import csv
from pathlib import Path

import pytest
from helpers import run_cli

import vocaps
from vocaps import CorpusError, audio
from vocaps.corpus import Clip, load_corpus
from vocaps.evaluation.protocols import PROTOCOLS
from vocaps.training.recipes import choose_recipe

MODEL = Path(__file__).parent / "fixtures/format-1/prototypes.onnx"


@pytest.fixture(scope="module")
def quick(tiny_whisper):
    return choose_recipe("transfer-linear", encoder=str(tiny_whisper), epochs=2)


@pytest.fixture
def corpus(toy_corpus, tmp_path):
    """Makes a corpus of some of the toy speakers."""

    def make(name, speakers, label=lambda clip: clip.emotion, ids=True):
        (folder := tmp_path / name).mkdir()
        rows = ["file,emotion" + ",speaker" * ids]
        for clip in load_corpus(toy_corpus).clips:
            if clip.speaker in speakers:
                (folder / clip.path.name).write_bytes(clip.path.read_bytes())
                rows.append(f"{clip.path.name},{label(clip)}" + f",{clip.speaker}" * ids)
        (folder / "labels.csv").write_text("\n".join(rows), encoding="utf-8")
        return folder

    return make


def italian(clip):
    return {"buồn": "Tristezza", "vui vẻ": "Gioia"}[clip.emotion]


def test_corpora_with_one_speaker_or_no_ids_are_trained_on_and_scored(corpus, quick, tmp_path):
    paths = [corpus("pair", ["An", "Bình"]), corpus("solo", ["Chi"]), corpus("nameless", ["Dũng"], ids=False)]
    report = vocaps.evaluate(paths, tmp_path / "out", recipe=quick)
    assert {name: row["clips"] for name, row in report["by_corpus"].items()} == {"nameless": 6, "pair": 12, "solo": 6}
    assert report["uar"] > 0.8
    assert (report["audit"]["leaking"], report["audit"]["speaker_independent"]) == (False, False)
    model = vocaps.train(paths, tmp_path / "m.onnx", recipe=quick)
    assert model.info.corpora == {"nameless": 6, "pair": 12, "solo": 6}
    assert "solo/Chi" not in model.info.validation_speakers


def test_a_corpus_with_ids_on_only_some_clips_is_not_divided():
    clips = [Clip(Path(f"{speaker}.wav"), "a", "c", speaker) for speaker in ("x", "y", None)]
    with pytest.raises(CorpusError, match=r"1 lack one, such as None\.wav"):
        PROTOCOLS["speakers"](clips, 0)


def test_a_corpus_that_is_left_out_is_scored_on_the_classes_that_training_had(corpus, quick, tmp_path):
    more = corpus("more", ["An", "Bình"], lambda clip: "other" if clip.text == "câu 0" else clip.emotion)
    report = vocaps.evaluate([more, corpus("two", ["Chi", "Dũng"])], tmp_path / "out", recipe=quick, protocol="corpora")
    assert "more is scored on the classes that training had: buồn, vui vẻ. Not scored: other." in report["notes"]
    with (tmp_path / "out/predictions.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    # Only the model that was trained on the corpus with the third class can know it.
    expected = [("more", "1", False)] * 8 + [("two", "2", True)] * 12
    assert [(row["corpus"], row["fold"], bool(row["other"])) for row in rows] == expected
    right = [[row["truth"] == row["emotion"] for row in part] for part in (rows[:8], rows[8:])]
    recalls = [sum(part) / len(part) for part in right]
    assert [row["uar"] for row in report["by_corpus"].values()] == pytest.approx(recalls)
    assert report["mean_corpus_uar"] == pytest.approx(sum(recalls) / 2)


def test_labels_in_another_language_point_to_map_and_are_scored_with_it(corpus, quick, tmp_path):
    paths = corpus("roma", ["An", "Bình"], italian), corpus("hanoi", ["Chi", "Dũng"])
    for given, options in ((paths[0], {"model": MODEL}), (paths, {"recipe": quick, "protocol": "corpora"})):
        with pytest.raises(CorpusError, match=r"no emotion is shared.*--map FROM=TO"):
            vocaps.evaluate(given, tmp_path / "out", **options)
    assert "roma is not scored" in " ".join(vocaps.evaluate(paths, tmp_path / "out", model=MODEL)["notes"])

    maps = "--map", "Tristezza=buồn", "--map", "Gioia=vui vẻ"
    result = run_cli("evaluate", *paths, "--model", MODEL, *maps, "--out", tmp_path / "out")
    assert "roma UAR 100.0%, 12 clips" in " ".join(result.stdout.split())
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "<tr><th>roma</th><td>12</td>" in page
    assert all("labels.csv" in text for text in (page, result.stderr))


def test_a_data_frame_and_rows_of_arrays_serve_as_corpora(toy_corpus, quick, tmp_path):
    import pandas

    clips = load_corpus(toy_corpus).clips
    frame = pandas.DataFrame({"file": clip.path, "emotion": italian(clip), "speaker": clip.speaker} for clip in clips)
    model = vocaps.train(frame, tmp_path / "m.onnx", recipe=quick, label_map={"Gioia": "happiness"})
    assert model.labels == ["Tristezza", "happiness"]
    rows = [{"audio": (audio.read(clip.path), 16_000), "emotion": italian(clip)} for clip in clips]
    report = vocaps.evaluate(rows, tmp_path / "out", model=model, label_map={"Gioia": "happiness"})
    assert (report["clips"], report["uar"], report["audit"]["leaking"]) == (24, 1, True)
