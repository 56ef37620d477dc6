"""Runs every `sh` and `python` example. Those marked `console` need a network, a device or hours."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import write_wav

from vocaps.audio.encode import encode

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Training runs as written, but for one epoch and on a small encoder.
SHELL = """
vocaps() {
  case "$*" in
    *--init*|*capsnet*) set -- "$@" --epochs 1 ;;
    train*|*--recipe*) set -- "$@" --epochs 1 --encoder "$ENCODER" ;;
  esac
  "$PYTHON" -m vocaps "$@"
}
"""
PYTHON = """
import functools, os, vocaps
vocaps.train = functools.partial(vocaps.train, epochs=1, encoder=os.environ["ENCODER"])
"""


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, talk, toy_corpus, tiny_whisper):
    shutil.copytree(toy_corpus, tmp_path / "my-corpus")
    (tmp_path / "call.m4a").write_bytes(encode(talk, "ipod", "aac"))
    (tmp_path / "call.pcm").write_bytes((talk * 32767).astype("<i2").tobytes())
    (tmp_path / "call.rttm").write_text("SPEAKER call 1 0.5 3 <NA> <NA> agent <NA> <NA>\n")
    write_wav(tmp_path / "calls/monday.wav", np.stack([talk, np.roll(talk, 50_000)], 1))
    environment = os.environ | {"PYTHON": sys.executable, "ENCODER": str(tiny_whisper)}
    for language, code in examples(page):
        command = (
            ["bash", "-ec", SHELL + code]
            if language == "sh"
            else [sys.executable, "-c", PYTHON * ("train(" in code) + code]
        )
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, code + result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
