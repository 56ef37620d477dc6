"""A report holds no path or name beyond those of its own recordings."""

import shutil
from pathlib import Path

import pytest
from commands import command
from helpers import voice, write_wav

import vocaps
from vocaps.viewer.names import build_display_names

SRT = "1\n00:00:00,000 --> 00:00:03,000\nGood morning.\n"


@pytest.fixture
def report_html(tmp_path):
    """Of three calls: one has a transcript, one has none, and one has a transcript that cannot be read."""
    for name in ("first", "second", "third"):
        write_wav(tmp_path / "secret-calls" / f"{name}.wav", voice())
    (transcripts := tmp_path / "secret-transcripts").mkdir()
    for name, text in {"first": SRT, "third": "no cues", "secret-client": SRT}.items():
        (transcripts / f"{name}.srt").write_text(text)
    model = shutil.copy(vocaps.load().name, tmp_path / "secret-model.onnx")
    output = tmp_path / "report.html"
    command("report", tmp_path / "secret-calls", "--transcript", transcripts, "--model", model, "--out", output)
    return output.read_text("utf-8")


def test_report_names_no_other_file(report_html, tmp_path):
    assert "secret" not in report_html
    assert tmp_path.name not in report_html
    assert "its turns or transcript could not be used" in report_html


def test_call_without_transcript_is_analysed(report_html):
    assert "no transcript was found for this recording" in report_html
    assert report_html.count('"segments":') == 2


@pytest.mark.parametrize(
    ("files", "directories", "expected"),
    [
        (["home/ann/calls/a.wav", "mnt/share/b.wav"], [], ["a.wav", "b.wav"]),
        (["home/ann/mon/a.wav", "mnt/tue/a.wav"], [], ["mon/a.wav", "tue/a.wav"]),
        (["home/ann/calls/a.wav", "mnt/calls/a.wav"], [], ["calls/a.wav", "calls/a.wav (2)"]),
        (["home/calls/mon/a.wav", "home/calls/tue/b.wav"], ["home/calls"], ["mon/a.wav", "tue/b.wav"]),
        (["home/ann/mon/x/a.wav", "mnt/tue/b.wav"], ["home/ann/mon", "mnt/tue"], ["mon/x/a.wav", "tue/b.wav"]),
    ],
)
def test_display_names_omit_parent_directories(tmp_path, files, directories, expected):
    paths = [str(tmp_path / file) for file in files]
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert list(build_display_names(paths, [tmp_path / directory for directory in directories]).values()) == expected
