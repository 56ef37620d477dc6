"""Finding speaker labels, such as `Anna:` or `[Anna]`, at the start of a transcript's lines.

The same syntax also introduces clauses, headings and sound descriptions. A syntax therefore marks speakers only if the
file as a whole uses it in that way.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from vocaps.formats.reading import with_cells
from vocaps.formats.tables import Row

_CHANGE_MARKER = r"(?:>>+|[-\u2010-\u2015])\s*"
_OPENING = r"[\[(\uff08\u3010]"
_CLOSING = r"[\])\uff09\u3011]"
_ENCLOSED = r"[^\[\]()\uff08\uff09\u3010\u3011\n]{1,100}"
_ANNOTATION = rf"{_OPENING}{_ENCLOSED}{_CLOSING}"
_BRACKETED_NAME = rf"{_OPENING}(?P<name>{_ENCLOSED}(?:\({_ENCLOSED}\)(?:{_ENCLOSED})?)?){_CLOSING}"
_EXPLICIT_LABEL = re.compile(rf"(?:{_CHANGE_MARKER})?\[(?P<name>[^]\n]+)\][:\uff1a]\s*")
_BRACKET_LABEL = re.compile(rf"(?:{_CHANGE_MARKER})?{_BRACKETED_NAME}[:\uff1a]?\s*(?=\S)")
_COLON_LABEL = re.compile(
    rf"(?:{_CHANGE_MARKER})?(?P<annotation>{_ANNOTATION}\s+(?=\w))?"
    r"(?P<name>[^:\uff1a\n]{1,100}?)\s?(?::\s+|:(?=[^\W\d])|\uff1a(?!\d\d)\s*|(?<!\d)\uff1a)"
)
_LINE_START = re.compile(rf"\n\s*(?:{_CHANGE_MARKER})?|\s>>+\s*")
_NON_SPEECH_LINE = re.compile(rf"(?:{_ANNOTATION}|\W)*")

_UNKNOWN_MARK = re.compile(r"(?:speaker[ _]?)?\?+", re.IGNORECASE)
_UNKNOWN_WORD = re.compile(r"(?:speaker[ _])?(?:unknown|unidentified)(?:[ _]speaker)?", re.IGNORECASE)
_SPEAKER_ID = re.compile(
    r"(?:speaker|spk|channel)[ _-]?(?:\d+|[a-z]|\?)|(?:agent|customer|caller|client|operator|interviewe[er]|host|guest"
    r"|moderator|narrator|participant|doctor|patient|therapist|teacher|student|man|woman)(?:[ _-]?\d+)?",
    re.IGNORECASE,
)
_HEADING = re.compile(
    r"(?:(?:side |please )?note|n\.?b\.?|p\.?s\.?|warning|caution|attention|important|reminder|remember|tip|hint"
    r"|(?:for )?example|update|edit|error|problem|solution|reason|result|summary|subject|topic|title|source|status"
    r"|total|date|time|address|e-?mail|step|chapter|part|item|option|rule|number|first|second|third|next|finally|look"
    r"|listen|again|hinweis|achtung|beispiel|remarque|nota|\u6ce8\u610f?|\u5907\u6ce8)(?: \d+| one| two| three)?",
    re.IGNORECASE,
)
_SOUND = re.compile(
    r"\b(?:(?:laugh|chuckl|giggl|sigh|cough|sneez|sniff|sniffl|gasp|groan|grunt|scoff|sob|sobb|cry|cri|scream|shout"
    r"|yell|whisper|mumbl|breath|exhal|inhal|clear|cheer|clap|clapp|beep|ring|knock|slam|bark|click|typ|paus|chatter)"
    r"(?:e?s?|ing|ed)|singing|speaking|laughter|music|applause|silence|noise|static|inaudible|unintelligible|indistinct"
    r"|crosstalk|overlapping|background|foreign|blank_audio|speaker_turn|musik|musique|m[u\u00fa]sica|applaus|lachen"
    r"|lacht|rires|risas|aplausos|\u97f3[\u697d\u4e50\u6a02]|\u62cd\u624b|\u638c\u58f0|\u7b11[\u58f0\u3044]?)\b",
    re.IGNORECASE,
)
_MANNER = re.compile(r"(?-i:[a-z ]+(?:ly|ing|ed))|(?:in|on|to|over) .+|angry|calm|happy|sad|neutral", re.IGNORECASE)
_CLAUSE = re.compile(
    r"(?<!/)\b(?:we|you|he|she|they|it|this|that|is|are|was|were|said|says?|asked|told)\b(?!/)"
    r"|\b(?:I|We|You|He|She|They|It|This|That|Here|There)(?:['\u2019]| [a-z])"
    r"|^[\"\u201c]|[?!\u3002\uff0c\uff1f\uff01]|\d[:\uff1a]\d|[\u8bf4\u8aaa\u662f]$"
)
_NAME_PARTICLE = re.compile(r"van|von|de[rnl]?|d[aiu]|dos|l[ae]|al|el|bin|of|from|the|and")
_QUALIFIER = re.compile(rf"\s*{_ANNOTATION}")

_DENSE_LABEL_SHARE = 0.8
"""With a label on this share of the lines, a short label need not be capitalised or recur."""
_MAX_SHORT_LABEL_WORDS = 5
_MIN_EVIDENCE_COUNT = 2
_MAX_REPEAT_RATIO = 0.25
"""Names carry on if there are at most this many repeated labels for each change of label across unlabelled lines."""


class _Label(NamedTuple):
    name: str
    text: str
    """The line without the label."""


def is_unknown_speaker(name: str, *, include_words: bool = True) -> bool:
    """Return whether `name` is a placeholder: whisper.cpp's `Speaker?` or, with `include_words`, `Unknown`."""
    return bool(_UNKNOWN_MARK.fullmatch(name) or (include_words and _UNKNOWN_WORD.fullmatch(name)))


