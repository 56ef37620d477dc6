"""A results file gives each recording exactly one current set of rows, and loses nothing else."""

import csv
import io
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from commands import command, csv_rows
from helpers import json_lines, silence, voice, write_wav

import vocaps
from vocaps.batch import archive
from vocaps.batch.tasks import Analysis
from vocaps.cache import digest, file_digest

OWN_MODEL = Path(__file__).parent / "fixtures" / "format-1" / "capsules.onnx"
SHIPPED_IN_0_1 = "440a5112bd0776bc9d1f8a09016f234f"


def record(path, seconds):
    """A recording that its duration identifies."""
    return write_wav(path, voice()[: round(16_000 * seconds)])


def durations(out):
    rows = csv_rows(out) if out.suffix == ".csv" else json_lines(out.read_text())
    return [(row["file"], float(row["duration"]) if row.get("duration") else None) for row in rows]


@pytest.fixture
def calls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seconds in (("a", 1.0), ("b", 1.25), ("c", 1.5)):
        record(tmp_path / "calls" / f"{name}.wav", seconds)
    return tmp_path / "calls"


ABC = [("calls/a.wav", 1.0), ("calls/b.wav", 1.25), ("calls/c.wav", 1.5)]


@pytest.fixture(params=["csv", "jsonl"])
def out(request, tmp_path):
    return tmp_path / f"results.{request.param}"


@pytest.fixture
def table(calls, tmp_path):
    assert command("predict", "calls", "--out", "results.csv").status == 0
    return tmp_path / "results.csv"


def test_files_of_one_name_in_two_folders_are_both_labelled_and_told_apart(tmp_path, out):
    record(tmp_path / "mon/001.wav", 1.0), record(tmp_path / "tue/001.wav", 1.5)
    for day in ("mon", "tue", "mon", "tue"):
        run = command("predict", ".", "--out", f"../{out.name}", cwd=tmp_path / day)
    assert durations(out) == [("./001.wav", 1.0), (str(tmp_path / "tue/001.wav"), 1.5)]
    assert run.read == []


def test_the_same_files_named_from_elsewhere_are_not_doubled(calls, out, tmp_path):
    command("predict", "calls", "calls/a.wav", "--out", out)
    (tmp_path / "link").symlink_to(calls)
    for path, cwd in ((".", calls), (calls, "/"), ("link", tmp_path), ("../calls/b.wav", calls)):
        assert command("predict", path, "--out", out, cwd=cwd).read == []
    assert durations(out) == ABC


def test_audio_that_changed_gets_a_new_row_in_the_old_place(calls, out):
    whole = (calls / "b.wav").read_bytes()
    (calls / "b.wav").write_bytes(whole[: 44 + 16_000])
    command("predict", "calls", "--out", out)
    assert durations(out)[1] == ("calls/b.wav", 0.5)
    (calls / "b.wav").write_bytes(whole)
    assert command("predict", "calls", "--out", out).read == ["b.wav"]
    assert durations(out) == ABC


def test_other_audio_of_the_same_size_and_date_is_noticed(calls, table):
    before, status = csv_rows(table), (calls / "a.wav").stat()
    write_wav(calls / "a.wav", silence(1.0))
    os.utime(calls / "a.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    command("predict", "calls", "--out", table)
    assert before[0]["emotion"]
    assert [row["emotion"] for row in csv_rows(table)] == ["", *(row["emotion"] for row in before[1:])]


def test_a_failed_file_is_tried_again_and_its_row_replaced_once_it_is_mended(calls, out):
    (calls / "b.wav").write_text("not audio")
    for _ in range(2):
        assert command("predict", "calls", "--out", out).status == 1
        assert durations(out) == [ABC[0], ("calls/b.wav", None), ABC[2]]
    record(calls / "b.wav", 1.25)
    assert command("predict", "calls", "--out", out).status == 0
    assert durations(out) == ABC


def test_an_interrupted_rewrite_loses_no_row(calls, table, monkeypatch):
    monkeypatch.setattr(archive, "_REWRITE_EVERY_SECONDS", 0)
    record(calls / "a.wav", 0.75)
    with mock.patch("os.fsync", side_effect=[KeyboardInterrupt, None]):
        assert command("predict", "calls", "--out", table).status
    assert durations(table) == [("calls/a.wav", 0.75), *ABC[1:]]


def test_a_row_outlives_its_audio(calls, table):
    (calls / "a.wav").unlink()
    assert "no such file" in command("predict", "calls/a.wav", "--out", table).stderr
    assert durations(table) == ABC


def test_other_audio_on_stdin_gets_a_row_of_its_own(calls, out):
    for name in "abab":
        command("predict", "-", "--out", out, stdin=(calls / f"{name}.wav").read_bytes())
    assert durations(out) == [("-", 1.0), ("stdin (2)", 1.25)]


@pytest.mark.parametrize("name", ["=1+1.wav", "'=x.wav", "'q.wav", 'a,"b\n.wav', "é;\t.wav", "\udcff.wav", "a\rb.wav"])
def test_an_awkward_name_is_found_again(tmp_path, out, name):
    record(tmp_path / name, 1.0)
    command("predict", f"{name}", "--out", out, cwd=tmp_path)
    before = out.read_bytes()
    assert command("predict", ".", "--out", out, cwd=tmp_path).read == []
    assert out.read_bytes() == before


def resaved(text, delimiter=",", newline="\r\n", change=lambda cells: cells, **options):
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=delimiter, lineterminator=newline, **options)
    writer.writerows(map(change, csv.reader(io.StringIO(text))))
    return saved.getvalue()


