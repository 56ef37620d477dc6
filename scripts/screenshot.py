"""Make docs/web-page.png: the web page, on a conversation joined from two actors' clips. It needs Chromium.

python scripts/screenshot.py CORPUS
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from vocaps import audio
from vocaps.audio.encode import encode
from vocaps.corpus import load_corpus

# A caller who loses patience and is won back. Each turn is a speaker and the emotions of their sentences.
CALLER, AGENT = 0, 1
TURNS = [
    (AGENT, ["neutral"]),
    (CALLER, ["neutral", "neutral"]),
    (AGENT, ["neutral", "neutral"]),
    (CALLER, ["neutral", "anger"]),
    (AGENT, ["neutral"]),
    (CALLER, ["anger", "anger", "anger"]),
    (AGENT, ["sadness", "neutral"]),
    (CALLER, ["neutral", "neutral"]),
    (AGENT, ["neutral", "neutral"]),
    (CALLER, ["happiness", "happiness"]),
    (AGENT, ["neutral"]),
    (CALLER, ["neutral"]),
]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def conversation(corpus: Path, speakers: list[str]) -> np.ndarray:
    clips, random, parts = load_corpus([corpus]).clips, np.random.default_rng(0), []
    for who, emotions in TURNS:
        for emotion in emotions:
            clip = next((one for one in clips if (one.speaker, one.emotion) == (speakers[who], emotion)), None)
            if clip is None:
                sys.exit(f"speaker {speakers[who]} has too few clips of {emotion}: choose others with --speakers")
            clips = [one for one in clips if one is not clip]
            parts += [audio.read(clip.path), np.zeros(random.integers(3000, 9000), np.float32)]
    return np.concatenate(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--speakers", nargs=2, default=["03", "08"], help="the caller and the agent (default: EMO-DB's)"
    )
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "web-page.png")
    arguments = parser.parse_args()
    command = [sys.executable, "-m", "vocaps", "serve", "--port", "0"]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        call = Path(folder, "call.wav")
        call.write_bytes(encode(conversation(arguments.corpus, arguments.speakers)))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1200, "height": 860})
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stderr.readline().split()[-1])
                page.set_input_files("#file", call)
                page.locator(".moments li button").first.click(timeout=120_000)
                page.wait_for_timeout(800)
                page.evaluate("document.querySelector('audio').pause(); scrollTo(0, 0)")
                page.mouse.move(0, 0)
                page.screenshot(path=arguments.out)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
