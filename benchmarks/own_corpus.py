"""The tables of docs/training.md: recipes cross-validated on unseen speakers. A stopped run resumes.

python benchmarks/own_corpus.py CORPORA [RECIPE...]

The time is that of the three corpora with published folds. A recipe reuses what an earlier one encoded.
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from common import difference, interval, row, show_progress

import vocaps
from vocaps.files import write_text
from vocaps.training.recipes import RECIPES

RUNS = ("transfer", "transfer-unrouted", "full-rate", "transfer-large")
FOLDS = {
    "emodb": ["03", "08", "09", "10", "11", "12", "13", "14", "15", "16"],
    # As in EmoBox.
    "ravdess": ["01,11,20,21", "04,10,12,14", "08,09,19,23", "03,05,07,24", "02,15,16,18", "06,13,17,22"],
    "crema-d": [",".join(str(actor) for actor in range(1001, 1092) if actor % 5 == rest) for rest in range(5)],
}
UNTUNED = "emotale"  # It guided no choice of a recipe's settings.


def run(corpus: Path, out: Path, **options: Any) -> dict[str, Any]:
    if corpus.name in FOLDS:
        write_text(folds := out / "folds.txt", "\n".join(FOLDS[corpus.name]))
        options["folds"] = folds
    return vocaps.evaluate(corpus, out, **options)


def full_rate(corpora: Path, out: Path) -> None:
    """What running the upper layers at half rate costs, on the two smaller corpora."""
    recipe, names = RECIPES["transfer"], ("emodb", "ravdess")
    recipe = replace(recipe, network=replace(recipe.network, lower_layers=6, upper_layers=0))
    row("full rate", *(interval(run(corpora / name, out / "full-rate" / name, recipe=recipe)) for name in names))
    row("its lead over transfer", *(difference(out / "transfer" / name, out / "full-rate" / name) for name in names))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("recipes", nargs="*", default=RUNS)
    parser.add_argument("--out", type=Path, default=Path("runs/own-corpus"))
    arguments = parser.parse_args()
    corpora, out, names = arguments.corpora, arguments.out, [*FOLDS, UNTUNED]
    show_progress()
    for recipe in arguments.recipes:
        if recipe == "full-rate":
            full_rate(corpora, out)
            continue
        started = time.monotonic()
        reports = [run(corpora / name, out / recipe / name, recipe=recipe) for name in FOLDS]
        minutes = (time.monotonic() - started) / 60
        reports.append(run(corpora / UNTUNED, out / recipe / UNTUNED, recipe=recipe))
        row(recipe, *map(interval, reports), f"{minutes:.0f} min")
        if recipe != "transfer":
            row("its lead over transfer", *(difference(out / "transfer" / one, out / recipe / one) for one in names))
            continue
        for name, rating in reports[-1]["ratings"].items():
            cells = ((rating[key], *rating["intervals"][key]) for key in ("ccc", "pearson"))
            row(f"{name}: CCC, Pearson", *("{:.2f} ({:.2f}-{:.2f})".format(*cell) for cell in cells))
        for name in names:  # The same models serve, so their finished folds do.
            shutil.copytree(out / recipe / name / "folds", out / "baseline" / name / "folds", dirs_exist_ok=True)
        centred = (run(corpora / n, out / "baseline" / n, recipe=recipe, protocol="speaker-baseline") for n in names)
        row("with speaker-baseline", *map(interval, centred))


if __name__ == "__main__":
    main()