def with_decimal_commas(cells):
    return [cell if "wav" in cell else cell.replace(".", ",") for cell in cells]


SAVED = {
    "crlf and bom": lambda text: "\ufeff" + resaved(text),
    "cr": lambda text: resaved(text, newline="\r"),
    "no final newline": str.rstrip,
    "blank lines": lambda text: text.replace("\n", "\n\n") + ",,,\n",
    "all quoted": lambda text: resaved(text, quoting=csv.QUOTE_ALL),
    "semicolons": lambda text: resaved(text, ";", change=with_decimal_commas),
    "tabs": lambda text: resaved(text, "\t"),
    "title": lambda text: "Week 12\n" + text,
    "added column": lambda text: resaved(text, change=lambda cells: ["note" if cells[0] == "file" else "a\nb", *cells]),
    "columns reversed": lambda text: resaved(text, change=lambda cells: cells[::-1]),
    "stray quote": lambda text: text.replace("a.wav,1.0,", 'a.wav,1.0,"'),
    "inch mark": lambda text: text.replace("a.wav,1.0,", 'a.wav,1.0,5" '),
    "a unit": lambda text: text.replace("a.wav,1.0,", "a.wav,1.0 s,"),
    "a remark": lambda text: text + "checked by the night shift",
    "a typed row": lambda text: text + "calls/a.wav,,anger",
}


@pytest.mark.parametrize("how", SAVED)
def test_results_that_another_program_saved_resume_and_keep_their_bytes(calls, table, how):
    table.write_bytes(saved := SAVED[how](table.read_text()).encode())
    record(calls / "d.wav", 1.75)
    assert command("predict", "calls", "--out", table).read == ["d.wav"]
    assert command("predict", "calls", "--out", table).read == []
    assert table.read_bytes().startswith(saved)
    assert table.read_bytes()[len(saved) :].count(b".wav") == 1


def test_new_rows_follow_the_spreadsheet_and_a_replaced_row_keeps_its_note(calls, table):
    def change(cells):
        return [*with_decimal_commas(cells)[::-1], "note" if cells[0] == "file" else f"heard {cells[0][6]}"]

    table.write_bytes(b"\xef\xbb\xbf" + resaved(table.read_text(), ";", change=change).encode())
    table.chmod(0o600)
    record(calls / "b.wav", 0.75), record(calls / "d.wav", 1.75)
    command("predict", "calls", "--out", table)
    assert [(row["duration"], row["note"]) for row in csv_rows(table, delimiter=";")] == [
        ("1,0", "heard a"), ("0,75", "heard b"), ("1,5", "heard c"), ("1,75", ""),
    ]  # fmt: skip
    assert table.read_bytes().count(b"\r\n") == table.read_bytes().count(b"\n") == 5
    assert {path.stat().st_mode & 0o777 for path in (table, table.with_name(".results.csv.vocaps"))} == {0o600}


def test_columns_that_the_user_deleted_come_back(calls, table):
    whole = table.read_text()
    error = whole.split(",").index("error")
    table.write_text(resaved(whole, newline="\n", change=lambda cells: cells[:error]))
    assert command("predict", "calls", "--out", table).read == []
    assert [row["error"] for row in csv_rows(table)] == [""] * 3


def test_a_correction_stays_when_the_audio_is_only_touched(calls, table):
    emotion = csv_rows(table)[0]["emotion"]
    table.write_text(corrected := table.read_text().replace(f"a.wav,1.0,{emotion}", "a.wav,1.0,sarcasm"))
    (calls / "a.wav").touch()
    command("predict", "calls", "--out", table)
    assert table.read_text() == corrected


