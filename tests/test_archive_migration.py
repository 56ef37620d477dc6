"""Outputs that release 0.2.0 wrote resume, and never mix its rows with rows of other settings or weights."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from commands import command
from helpers import voice, write_wav
from results_files import append_audio, edit_records, read_records, select_records

import vocaps
from vocaps.batch import job
from vocaps.batch.state import state_path

FIXTURES = Path(__file__).parent / "fixtures/format-2"
MODEL = FIXTURES / "prototypes.onnx"
COMMANDS = {
    "predict.csv": "predict",
    "predict.jsonl": "predict",
    "timeline.csv": "timeline",
    "timeline.jsonl": "timeline",
    "summary.csv": "timeline --summary",
    "per-channel.csv": "timeline --per-channel",
    "moments.csv": "moments",
    "transcript.csv": "timeline --transcript transcripts",
}
MIXED_OUTPUTS = [Path(name) for name in list(COMMANDS)[:5]]
TIMELINE = Path("timeline.csv")


@pytest.fixture(autouse=True)
def _results(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES / "results", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def run_command(output, *options):
    return command(*COMMANDS[output.name].split(), "audio", "--model", MODEL, "--out", output, *options)


def refresh_stamps(output):
    """Make the state file describe the copied audio, as if 0.2.0 had run in this directory."""
    with closing(sqlite3.connect(state_path(output))) as database, database:
        for path in Path("audio").iterdir():
            database.execute("UPDATE done SET stamp = ? WHERE name = ?", (job.stamp(str(path)), bytes(path)))


def delete_state(output):
    state_path(output).unlink()


def keep_state(output):
    """The copied audio has other timestamps than the state file records."""


@pytest.mark.parametrize("prepare_state", [refresh_stamps, keep_state, delete_state])
@pytest.mark.parametrize("output", MIXED_OUTPUTS, ids=str)
def test_the_default_command_analyses_again_only_separate_channels(output, prepare_state):
    prepare_state(output)
    mono_records = select_records(output, "mono.wav")
    expected = Path("expected", output)
    run_command(expected)
    assert run_command(output).status == 0
    assert select_records(output, "mono.wav") == mono_records
    assert select_records(output, "call.wav") == select_records(expected, "call.wav")
    assert run_command(output).read == []


@pytest.mark.parametrize("output", [Path("predict.csv"), TIMELINE], ids=str)
def test_results_of_only_two_channel_calls_resume_without_the_state_file(output):
    delete_state(output)
    Path("audio/mono.wav").unlink()
    assert run_command(output).status == 0
    assert {record["file"] for record in read_records(output)} == {"audio/call.wav", "audio/mono.wav"}


def test_a_call_is_migrated_by_the_first_run_that_names_it():
    refresh_stamps(TIMELINE)
    command("timeline", "audio/mono.wav", "--model", MODEL, "--out", TIMELINE)
    run_command(TIMELINE)
    assert {record["channel"] for record in select_records(TIMELINE, "call.wav")} == {"0", "1"}


@pytest.mark.parametrize("output", MIXED_OUTPUTS, ids=str)
def test_no_per_channel_keeps_every_row(output):
    refresh_stamps(output)
    assert run_command(output, "--no-per-channel").status == 0
    assert output.read_bytes() == (FIXTURES / "results" / output).read_bytes()


def test_results_begun_with_no_per_channel_refuse_the_default():
    run_command(TIMELINE, "--no-per-channel", "--overwrite")
    assert "a different --per-channel" in run_command(TIMELINE).stderr


@pytest.mark.parametrize("prepare_state", [refresh_stamps, delete_state])
def test_per_channel_rows_gain_their_speaker(prepare_state):
    output = Path("per-channel.csv")
    prepare_state(output)
    assert run_command(output).status == 0
    assert [record["speaker"] for record in select_records(output, "call.wav")] == ["1", "2", "1", "2"]


@pytest.mark.parametrize(("column", "value"), [("emotion", "vui vẻ"), ("speaker", "2"), ("end", "8"), ("text", "hi")])
def test_an_edit_to_mixed_rows_survives_the_migration(column, value):
    refresh_stamps(TIMELINE)
    with edit_records(TIMELINE) as records:
        records[0][column] = value
    edited = TIMELINE.read_bytes()
    for _ in range(2):
        assert f"edited ({column})" in run_command(TIMELINE).stderr
    assert TIMELINE.read_bytes() == edited


def test_an_edit_made_before_the_upgrade_survives_later_appended_audio():
    output = Path("predict.csv")
    refresh_stamps(output)
    with edit_records(output) as records:
        records[1]["emotion"] = "vui vẻ"
    assert run_command(output).status == 0
    append_audio(Path("audio/mono.wav"))
    assert "edited (emotion)" in run_command(output).stderr


def test_rows_of_transcript_lines_become_segments():
    output = Path("transcript.csv")
    expected = Path("expected", output)
    run_command(expected)
    assert run_command(output).status == 0
    assert read_records(output) == read_records(expected)


@pytest.mark.parametrize(
    ("column", "value"), [("text", "Good."), ("text", "Good morning. Sir"), ("speaker", "Bob"), ("start", "0.2")]
)
def test_an_edit_to_rows_of_transcript_lines_survives_the_migration(column, value):
    output = Path("transcript.csv")
    with edit_records(output) as records:
        records[-2][column] = value
    assert run_command(output).status == 1
    assert read_records(output)[-2][column] == value


def test_moments_are_replaceable():
    assert run_command(Path("moments.csv")).status == 0


def test_an_evaluation_report_is_compared_and_replaced(toy_corpus):
    shutil.copytree(FIXTURES / "report", "report")
    vocaps.evaluate(toy_corpus, "report", model=MODEL)
    comparison = vocaps.compare(FIXTURES / "report", "report")
    assert comparison["clips"] == 24
    assert comparison["differing_clips"] == []


@pytest.fixture
def change_weights(tmp_path, monkeypatch):
    def change(file_name):
        directory = shutil.copytree(job.WEIGHTS, tmp_path / "weights", ignore=shutil.ignore_patterns("emotion.onnx"))
        (directory / file_name).write_bytes(b"retrained")
        monkeypatch.setattr(job, "WEIGHTS", directory)

    return change


@pytest.mark.parametrize("options", [(), ("--overwrite",)], ids=["begun by 0.2.0", "begun by this release"])
@pytest.mark.parametrize(
    ("file_name", "network"), [("speech.onnx", "speech detector"), ("speakers.onnx", "speaker network")]
)
def test_results_of_other_weights_are_refused(change_weights, options, file_name, network):
    if options:
        run_command(TIMELINE, *options)
    change_weights(file_name)
    assert f"a different {network}" in run_command(TIMELINE).stderr


def test_a_checkpoint_of_other_weights_starts_anew(change_weights):
    output = Path("moments.csv")
    run_command(output)
    change_weights("speech.onnx")
    assert set(run_command(output).read) == {"call.wav", "mono.wav"}


def test_rows_with_a_brief_speakers_baseline_resume_without_state():
    write_wav(Path("long.wav"), np.concatenate([np.tile(voice(), 5), voice(1.3)]))
    Path("turns.csv").write_text("start,end,speaker\n0,14.5,A\n14.6,16.8,B\n")
    arguments = ["timeline", "long.wav", "--turns", "turns.csv", "--out"]
    with mock.patch("vocaps.inference.baseline.is_lone_clip", return_value=False):  # As 0.2.0 computed it.
        command(*arguments, "old.csv")
    delete_state(Path("old.csv"))
    command(*arguments, "new.csv")
    assert Path("old.csv").read_bytes() != Path("new.csv").read_bytes()
    assert command(*arguments, "old.csv").status == 0
    assert Path("old.csv").read_bytes() == Path("new.csv").read_bytes()
