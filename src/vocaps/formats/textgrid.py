"""Praat's TextGrids."""

import codecs
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vocaps.errors import TableError
from vocaps.formats.captions import are_emotions, are_words, spoken, track_cells, track_name
from vocaps.formats.reading import TurnFile, parse_valid_span, with_cells
from vocaps.formats.tables import SPEAKER_COLUMNS, Row, clean_text
from vocaps.formats.text import one_line
from vocaps.results import RATINGS, Segment

SIGNATURE = r'File type = "ooTextFile'

# Praat's long and short forms hold the same strings and numbers; the long one adds words and [indices].
# "!" starts a comment. Any value of xmin or xmax is a token, so that an invalid time does not shift later tokens.
_TOKEN = re.compile(
    r'"((?:[^"]|"")*)"|\[\d*\]|!.*|\bxm(?:in|ax) *= *([^\s!"]*)|(?<![\w.])(-?\d[\d.]*(?:[eE][-+]?\d+)?)'
)
# What a tier's name says that it holds. Aligners put an owner first, as in "Anna - words".
_CONTENTS = {
    "speakers": "speakers?|speaker[ _]?(?:id|name)|spk|spkid|turns?|who|names?|diari[sz]ation|talkers|participants",
    "role": "|".join(SPEAKER_COLUMNS),  # Such as "participant": one person, or a tier that names them all.
    "text": "text|transcripts?|transcriptions?|utterances?|sentences?|phrases?|ortho|orthography|(?-i:TRN)",
    "words": "words?|tokens?|(?-i:ORT|ORT-MAU)",
    "emotion": "emotions?",
    "other": "|".join(
        [*RATINGS, "phones?|phonemes?|syllables?|(?-i:KAN|KAN-MAU|MAU|MAS)|tones|notes?|comments?|noises?"]
    ),
}
_TIER_NAME = re.compile(
    "(?:(?P<owner>.+?)[ _-]+)??(?:" + "|".join(f"(?P<{name}>{names})" for name, names in _CONTENTS.items()) + ")",
    re.IGNORECASE,
)
_ANY_TIER = re.compile(
    r"(tier|annotation|label|segment|interval|silence|speech|vad|default|dialog|dialogue|conversation|)s?[ _]?\d*",
    re.IGNORECASE,
)
_SPEAKER_ID = re.compile(
    r"(speaker|spk|channel|[a-z])?[ _-]?\d+|(speaker[ _-]?)?[a-z]|agent|customer|caller|interviewe[er]", re.IGNORECASE
)
_SILENCES = {"", "silent", "silence", "sil", "sp", "<sil>", "<eps>", "<p:>"}
_PAUSE_SECONDS = 0.5


class _Tier(NamedTuple):
    name: str
    owner: str
    content: str | None
    """A key of `_CONTENTS`, or None if the name may be a person's."""
    rows: list[Row]


def write(segments: Sequence[Segment], duration: float) -> Iterator[str]:
    """A tier of emotions for each speaker. After them come tiers such as "Anna - text" and "Anna - arousal"."""
    tracks = defaultdict(list)
    for segment in sorted(segments, key=lambda segment: segment.start):
        tracks[track_name(segment)].append(segment)
    rows = [(name, row) for name, own in (tracks or {"": []}).items() for row in _without_overlap(own)]
    tiers = [(name or "emotion", row, [one.emotion or "" for one in row]) for name, row in rows]
    for name, row in rows:
        for field in ("text", *RATINGS):
            if any(labels := [_label(one, field) for one in row]):
                tiers.append((f"{name} - {field}" if name else field, row, labels))
    total = max(round(duration, 3), 0.001, *(round(one.end, 3) for one in segments))
    yield f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = {total}\n'
    yield f"tiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    for number, (name, row, labels) in enumerate(tiers, 1):
        intervals = list(_without_gaps(row, labels, total))
        yield f'    item [{number}]:\n        class = "IntervalTier"\n        name = {_quoted(name)}\n'
        yield f"        xmin = 0\n        xmax = {total}\n        intervals: size = {len(intervals)}\n"
        for index, (start, end, label) in enumerate(intervals, 1):
            yield f"        intervals [{index}]:\n            xmin = {start}\n"
            yield f"            xmax = {end}\n            text = {_quoted(label)}\n"


