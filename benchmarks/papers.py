"""The tables of docs/papers.md. Finished folds are kept, so a run can be stopped and started again.

python benchmarks/papers.py CORPORA [speakers] [paper] [emotcaps]
"""

import argparse
import csv
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from common import difference, interval, row, show_progress

import vocaps

FOUR = ("neutral", "boredom", "anger", "happiness")
SIX = ("anger", "neutral", "surprise", "happiness", "fear", "sadness")
CAPSNETS = ("capsnet-mel", "capsnet-f0", "capsnet-full")
SEEDS = (0, 1, 2)
TUNED_ON = ("emodb/08", "emodb/12", "emodb/14", "emodb/15")
QUESTIONS = {
    "F0": ("capsnet-mel", "capsnet-f0"),
    "the other 28 rows": ("capsnet-f0", "capsnet-full"),
    "capsules": ("cnn-full", "capsnet-full"),
}


def pool(runs: Sequence[Path], out: Path, without: Sequence[str] = ()) -> Path:
    """One report of several seeds' answers, among which `vocaps.compare` shares each clip's weight."""
    rows = [one for run in runs for one in csv.DictReader((run / "predictions.csv").read_text().splitlines())]
    rows = [one for one in rows if one["speaker"] not in without]
    out.mkdir(exist_ok=True)
    with (out / "predictions.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    (out / "report.json").write_text(json.dumps({"uar": None, "subject": out.name, "protocol": "", "clips": len(rows)}))
    return out


def speakers(corpora: Path, out: Path) -> None:
    for recipe in (*CAPSNETS, "cnn-full"):
        runs = [out / f"{recipe}.speakers.{seed}" for seed in SEEDS]
        reports = [
            vocaps.evaluate(corpora / "emodb", run, recipe=recipe, emotions=FOUR, seed=seed)
            for run, seed in zip(runs, SEEDS, strict=True)
        ]
        pooled = pool(runs, out / recipe), pool(runs, out / f"{recipe}.untuned", without=TUNED_ON)
        seeds = ", ".join(f"{100 * report['uar']:.1f}" for report in reports)
        row(recipe, *(interval(vocaps.compare(one, one)["runs"][0]) for one in pooled), seeds)
    for question, (without, with_it) in QUESTIONS.items():
        row(question, difference(out / without, out / with_it))


def paper(corpora: Path, out: Path) -> None:
    for recipe in CAPSNETS:
        run = out / f"{recipe}.paper.0"
        report = vocaps.evaluate(corpora / "emodb", run, recipe=recipe, protocol="paper", emotions=FOUR)
        row(recipe, "paper (leaking)", f"{100 * report['uar']:.2f}")


def emotcaps(corpora: Path, out: Path) -> None:
    both = [corpora / "emodb", corpora / "ravdess"]
    row("emotcaps", interval(vocaps.evaluate(both, out / "emotcaps", recipe="emotcaps", emotions=SIX)))


def main() -> None:
    tables: dict[str, Callable[[Path, Path], None]] = {one.__name__: one for one in (speakers, paper, emotcaps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--out", type=Path, default=Path("runs/papers"))
    arguments = parser.parse_args()
    show_progress()
    for name in arguments.tables:
        tables[name](arguments.corpora, arguments.out)


if __name__ == "__main__":
    main()
