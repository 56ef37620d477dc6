"""Public corpora, recognised by their file names wherever the files lie."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vocaps.corpus.clip import Clip, Skipped, original_stem
from vocaps.corpus.labels import KNOWN_LABELS, canonical_label, canonical_sex, id_key
from vocaps.errors import NoHeaderError
from vocaps.formats.tables import Row, read_table

_MAX_MISFIT_SHARE = 0.1
_RAVDESS_LIKE = re.compile(r"\d\d(-\d\d){6}")

_EMODB = dict(zip("WLEAFTN", ("anger", "boredom", "disgust", "fear", "happiness", "sadness", "neutral"), strict=True))
_EMODB_MEN = {"03", "10", "11", "12", "15"}
_RAVDESS = ("neutral", "calm", "happiness", "sadness", "anger", "fear", "disgust", "surprise")
_SAVEE = {
    "a": "anger",
    "d": "disgust",
    "f": "fear",
    "h": "happiness",
    "n": "neutral",
    "sa": "sadness",
    "su": "surprise",
}
_CREMA_VOTES = {"a": "anger", "d": "disgust", "f": "fear", "h": "happiness", "n": "neutral", "s": "sadness"}


def _emodb(path: Path) -> Clip | None:
    if not (match := re.fullmatch(r"(03|08|09|1[0-6])([ab]\d\d)([WLEAFTN])[a-z]", original_stem(path))):
        return None
    speaker, text, letter = match.groups()
    return Clip(path, _EMODB[letter], "emodb", speaker, "male" if speaker in _EMODB_MEN else "female", text)


def _ravdess(path: Path) -> Clip | None:
    if not (
        match := re.fullmatch(r"0[1-3]-0[12]-0([1-8])-0[12]-(0[12])-0[12]-(0[1-9]|1\d|2[0-4])", original_stem(path))
    ):
        return None
    number, text, actor = match.groups()
    return Clip(path, _RAVDESS[int(number) - 1], "ravdess", actor, "male" if int(actor) % 2 else "female", text)


def _crema_d(path: Path) -> Clip | None:
    if not (
        match := re.fullmatch(r"(1\d{3})_([A-Z]{3})_(ANG|DIS|FEA|HAP|NEU|SAD)_(?:LO|MD|HI|XX?)", original_stem(path))
    ):
        return None
    return Clip(path, canonical_label(match[3]), "crema-d", match[1], text=match[2])


def _nemo(path: Path) -> Clip | None:
    if not (
        match := re.fullmatch(
            r"([A-Z]{2}\d)_(anger|fear|happiness|neutral|sadness|surprised)_(\d+)", original_stem(path)
        )
    ):
        return None
    return Clip(path, canonical_label(match[2]), "nemo", match[1], text=match[3])


def _tess(path: Path) -> Clip | None:
    # The release spells one of OAF's files with "OA".
    if not (match := re.fullmatch(r"([OY])AF?_(\w+)_(angry|disgust|fear|happy|neutral|ps|sad)", original_stem(path))):
        return None
    emotion = "surprise" if match[3] == "ps" else canonical_label(match[3])
    return Clip(path, emotion, "tess", f"{match[1]}AF", "female", match[2])


def _savee(path: Path) -> Clip | None:
    # The original has a folder per speaker; popular copies put the speaker in the name.
    pattern = r"(?:.*/)?(DC|JE|JK|KL)[/_](a|d|f|h|n|sa|su)(\d\d)"
    if not (match := re.fullmatch(pattern, f"{path.absolute().parent.name}/{original_stem(path)}")):
        return None
    return Clip(path, _SAVEE[match[2]], "savee", match[1], "male")


PUBLIC_CORPORA: dict[str, Callable[[Path], Clip | None]] = {
    "emodb": _emodb,
    "ravdess": _ravdess,
    "crema-d": _crema_d,
    "nemo": _nemo,
    "tess": _tess,
    "savee": _savee,
}
"""How each corpus names its files. One that is listed here is also a layout."""


def recognise(path: Path) -> Clip | None:
    """The clip that a public corpus's file name describes."""
    return next(filter(None, (parse(path) for parse in PUBLIC_CORPORA.values())), None)


