"""Which existing files an output may replace."""

import os
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path

from vocaps.errors import VocapsError
from vocaps.files.cells import compute_table_digest
from vocaps.files.paths import File, cache_path, file_digest

_SIGNATURE_BYTES = 2**15


class Kind(Enum):
    """A kind of output: what messages call it, and a signature that its first or last bytes match.

    A file that has no room for a signature is known by `record_output`.
    """

    MODEL = "a model", rb"vocaps\.crc32\x12\x08[0-9a-f]{8}\Z"
    EVALUATION_JSON = "an evaluation's scores", rb'(?s)\A\{(?=.*"uar": )(?=.*"macro_f1": )(?=.*"intervals_over": )'
    EVALUATION_CSV = "an evaluation's predictions", rb"\Afile,(\w+,)*fold,truth,emotion,confidence,"
    EVALUATION_HTML = "an evaluation's report", rb'"generator" content="vocaps evaluat|\n\.audit\.warning \{ border'
    EVALUATION_FOLD = "an evaluation's fold", rb'\A\{"key": "[0-9a-f]{32}", "answers": '
    REPORT = "a report", rb'"generator" content="vocaps report'
    PICTURE = "a picture", rb"(Software\0|/Creator \(|<dc:title>|%%Creator: )vocaps"
    FEATURES = (
        "a file of features",
        rb"\Atime,(mel|linear)_1,|\Afeature,anova_f,|\A\x93NUMPY.{,60}'shape': \((260|268|296), \d+\)",
    )
    EMBEDDINGS = "a file of embeddings", rb"(?s)\APK.*vocaps embeddings\Z"
    MOMENTS = "a list of moments", None
    ANNOTATIONS = "a file of subtitles or labels", None
    AUGMENTED = "an augmented copy", rb"ISFT.\0\0\0vocaps augment\0"
    CLIP = "a clip", rb"ISFT.\0\0\0vocaps moments\0"

    def __init__(self, description: str, signature: bytes | None) -> None:
        self.description, self.signature = description, signature


def check_output(path: File, kind: Kind, *, inputs: Iterable[File | None] = (), overwrite: bool = False) -> None:
    """Fail now, not after an hour's work, if writing `path` is impossible or would lose a file.

    Unless `overwrite`, it may replace only an earlier output of this `kind` that is not among the run's `inputs`.
    """
    check_writable(path)
    if overwrite or not Path(path).is_file():
        return
    check_not_input(path, inputs)
    if Path(path).stat().st_size and not is_output(path, kind):
        raise VocapsError(
            f"{path} exists and is not {kind.description} that vocaps wrote, or it has been edited: "
            "choose another name, or replace it with --overwrite"
        )


def check_not_input(path: File, inputs: Iterable[File | None]) -> None:
    for given in filter(None, inputs):
        with suppress(OSError):
            if Path(path).samefile(given):
                raise VocapsError(
                    f"{path} is an input of this run: choose another name, or replace it with --overwrite"
                )


def check_writable(path: File) -> None:
    target = Path(path).absolute()
    if target.is_dir():
        raise VocapsError(f"cannot write {path}: it is a folder")
    folder = next(parent for parent in target.parents if parent.exists())
    if not is_device(target) and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise VocapsError(f"cannot write {path}: {folder} is not a writable folder")


def is_output(path: File, kind: Kind) -> bool:
    """Whether vocaps wrote this file, as an output of this kind."""
    try:
        with Path(path).open("rb") as file:
            ends = file.read(_SIGNATURE_BYTES)
            file.seek(max(len(ends), file.seek(0, os.SEEK_END) - _SIGNATURE_BYTES))
            ends += file.read()
        return bool(kind.signature and re.search(kind.signature, ends)) or any(
            record.exists() for record in _get_record_paths(path, kind)
        )
    except OSError:
        return False


def record_output(path: File, kind: Kind) -> None:
    """Note in the cache that vocaps wrote these bytes. Once the user edits them, the file is the user's."""
    # Without the note, the worst that happens is a refusal that --overwrite lifts.
    with suppress(OSError):
        if Path(path).is_file() and not is_output(path, kind):
            for record in _get_record_paths(path, kind):
                record.parent.mkdir(parents=True, exist_ok=True)
                record.touch()


def signed_wav(content: bytes, command: str) -> bytes:
    """A WAV file that names the command that wrote it, in its tag for the software."""
    software = f"vocaps {command}\0".encode()
    tags = b"INFOISFT" + struct.pack("<I", len(software)) + software + b"\0" * (len(software) % 2)
    chunks = memoryview(content)[8:], b"LIST", struct.pack("<I", len(tags)), tags
    return b"".join([b"RIFF", struct.pack("<I", sum(map(len, chunks))), *chunks])


def _get_record_paths(path: File, kind: Kind) -> Iterator[Path]:
    """Yield the cache entry for the file's bytes and, for a table, one that survives a re-save by a spreadsheet."""
    suffix = f".{kind.name.lower()}"
    yield cache_path("outputs", file_digest(path), suffix)
    if kind is Kind.MOMENTS:
        yield cache_path("outputs", compute_table_digest(Path(path)), suffix)


def is_device(path: Path) -> bool:
    """A device or a pipe must be written to, never replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()
