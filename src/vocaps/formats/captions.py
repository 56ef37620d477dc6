"""The short texts that stand for a segment in subtitles and labels, and telling names from words in such texts."""

import re
from collections.abc import Iterable, Iterator, Sequence

from vocaps.formats.reading import with_cells
from vocaps.formats.speaker_labels import extract_speakers, propagate_speakers
from vocaps.formats.tables import Row
from vocaps.formats.text import one_line
from vocaps.results import RATINGS, UNSURE, Segment

_EMOTIONS = f"anger|boredom|calm|disgust|fear|happiness|neutral|sadness|surprise|{UNSURE}"
_REPLIES = "yes|yeah|yep|no|nope|ok|okay|oh|uh|um|hm+|mm+|mhm|right|sure|well|hi|hello|bye|thanks?|you|the|ja|nein|oui"
_WORDS = re.compile(rf"\b({_EMOTIONS}|{_REPLIES})\b|[^\W\d_]{{2}}[.,]$|[?!\u2026\u3002]|(\s\S+){{5}}", re.IGNORECASE)
_RATED = rf"[^:\n]+ \((?:{'|'.join(RATINGS)}) \d[^)]*\)"
_OWN = re.compile(rf'(?:(?P<speaker>.*?): )?(?:{_EMOTIONS}|(?P<rated>{_RATED}))(?:\n(?P<text>.*)| "(?P<quoted>.*)")?')


def track_name(segment: Segment) -> str:
    """Who speaks, as far as is known."""
    return segment.speaker or ("" if segment.channel is None else f"channel {segment.channel}")


def track_cells(name: str) -> dict[str, str]:
    """The speaker or the channel that a `track_name` stands for."""
    match = re.fullmatch(r"channel (\d+)", name)
    return {"channel": match[1], "speaker": ""} if match else {"speaker": name}


def spoken(segment: Segment) -> str:
    """A segment's text, on one line."""
    return one_line(" ".join((segment.text or "").split()))


def captions(segments: Iterable[Segment]) -> Iterator[tuple[Segment, str, str]]:
    """Each segment that has an emotion, ratings or text, with a caption, and the text that follows the caption."""
    for segment in segments:
        given = ((name, getattr(segment, name)) for name in RATINGS)
        ratings = ", ".join(f"{name} {value:.2f}" for name, value in given if value is not None)
        text, name = spoken(segment), f"{track_name(segment)}: " * bool(track_name(segment))
        if segment.emotion or ratings:
            yield segment, one_line(name + (segment.emotion or "speech") + f" ({ratings})" * bool(ratings)), text
        elif text:
            yield segment, one_line(name) + text, ""


def split_captions(rows: Sequence[Row]) -> list[Row]:
    """Move each speaker's name out of the text, from vocaps's captions and from labels such as `Name: words`."""
    matches = [_OWN.fullmatch(row["text"]) for row in rows]
    caption_count = sum(map(bool, matches))
    is_vocaps_output = 2 * caption_count > len(rows) or any(match and match["rated"] for match in matches)
    labelled_rows = extract_speakers(rows, assume_labels=is_vocaps_output)
    if not is_vocaps_output:
        return [with_cells(row, **track_cells(row["speaker"])) for row in propagate_speakers(labelled_rows)]
    split_rows = []
    for row, match in zip(labelled_rows, matches, strict=True):
        speaker = (match["speaker"] or "") if match else row["speaker"]
        text = (match["text"] or match["quoted"] or "") if match else row["text"]
        split_rows.append(with_cells(row, **track_cells(speaker), text=text))
    return split_rows


def are_emotions(labels: Iterable[str]) -> bool:
    return all(re.fullmatch(_EMOTIONS, label) for label in labels)


def are_words(labels: Iterable[str], share: float = 0.5) -> bool:
    """Whether this share of the labels are things said, or emotions, and so are not names."""
    distinct = set(filter(None, labels))
    full_names = {label for label in distinct if " " in label and label.istitle() and label[-1].isalpha()}
    return sum(bool(_WORDS.search(label)) for label in distinct - full_names) >= share * len(distinct)