def imitations(files: Sequence[Path], named: Sequence[Clip | None]) -> set[str]:
    """The public corpora whose names some of `files` have only because another corpus borrowed the scheme.

    Several have RAVDESS's seven numbers, with other meanings and with values that RAVDESS never uses.
    """
    others = (original_stem(file) for file, clip in zip(files, named, strict=True) if not clip)
    misfits = sum(bool(_RAVDESS_LIKE.fullmatch(stem)) for stem in others)
    fits = sum(clip.corpus == "ravdess" for clip in named if clip)
    return {"ravdess"} if misfits > _MAX_MISFIT_SHARE * fits else set()


def with_public_identity(entries: Sequence[Clip | Skipped]) -> list[Clip | Skipped]:
    """Give the user's listing of a public corpus that corpus's name and speakers, which the leak audit knows.

    The user's labels always stay, and so do speakers that are not those of the files' names.
    """
    clips = {at: entry for at, entry in enumerate(entries) if isinstance(entry, Clip)}
    named = {at: recognise(clip.path) for at, clip in clips.items()}
    doubted = imitations([clip.path for clip in clips.values()], list(named.values()))
    members: dict[str, dict[int, Clip]] = defaultdict(dict)
    for at, name in named.items():
        if name and name.corpus not in doubted:
            members[name.corpus][at] = name
    found = list(entries)
    for corpus, names in members.items():
        given = {at: id_key(speaker) for at in names if (speaker := clips[at].speaker)}
        if any(speaker != id_key(names[at].speaker or "") for at, speaker in given.items()):
            continue
        # One person is one speaker, so a misnamed file goes with its speaker's other files.
        speakers = {(clips[at].corpus, speaker): names[at].speaker for at, speaker in given.items()}
        strays = {
            at: replace(clip, speaker=speaker)
            for at, clip in clips.items()
            if not named[at] and (speaker := speakers.get((clip.corpus, id_key(clip.speaker or ""))))
        }
        agreeing = Counter(clips[at].emotion == names[at].emotion for at in names if clips[at].emotion in KNOWN_LABELS)
        if corpus == "ravdess" and agreeing[False] > agreeing[True]:
            for at in names.keys() - given.keys():  # Those who borrow its names still put the speaker last.
                found[at] = replace(clips[at], speaker=names[at].speaker)
        elif len(strays) <= _MAX_MISFIT_SHARE * len(names):
            for at, name in (names | strays).items():
                sex, text = clips[at].sex or name.sex, clips[at].text or name.text
                found[at] = replace(clips[at], corpus=corpus, speaker=name.speaker, sex=sex, text=text)
    return found


def is_song(clip: Clip) -> bool:
    return clip.corpus == "ravdess" and clip.path.stem[3:5] == "02"


def with_side_tables(clips: Sequence[Clip]) -> tuple[list[Clip], list[Path]]:
    """Add what CREMA-D and nEMO keep in tables beside the audio: sexes and votes. Gives those tables too."""
    tables: list[Path] = []
    sexes = {}
    for corpus, table, speaker, sex in (
        ("crema-d", "VideoDemographics.csv", "actorid", "sex"),
        ("nemo", "data.tsv", "speakerid", "gender"),
    ):
        for row in _side_table(clips, corpus, table, (speaker, sex), tables):
            sexes[f"{corpus}/{row[speaker]}"] = canonical_sex(row[sex])
    votes: dict[str, tuple[tuple[str, float], ...]] = {}
    for row in _side_table(
        clips, "crema-d", "processedResults/tabulatedVotes.csv", ("filename", *_CREMA_VOTES), tables
    ):
        counts = {label: int(row[column]) for column, label in _CREMA_VOTES.items()}
        # The voice-only votes come first, ahead of those on the face and on both.
        votes.setdefault(row["filename"], tuple((label, n / sum(counts.values())) for label, n in counts.items()))
    return [
        replace(
            clip,
            sex=clip.sex or sexes.get(clip.speaker_id or ""),
            votes=votes.get(clip.path.stem) or votes.get(f"{clip.path.stem}X", ()),
        )
        for clip in clips
    ], tables


def _side_table(
    clips: Sequence[Clip], corpus: str, name: str, columns: Sequence[str], read: list[Path]
) -> Iterator[Row]:
    folders = {clip.path.absolute().parent for clip in clips if clip.corpus == corpus}
    for path in sorted({base / name for folder in folders for base in (folder, folder.parent)}):
        if path.is_file():
            read.append(path)
            with suppress(NoHeaderError):  # The user's own table of the same name.
                yield from read_table(path, {column: (column,) for column in columns}, columns)
