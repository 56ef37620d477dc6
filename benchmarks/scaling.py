"""Every feature at a usual size and at ten times that, and the largest jobs. Run it on an idle machine.

python benchmarks/scaling.py CORPORA [recordings|viewer|corpora|largest|training|features...]
"""

import argparse
import os
import shutil
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
from common import row
from timing import FORMATS, VOCAPS, Run, call, reading, run, save

import vocaps
from vocaps import audio
from vocaps.corpus import load_corpus
from vocaps.features import extract


def show(name: str, *runs: Run) -> None:
    row(name, *(f"{one.seconds:.1f} s, {one.megabytes:.0f} MB" for one in runs))


def recordings(corpora: Path, work: Path) -> None:
    """One and ten minutes of unbroken reading."""
    samples, model = reading(corpora, 600), vocaps.load()
    files = {kind: [save(work / f"{size}.{kind}", samples[: size * 16_000]) for size in (60, 600)] for kind in FORMATS}
    jobs = {
        "predict": ([], model.predict),
        "timeline": ([], model.timeline),
        "moments": ([], model.moments),
        "embed": (["--out", work / "e.npz"], model.embed),
        "report": (["--out", work / "r.html"], lambda file: vocaps.report(file, work / "r.html", model=model)),
        "explain": ([], model.explain),
        "features": (["--out", work / "f.npy"], extract),
        "augment": (["--out", work / "copies"], None),
    }
    for command, (options, function) in jobs.items():
        for kind in FORMATS:
            show(f"{command}, {kind}", *(run(*VOCAPS, command, file, *options) for file in files[kind]))
        if function:
            row(f"{command}, Python", *(f"{timeit(partial(function, file), number=1):.2f} s" for file in files["wav"]))
    for options in ([], ["--live"]):
        runs = (run(*VOCAPS, "listen", "--format", "jsonl", *options, stdin=file) for file in files["wav"])
        show(" ".join(["listen", *options]), *runs)


def viewer(corpora: Path, work: Path) -> None:
    """From opening a report on 6 minutes and on an hour in Chromium, until a top moment can be clicked."""
    from playwright.sync_api import sync_playwright

    talk, times = call(corpora, 3600), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for seconds in (360, 3600):
            vocaps.report((talk[: seconds * 16_000], 16_000), report := work / f"{seconds}.html")
            page, started = browser.new_page(), time.perf_counter()
            page.goto(report.as_uri())
            page.locator(".moments li button").first.wait_for()
            times.append(f"{time.perf_counter() - started:.2f} s, {report.stat().st_size / 1e6:.1f} MB")
    row("the viewer", *times)


def corpora(corpora: Path, work: Path) -> None:
    """53 and 535 clips in a mix of the three formats, each time with an empty cache."""
    clips = load_corpus(corpora / "emodb").clips
    for step in (10, 1):
        for index, clip in enumerate(clips[step - 1 :: step]):
            save(work / str(step) / f"{clip.path.stem}.{list(FORMATS)[index % 3]}", clip.read())
    for command, out in (("corpus", ""), ("evaluate", "report"), ("train", "m.onnx")):
        runs = []
        for step in (10, 1):
            cache, options = f"VOCAPS_CACHE={work}/{command}{step}", ["--out", work / f"{step}{out}"] * bool(out)
            runs.append(run("env", cache, *VOCAPS, command, work / str(step), *options))
        show(command, *runs)
    show("compare", *(run(*VOCAPS, "compare", *[work / f"{step}report"] * 2) for step in (10, 1)))


def largest(corpora: Path, work: Path) -> None:
    minute = save(work / "minute.mp3", reading(corpora, 60))
    (work / "long.mp3").write_bytes(minute.read_bytes() * 600)
    show(
        "timeline: 1 minute, 10 hours of MP3",
        run(*VOCAPS, "timeline", minute),
        run(*VOCAPS, "timeline", work / "long.mp3"),
    )
    for folder in range(100):
        word = save(work / f"archive/{folder // 10}/{folder}/0.wav", reading(corpora, 1.4)[16_000:])
        for number in range(1, 1000):
            os.link(word, word.with_stem(str(number)))
    folders = (work / "archive/0", work / "archive")
    show(
        "predict --out: 10,000, 100,000 files",
        *(run(*VOCAPS, "predict", one, "--out", work / f"{one.name}.csv") for one in folders),
    )


def training(corpora: Path, work: Path) -> None:
    """10 and 100 hours, each with an empty cache. It needs 40 GB of disk.

    The smallest encoder keeps this to minutes. What grows with the corpus is the same for any encoder.
    """
    sources = defaultdict(list)
    for clip in load_corpus(corpora / "crema-d").clips:
        sources[clip.speaker, clip.emotion].append(clip.read())
    groups, random, rows = list(sources.items()), np.random.default_rng(0), []
    for number in range(72_000):
        # Five seconds spliced from one actor's clips of one emotion, so that no two are duplicates.
        (speaker, emotion), clips = groups[number % len(groups)]
        chosen = (clips[index] for index in random.integers(len(clips), size=10))
        pieces = [clip[random.integers(len(clip) - 8000) :][:8000] for clip in chosen]
        rows.append(f"{save(work / f'{speaker}/{number}.wav', np.concatenate(pieces))},{emotion},{speaker}\n")
    for hours in (10, 100):
        (manifest := work / f"{hours}.csv").write_text("file,emotion,speaker\n" + "".join(rows[: 720 * hours]))
        command = "train", manifest, "--encoder", "openai/whisper-tiny", "--out", work / "m.onnx"
        show(f"train on {hours} hours", run("env", f"VOCAPS_CACHE={work}/cache", *VOCAPS, *command))
        shutil.rmtree(work / "cache")


def features(corpora: Path, _: Path) -> None:
    clips = [audio.read(path) for path in audio.find_media([corpora / "emodb"])][::5]
    extract((clips[0], 16_000))
    started = time.process_time()
    for clip in clips:
        extract((clip, 16_000))
    print(f"All 296 rows: {sum(map(len, clips)) / 16_000 / (time.process_time() - started):.0f} x real time per core")


def main() -> None:
    parts = {part.__name__: part for part in (recordings, viewer, corpora, largest, training, features)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as work:
            parts[name](arguments.corpora, Path(work))


if __name__ == "__main__":
    main()
