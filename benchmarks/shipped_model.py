"""The figures of docs/model-card.md, one clip at a time.

python benchmarks/shipped_model.py CORPORA [--model FILE] [--no-stress] [--design]
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import check_clips, interval, print_table

import vocaps
from vocaps.audio import SAMPLE_RATE
from vocaps.augment.degrade import HARMLESS, HARSH
from vocaps.evaluation.metrics import Scorer
from vocaps.evaluation.scoring import Outcome, answer_all
from vocaps.formats.tables import read_table
from vocaps.parallel import ordered_map

DESIGN, HELD_OUT, PLAIN = ("ravdess", "nemo"), ("emotale", "vnemos"), ("voices-check", "plain-check")
SIX = ("anger", "disgust", "fear", "happiness", "neutral", "sadness")


def outcomes_of(model: vocaps.Model, corpora: Path, name: str, stress: bool) -> list[Outcome]:
    clips = [clip for clip in check_clips(corpora, name) if clip.emotion in model.labels]
    return [Outcome(clip, 1, answer) for clip, answer in zip(clips, answer_all(model, clips, stress), strict=True)]


def among_six(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """As if the model had no surprise, which makes it comparable with release 0.1.0's."""
    return [
        replace(one, answer=replace(one.answer, emotion=one.answer.emotion and max(SIX, key=one.answer.scores.get)))
        for one in outcomes
        if one.clip.emotion in SIX
    ]


def figures(outcomes: Sequence[Outcome]) -> dict[str, str]:
    six, report = Scorer(among_six(outcomes)).summary(), Scorer(outcomes).summary()
    cells = {"UAR, choosing among six emotions": interval(six), "UAR, among all the model's": interval(report)}
    cells |= {f"recall of {label}": f"{100 * one['recall']:.0f}" for label, one in report["by_class"].items()}
    others = [one.answer.emotion == "surprise" for one in outcomes if one.clip.emotion != "surprise"]
    cells["other clips called surprise, %"] = f"{100 * np.mean(others):.1f}"
    cells["expected calibration error"] = f"{report['calibration_error']:.3f}"
    if stress := report["stress"]:
        cells |= {f"same label after {name}, %": f"{100 * stress[name]['same_label']:.1f}" for name in HARMLESS}
        cells |= {f"UAR lost to {name}": f"{100 * stress[name]['uar_lost']:.1f}" for name in HARSH}
    return cells


def correlations(model: vocaps.Model, folder: Path) -> dict[str, str]:
    """Pearson's r with the listeners' mean ratings."""
    names = ("file", "arousal", "valence")
    rows = read_table(folder / "manifest.csv", {name: (name,) for name in names}, names)
    pairs = list(zip(rows, model.predict_many([folder / row["file"] for row in rows]), strict=True))
    rated = {
        name: [(float(row[name]), getattr(found, name)) for row, found in pairs if found.emotion and row[name]]
        for name in model.classifier.ratings
    }
    return {name: f"{np.corrcoef(np.transpose(values))[0, 1]:.3f}" for name, values in rated.items()}


def detection(model: vocaps.Model, corpora: Path) -> dict[str, str]:
    """On speakers, source recordings and kinds of ambience that were kept aside from training."""
    import data

    def share_with_emotion(waves: Sequence[np.ndarray]) -> str:
        found = [one.emotion is not None for one in model.predict_many([(wave, SAMPLE_RATE) for wave in waves])]
        return f"{sum(found)} of {len(found)}"

    ambience = [vocaps.audio.read(path) for path in data.ambience(corpora, kept_aside=True)]
    beds = [part for sound in ambience for part in np.array_split(sound, len(sound) // (5 * SAMPLE_RATE))]
    sounds = list(map(vocaps.audio.read, data.nonspeech(corpora, kept_aside=True)))
    cells = {"non-speech": share_with_emotion(sounds + beds)}
    for name in ("words", "voices-train"):
        clean = list(ordered_map(lambda clip: clip.read(), data.split(check_clips(corpora, name))[1]))
        noises = (np.resize(beds[at % len(beds)], len(wave)) for at, wave in enumerate(clean))
        noisy = [wave + noise * wave.std() / noise.std() / 10**0.25 for wave, noise in zip(clean, noises, strict=True)]
        cells |= {name: share_with_emotion(clean), f"{name} at 5 dB": share_with_emotion(noisy)}
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--no-stress", action="store_true")
    parser.add_argument("--design", action="store_true", help="Leave out the sets that must guide no choice.")
    arguments = parser.parse_args()
    model, corpora = vocaps.load(arguments.model), arguments.corpora
    found = {
        name: outcomes_of(model, corpora, name, name == "ravdess" and not arguments.no_stress)
        for name in DESIGN + HELD_OUT * (not arguments.design)
    }
    print_table({name: figures(outcomes) for name, outcomes in found.items()})
    for name in PLAIN:
        report = Scorer(outcomes_of(model, corpora, name, False)).summary()
        print(f"{name} called neutral, %:", interval(report))
    if not arguments.design:
        print("correlation with EmoTale's listeners:", correlations(model, corpora / "emotale"))
    print("given an emotion:", detection(model, corpora))


if __name__ == "__main__":
    main()
