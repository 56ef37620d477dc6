"""Writing the paper's augmented copies of many recordings as files."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from vocaps import audio
from vocaps.audio.encode import encode
from vocaps.augment.paper import variant_names, variants
from vocaps.errors import AudioError, VocapsError
from vocaps.files import Kind, atomic_write, check_not_input, check_output, is_output, signed_wav
from vocaps.parallel import ordered_map
from vocaps.results import Failure

_MAX_SECONDS = 1800
_FLOAT_WAV_BY_FFMPEG = re.compile(rb"(?s)RIFF....WAVEfmt ....(\x03\0|\xfe\xff)\x01\0\x80\x3e\0\0\0\xfa\0\0.*Lavf")


def augment_files(
    files: Iterable[str], out: Path, sex: str | None, seed: int, reading: audio.Input, *, overwrite: bool = False
) -> Iterator[Path | Failure]:
    """Yield each file written under `out`, which mirrors the folders that the recordings lie in.

    Copies that an earlier run wrote under `out` are not augmented again.
    """
    paths = {file: Path(os.path.abspath(file)) for file in files}  # noqa: PTH100 - links keep their names
    paths = {
        file: path
        for file, path in paths.items()
        if not (_is_copy(path) and path.parent.resolve().is_relative_to(out.resolve()))
    }
    if not paths:
        raise VocapsError(f"found no recordings but the augmented copies in {out}: choose another folder for --out")
    root = os.path.commonpath([path.parent for path in paths.values()])
    stems = Counter(path.with_suffix("") for path in paths.values())
    jobs = [
        (file, out / (path if stems[path.with_suffix("")] > 1 else path.with_suffix("")).relative_to(root))
        for file, path in paths.items()
    ]
    inputs = {os.path.realpath(path): path for path in paths.values()}
    for target in (_copy_path(stem, name) for _, stem in jobs for name in variant_names(sex)):
        if not overwrite:
            check_not_input(target, [inputs.get(os.path.realpath(target))])
        check_output(target, Kind.AUGMENTED, overwrite=overwrite or _is_copy(target))
    work = partial(_augment, sex, seed, reading)
    for results in ordered_map(work, jobs, 1 if "-" in paths else None, processes=True):
        yield from results


def _copy_path(stem: Path, variant: str) -> Path:
    return stem.with_name(f"{stem.name}.{variant}.wav")


def _is_copy(path: Path) -> bool:
    """Release 0.1.0 did not sign its copies. They are known by their format, and by coming as a set."""
    if not (variant := next((name for name in variant_names(None) if path.name.endswith(f".{name}.wav")), None)):
        return False
    stem = path.with_name(path.name.removesuffix(f".{variant}.wav") or "_")
    sets = ([_copy_path(stem, name) for name in variant_names(sex)] for sex in ("female", "male"))
    return is_output(path, Kind.AUGMENTED) or any(path in own and all(map(_is_float_wav, own)) for own in sets)


def _is_float_wav(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return bool(_FLOAT_WAV_BY_FFMPEG.match(file.read(200))) or is_output(path, Kind.AUGMENTED)
    except OSError:
        return False


def _augment(sex: str | None, seed: int, reading: audio.Input, job: tuple[str, Path]) -> list[Path | Failure]:
    file, stem = job
    try:
        samples = audio.read(replace(reading, source=file), _MAX_SECONDS)
    except AudioError as error:
        return [Failure(file, str(error))]
    written: list[Path | Failure] = []
    for name, copy in variants(samples, sex, zlib.crc32(samples.data, seed)):
        with atomic_write(path := _copy_path(stem, name), durable=False) as target:
            target.write(signed_wav(encode(copy), "augment"))
        written.append(path)
    return written
