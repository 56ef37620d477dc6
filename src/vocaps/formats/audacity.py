"""Audacity's label tracks."""

from collections.abc import Iterator, Sequence

from vocaps.formats.captions import are_words, captions, split_captions
from vocaps.formats.reading import TurnFile, with_cells
from vocaps.formats.tables import Row
from vocaps.results import Segment

# The optional first line is a label with one invalid time. A table's header has no number there.
SIGNATURE = r"(?:(?:[^\t\n]*\t)?-?[\d.,]+\t.*\n)?[\d.,]+\t[\d.,]+\s"


def write(segments: Sequence[Segment], duration: float) -> Iterator[str]:
    for segment, caption, text in captions(segments):
        yield f"{segment.start:.6f}\t{segment.end:.6f}\t{caption}" + f' "{text}"' * bool(text) + "\n"


def read(file: TurnFile) -> list[Row]:
    """As turns, labels that are not words are the speakers' names."""
    labels = [
        Row(file.path, number, dict(zip(("start", "end", "text"), map(str.strip, line.split("\t", 2)), strict=False)))
        for number, line in enumerate(file.text.split("\n"), 1)
        if line.strip() and not line.startswith("\\")  # A backslash starts a label's range of frequencies.
    ]
    rows = split_captions([row for row in labels if row["start"] != row["end"]])
    if file.transcript or any(row["speaker"] or row["channel"] for row in rows) or are_words(r["text"] for r in rows):
        return rows
    return [with_cells(row, speaker=row["text"], text="") for row in rows]