def test_names_in_another_encoding_are_refused_with_the_cause(calls, table):
    record(calls / "é.wav", 1.0)
    command("predict", "calls", "--out", table)
    table.write_bytes(saved := table.read_text().encode("cp1252"))
    assert "save it as CSV UTF-8" in command("predict", "calls", "--out", table).stderr
    assert table.read_bytes() == saved


def test_a_row_cut_anywhere_by_a_kill_is_made_whole(calls, out):
    command("predict", "calls", "--out", out)
    whole = out.read_bytes()
    last = whole.rindex(b"\n", 0, -1)
    for size in (5, last, last + 1, last + 4, last + 14, last + 24, len(whole) - 7, len(whole) - 1):
        out.write_bytes(whole[:size])
        command("predict", "calls", "--out", out)
        assert out.read_bytes() == whole, size


@pytest.mark.parametrize("cwd", [".", "calls"])
def test_a_copy_of_the_results_resumes_from_any_folder(calls, out, tmp_path, cwd):
    command("predict", "calls", "--out", out)
    (tmp_path / "elsewhere").mkdir()
    copy = Path(shutil.copy(out, tmp_path / "elsewhere"))
    record(calls / "a.wav", 0.75), record(calls / "d.wav", 1.75)
    assert command("predict", os.path.relpath("calls", cwd), "--out", copy, cwd=cwd).status == 0
    assert [(Path(file).name, seconds) for file, seconds in durations(copy)] == [
        ("a.wav", 0.75), ("b.wav", 1.25), ("c.wav", 1.5), ("d.wav", 1.75),
    ]  # fmt: skip
    assert command("predict", "calls", "--out", copy).read == []


def test_a_copy_never_loses_a_row_to_another_recording_of_that_name(tmp_path):
    record(tmp_path / "mon/001.wav", 1.0), record(tmp_path / "tue/001.wav", 1.5)
    command("predict", "001.wav", "--out", "week.csv", cwd=tmp_path / "mon")
    copy = Path(shutil.copy(tmp_path / "mon/week.csv", tmp_path / "tue"))
    for day in ("tue", "mon", "tue"):
        command("predict", "001.wav", "--out", copy, cwd=tmp_path / day)
        assert durations(copy) == [("001.wav", 1.0), (str(tmp_path / "tue/001.wav"), 1.5)]


def test_a_folder_moved_with_its_results_is_not_doubled(tmp_path):
    record(tmp_path / "old/calls/a.wav", 1.0)
    command("predict", "calls", "--out", "results.csv", cwd=tmp_path / "old")
    new = (tmp_path / "old").rename(tmp_path / "new")
    record(new / "calls/b.wav", 1.25)
    command("predict", "calls", "--out", "results.csv", cwd=new)
    assert durations(new / "results.csv") == ABC[:2]


def test_a_copy_made_with_other_settings_is_refused_with_the_cause(calls, out):
    command("predict", "calls", "--out", out, "--reference", vocaps.SAMPLE)
    copy = Path(shutil.copy(out, out.with_stem("copy")))
    assert "holds other scores than this model" in command("predict", "calls", "--out", copy).stderr
    assert "a model with other labels" in command("predict", "calls", "--out", copy, "--model", OWN_MODEL).stderr
    assert copy.read_bytes() == out.read_bytes()
    assert not copy.with_name(f".{copy.name}.vocaps").exists()


def test_other_settings_are_named_and_overwrite_starts_anew(calls, table):
    again = ("predict", "calls/b.wav", "--out", table, "--min-confidence", 0.5)
    assert "was made with a different --min-confidence:" in command(*again).stderr
    assert "does not hold this command's results" in command("timeline", "calls", "--out", table).stderr
    assert durations(table) == ABC
    assert command(*again, "--overwrite").status == 0
    assert durations(table) == [ABC[1]]


@pytest.mark.parametrize(
    "content",
    ["precious", "file,emotion\ncalls/a.wav,anger\n", '{"file": "calls/a.wav", "duration": 1, "emotion": "x"}\n'],
)
def test_a_file_of_the_users_own_is_left_alone(calls, out, content):
    out.write_text(content)
    run = command("predict", "calls", "--out", out)
    assert (run.status, run.read, out.read_text()) == (1, [], content)
    assert "--overwrite" in run.stderr
    assert sorted(path.name for path in out.parent.iterdir()) == ["calls", out.name]


