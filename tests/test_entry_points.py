"""`import vocaps`, and the `vocaps` command's handling of `sys.argv`."""

import subprocess
import sys

import pytest
from helpers import json_lines, silence, write_wav

SIMULATED_WINDOWS_MAIN = """
import os, types, typer.core, vocaps.cli
typer.core.os = vocaps.cli.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
vocaps.cli.main()
"""


def run_python(code, *arguments, cwd=None):
    return subprocess.run([sys.executable, "-c", code, *arguments], cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize("attribute", ["audio.read", "corpus.load_corpus", "features.extract"])
def test_documented_subpackage_needs_no_import(attribute):
    assert run_python(f"import vocaps; vocaps.{attribute}").stderr == ""


def test_import_does_not_load_subpackages():
    assert run_python("import sys, vocaps; print('vocaps.audio' in sys.modules)").stdout == "False\n"


def test_wildcards_are_expanded_on_windows(tmp_path):
    for name in ("a.wav", "ab.wav", "call[1].wav", "call1.wav"):
        write_wav(tmp_path / name, silence(0.5))
    arguments = ["predict", "a*.wav", "call[1].wav", "--format", "jsonl", "--jobs", "1"]
    rows = json_lines(run_python(SIMULATED_WINDOWS_MAIN, *arguments, cwd=tmp_path).stdout)
    assert sorted(row["file"] for row in rows) == ["a.wav", "ab.wav", "call[1].wav"]