def extract_speakers(rows: Sequence[Row], *, assume_labels: bool = False) -> list[Row]:
    """Move each speaker label from the `text` cell to an empty `speaker` cell.

    With `assume_labels`, `Name:` is a label however few rows have one.
    """
    labelled_rows = list(rows)
    for pattern in (_EXPLICIT_LABEL, _BRACKET_LABEL, _COLON_LABEL):
        labels = [None if row["speaker"] else _match_label(pattern, row["text"]) for row in labelled_rows]
        if pattern is _EXPLICIT_LABEL or (assume_labels and pattern is _COLON_LABEL):
            names = {label.name for label in labels if label}
        else:
            names = _select_names(rows, labels, is_bracketed=pattern is _BRACKET_LABEL)
        for index, label in enumerate(labels):
            if label and label.name in names and not _has_second_speaker(pattern, label, names):
                labelled_rows[index] = with_cells(rows[index], speaker=label.name, text=label.text)
    return labelled_rows


def propagate_speakers(rows: Sequence[Row]) -> Iterator[Row]:
    """Give unlabelled rows the previous row's speaker, if the file labels only the changes of speaker."""
    if not _labels_only_changes([row["speaker"] for row in rows if row["speaker"] or _is_speech(row)]):
        yield from rows
        return
    speaker = ""
    for row in rows:
        if row["speaker"] or re.search(rf"^{_CHANGE_MARKER}", row["text"], re.MULTILINE):
            speaker = row["speaker"]
        yield with_cells(row, speaker=speaker) if _is_speech(row) else row


def _labels_only_changes(speakers: Sequence[str]) -> bool:
    """Return whether unlabelled lines continue a turn. The same label before and after one is evidence against."""
    labels = [(index, speaker) for index, speaker in enumerate(speakers) if speaker]
    repeat_count = 0
    continuation_count = 0
    for (index, speaker), (next_index, next_speaker) in pairwise(labels):
        if speaker == next_speaker:
            repeat_count += 1
        elif next_index > index + 1:
            continuation_count += 1
    return continuation_count > 0 and repeat_count <= _MAX_REPEAT_RATIO * continuation_count


def _is_speech(row: Row) -> bool:
    return not _NON_SPEECH_LINE.fullmatch(row["text"])


def _match_label(pattern: re.Pattern[str], text: str) -> _Label | None:
    """Return the label at the start of `text`, unless it is a heading, a clause, a time or a sound description."""
    if not (match := pattern.match(text)):
        return None
    name = match["name"].strip()
    if pattern is _COLON_LABEL:
        name = _QUALIFIER.sub(lambda qualifier: "" if _SOUND.search(qualifier[0]) else qualifier[0], name)
    elif _SOUND.search(name) or (pattern is _BRACKET_LABEL and _MANNER.fullmatch(name)):
        return None
    is_clause = _CLAUSE.search(_QUALIFIER.sub("", name)) and not is_unknown_speaker(name)
    if not name or is_clause or _HEADING.fullmatch(name):
        return None
    return _Label(name, (match.groupdict().get("annotation") or "") + text[match.end() :])


def _select_names(rows: Sequence[Row], labels: Sequence[_Label | None], *, is_bracketed: bool) -> set[str]:
    """Return the names in `labels`, one optional label per row, that denote speakers.

    `is_bracketed` requires more evidence, because sound descriptions also recur.
    """
    line_labels = [label for row, label in zip(rows, labels, strict=True) if label or _is_speech(row)]
    counts = Counter(label.name for label in line_labels if label)
    recurring_names = {name for name, count in counts.items() if count > 1}
    names = set(filter(_is_proper_name, counts))
    if counts.total() >= max(2, _DENSE_LABEL_SHARE * len(line_labels)):
        return names | recurring_names | {name for name in counts if len(name.split()) <= _MAX_SHORT_LABEL_WORDS}
    if not is_bracketed:
        names |= recurring_names
    recurring_names &= names
    speaker_ids = set(filter(_SPEAKER_ID.fullmatch, names))
    name_labels = [label for label in line_labels if label and label.name in names]
    is_frequent = len(name_labels) >= max(2, len(line_labels) / 2)
    if len(names) < 2:
        return names if is_frequent else speaker_ids
    starts_with_name = line_labels[0] == name_labels[0]
    evidence = (
        is_frequent,
        starts_with_name,
        starts_with_name and not any(label.text[:1].islower() for label in name_labels),
        bool(recurring_names),
        len(recurring_names) > 1 and not is_bracketed,
        bool(speaker_ids),
    )
    return names if evidence.count(True) >= _MIN_EVIDENCE_COUNT else speaker_ids


def _is_proper_name(name: str) -> bool:
    """Return whether `name` is a speaker id, or has no lower-case word outside its parentheses."""
    words = _QUALIFIER.sub("", name).split()
    is_capitalised = not any(word.islower() and not _NAME_PARTICLE.fullmatch(word) for word in words)
    return is_capitalised or bool(_SPEAKER_ID.fullmatch(name))


def _has_second_speaker(pattern: re.Pattern[str], label: _Label, names: set[str]) -> bool:
    """Return whether a later line of the same cue has another speaker's label."""
    later_labels = (_match_label(pattern, line) for line in _LINE_START.split(label.text)[1:])
    return any(other and other.name != label.name and other.name in names for other in later_labels)
