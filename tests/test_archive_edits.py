"""A rerun never silently overwrites what a user typed into a results file."""

import csv
import shutil
import unicodedata
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from commands import command
from helpers import silence, voice, write_wav
from results_files import append_audio, edit_records, read_records, select_records

from vocaps.batch import archive
from vocaps.batch.state import state_path

MODEL = Path(__file__).parent / "fixtures/format-2/prototypes.onnx"
CALL = Path("calls/a.wav")
CSV = Path("results.csv")
JSONL = Path("results.jsonl")


@pytest.fixture(autouse=True)
def _calls(tmp_path, monkeypatch):
    """Two recordings of two segments each."""
    monkeypatch.chdir(tmp_path)
    write_wav(CALL, np.concatenate([voice(1.3)[:20_000], silence(2), voice(0.8)[:24_000]]))
    shutil.copy(CALL, "calls/b.wav")


def run_command(name, output, *options):
    return command(*name.split(), "calls", "--model", MODEL, "--out", output, *options)


def assert_conflict(name, output, cause, *options):
    edited = output.read_bytes()
    run = run_command(name, output, *options)
    assert output.read_bytes() == edited
    assert run.status == 1
    assert "appear to be edited" in run.stderr
    assert cause in run.stderr


@pytest.mark.parametrize("output", [CSV, JSONL], ids=str)
@pytest.mark.parametrize(
    ("name", "column", "value"),
    [
        ("predict", "emotion", "sarcasm"),
        ("predict", "emotion", ""),
        ("predict", "arousal", 0.99),
        ("timeline", "speaker", "2"),
        ("timeline", "text", "hello"),
        ("timeline", "end", 1.111),
        ("timeline --summary", "speaker", "Agent"),
    ],
)
def test_an_edited_cell_survives_appended_audio(output, name, column, value):
    run_command(name, output)
    with edit_records(output) as records:
        records[0][column] = value
    append_audio(CALL)
    assert_conflict(name, output, f"({column})")


@pytest.mark.parametrize("output", [CSV, JSONL], ids=str)
@pytest.mark.parametrize("edit", [lambda records: records.pop(1), lambda records: records.append(records[0])])
def test_an_added_or_deleted_row_survives(output, edit):
    run_command("timeline", output)
    with edit_records(output) as records:
        edit(records)
    assert run_command("timeline", output).read == []
    append_audio(CALL)
    assert_conflict("timeline", output, "row count")


@pytest.mark.parametrize(
    ("column", "value"),
    [("emotion", "buồn"), ("confidence", 1), ("speaker", "Agent"), ("text", "hi"), ("start", 0.5), ("error", "wrong")],
)
def test_an_edit_survives_without_the_state_file(column, value):
    run_command("timeline", CSV)
    with edit_records(CSV) as records:
        records[0][column] = value
    state_path(CSV).unlink()
    append_audio(CALL)
    assert_conflict("timeline", CSV, column)


def test_an_edit_is_still_protected_after_the_state_file_is_rebuilt():
    run_command("predict", CSV)
    with edit_records(CSV) as records:
        records[0]["arousal"] = 0.99
    state_path(CSV).unlink()
    assert run_command("predict", CSV).status == 0
    append_audio(CALL)
    assert_conflict("predict", CSV, "arousal")


def test_replaced_rows_that_cannot_be_verified_are_backed_up():
    run_command("predict", CSV)
    original_lines = CSV.read_text().splitlines()
    state_path(CSV).unlink()
    append_audio(CALL)
    assert "results.csv.replaced" in run_command("predict", CSV).stderr
    assert Path("results.csv.replaced").read_text().splitlines() == original_lines[:2]


def test_an_edit_survives_changed_turns():
    turns = Path("turns.csv")
    turns.write_text("file,start,end,speaker\na.wav,0,1.2,Agent\nb.wav,0,1.2,Agent\n")
    run_command("timeline", CSV, "--turns", turns)
    with edit_records(CSV) as records:
        records[0]["emotion"] = "sarcasm"
    turns.write_text(turns.read_text().replace("Agent", "Caller", 1))
    assert_conflict("timeline", CSV, "emotion", "--turns", turns)


