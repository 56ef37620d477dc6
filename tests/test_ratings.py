"""Arousal, valence and dominance: from a manifest's columns to a model's results and a report."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from commands import command, csv_rows
from helpers import silence, voice, write_wav

import vocaps
from vocaps import CorpusError, VocapsError
from vocaps.corpus import Clip, load_corpus
from vocaps.corpus.agreement import correlations
from vocaps.corpus.ratings import rescaled
from vocaps.evaluation.ratings import rating_scores
from vocaps.evaluation.scoring import Answer, Outcome
from vocaps.training.recipes import choose_recipe

UNRATED = Path(__file__).parent / "fixtures/format-1/prototypes.onnx"
ALONE = {"columns": {"emotion": ""}}


@pytest.fixture(scope="module")
def recipe(tiny_whisper):
    return choose_recipe("transfer", encoder=str(tiny_whisper))


@pytest.fixture(scope="module")
def rated(toy_corpus, tmp_path_factory):
    """The toy corpus on a scale of 1 to 5. The fast voice is aroused, and the first take lacks its dominance."""
    folder = tmp_path_factory.mktemp("rated")
    rows = ["file;emotion;speaker;take;Arousal;Dominance (mean)"]
    for clip in load_corpus(toy_corpus).clips:
        shutil.copy(clip.path, folder)
        arousal, dominance = ("1,4", "5") if clip.emotion == "buồn" else ("4,6", "2")
        rows.append(f"{clip.path.name};{clip.emotion};{clip.speaker};{clip.text};{arousal};")
        rows[-1] += dominance * (clip.text != "câu 0")
    (folder / "labels.csv").write_text("\n".join(rows), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def both(rated, recipe, tmp_path_factory):
    return vocaps.train(rated, tmp_path_factory.mktemp("both") / "m.onnx", recipe=recipe)


@pytest.fixture(scope="module")
def alone(rated, recipe, tmp_path_factory):
    return vocaps.train(rated, tmp_path_factory.mktemp("alone") / "m.onnx", recipe=recipe, **ALONE)


def clips_rated(**columns):
    rows = zip(*columns.values(), strict=True)
    return [Clip(Path("a"), "", "c", ratings=tuple(zip(columns, row, strict=True))) for row in rows]


@pytest.mark.parametrize(
    ("values", "given", "expected"),
    [
        ([0.2, 0.9], None, [0.2, 0.9]),
        ([-0.5, 0.5], None, [0.25, 0.75]),
        ([1.4, 4.6], None, [0.1, 0.9]),
        ([1, 7], None, [0, 1]),
        ([2, 9], None, [0.125, 1]),
        ([1, 4], "1-7", [0, 0.5]),
        ([-3, 0], {"": (1, 5), "valence": "-3..3"}, [0, 0.5]),
        ([0, 25], {"C": (0, 100)}, [0, 0.25]),
    ],
)
def test_ratings_are_brought_to_one_scale(values, given, expected):
    clips, _ = rescaled(clips_rated(valence=values), given)
    assert [dict(clip.ratings)["valence"] for clip in clips] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("columns", "given", "message"),
    [
        ({"arousal": [2.5, 3.9]}, None, "cannot tell the scale.*--rating-scale"),
        ({"arousal": [0, 5]}, None, "cannot tell the scale"),
        ({"arousal": [1, 5.5]}, None, "cannot tell the scale"),
        ({"arousal": [0, 1], "valence": [-1, 1]}, None, "cannot tell the scale"),
        ({"arousal": [1, 5], "valence": [1, 9]}, None, "cannot tell the scale"),
        ({"arousal": [1, 7]}, (1, 5), "from 1 to 7, outside the scale 1..5"),
        ({"arousal": [1, 7]}, "7..1", "such as 1..5"),
        ({"arousal": [1, 7]}, {"arusal": (1, 7)}, "names arusal"),
    ],
)
def test_an_unclear_scale_is_refused(columns, given, message):
    with pytest.raises(CorpusError, match=message):
        rescaled(clips_rated(**columns), given)


def test_a_manifest_may_have_ratings_with_or_without_emotions(tmp_path):
    for name, speed in (("a", 0.9), ("b", 1.1)):
        write_wav(tmp_path / f"{name}.wav", voice(speed))

    def read(text):
        (tmp_path / "m.csv").write_text(text, encoding="utf-8")
        return [(clip.emotion, dict(clip.ratings)) for clip in load_corpus(tmp_path).clips]

    assert read("path,valence\na.wav,\u22121\nb.wav,0.5") == [("", {"valence": 0}), ("", {"valence": 0.75})]
    assert "2 clips, from 0.25 to 0.62" in command("corpus", tmp_path, "--rating-scale", "valence=-2..2").stdout
    assert read("file,emotion,arousal\na.wav,sad,NA\nb.wav,,0.5") == [("sadness", {}), ("", {"arousal": 0.5})]
    assert read("file,emotion,valence\na.wav,sad,negative") == [("sadness", {})]
    for text, message in (
        ("file,arousal\na.wav,0.5\nb.wav,O.7", "row 3: the arousal 'O.7' is not a number"),
        ("file,arousal\na.wav,0.5\na.wav,0.7", "other ratings in row 2"),
        ("file,feeling,arousal\na.wav,sad,0.5\nb.wav,angry,1", "--column emotion=NAME"),
    ):
        with pytest.raises(VocapsError, match=message):
            read(text)
    assert load_corpus([{"file": tmp_path / "a.wav", "arousal": 0.25}]).clips[0].ratings == (("arousal", 0.25),)


def test_concordance_falls_with_a_shift_and_intervals_are_over_speakers():
    truth = np.array([0.0, 0.2, 0.4, 0.6])
    assert correlations(truth, truth + 0.2) == pytest.approx((0.1 / 0.14, 1))
    assert correlations(truth, np.ones(4)) == (0, 0)
    outcomes = [
        Outcome(Clip(Path("a"), "", "c", who, ratings=(("arousal", value),)), 1, Answer(None, None, {}, {}, given))
        for value in np.linspace(0, 1, 50)
        for who, given in (("x", {"arousal": value}), ("y", {"arousal": 1 - value}))
    ]
    assert rating_scores(outcomes)["arousal"]["intervals"]["ccc"] == pytest.approx([-1, 1])


def test_ratings_are_learned_beside_the_classes_and_leave_them_as_they_were(both, rated, recipe, tmp_path):
    plain = vocaps.train(rated, tmp_path / "m.onnx", recipe=recipe, columns={"arousal": "", "dominance": ""})
    assert (both.classifier.ratings, plain.classifier.ratings) == (["arousal", "dominance"], [])
    for name, expected in (("An buồn 1.wav", (0.1, 1)), ("An vui vẻ 1.wav", (0.9, 0.25))):
        found = both.predict(rated / name)
        assert (found.arousal, found.dominance) == pytest.approx(expected, abs=0.25)
        assert found.scores == pytest.approx(plain.predict(rated / name).scores, abs=1e-6)
    outputs = both.classifier.infer(voice()[: 640 * 30])
    assert outputs.named["dominance"].shape == (30,)


def test_a_model_without_classes_gives_ratings_and_no_emotion(alone, rated, tmp_path):
    slow, fast = (vocaps.audio.read(rated / f"An {label} 2.wav") for label in ("buồn", "vui vẻ"))
    path = write_wav(tmp_path / "call.wav", np.concatenate([slow, silence(1), fast, silence(1)] * 4))
    overall, timeline = alone.predict(path), alone.timeline(path, speakers=1)
    assert (alone.labels, overall.emotion, overall.confidence, overall.scores) == ([], None, None, {})
    assert overall.arousal == pytest.approx(0.5, abs=0.2)
    assert [(one.emotion, one.arousal > 0.5) for one in timeline] == [(None, False), (None, True)] * 4
    (summary,) = timeline.summary()
    assert (summary.emotion, summary.seconds) == (None, {})
    assert summary.speech == pytest.approx(sum(one.end - one.start for one in timeline))
    assert alone.moments(path, top=1, by="dominance")[0].arousal < 0.5
    stream = alone.stream(live=True)
    assert sum(one.final for one in stream.feed(vocaps.audio.read(path)) + stream.finish()) == 8
    assert alone.predict((silence(2), 16_000)).arousal is None

    model = "--model", alone.name
    for arguments in (
        ["predict"],
        ["timeline"],
        ["timeline", "--summary"],
        ["moments"],
        ["timeline", "--format", "srt"],
    ):
        printed = command(*arguments, path, *model).stdout
        assert ("arousal" in printed, "no speech" in printed) == (True, False), arguments
    assert command("predict", path, *model, "--out", tmp_path / "r.csv").status == 0
    assert float(csv_rows(tmp_path / "r.csv")[0]["dominance"]) == pytest.approx(overall.dominance, abs=1e-4)
    vocaps.report(path, tmp_path / "r.html", model=alone)
    page = (tmp_path / "r.html").read_text("utf-8")
    (shown,) = json.loads(re.search(r'id="results">(.*?)</script>', page, re.DOTALL)[1])["recordings"]
    assert (len(shown["segments"]), shown["moments"][0]["emotion"], bool(shown["curve"])) == (8, None, True)


def test_ratings_alone_are_cross_validated_reported_and_compared(both, rated, recipe, tmp_path):
    report = vocaps.evaluate(rated, tmp_path / "a", recipe=recipe, by="take", sound=True, **ALONE)
    arousal, rows = report["ratings"]["arousal"], csv_rows(tmp_path / "a/predictions.csv")
    assert (report["uar"], arousal["clips"], report["ratings"]["dominance"]["clips"]) == (None, 24, 16)
    assert 0.7 < arousal["intervals"]["ccc"][0] <= arousal["ccc"] <= arousal["pearson"]
    pairs = np.array([(row["true_arousal"], row["predicted_arousal"]) for row in rows], float)
    assert arousal["pearson"] == pytest.approx(np.corrcoef(pairs.T)[0, 1])
    assert [group["clips"] for group in arousal["by_column"]["take"].values()] == [8, 8, 8]
    page = (tmp_path / "a/report.html").read_text("utf-8")
    assert (page.count("<circle"), page.count("<audio"), "validation CCC" in page) == (40, 10, True)

    for _ in range(2):  # The second run knows the first one's files as its own.
        printed = command("evaluate", rated, "--model", both.name, "--column", "emotion=", "--out", tmp_path / "b")
        assert "arousal   CCC 0." in printed.stdout
    assert vocaps.evaluate(rated, tmp_path / "b", model=both)["uar"] == 1
    found = vocaps.compare(tmp_path / "a", tmp_path / "b")
    assert (found["metrics"][0], found["runs"][0]["arousal_ccc"]) == ("arousal_ccc", pytest.approx(arousal["ccc"]))
    assert "dominance CCC" in command("compare", tmp_path / "a", tmp_path / "b").stdout


def test_clips_without_a_known_class_still_count_for_their_ratings(both, rated, recipe, tmp_path):
    report = vocaps.evaluate(rated, tmp_path / "out", model=both, label_map={"buồn": "other"})
    assert (list(report["by_class"]), report["ratings"]["arousal"]["clips"]) == (["vui vẻ"], 24)
    assert "not scored: arousal, dominance" in vocaps.evaluate(rated, tmp_path / "out", model=UNRATED)["notes"][0]
    with pytest.raises(CorpusError, match="no emotion or rating is shared"):
        vocaps.evaluate(rated, tmp_path / "out", model=UNRATED, **ALONE)
    rows = [
        {"file": clip.path, "speaker": clip.speaker}
        | ({"valence": dict(clip.ratings)["arousal"]} if clip.path.stem[-1] == "0" else {"emotion": clip.emotion})
        for clip in load_corpus(rated).clips
    ]
    further = vocaps.train(rows, tmp_path / "m.onnx", init=both.name)
    before, after = (model.predict(rated / "An vui vẻ 0.wav") for model in (both, further))
    assert (after.emotion, after.arousal, after.valence > 0.6) == ("vui vẻ", pytest.approx(before.arousal), True)


def test_a_recipe_that_cannot_learn_ratings_says_so(rated, tmp_path):
    from vocaps.training.run import learnable, make_trainer

    trainer, clips = make_trainer("capsnet-mel", None, None, 1, 0, "cpu"), load_corpus(rated).clips
    kept, (note,) = learnable(trainer, [replace(clips[0], emotion=""), *clips[1:]])
    assert (kept, "capsnet-mel cannot learn ratings (arousal, dominance)" in note) == (clips[1:], True)
    with pytest.raises(CorpusError, match="no emotions, and the recipe capsnet-mel cannot learn ratings"):
        vocaps.train(rated, tmp_path / "m.onnx", recipe="capsnet-mel", **ALONE)