def archive_of_0_1(out, files, model_digest):
    """The bytes that release 0.1.0 wrote with OWN_MODEL."""
    model, table = vocaps.load(OWN_MODEL), io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(["file", "duration", "emotion", "confidence", *model.labels, "error"])
    for row in (model.predict(file, per_channel=False).as_dict() for file in files):
        writer.writerow([row["file"], row["duration"], row["emotion"], row["confidence"], *row["scores"].values(), ""])
    out.write_text(table.getvalue())
    with closing(sqlite3.connect(state := out.with_name(f".{out.name}.vocaps"))) as marker, marker:
        marker.execute("CREATE TABLE run (settings)")
        marker.execute("INSERT INTO run VALUES (?)", (digest(model_digest, 0.0),))
    later = max(Path(file).stat().st_ctime_ns for file in files) + 1000
    os.utime(state, ns=(later, later))
    return table.getvalue().splitlines()


def test_an_archive_of_0_1_resumes_with_the_new_columns(calls, tmp_path):
    old = archive_of_0_1(out := tmp_path / "old.csv", ["calls/a.wav", "calls/b.wav"], file_digest(OWN_MODEL))
    assert "vocaps 0.1.0 with a different model" in command("predict", "calls", "--out", out).stderr
    with mock.patch.object(Analysis, "prediction", autospec=True, side_effect=Analysis.prediction) as prediction:
        command("predict", "calls", "--out", out, "--model", OWN_MODEL)
    # The first shows which directory the names are relative to.
    assert [call.args[2] for call in prediction.call_args_list] == ["calls/a.wav", "calls/c.wav"]
    assert out.read_text().splitlines()[:3] == [
        old[0] + ",arousal,valence,dominance,warnings",
        old[1] + ",,,,",
        old[2] + ",,,,",
    ]
    assert out.read_text() == command("predict", "calls", "--format", "csv", "--model", OWN_MODEL).stdout


def test_a_two_channel_call_that_0_1_mixed_is_analysed_again(calls, tmp_path):
    shutil.copy(OWN_MODEL.parents[1] / "format-2/results/audio/call.wav", calls)
    output = tmp_path / "old.csv"
    mixed_lines = archive_of_0_1(output, ["calls/call.wav"], file_digest(OWN_MODEL))
    arguments = ("predict", "calls/call.wav", "--model", OWN_MODEL)
    assert command(*arguments, "--out", output).status == 0
    assert output.read_text() == command(*arguments, "--format", "csv").stdout
    assert mixed_lines[1] not in output.read_text()


def test_doubled_and_stale_rows_of_0_1_become_one_current_row(calls, tmp_path):
    files = ["calls/a.wav", "calls/b.wav", str(calls / "a.wav")]
    archive_of_0_1(out := tmp_path / "old.csv", files, file_digest(OWN_MODEL))
    record(calls / "b.wav", 0.75)
    command("predict", "calls", "--out", out, "--model", OWN_MODEL)
    assert durations(out) == [ABC[0], ("calls/b.wav", 0.75), ABC[2]]
    assert command("predict", "calls", "--out", out, "--model", OWN_MODEL).read == []


def test_an_archive_of_the_model_shipped_in_0_1_stays_whole_and_says_why(calls, tmp_path):
    old = archive_of_0_1(out := tmp_path / "old.csv", ["calls/a.wav"], SHIPPED_IN_0_1)
    state = out.with_name(".old.csv.vocaps").read_bytes()
    run = command("predict", "calls", "--out", out, "--model", OWN_MODEL)
    assert "the shipped model of vocaps 0.1.0" in run.stderr
    assert "--overwrite" in run.stderr
    assert (out.read_text().splitlines(), out.with_name(".old.csv.vocaps").read_bytes()) == (old, state)


def test_a_timeline_has_all_of_a_recordings_rows_or_none(calls, out, tmp_path):
    write_wav(calls / "b.wav", np.concatenate([voice(), silence(8), voice()]))
    write_wav(calls / "c.wav", silence(1))
    expected = command("timeline", "calls", "--format", out.suffix[1:]).stdout
    assert expected.count("b.wav") >= 2
    command("timeline", "calls", "--out", out)
    assert command("timeline", "calls", "--out", out).read == []
    assert out.read_text() == expected
    out.write_text(expected[: expected.rindex("\n", 0, -1) + 1])
    assert command("timeline", "calls", "--out", out).read == ["b.wav"]
    assert out.read_text() == expected


def test_changed_turns_replace_only_their_recordings_rows(calls, tmp_path):
    (turns := tmp_path / "turns").mkdir()
    for name in "abc":
        (turns / f"{name}.csv").write_text("start,end,speaker\n0,0.9,Agent\n")
    command("timeline", "calls", "--turns", turns, "--out", out := tmp_path / "results.csv")
    (turns / "b.csv").write_text("start,end,speaker\n0,0.9,Caller\n")
    assert command("timeline", "calls", "--turns", turns, "--out", out).read == ["b.wav"]
    assert [row["speaker"] for row in csv_rows(out)] == ["Agent", "Caller", "Agent"]
