"""vocaps and its peers side by side, from file to label, start-up included. Run it on an idle machine.

taskset -c 0,1 python benchmarks/speed.py CORPORA [formats|long_call|wav2vec2|accuracy...]
"""

import argparse
import csv
import statistics
import sys
import timeit
from pathlib import Path

import av
import numpy as np
from common import row
from sklearn.metrics import recall_score
from timing import VOCAPS, call, reading, run, save

import vocaps
from vocaps import audio
from vocaps.corpus.known import recognise

PEERS = Path(__file__).parent / "peers"
SMILE, WAV2VEC2, DECODING = (
    [sys.executable, PEERS / f"{name}.py"] for name in ("opensmile_svm", "wav2vec2", "decoding")
)
CLIPS = 2000
KINDS = (
    *(("wav", rate, layout) for rate in (8000, 16_000, 44_100, 48_000) for layout in ("mono", "stereo")),
    *(("flac", 16_000, "mono"), ("flac", 44_100, "stereo")),
    *(("mp3", 44_100, "mono"), ("m4a", 44_100, "mono"), ("opus", 48_000, "mono")),
)
CODECS = {"wav": ("pcm_s16le", 0), "flac": ("flac", 0), "mp3": ("libmp3lame", 64_000), "m4a": ("aac", 64_000)}


def clips(corpora: Path, work: Path, suffix: str, rate: int, layout: str) -> Path:
    """A folder of CREMA-D's clips in one format. The copy that it reads is in Opus already."""
    folder, sources = work / f"{suffix}-{rate}-{layout}", list(audio.find_media([corpora / "crema-d"]))
    folder.mkdir(parents=True, exist_ok=True)
    for source in (Path(sources[at * len(sources) // CLIPS]) for at in range(CLIPS)):
        if (path := folder / f"{source.stem}.{suffix}").exists():
            continue
        if source.suffix == path.suffix:
            path.write_bytes(source.read_bytes())
            continue
        left = audio.read(source)
        channels = np.stack([left, 0.8 * np.roll(left, 2)][: 1 + (layout == "stereo")])
        frame = av.AudioFrame.from_ndarray(channels, "fltp", layout)
        frame.sample_rate, frame.pts, (codec, bit_rate) = audio.SAMPLE_RATE, 0, CODECS[suffix]
        with av.open(path, "w") as file:
            stream = file.add_stream(codec, rate, layout=layout, bit_rate=bit_rate)
            if suffix == "flac":
                stream.format = "s16"
            file.mux(stream.encode(frame) + stream.encode(None))
    return folder


def svm(corpora: Path, work: Path, *names: str) -> Path:
    if not (path := work / f"svm-{'-'.join(names)}.pickle").exists():
        run(*SMILE, "fit", path, *(corpora / name for name in names))
    return path


def formats(corpora: Path, work: Path) -> None:
    model = svm(corpora, work, "emodb")  # A small SVM is the quickest for the peer.
    row("format", "vocaps", "openSMILE + SVM", "advantage", "decoding alone")
    for kind in KINDS:
        folder = clips(corpora, work, *kind)
        for file in folder.iterdir():
            file.read_bytes()  # The first to run would otherwise wait for the disk.
        # One run before the peer's and one after, so that both meet the same machine.
        commands = [*VOCAPS, "predict"], [*SMILE, "predict", model], [*VOCAPS, "predict"], DECODING
        before, theirs, after, floor = (run(*command, folder).seconds for command in commands)
        ours = (before + after) / 2
        row(folder.name, f"{ours:.1f} s", f"{theirs:.1f} s", f"{theirs / ours:.1f}x", f"{floor:.1f} s")


def long_call(corpora: Path, work: Path) -> None:
    """An hour with two speakers, against short clips of the same format. All in times real time."""
    talk = call(corpora, 3600)
    for suffix, rate in (("wav", 16_000), ("m4a", 44_100)):
        folder = clips(corpora, work, suffix, rate, "mono")
        rows = run(*VOCAPS, "predict", folder, "--format", "csv")
        short = sum(float(one["duration"]) for one in csv.DictReader(rows.output.splitlines())) / rows.seconds
        if not (hour := work / f"call.{suffix}").exists():
            save(hour, talk)
        jobs = ["timeline"], ["report", "--out", work / "call.html"]
        speeds = [3600 / run(*VOCAPS, *job, hour).seconds for job in jobs]
        row(suffix, f"{short:.0f}", *(f"{speed:.0f}: {short / speed:.1f}x slower" for speed in speeds))


def wav2vec2(corpora: Path, work: Path) -> None:
    def compare(name: str, ours: float, theirs: float, unit: str) -> None:
        row(name, f"{ours:.3g} {unit}", f"{theirs:.3g} {unit}", f"{theirs / ours:.0f}x")

    if not (network := work / "wav2vec2").exists():
        run(*WAV2VEC2, "save", network)
    commands = [*VOCAPS, "predict"], [*WAV2VEC2, "predict", network]
    sample = sorted(clips(corpora, work, "wav", 16_000, "mono").iterdir())[::3]
    compare(f"{len(sample)} of the 16 kHz clips", *(run(*command, *sample).seconds for command in commands), "s")
    clip, model = save(work / "clip.wav", reading(corpora, 4)[16_000:]), vocaps.load()
    ours, theirs = (sorted(run(*command, clip) for _ in range(3))[1] for command in commands)
    compare("cold start to the first label", ours.seconds, theirs.seconds, "s")
    compare("peak memory for that", ours.megabytes, theirs.megabytes, "MB")
    warm = statistics.median(timeit.repeat(lambda: model.predict(clip), number=1, repeat=200))
    compare("a warm 3-second clip", 1000 * warm, 1000 * float(run(*WAV2VEC2, "warm", network, clip).output), "ms")


def accuracy(corpora: Path, work: Path) -> None:
    """UAR on the emotions of RAVDESS that both systems know."""
    shared = ["anger", "disgust", "fear", "happiness", "neutral", "sadness"]
    ours = csv.DictReader(run(*VOCAPS, "predict", corpora / "ravdess", "--format", "csv").output.splitlines())
    model = svm(corpora, work, "crema-d", "emodb")
    theirs = csv.reader(run(*SMILE, "predict", model, corpora / "ravdess").output.splitlines())
    for name, answers in (("vocaps", {one["file"]: one["emotion"] for one in ours}), ("openSMILE + SVM", dict(theirs))):
        truth = [recognise(Path(file)).emotion for file in answers]
        row(name, f"{100 * recall_score(truth, list(answers.values()), labels=shared, average='macro'):.1f} UAR")


def main() -> None:
    parts = {part.__name__: part for part in (formats, long_call, wav2vec2, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--work", type=Path, default=Path("runs/speed"))
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.corpora, arguments.work)


if __name__ == "__main__":
    main()
