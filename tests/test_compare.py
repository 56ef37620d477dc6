import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import command

import vocaps
from vocaps import VocapsError

FIXTURES = Path(__file__).parent / "fixtures"


def write_run(folder, right, speakers=12, root="corpus", labels="ab", repeats=1):
    """A report on ten clips of each speaker, of which the first `right(speaker)` are answered rightly."""
    rows = [
        f"{root}/{who}/{at}.wav,c/{who},{fold},{labels[at % 2]},{labels[(at + (at >= right(who))) % 2]},0.9"
        for fold in range(repeats)
        for who in range(speakers)
        for at in range(10)
    ]
    folder.mkdir()
    (folder / "predictions.csv").write_text("\n".join(["file,speaker,fold,truth,emotion,confidence", *rows]))
    (folder / "report.json").write_text(json.dumps({"uar": 0, "subject": "A", "protocol": "loso", "clips": len(rows)}))
    return folder


def test_a_small_gain_on_every_speaker_is_clear_though_the_intervals_overlap(tmp_path):
    first = write_run(tmp_path / "a", lambda who: who % 10)
    found = vocaps.compare([first, write_run(tmp_path / "b", lambda who: who % 10 + 1, root="/else/where", repeats=3)])
    one, other = (run["intervals"]["uar"] for run in found["runs"])
    test = found["differences"][0]["uar"]
    assert other[0] < one[1]
    assert test["difference"] == pytest.approx(0.1)
    assert 0 < test["interval"][0] < 0.1
    assert test["p"] < 0.05
    assert [clip["file"] for clip in found["differing_clips"]] == [f"corpus/{who}/{who % 10}.wav" for who in range(12)]
    assert found["differing_clips"][0]["answers"] == ["b", "a"]


def test_a_gain_on_one_speaker_is_not_clear_since_speakers_are_resampled(tmp_path):
    runs = write_run(tmp_path / "a", lambda who: 0), write_run(tmp_path / "b", lambda who: 10 * (who == 0))
    test = vocaps.compare(*runs)["differences"][0]["accuracy"]
    assert test["difference"] == pytest.approx(1 / 12)
    assert test["interval"][0] < 0
    assert test["p"] > 0.3
    assert "no clear difference" in command("compare", *runs).stdout
    assert len(command("compare", *runs, "--format", "csv").stdout.splitlines()) == 11


def test_runs_are_scored_on_the_clips_that_they_share(tmp_path):
    whole, part = write_run(tmp_path / "a", lambda who: 10 * (who < 3)), write_run(tmp_path / "b", lambda who: 10, 3)
    found = vocaps.compare([whole, part])
    assert (found["clips"], found["runs"][0]["uar"], found["differences"][0]["uar"]["p"]) == (30, 1, 1)
    assert "tested 120 clips, of which only the 30" in found["notes"][0]
    with pytest.raises(VocapsError, match="different labels"):
        vocaps.compare(whole, write_run(tmp_path / "c", lambda who: 1, labels="xy"))
    with pytest.raises(VocapsError, match="share no test clip"):
        vocaps.compare(whole, FIXTURES / "report-0.1.0")


def test_what_is_not_two_reports_is_refused(tmp_path):
    good, cut = write_run(tmp_path / "a", lambda who: 1), write_run(tmp_path / "b", lambda who: 1)
    (cut / "predictions.csv").write_text("file,truth,emotion\na,b,c")
    (write_run(tmp_path / "c", lambda who: 1) / "report.json").write_text("[")
    for other, message in (([], "at least two"), ([3], "must be a path"), ([tmp_path], "has no report.json"),
                           ([cut], "has 1 rows"), ([tmp_path / "c"], "is damaged")):  # fmt: skip
        with pytest.raises(VocapsError, match=message):
            vocaps.compare([good, *other])


def test_real_reports_of_either_release_are_compared_without_pytorch(toy_corpus, tmp_path):
    shutil.copytree(toy_corpus, tmp_path / "copy")
    for corpus, name in ((toy_corpus, "a"), (tmp_path / "copy", "b")):
        report = vocaps.evaluate(corpus, tmp_path / name, model=FIXTURES / "format-1/linear.onnx")
    found = vocaps.compare(tmp_path / "a", tmp_path / "b/report.json")
    assert (found["clips"], found["differing_clips"], found["runs"][0]["uar"]) == (24, [], report["uar"])
    script = "import sys; sys.modules.update(torch=None, scipy=None, pandas=None); from vocaps.cli import main; main()"
    arguments = ["compare", FIXTURES / "report-0.1.0", tmp_path / "a", "--format", "json"]
    found = json.loads(subprocess.check_output([sys.executable, "-c", script, *arguments]))
    assert (found["clips"], [run["version"] for run in found["runs"]]) == (6, [None, vocaps.__version__])
