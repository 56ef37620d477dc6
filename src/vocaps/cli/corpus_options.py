"""The options of every command that reads a corpus."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vocaps.cli import options
from vocaps.errors import VocapsError

if TYPE_CHECKING:
    from vocaps.corpus import CorpusOptions

Corpora = Annotated[list[Path], Argument(help="Corpus folders or manifests.", metavar="CORPUS...")]


@dataclass(frozen=True)
class LayoutOptions:
    pattern: Annotated[str | None, Option(help="How files are named, such as '{speaker}_{emotion}_{text}'.")] = None
    layout: Annotated[
        str | None,
        Option("--layout", help="manifest, audformat, folders, or a public corpus such as emodb.", metavar="NAME"),
    ] = None
    column: Annotated[
        list[str] | None,
        Option("--column", help="The column for a field, such as speaker=Talker. Repeatable.", metavar="FIELD=NAME"),
    ] = None
    label_map: Annotated[
        list[str] | None, Option("--map", help="Rename a label, such as Rabbia=anger. Repeatable.", metavar="FROM=TO")
    ] = None
    encoding: options.Encoding = None

    def parse(self) -> CorpusOptions:
        """The options as typed, turned into keyword arguments of `load_corpus`, `train` and `evaluate`."""
        return {
            "pattern": self.pattern,
            "encoding": self.encoding,
            "layout": self.layout,
            "columns": _pairs(self.column, "--column", "speaker=Talker"),
            "label_map": _pairs(self.label_map, "--map", "Rabbia=anger"),
        }


@dataclass(frozen=True)
class LabelOptions(LayoutOptions):
    emotions: Annotated[str | None, Option(help="Use only these emotions.", metavar="A,B,...")] = None
    rating_scale: Annotated[
        list[str] | None,
        Option(
            "--rating-scale", help="The ratings' scale, such as 1..7 or valence=-3..3. Repeatable.", metavar="LOW..HIGH"
        ),
    ] = None

    def parse(self) -> CorpusOptions:
        scales = (one.rpartition("=") for one in self.rating_scale or ())
        return super().parse() | {
            "emotions": [name for name in re.split("[,\uff0c]", self.emotions) if name.strip()]
            if self.emotions
            else None,
            "rating_scale": {name.strip(): scale for name, _, scale in scales},
        }


def _pairs(given: list[str] | None, option: str, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given or ():
        name, equals, value = (part.strip() for part in text.partition("=" if "=" in text else "\uff1d"))
        if not (name and equals):
            raise VocapsError(f"{option} {text}: expected two names joined by =, such as {option} {example}")
        if pairs.setdefault(name, value) != value:
            raise VocapsError(f"{option} gives {name} twice: as {pairs[name]} and as {value}")
    return pairs
