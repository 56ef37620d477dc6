"""The VNEMOS table of docs/papers.md, with each source film on one side of the split.

python benchmarks/vietnamese.py CORPORA [RECIPE...]
"""

import argparse
import csv
import re
import unicodedata
from collections import Counter
from pathlib import Path

from common import interval, row, show_progress

import vocaps

RECIPES = ("transfer", "capsnet-mel", "capsnet-f0", "capsnet-full")
# A source is named by its title in some files and by that title's initials in others.
SOURCES = (
    *("scvmc|sống chung", "vndc|về nhà đi con", "clvb|cua.lại.vợ", "xích lô", "chung cư ma", "lời thì thầm"),
    *("hoa vàng", "_mb-", "gdmvbtl", "npx", "fdosa", "nmhb", "ccna", "hvtt", "sods", "ctnh", "mcc", "nctb", "tiktok"),
)


def source(name: str) -> str:
    """Clips whose names tell nothing are kept together."""
    name = unicodedata.normalize("NFC", name).lower()
    return next((f"source {at}" for at, pattern in enumerate(SOURCES) if re.search(pattern, name)), "unnamed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("recipes", nargs="*", default=RECIPES)
    parser.add_argument("--out", type=Path, default=Path("runs/vietnamese"))
    arguments = parser.parse_args()
    folder, out = arguments.corpora / "vnemos", arguments.out
    show_progress()
    clips = [
        {"file": folder / one["file"], "emotion": one["emotion"], "speaker": source(one["original"])}
        for one in csv.DictReader((folder / "manifest.csv").read_text(encoding="utf-8").splitlines())
    ]
    for emotion in sorted({clip["emotion"] for clip in clips}):
        sizes = Counter(clip["speaker"] for clip in clips if clip["emotion"] == emotion)
        row(emotion, f"clips by source: {sorted(sizes.values(), reverse=True)}", f"unnamed: {sizes['unnamed']}")
    # Every neutral clip is from one source, so a split by source cannot both teach and test that class.
    clips = [clip for clip in clips if clip["emotion"] != "neutral"]
    for recipe in arguments.recipes:
        row(recipe, "by source", interval(vocaps.evaluate(clips, out / recipe, recipe=recipe)))
        if recipe == "transfer":
            mixed = [{"file": clip["file"], "emotion": clip["emotion"]} for clip in clips]
            row(recipe, "by clip, sources shared", interval(vocaps.evaluate(mixed, out / "by-clip", recipe=recipe)))


if __name__ == "__main__":
    main()