def test_a_label_typed_into_a_failed_row_survives_the_retry():
    CALL.write_text("not audio")
    run_command("predict", JSONL)
    with edit_records(JSONL) as records:
        records[0]["emotion"] = "anger"
    shutil.copy("calls/b.wav", CALL)
    assert_conflict("predict", JSONL, "emotion")


def test_a_note_survives_when_the_recording_has_no_segment_left():
    run_command("timeline", CSV)
    with edit_records(CSV) as records:
        records[0]["note"] = "call back"
    write_wav(CALL, silence(1))
    assert_conflict("timeline", CSV, "added column")


def test_an_edit_made_during_the_run_survives():
    run_command("predict", CSV)
    append_audio(CALL)

    def edit_then_track(outcomes, *_):
        with edit_records(CSV) as records:
            records[0]["emotion"] = "sarcasm"
        return outcomes

    with mock.patch.object(archive, "track", edit_then_track):
        assert run_command("predict", CSV).status == 1
    assert read_records(CSV)[0]["emotion"] == "sarcasm"


@pytest.mark.parametrize(
    ("output", "line"),
    [(CSV, "calls/a.wav,,Bob,5,6,anger"), (JSONL, '{"file": "calls/c.wav", "emotion": anger, "x": 1}')],
)
def test_a_typed_last_line_without_a_newline_is_not_dropped(output, line):
    run_command("timeline", output)
    output.write_text(output.read_text() + line)
    run_command("timeline", output)
    assert line in output.read_text()


def test_an_edit_does_not_block_other_recordings_and_deleting_its_rows_resolves_it():
    run_command("predict", CSV)
    with edit_records(CSV) as records:
        records[0]["emotion"] = "sarcasm"
    append_audio(CALL)
    append_audio(Path("calls/b.wav"))
    run_command("predict", CSV)
    assert [record["duration"] for record in read_records(CSV)] == ["4.75", "5.75"]
    with edit_records(CSV) as records:
        del records[0]
    assert run_command("predict", CSV).status == 0
    assert select_records(CSV, "a.wav")[0]["duration"] == "5.75"


def test_an_edited_time_is_no_conflict_when_the_audio_is_only_touched():
    run_command("timeline", CSV)
    with edit_records(CSV) as records:
        records[0]["end"] = 1.111
    CALL.touch()
    assert run_command("timeline", CSV).status == 0
    assert read_records(CSV)[0]["end"] == "1.111"


def resave_as_spreadsheet(path):
    """Save with a BOM, CRLF, semicolons, decimal commas and scientific notation."""

    def format_cell(cell):
        try:
            return f"{float(cell):.6E}".replace(".", ",")
        except ValueError:
            return cell

    records = list(csv.reader(path.read_text().splitlines()))
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(map(format_cell, record) for record in records)


def decompose_accents(path):
    path.write_text(unicodedata.normalize("NFD", path.read_text()))


def sort_descending(path):
    with edit_records(path) as records:
        records.reverse()


def delete_column(path):
    with edit_records(path) as records:
        for record in records:
            del record["arousal"]


@pytest.mark.parametrize("has_state", [True, False])
@pytest.mark.parametrize("resave", [resave_as_spreadsheet, decompose_accents, sort_descending, delete_column])
def test_a_resave_is_not_an_edit(resave, has_state):
    run_command("timeline", CSV)
    resave(CSV)
    if not has_state:
        state_path(CSV).unlink()
    append_audio(CALL)
    resaved = CSV.read_bytes()
    assert run_command("timeline", CSV).status == 0
    assert CSV.read_bytes() != resaved


def test_resaved_moments_are_replaceable():
    run_command("moments", CSV)
    resave_as_spreadsheet(CSV)
    assert run_command("moments", CSV).status == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "moments --out x.csv",
        "moments --out x.jsonl",
        *(f"timeline --out x.{suffix}" for suffix in ("srt", "vtt", "TextGrid", "rttm", "txt")),
    ],
)
def test_an_edited_output_that_is_rewritten_whole_is_refused(arguments):
    output = Path(arguments.split()[-1])
    command(*arguments.split(), CALL, "--model", MODEL)
    edited = output.read_text().replace("1", "2", 1)
    output.write_text(edited)
    assert "it has been edited" in command(*arguments.split(), CALL, "--model", MODEL).stderr
    assert output.read_text() == edited
