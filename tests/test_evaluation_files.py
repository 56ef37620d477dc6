"""What `evaluate` may replace, and what it needs."""

import errno
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import silence, voice, write_wav

import vocaps
from vocaps import VocapsError
from vocaps.evaluation import folds
from vocaps.inference.classifier import Classifier
from vocaps.training.recipes import choose_recipe

MODEL = Path(__file__).parent / "fixtures/format-1/prototypes.onnx"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["report.html", "report.json", "predictions.csv"])
def test_the_users_own_file_is_replaced_only_on_request(toy_corpus, tmp_path, name):
    (tmp_path / name).write_text("file,emotion\nmine.wav,anger\n")
    before = contents(tmp_path)
    with pytest.raises(VocapsError, match=f"{name} exists.*--overwrite"):
        vocaps.evaluate(tmp_path / "no corpus is read", tmp_path, model=MODEL)
    assert contents(tmp_path) == before
    assert vocaps.evaluate(toy_corpus, tmp_path, model=MODEL, overwrite=True)["clips"] == 24
    assert b"mine.wav" not in (tmp_path / name).read_bytes()


def test_an_earlier_report_is_replaced_unless_it_is_the_manifest(toy_corpus, tmp_path, monkeypatch):
    vocaps.evaluate(toy_corpus, tmp_path / "out", model=MODEL)
    monkeypatch.setenv("VOCAPS_CACHE", str(tmp_path / "another cache"))
    assert vocaps.evaluate(toy_corpus, tmp_path / "out", model=MODEL, emotions=["buồn"])["clips"] == 12
    before = contents(tmp_path / "out")
    with pytest.raises(VocapsError, match=r"predictions\.csv is an input"):
        vocaps.evaluate(tmp_path / "out/predictions.csv", tmp_path / "out", model=MODEL, columns={"emotion": "truth"})
    assert contents(tmp_path / "out") == before


def test_a_report_of_the_first_release_is_an_earlier_report(toy_corpus, tmp_path):
    shutil.copytree(MODEL.parents[1] / "report-0.1.0", tmp_path, dirs_exist_ok=True)
    vocaps.evaluate(toy_corpus, tmp_path, model=MODEL)
    assert "by_corpus" in json.loads((tmp_path / "report.json").read_bytes())


@pytest.mark.parametrize("files_that_fit", [0, 1, 2])
def test_a_full_disk_leaves_the_whole_of_the_old_report(toy_corpus, tmp_path, monkeypatch, files_that_fit):
    vocaps.evaluate(toy_corpus, tmp_path, model=MODEL)
    before, flushed = contents(tmp_path), set()

    def fsync(descriptor):
        flushed.add(descriptor)
        if len(flushed) > files_that_fit:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(VocapsError, match="No space left"):
        vocaps.evaluate(toy_corpus, tmp_path, model=MODEL, emotions=["buồn"])
    assert contents(tmp_path) == before


def test_a_fold_is_reused_until_what_decides_it_changes(toy_corpus, tiny_whisper, tmp_path, monkeypatch):
    recipe, record = choose_recipe("transfer", encoder=str(tiny_whisper), epochs=2), tmp_path / "folds/2.json"
    record.parent.mkdir()
    record.write_text('["my own list"]')

    def run(**options):
        vocaps.evaluate(toy_corpus, tmp_path, recipe=recipe, only_fold=2, **options)
        return record.stat().st_ino

    with pytest.raises(VocapsError, match=r"2\.json exists"):
        run()
    first = run(overwrite=True)
    assert run() == first
    monkeypatch.setattr(folds, "source_digest", lambda *_: "edited")
    assert run() != first


def test_no_more_than_jobs_inferences_run_at_once(toy_corpus, tmp_path, monkeypatch):
    infer, running, most = Classifier.infer, set(), []

    def counted(*arguments):
        running.add(threading.get_ident())
        most.append(len(running))
        time.sleep(0.005)
        running.remove(threading.get_ident())
        return infer(*arguments)

    monkeypatch.setattr(Classifier, "infer", counted)
    for number in range(4):
        sentences = [one for take in range(6) for one in (voice(1 + 0.02 * take + 0.1 * number), silence(1.5))]
        write_wav(tmp_path / f"c/buồn/{number}.wav", np.concatenate(sentences))
    write_wav(tmp_path / "c/vui vẻ/a.wav", voice())
    vocaps.evaluate(tmp_path / "c", tmp_path / "out", model=vocaps.load(MODEL, jobs=2))
    assert (len(most) >= 25, max(most) <= 2) == (True, True)


def test_scoring_a_model_needs_no_extra(toy_corpus, tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys("torch transformers parselmouth scipy onnx onnxscript matplotlib pandas".split()))
from vocaps.cli import main
main()
"""

    def run(*options):
        command = [sys.executable, "-c", script, "evaluate", toy_corpus, "--out", tmp_path, *options]
        return subprocess.run(command, capture_output=True, text=True)

    scored = run("--model", MODEL, "--stress", "--emotions", "vui vẻ")
    assert "reverberant room" in scored.stdout, scored.stderr
    assert run("--recipe", "transfer").stderr.startswith("vocaps: cross-validating a recipe needs vocaps[train]")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": 3}, "out must be a path"),
        ({"protocol": ["loso"]}, "unknown protocol"),
        ({"folds": [["An"], ["Chi"]]}, "folds must be a path, not list"),
        ({"only_fold": "1"}, "only_fold must be a whole number"),
        ({"only_fold": 9}, "the folds are 1 to 4"),
        ({"seed": -1}, "seed must be a whole number from 0"),
        ({"model": 3}, "expected the path of a model file"),
        ({"epochs": 0}, "give a recipe"),
        ({"protocol": "corpora", "only_fold": 1}, "at least two corpora"),
    ],
)
def test_wrong_arguments_say_what_was_expected(toy_corpus, tmp_path, options, message):
    with pytest.raises(VocapsError, match=message):
        vocaps.evaluate(toy_corpus, **{"out": tmp_path, "model": MODEL} | options)
