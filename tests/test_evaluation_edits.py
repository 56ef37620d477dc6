"""A rerun of `evaluate` must not overwrite a predictions.csv that the user has edited."""

import csv
import shutil
from pathlib import Path

import pytest

import vocaps
from vocaps import VocapsError
from vocaps.evaluation import run
from vocaps.evaluation.edits import check_predictions_unedited
from vocaps.evaluation.scoring import answer_all

FIXTURES = Path(__file__).parent / "fixtures"
MODEL = FIXTURES / "format-1/linear.onnx"


@pytest.fixture(scope="module")
def current_report(toy_corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    vocaps.evaluate(toy_corpus, directory, model=MODEL)
    return directory


@pytest.fixture(params=["report-0.1.0", "format-2/report", None], ids=["0.1.0", "0.2.0", "current"])
def report_directory(request, current_report, tmp_path):
    return shutil.copytree(FIXTURES / request.param if request.param else current_report, tmp_path / "report")


def edit_predictions(directory, edit):
    with (directory / "predictions.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    if edit == "add column":
        rows = [[*rows[0], "note"], *([*row, "checked"] for row in rows[1:])]
    elif edit == "delete row":
        del rows[1]
    elif edit:
        rows[1][rows[0].index(edit)] = "0.25"
    with (directory / "predictions.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.mark.parametrize("edit", ["truth", "emotion", "speaker", "confidence", "add column", "delete row"])
def test_edited_predictions_are_not_overwritten(report_directory, toy_corpus, edit):
    edit_predictions(report_directory, edit)
    expected = (report_directory / "predictions.csv").read_bytes()
    with pytest.raises(VocapsError, match=r"predictions\.csv was edited.*--overwrite"):
        vocaps.evaluate(toy_corpus, report_directory, model=MODEL)
    assert (report_directory / "predictions.csv").read_bytes() == expected


def test_unedited_predictions_are_replaceable_after_a_change_of_line_endings(report_directory):
    edit_predictions(report_directory, None)
    check_predictions_unedited(report_directory)


def test_edit_during_the_run_is_replaced_only_with_overwrite(current_report, toy_corpus, tmp_path, monkeypatch):
    shutil.copytree(current_report, tmp_path, dirs_exist_ok=True)

    def edit_and_score(*arguments):
        edit_predictions(tmp_path, "add column")
        return answer_all(*arguments)

    monkeypatch.setattr(run, "answer_all", edit_and_score)
    with pytest.raises(VocapsError, match="was edited"):
        vocaps.evaluate(toy_corpus, tmp_path, model=MODEL)
    vocaps.evaluate(toy_corpus, tmp_path, model=MODEL, overwrite=True)
    assert b"checked" not in (tmp_path / "predictions.csv").read_bytes()