def _without_overlap(segments: Sequence[Segment]) -> list[list[Segment]]:
    """A tier's intervals cannot overlap, so a speaker's segments that do get further tiers."""
    rows: list[list[Segment]] = [[]]
    for segment in segments:
        free = next((row for row in rows if not row or round(row[-1].end, 3) <= round(segment.start, 3)), None)
        if free is None:
            rows.append(free := [])
        free.append(segment)
    return rows


def _without_gaps(row: list[Segment], labels: list[str], total: float) -> Iterator[tuple[float, float, str]]:
    edges = [edge for one, label in zip(row, labels, strict=True) for edge in ((one.start, ""), (one.end, label))]
    reached = 0.0
    for time, label in [*edges, (total, "")]:
        if (end := round(float(time), 3)) > reached:
            yield reached, end, label
            reached = end


def _label(segment: Segment, field: str) -> str:
    if field == "text":
        return spoken(segment)
    return "" if (value := getattr(segment, field)) is None else f"{value:.2f}"


def _quoted(text: str) -> str:
    return '"' + one_line(text).replace('"', '""') + '"'


def read(file: TurnFile) -> list[Row]:
    """Each owner's most fitting tiers, so that no speech is counted twice."""
    tiers = list(_tiers(file))
    tiers = [tier._replace(owner=tier.name, content=None) if _is_a_person(tier, tiers) else tier for tier in tiers]
    naming = [tier for tier in tiers if tier.content in ("speakers", "role") and tier.rows]
    unknown = [tier for tier in tiers if tier.content is None]
    lone = len(unknown) == 1 and not any(tier.owner and tier.content for tier in tiers)
    if not file.transcript and (naming or (lone and _names_its_speakers(unknown[0]))):
        return [with_cells(row, speaker=row["text"], text="") for tier in naming or unknown for row in tier.rows]
    if lone and _ANY_TIER.fullmatch(unknown[0].name) and not _is_numbered_speaker(unknown[0]):
        tiers = [tier._replace(owner="") if tier.content is None else tier for tier in tiers]
    order = ["text", None, "words"] if file.transcript else [None, "text", "words", "emotion"]
    usable = [tier for tier in tiers if tier.rows and tier.content in order]
    if file.transcript:
        usable = [tier for tier in usable if not _holds_emotions(tier, tiers)]
    owned: dict[str, list[_Tier]] = defaultdict(list)
    for tier in sorted(usable, key=lambda tier: order.index(tier.content)):
        if not owned[tier.owner] or owned[tier.owner][0].content == tier.content:
            owned[tier.owner].append(tier)
    # A tier without an owner repeats the owners' speech, unless it is a transcript's only tier of text.
    if len(owned) > 1 and "" in owned:
        only_text = file.transcript and [name for name, own in owned.items() if own[0].content == "text"] == [""]
        owned = defaultdict(list, {name: own for name, own in owned.items() if (name == "") == only_text})
    return [
        with_cells(row, **track_cells(tier.owner))
        for own in owned.values()
        for tier in own
        for row in (_sentences(tier.rows) if tier.content == "words" else tier.rows)
    ]


def _is_numbered_speaker(tier: _Tier) -> bool:
    """Return whether `tier` is what `write` produces for a speaker such as "1"."""
    return tier.name.isdecimal() and are_emotions(row["text"] for row in tier.rows)


