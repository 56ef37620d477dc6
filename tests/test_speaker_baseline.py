import csv
from pathlib import Path

import numpy as np
import pytest

import vocaps
from vocaps.corpus import Clip
from vocaps.evaluation.scoring import Answer, Outcome
from vocaps.evaluation.speaker_baseline import centred_by_speaker

LABELS = ("anger", "sadness")


def outcome(speaker, truth, anger):
    scores = dict(zip(LABELS, (anger, 1 - anger), strict=True))
    answer = Answer(max(scores, key=scores.get), max(scores.values()), scores, {}, {"arousal": 0.3})
    return Outcome(Clip(Path("a"), truth, "c", speaker), 1, answer)


def test_a_voice_that_always_sounds_angry_is_judged_against_itself():
    harsh = [outcome("harsh", "anger", 0.95), outcome("harsh", "sadness", 0.6)] * 10
    soft = [outcome("soft", "anger", 0.4), outcome("soft", "sadness", 0.05)] * 10
    centred = centred_by_speaker(harsh + soft)
    assert [one.answer.emotion for one in centred] == [one.clip.emotion for one in harsh + soft]
    assert all(sum(one.answer.scores.values()) == pytest.approx(1) for one in centred)
    assert centred[0].answer.ratings == {"arousal": 0.3}


def test_the_baseline_reads_no_label_and_no_other_speaker():
    own = [outcome("a", "anger", share) for share in (0.9, 0.7, 0.6)]
    relabelled = [outcome("a", "sadness", share) for share in (0.9, 0.7, 0.6)] + [outcome("b", "anger", 0.01)] * 5
    assert [one.answer for one in centred_by_speaker(own)] == [one.answer for one in centred_by_speaker(relabelled)[:3]]


def test_a_lone_clip_keeps_its_answer_and_so_does_one_without_speech():
    silent = Outcome(Clip(Path("a"), "anger", "c", "a"), 1, Answer(None, None, {}, {}))
    lone, kept = centred_by_speaker([outcome("a", "anger", 1.0), silent])
    assert (lone.answer.emotion, kept) == ("anger", silent)


def test_the_protocol_is_named_in_the_report_and_takes_a_file_of_folds(toy_corpus, tmp_path):
    options = {"label_map": {"buồn": "sadness", "vui vẻ": "happiness"}, "folds": tmp_path / "folds.txt"}
    options["folds"].write_text("An\nChi", encoding="utf-8")
    leads = []
    for protocol in ("speakers", "speaker-baseline"):
        report = vocaps.evaluate(toy_corpus, tmp_path / protocol, protocol=protocol, **options)
        rows = csv.DictReader((tmp_path / protocol / "predictions.csv").read_text(encoding="utf-8-sig").splitlines())
        leads.append(np.mean([np.log(float(row["neutral"]) / float(row["disgust"])) for row in rows]))
    assert report["protocol"] == "speaker-baseline, folds from a file"
    assert any("without their labels" in note for note in report["notes"])
    assert abs(leads[0]) > 0.3
    assert leads[1] == pytest.approx(leads[0] * 4 / (6 + 4), abs=0.05)


def test_the_protocol_needs_speakers_and_has_no_stress_test(toy_corpus, tmp_path):
    with pytest.raises(vocaps.CorpusError, match="needs a speaker id on every clip"):
        vocaps.evaluate(toy_corpus, tmp_path, protocol="speaker-baseline", columns={"speaker": ""})
    with pytest.raises(vocaps.VocapsError, match="stress test is of single clips"):
        vocaps.evaluate(toy_corpus, tmp_path, protocol="speaker-baseline", stress=True)
