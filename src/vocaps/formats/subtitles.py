"""SRT and WebVTT."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from vocaps.errors import NoHeaderError
from vocaps.formats.captions import captions, split_captions
from vocaps.formats.reading import TurnFile, with_cells
from vocaps.formats.repeated_cues import Cue, merge_highlighted_cues, remove_scrolled_lines
from vocaps.formats.tables import Row
from vocaps.formats.text import clock, one_line
from vocaps.results import Segment

SIGNATURE = r"WEBVTT|(\d+\s+)?[\d:.,]+ *-->"

# SRT has no escapes, so what players would read as tags becomes a look-alike.
_SRT_LOOK_ALIKES = str.maketrans("<>{}\\", "\u2039\u203a()\u29f5")
_TIMING = re.compile(r"\s*(-?\d\S*?)\s*-->\s*(\S*)")
_DAMAGED_TIMING = re.compile(r"(?=.*-->).*\d:\d\d|\s*(?:\d+:)+\d\d[,.]\d{3}[^\w]*(?:[\d:,.]+\s*)?$")
_VTT_METADATA = re.compile(r"\s*(?:WEBVTT|NOTE|STYLE|REGION|X-TIMESTAMP-MAP|Kind:|Language:|::cue)")
_VTT_TAG = re.compile(r"<rt>[^<]*|<[^<>]*>")
_SRT_TAG = re.compile(r"</?(?:[bisuv]|font)(?:[ .][^<>]*)?>|\{\\[^{}]*\}", re.IGNORECASE)
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s+([^<>]*)>")
_WORD_TIME = re.compile(r"<[\d:.]+><c>")


def write_srt(segments: Sequence[Segment], duration: float) -> Iterator[str]:
    for number, (segment, caption, text) in enumerate(captions(segments), 1):
        cue = f"{caption}\n{text}".rstrip().translate(_SRT_LOOK_ALIKES)
        yield f"{number}\n{clock(segment.start, ',')} --> {clock(segment.end, ',')}\n{cue}\n\n"


def write_vtt(segments: Sequence[Segment], duration: float) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for warning in dict.fromkeys(warning for segment in segments for warning in segment.warnings):
        yield f"NOTE {one_line(warning).replace('-->', '--&gt;')}\n\n"
    for segment, caption, text in captions(segments):
        cue = html.escape(f"{caption}\n{text}".rstrip(), quote=False)
        yield f"{clock(segment.start)} --> {clock(segment.end)}\n{cue}\n\n"


def read(file: TurnFile) -> list[Row]:
    is_vtt = file.text.lstrip().startswith("WEBVTT")
    cues = [_remove_markup(cue, is_vtt) for cue in merge_highlighted_cues(list(_parse_cues(file, is_vtt)))]
    new_cues = remove_scrolled_lines(cues, has_word_times=bool(_WORD_TIME.search(file.text)))
    return split_captions([with_cells(cue.row, text="\n".join(cue.lines)) for cue in new_cues if cue.lines])


def _remove_markup(cue: Cue, is_vtt: bool) -> Cue:
    """Reduce the cue's lines to plain text, and take its speaker from its voice tags if they agree."""
    voices = {_unescaped(name) for line in cue.lines for name in _VOICE.findall(line)}
    tag_pattern = _VTT_TAG if is_vtt else _SRT_TAG
    lines = (_unescaped(tag_pattern.sub("", line)).strip() for line in cue.lines)
    return Cue(with_cells(cue.row, speaker=voices.pop() if len(voices) == 1 else ""), list(filter(None, lines)))


def _parse_cues(file: TurnFile, is_vtt: bool) -> Iterator[Cue]:
    lines = file.text.split("\n")
    if not is_vtt and file.text.strip() and not any(map(_TIMING.match, lines)):
        raise NoHeaderError(f"{file.path} has no lines such as 00:00:01,000 --> 00:00:02,500")
    starts = [index for index in range(len(lines)) if _starts_cue(lines, index, is_vtt)]
    for next_number, (start, stop) in enumerate(pairwise([*starts, len(lines)]), 2):
        timing = _TIMING.match(lines[start])
        has_timing_line = timing or _DAMAGED_TIMING.match(lines[start])
        body = lines[start + 1 if has_timing_line else start : stop]
        if stop < len(lines) and body and body[-1].strip().isdecimal():
            body.pop()  # The next cue's number.
        elif not is_vtt and re.search(rf"\S\s*\n\n{next_number}\s*\Z", "\n".join(body)):
            body = "\n".join(body).rstrip().split("\n")[:-1]  # The same in a double-spaced file.
        if is_vtt:  # Notes and identifiers follow a blank line.
            body = list(takewhile(str.strip, body[1:] if body and body[0].isspace() else body))
        if timing:
            row = Row(file.path, start + 1, {"start": timing[1], "end": timing[2]})
        else:
            row = Row(file.path, start + 1, {}, defect="expected times such as 00:00:01,000 --> 00:00:02,500")
        yield Cue(row, [line for line in body if line.strip()])


def _starts_cue(lines: Sequence[str], index: int, is_vtt: bool) -> bool:
    """Return whether `lines[index]` is a timing line, or is at the position of a cue's missing timing line."""
    line = lines[index]
    if _TIMING.match(line) or _DAMAGED_TIMING.match(line):
        return True
    if not line.strip() or index == 0:
        return False
    if not is_vtt:
        return lines[index - 1].strip().isdecimal() and (index == 1 or not lines[index - 2].strip())
    next_line = "".join(lines[index + 1 : index + 2])
    is_identifier = _TIMING.match(next_line) or _DAMAGED_TIMING.match(next_line)
    return not (lines[index - 1] or is_identifier or _VTT_METADATA.match(line))


def _unescaped(text: str) -> str:
    # By itself, html.unescape also takes the "&not" of "Q&notes" for an entity.
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)
