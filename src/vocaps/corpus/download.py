"""Fetching public corpora from their owners."""

import hashlib
import http.client
import os
import shutil
import time
import urllib.error
import urllib.request
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vocaps.audio import find_media
from vocaps.cache import cache_path, digest
from vocaps.corpus.known import PUBLIC_CORPORA
from vocaps.errors import CorpusError
from vocaps.files import check_writable, write_text
from vocaps.progress import log, track

_CHUNK = 1 << 18
_MAX_BYTES = 4 * 10**9
_ABANDONED_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class Release:
    url: str
    terms: str
    clips: int
    md5: str | None = None


RELEASES = {
    "emodb": Release(
        "https://zenodo.org/record/7447302/files/emodb.zip",
        "EMO-DB, Burkhardt et al. 2005. Licence: CC0 1.0, as audEERING publishes it.",
        535,
    ),
    "ravdess": Release(
        "https://zenodo.org/record/1188976/files/Audio_Speech_Actors_01-24.zip",
        "RAVDESS, Livingstone and Russo 2018. Licence: CC BY-NC-SA 4.0, so no commercial use.",
        1440,
        "bc696df654c87fed845eb13823edef8a",
    ),
}


def download(name: str, folder: str | os.PathLike[str], url: str | None = None) -> Path:
    """Fetch and unpack a corpus into a new or empty `folder`, unless it is there. After a kill, this resumes."""
    if name not in RELEASES:
        raise CorpusError(f"cannot download {name!r}: choose from {', '.join(RELEASES)}")
    release, folder = RELEASES[name], Path(folder)
    url = url or release.url
    archive = cache_path("downloads", digest(url, folder.resolve()), ".part")
    # How many clips were unpacked: a mirror may have another number than the release.
    receipt = cache_path("downloads", digest(name, folder.resolve()), ".count")
    draft = folder.resolve().parent / f".vocaps-{digest(folder.resolve().name)[:8]}"
    _remove_drafts(draft)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir()) or folder.samefile(".")):
        held, expected = _count(name, folder), int(receipt.read_text()) if receipt.exists() else release.clips
        if held < max(expected, 1):
            state = f"holds only {held} of {name}'s {expected} clips" if held else "already exists"
            raise CorpusError(f"{folder} {state}: name a new folder with --out")
        log.info("%s already holds %s", folder, name)
        archive.unlink(missing_ok=True)
        return folder
    check_writable(folder / "clip")
    log.warning(release.terms)
    try:
        _fetch(url, archive)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise CorpusError(f"cannot download {url}: {error}; run again to resume") from error
    try:
        with archive.open("rb") as file:
            if release.md5 and hashlib.file_digest(file, "md5").hexdigest() != release.md5:
                raise zipfile.BadZipFile("its MD5 is not the release's")
        _unpack(archive, draft / "corpus")
        write_text(receipt, str(_count(name, draft / "corpus")))
        # The folder appears whole or not at all.
        if folder.exists():
            folder.resolve().rmdir()
        (draft / "corpus").rename(folder.resolve())
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        archive.unlink()
        raise CorpusError(f"the download from {url} is not the expected archive: {error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    archive.unlink()
    return folder


def _count(name: str, folder: Path) -> int:
    return len({path.stem for path in map(Path, find_media([folder])) if PUBLIC_CORPORA[name](path)})


def _remove_drafts(own: Path) -> None:
    """Clear what a killed run left: for this folder, or so long ago that no run can still be unpacking it."""
    shutil.rmtree(own, ignore_errors=True)
    for unpacked in own.parent.glob(".vocaps-????????/corpus"):
        with suppress(OSError):
            if time.time() - unpacked.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(unpacked.parent)


def _fetch(url: str, archive: Path) -> None:
    archive.parent.mkdir(parents=True, exist_ok=True)
    have = archive.stat().st_size if archive.exists() else 0
    try:
        response = urllib.request.urlopen(
            urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {}), timeout=60
        )
    except urllib.error.HTTPError as error:
        if error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # All of it is here already.
        raise
    with response, archive.open("ab" if response.status == http.HTTPStatus.PARTIAL_CONTENT else "wb") as file:
        start, size = file.tell(), int(response.headers.get("Content-Length", 0))
        for chunk in track(iter(lambda: response.read(_CHUNK), b""), "Downloading", -(-size // _CHUNK) or None):
            file.write(chunk)
            if file.tell() > _MAX_BYTES:
                raise ValueError(f"it is larger than the limit of {_MAX_BYTES // 10**9} GB")
        if file.tell() < start + size:
            raise ConnectionError("the connection closed early")


def _unpack(archive: Path, folder: Path) -> None:
    """zipfile keeps every member inside the folder, and makes no links."""
    with zipfile.ZipFile(archive) as members:
        if sum(member.file_size for member in members.infolist()) > _MAX_BYTES:
            raise zipfile.BadZipFile(f"it unpacks to more than the limit of {_MAX_BYTES // 10**9} GB")
        folder.mkdir(parents=True)
        members.extractall(folder)