def _holds_emotions(tier: _Tier, tiers: list[_Tier]) -> bool:
    """Return whether a speaker's tier has emotions, as `write` produces, instead of that speaker's words."""
    if tier.content is not None:
        return False
    has_ratings = any(other.name == f"{tier.name} - {rating}" for other in tiers for rating in RATINGS)
    has_text_tier = any(other.content == "text" for other in tiers)
    return (has_ratings and has_text_tier) or are_emotions(row["text"] for row in tier.rows)


def _is_a_person(tier: _Tier, tiers: list[_Tier]) -> bool:
    """Whether a tier is someone's own, although its name is also a word for what tiers hold."""
    if any(other.content and other.owner == tier.name for other in tiers):
        return True
    if tier.content not in ("speakers", "role"):
        return False
    labels = {row["text"] for row in tier.rows}
    if tier.owner or (labels and are_words(labels, 0.6)):  # Such as "first speaker".
        return True
    among_people = any(other.content is None and other.rows for other in tiers)
    return tier.content == "role" and among_people and not (len(labels) > 1 and all(map(_SPEAKER_ID.fullmatch, labels)))


def _names_its_speakers(tier: _Tier) -> bool:
    """Whether the labels of a lone tier are speakers. Otherwise its name is the speaker."""
    name, rows = tier.name, tier.rows
    labels = {row["text"] for row in rows}
    if are_words(labels) or labels <= {"sounding", "speech"}:
        return False
    if _ANY_TIER.fullmatch(name) or all(map(_SPEAKER_ID.fullmatch, labels)):
        return True
    if _SPEAKER_ID.fullmatch(name) or (name.istitle() and any(" " in label and label.islower() for label in labels)):
        return False
    if name.islower() and all(label.istitle() for label in labels):
        return True
    raise TableError(
        f"{rows[0].path}: the speaker may be the tier's name, or labels such as {rows[0]['text']!r}: "
        f'call the tier "speaker" if its labels are names, or "{name} - text" if they are what {name} says'
    )


def _tiers(file: TurnFile) -> Iterator[_Tier]:
    # Praat saves a grid that is not ASCII as UTF-16, with a byte order mark.
    with suppress(OSError):
        if Path(file.path).is_file():
            with Path(file.path).open("rb") as raw:
                if raw.read(2) in (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE):
                    file = replace(file, encoding="utf-16")
    tokens = (match[match.lastindex].replace('""', '"') for match in _TOKEN.finditer(file.text) if match.lastindex)

    def take(count: int) -> list[str]:
        return [next(tokens) for _ in range(count)]

    try:
        for _ in range(int(take(5)[-1])):
            kind, name, _, _, size = take(5)
            entries = [take(3 if kind == "IntervalTier" else 2) for _ in range(int(size))]
            if kind == "IntervalTier":
                yield _tier(file.path, clean_text(name), entries)
    except (StopIteration, ValueError) as error:
        raise TableError(f"{file.path} is cut off, or is not a TextGrid in one of Praat's text forms") from error


def _tier(path: str, name: str, intervals: list[list[str]]) -> _Tier:
    rows = [
        Row(f"{path}, tier {name}", number, {"start": start, "end": end, "text": clean_text(label)})
        for number, (start, end, label) in enumerate(intervals, 1)
        if clean_text(label).lower() not in _SILENCES
    ]
    if not (match := _TIER_NAME.fullmatch(name)):
        return _Tier(name, name, None, rows)
    return _Tier(name, match["owner"] or "", match.lastgroup, rows)


def _sentences(words: list[Row]) -> list[Row]:
    """An aligner's words, joined up to each pause: one word is too short to hear an emotion in."""
    groups: list[list[Row]] = []
    invalid_words = []
    previous_end = -math.inf
    for word in words:
        if (span := parse_valid_span(word)) is None:
            invalid_words.append(word)
            continue
        if span[0] - previous_end >= _PAUSE_SECONDS:
            groups.append([])
        groups[-1].append(word)
        previous_end = span[1]
    return invalid_words + [
        with_cells(group[0], end=group[-1]["end"], text=" ".join(word["text"] for word in group)) for group in groups
    ]
