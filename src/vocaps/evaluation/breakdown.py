"""Grouping test clips by a column of the corpus."""

from collections.abc import Sequence

import numpy as np

from vocaps.corpus import Clip
from vocaps.corpus.labels import id_key, usual_spellings
from vocaps.errors import CorpusError
from vocaps.formats.tables import column_key

_EMPTY = "(empty)"
_MAX_NUMBERS = 20
# Every layout can give these, with or without a table.
_FIELDS = {"speaker": "speaker_id", "sex": "sex", "gender": "sex", "text": "text", "corpus": "corpus",
           "emotion": "emotion"}  # fmt: skip


def check_columns(clips: Sequence[Clip], columns: Sequence[str], readings: Sequence[str]) -> None:
    for column in columns:
        if not any(_cell(clip, column) for clip in clips):
            raise CorpusError(f"--by {column}: no clip has a value in a column of that name. {'. '.join(readings)}")


def groups(clips: Sequence[Clip], column: str) -> dict[str, list[int]]:
    """The indices of each value's clips, in order of value. Many different numbers are grouped into quarters."""
    cells = [_cell(clip, column) for clip in clips]
    usual = usual_spellings(filter(None, cells), id_key)
    names = [usual.get(cell, _EMPTY) for cell in cells]
    try:
        rank: dict[str, float | str] = {name: float(name.replace(",", ".")) for name in usual.values()}
    except ValueError:
        rank = {name: name.casefold() for name in usual.values()}
    order = sorted(rank, key=rank.__getitem__)
    if len(order) > _MAX_NUMBERS and isinstance(rank[order[0]], float):
        parts = np.array_split(np.array(order), 4)
        ranges = {str(name): f"{part[0]} to {part[-1]}" for part in parts for name in part}
        names, order = [ranges.get(name, name) for name in names], list(ranges.values())
    found: dict[str, list[int]] = {name: [] for name in [*order, _EMPTY]}
    for index, name in enumerate(names):
        found[name].append(index)
    return {name: members for name, members in found.items() if members}


def _cell(clip: Clip, column: str) -> str:
    field = _FIELDS.get(column_key(column))
    return (field and getattr(clip, field)) or dict(clip.cells).get(column, "")
