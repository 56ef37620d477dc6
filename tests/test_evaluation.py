import csv
import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli, voice, write_wav
from sklearn import metrics

import vocaps
from vocaps import audio
from vocaps.audio.encode import encode
from vocaps.augment.paper import augmented_copies_of
from vocaps.corpus import Clip, load_corpus
from vocaps.errors import TableError
from vocaps.evaluation import protocols
from vocaps.evaluation.audit import Audit
from vocaps.evaluation.folds import settle
from vocaps.evaluation.metrics import Scorer
from vocaps.evaluation.protocols import PROTOCOLS, Fold, folds_from_file
from vocaps.evaluation.scoring import Answer, Outcome
from vocaps.training.recipes import choose_recipe
from vocaps.training.trainer import Trainer


def outcomes(truth, answers, speakers):
    return [
        Outcome(
            Clip(Path(str(at)), label, "c", speaker, key=str(at)),
            1,
            Answer(answer, answer and 0.75, {answer: 0.75} if answer else {}, {}),
        )
        for at, (label, answer, speaker) in enumerate(zip(truth, answers, speakers, strict=True))
    ]


def test_scores_are_scikit_learns_and_no_emotion_is_wrong():
    random = np.random.default_rng(0)
    truth = random.choice(list("abc"), 300, p=[0.6, 0.3, 0.1]).tolist()
    answers = [label if random.random() < 0.5 else random.choice(["a", "b", "d", None]) for label in truth]
    report, named = Scorer(outcomes(truth, answers, "xyz" * 100)).summary(), [str(answer) for answer in answers]
    assert report["uar"] == pytest.approx(metrics.recall_score(truth, named, labels=list("abc"), average="macro"))
    assert report["macro_f1"] == pytest.approx(metrics.f1_score(truth, named, labels=list("abc"), average="macro"))
    assert report["accuracy"] == pytest.approx(metrics.accuracy_score(truth, named))
    heard = [label == answer for label, answer in zip(truth, answers, strict=True) if answer]
    assert report["calibration_error"] == pytest.approx(abs(0.75 - np.mean(heard)))


def test_intervals_resample_speakers_not_clips():
    report = Scorer(outcomes("ab" * 200, "ab" * 100 + "ba" * 100, "x" * 200 + "y" * 200)).summary()
    assert report["intervals"]["uar"] == pytest.approx([0, 1], abs=0.01)


def test_the_paper_protocol_is_the_papers_and_is_caught_leaking(monkeypatch):
    monkeypatch.setattr(
        protocols,
        "with_augmented_copies",
        lambda clips: [one for clip in clips for one in (clip, *augmented_copies_of(clip))],
    )
    sizes = {"anger": 127, "neutral": 79, "happiness": 71, "boredom": 81}
    clips = [
        Clip(Path(f"{label}{at}"), label, "emodb", str(at % 10), key=f"{label}{at}")
        for label, size in sizes.items()
        for at in range(size)
    ]
    folds, audit = PROTOCOLS["paper"](clips, 0), Audit()
    assert Counter(clip.emotion for clip in folds[0].test) == {
        "neutral": 42,
        "boredom": 42,
        "anger": 70,
        "happiness": 41,
    }
    assert [(len(fold.train + fold.validation), fold.test) for fold in folds] == [(1953, folds[0].test)] * 10
    audit.check_fold(folds[0], remove_duplicates=False)
    assert (audit.leaking, len(audit.clips_with_twins)) == (True, 195)
    assert not any(clip.origin for fold in PROTOCOLS["clips"](clips, 0) for clip in fold.test + fold.train)


def test_a_test_clips_duplicate_is_taken_out_of_training(toy_corpus):
    test, *others = load_corpus(toy_corpus).clips
    others, audit = [clip for clip in others if clip.speaker != test.speaker], Audit()
    assert (
        audit.check_fold(Fold([*others, replace(test, speaker="Eve")], [test]), remove_duplicates=True).train == others
    )
    assert "duplicate audio" in audit.findings()[0]


def test_a_fold_validates_only_on_emotions_that_it_trains_on():
    a, b, rare = (Clip(Path(label), label, "c") for label in ("a", "b", "rare"))
    assert settle(Fold([a, b], [a], [b, rare]), 0).validation == [b]
    with pytest.raises(vocaps.CorpusError, match="the clips have 1"):
        settle(Fold([a], [a], [b]), 0)


def test_a_folds_file_names_speakers(tmp_path):
    clips = [Clip(Path(speaker), "a", "c", speaker) for speaker in ("01", "02", "03")]
    (tmp_path / "f").write_text("\ufeff01, 3.0,\r\n\r\nc/02\r\n")
    assert [[clip.speaker for clip in fold.test] for fold in folds_from_file(clips, tmp_path / "f", None)] == [
        ["01", "03"],
        ["02"],
    ]
    for text, message in (("01\n04", "line 2: .*not in the corpus"), ("01\n02,01", "line 2: .*another fold")):
        (tmp_path / "f").write_text(text)
        with pytest.raises(TableError, match=message):
            folds_from_file(clips, tmp_path / "f", None)


def test_finished_folds_are_not_trained_again(toy_corpus, tiny_whisper, tmp_path, monkeypatch):
    recipe = choose_recipe("transfer", encoder=str(tiny_whisper), epochs=2)
    train, runs = Trainer.train, []
    monkeypatch.setattr(Trainer, "train", lambda *arguments: runs.append(1) or train(*arguments))
    assert vocaps.evaluate(toy_corpus, tmp_path, recipe=recipe, only_fold=2)["clips"] == 6
    report = vocaps.evaluate(toy_corpus, tmp_path, recipe=recipe)
    assert (len(runs), report["clips"], report["audit"]["speaker_independent"]) == (4, 24, True)
    assert report["uar"] > 0.8
    vocaps.evaluate(toy_corpus, tmp_path, recipe=recipe, only_fold=2, seed=1)
    assert len(runs) == 5


def test_training_audio_is_recognised_when_renamed_and_reencoded(corpora, tmp_path):
    (tmp_path / "mine/anger").mkdir(parents=True)
    for number, path in enumerate(sorted((corpora / "emodb/wav").glob("*W?.flac"))[:10]):
        (tmp_path / f"mine/anger/{number}.mp3").write_bytes(encode(audio.read(path), "mp3", "libmp3lame"))
    audit = vocaps.evaluate(tmp_path / "mine", tmp_path / "out")["audit"]
    assert (audit["leaking"], audit["seen_clips"]) == (True, 10)
    assert "from emodb" in audit["findings"][0]


def test_a_report_states_its_limits_and_keeps_names_as_text(tmp_path):
    write_wav(tmp_path / "c/anger/<img src=x>.wav", voice())
    write_wav(tmp_path / "c/neutral/b.wav", voice(1.1))
    shutil.copytree(tmp_path / "c/neutral", tmp_path / "c/boredom")
    printed = run_cli("evaluate", tmp_path / "c", "--stress", "--out", tmp_path / "out").stdout
    report, page = json.loads((tmp_path / "out/report.json").read_bytes()), (tmp_path / "out/report.html").read_text()
    for statement in ("not speaker-independent", "shared classes are scored: anger, neutral", "telephone line"):
        assert statement in printed
        assert statement in page
    assert ("&lt;img src=x&gt;" in page, "<img" in page, "http:" in page) == (True, False, False)
    assert report["stress"]["added silence"]["same_label"] == 1
    rows = list(csv.DictReader((tmp_path / "out/predictions.csv").read_text().splitlines()))
    assert np.mean([row["truth"] == row["emotion"] for row in rows]) == report["accuracy"]
