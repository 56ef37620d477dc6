"""Intervals from few speakers must not be falsely narrow."""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import command

import vocaps
from vocaps.corpus import Clip
from vocaps.evaluation.intervals import compute_t_quantile
from vocaps.evaluation.metrics import METRICS, class_scores
from vocaps.evaluation.ratings import rating_scores
from vocaps.evaluation.scoring import Answer, Outcome

FIXTURES = Path(__file__).parent / "fixtures"


def make_outcomes(speaker_count, correct_count):
    """Ten clips per speaker, of which the first `correct_count` are predicted correctly. All speakers score alike."""
    outcomes = []
    for speaker in range(speaker_count):
        for index in range(10):
            truth, other = ("a", "b") if index % 2 else ("b", "a")
            emotion = truth if index < correct_count else other
            clip = Clip(Path(f"{speaker}-{index}"), truth, "c", str(speaker), ratings=(("arousal", index / 10),))
            outcomes.append(Outcome(clip, 1, Answer(emotion, 1.0, {emotion: 1.0}, {}, {"arousal": index % 7 / 10})))
    return outcomes


def write_run(directory, outcomes):
    rows = [f"{item.clip.name},{item.clip.speaker_id},{item.clip.emotion},{item.answer.emotion}" for item in outcomes]
    directory.mkdir()
    (directory / "predictions.csv").write_text("\n".join(["file,speaker,truth,emotion", *rows]))
    (directory / "report.json").write_text(json.dumps({"uar": 0, "subject": "A", "protocol": "", "clips": len(rows)}))
    return directory


def compute_binomial_width(proportion, clip_count):
    return 2 * 1.96 * np.sqrt(proportion * (1 - proportion) / clip_count)


@pytest.mark.parametrize(("degrees_of_freedom", "expected"), [(1, 12.706), (3, 3.182), (30, 2.042), (999, 1.962)])
def test_t_quantile_matches_the_table(degrees_of_freedom, expected):
    assert compute_t_quantile(degrees_of_freedom) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("speaker_count", [2, 4, 12])
def test_speakers_who_score_alike_do_not_narrow_the_interval(speaker_count):
    intervals = class_scores(make_outcomes(speaker_count, 6))["intervals"]
    for metric in METRICS:
        assert np.ptp(intervals[metric]) >= compute_binomial_width(0.6, 10 * speaker_count)


@pytest.mark.parametrize("speaker_count", [1, 3, 12])
def test_all_correct_result_has_a_wide_interval(speaker_count):
    low, high = class_scores(make_outcomes(speaker_count, 10))["intervals"]["uar"]
    assert low < 0.025 ** (1 / (10 * speaker_count))  # The exact binomial bound.
    assert high == 1


def test_repeated_predictions_of_a_clip_do_not_narrow_the_interval():
    outcomes = [Outcome(Clip(Path(key), "a", "c", key=key), 1, Answer("a", 1.0, {"a": 1.0}, {})) for key in "uvwxyz"]
    assert class_scores(outcomes * 10)["intervals"]["uar"] == pytest.approx(class_scores(outcomes)["intervals"]["uar"])


def test_speakers_who_score_alike_do_not_narrow_a_rating_interval():
    rating = rating_scores(make_outcomes(3, 10))["arousal"]
    assert np.ptp(np.arctanh(rating["intervals"]["pearson"])) >= 2 * 1.96 / np.sqrt(30 - 3)
    assert "only 3 speakers" in rating["interval_warning"]


def test_equal_gain_on_two_speakers_is_not_significant(tmp_path):
    result = vocaps.compare(
        write_run(tmp_path / "a", make_outcomes(2, 6)), write_run(tmp_path / "b", make_outcomes(2, 7))
    )
    difference = result["differences"][0]["accuracy"]
    assert difference["interval"][0] < 0
    assert difference["p"] > 0.05


def test_identical_runs_have_a_wide_difference_interval(tmp_path):
    run = write_run(tmp_path / "a", make_outcomes(1, 10))
    assert vocaps.compare(run, run)["differences"][0]["uar"]["interval"][1] > 0.25


def test_ten_speakers_get_no_warning():
    assert class_scores(make_outcomes(10, 6))["interval_warning"] is None


def test_few_speakers_warning_reaches_every_output(toy_corpus, tmp_path, caplog):
    vocaps.evaluate(toy_corpus, tmp_path, model=FIXTURES / "format-1/linear.onnx")
    assert "only 4 speakers" in caplog.text
    assert "only 4 speakers" in (tmp_path / "report.json").read_text(encoding="utf-8")
    assert "only 4 speakers" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "only 4 speakers" in command("compare", tmp_path, tmp_path).stdout


@pytest.mark.parametrize("name", ["report-0.1.0", "format-2/report"])
def test_report_of_an_earlier_release_is_compared(name):
    expected = json.loads((FIXTURES / name / "report.json").read_bytes())["uar"]
    assert vocaps.compare(FIXTURES / name, FIXTURES / name)["runs"][0]["uar"] == pytest.approx(expected)
