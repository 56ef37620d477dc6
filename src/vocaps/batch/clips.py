"""Saving moments as audio files."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from vocaps.audio import Source
from vocaps.audio.encode import encode_spans
from vocaps.batch.tasks import by_file
from vocaps.errors import naming
from vocaps.files import Kind, atomic_write, check_output, check_writable, is_output, signed_wav
from vocaps.results import Segment

_NAME = re.compile(r"[^_]+-\d{2,}_.*_\d+m\d\ds\.wav")
_MAX_NAME_BYTES = 90


class ClipFolder:
    """A clip's name gives its rank, its recording and its start: anger-01_call_12m05s.wav."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        """Names are known only after the work, so any file that a clip could replace is refused now."""
        self._folder = folder
        check_writable(folder / ".clip")
        for path in folder.glob("*.wav"):
            if _NAME.fullmatch(path.name):
                check_output(path, Kind.CLIP, overwrite=overwrite)

    def without_clips(self, files: Iterable[str]) -> Iterator[str]:
        """The folder may lie among the recordings, and a second run must not rank the first one's clips."""
        for file in files:
            path = Path(file)
            if not (
                _NAME.fullmatch(path.name)
                and path.parent.resolve() == self._folder.resolve()
                and is_output(path, Kind.CLIP)
            ):
                yield file

    def save(self, moments: list[Segment], by: str, source: Callable[[str], Source]) -> int:
        """Gives how many clips were written."""
        ranking, digits, count = _part(by).replace("_", "-"), max(2, len(str(len(moments)))), 0
        for file, own in by_file(moments).items():
            places, spans = list(own), [(one.start, one.end) for one in own.values()]
            recording = "stdin" if file == "-" else _part(Path(file).stem)
            with naming(file):
                for index, content in encode_spans(source(file), spans, "wav", [one.channel for one in own.values()]):
                    minutes, seconds = divmod(int(spans[index][0]), 60)
                    name = f"{ranking}-{places[index] + 1:0{digits}}_{recording}_{minutes}m{seconds:02}s.wav"
                    with atomic_write(self._folder / name) as clip:
                        clip.write(signed_wav(content, "moments"))
                    count += 1
        return count


def _part(text: str) -> str:
    """Text that every file system takes within a name."""
    safe = re.sub(r'[\x00-\x1f\ud800-\udfff/\\:*?"<>|]|^[.-]', "_", text)
    return safe.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
