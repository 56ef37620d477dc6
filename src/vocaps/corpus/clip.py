"""The one description of a labelled recording, whatever layout it came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import category

import numpy as np

from vocaps import audio
from vocaps.cache import cache_path
from vocaps.corpus.labels import canonical_split, fold_text

_AUGMENTED_STEM = re.compile(r"(.+?)(\.(noisy|formants\d\.\d+(-noisy)?))+")


def original_stem(path: Path) -> str:
    """The stem of a file or, if `vocaps augment` named it, of the file that it was made from."""
    if not (match := _AUGMENTED_STEM.fullmatch(path.stem)):
        return path.stem
    return Path(match[1]).stem if Path(match[1]).suffix.lower() in audio.MEDIA_SUFFIXES else match[1]


def open_audio(path: Path) -> audio.Source:
    """The cache keeps audio that was given as an array in .npy files."""
    return (np.load(path), audio.SAMPLE_RATE) if path.suffix == ".npy" else path


@dataclass(frozen=True, slots=True)
class Clip:
    """A labelled file, or the part of it from `start` to `end` seconds."""

    path: Path
    emotion: str
    """Empty on a clip that has only ratings."""
    corpus: str
    speaker: str | None = None
    sex: str | None = None
    """"female" or "male"."""
    text: str | None = None
    start: float | None = None
    end: float | None = None
    votes: tuple[tuple[str, float], ...] = ()
    """Each emotion's share of listeners' votes, where the corpus has them."""
    origin: str | None = None
    """On an augmented copy, the `key` of the clip that it was made from."""
    variant: str = ""
    """On an augmented copy, what was done to it."""
    alias: str = ""
    """What to call audio that was given in memory, whose `path` is in the cache."""
    ratings: tuple[tuple[str, float], ...] = ()
    """Those of arousal, valence and dominance that it has. `load_corpus` brings them to 0 to 1."""
    cells: tuple[tuple[str, str], ...] = ()
    """Its values in the columns that `load_corpus` was asked to keep."""
    place: str = ""
    """A digest of the folder that its corpus is named after, if any. It tells two folders of one name apart."""
    channel: int | None = None
    """The zero-based channel to read, with crosstalk removed. With None, the channels are mixed."""
    has_local_speaker: bool = False
    """`speaker` comes from diarization, so the same person has another id in each recording."""

    # These are filled in by a scan.
    key: str = ""
    """A digest of the file's bytes, `start`, `end` and any `channel`: what cache entries are filed under."""
    duration: float = 0.0
    fingerprint: str = ""
    """A sketch of the sound that survives re-encoding."""
    sound: str = ""
    """The same on all the clips of a corpus that hold the same audio."""
    take: str = ""
    """The same on a recording and its augmented copies, where a corpus holds such files. Otherwise empty."""
    contour: bytes = field(default=b"", repr=False)
    """A sketch of the loudness and the pitch, which survives added noise and shifted formants."""
    warnings: tuple[str, ...] = ()
    """Audio of the file that was lost, skipped or left on another track."""

    @property
    def speaker_id(self) -> str | None:
        """The speaker, told apart from one with the same id in another corpus."""
        return None if self.speaker is None else f"{self.corpus}/{self.speaker}"

    @property
    def split(self) -> str | None:
        """One of train, dev and test, if the corpus says which and its column "split" was kept."""
        return canonical_split(dict(self.cells).get("split", ""))

    @property
    def sentence(self) -> str:
        """The text, without case, spaces and punctuation."""
        return "".join(letter for letter in fold_text(self.text or "") if category(letter)[0] in "LMN")

    @property
    def is_part(self) -> bool:
        return self.start is not None or self.end is not None

    @property
    def is_excerpt(self) -> bool:
        """Whether it is a time span or a channel of its file. The scan stores such samples at `samples_path`."""
        return self.is_part or self.channel is not None

    @property
    def name(self) -> str:
        """The path, with the times of a part, the channel and the variant of an augmented copy."""
        return (
            (self.alias or str(self.path))
            + f"#t={self.start or 0},{self.end or ''}" * self.is_part
            + ("" if self.channel is None else f"#channel={self.channel}")
            + f"#{self.variant}" * bool(self.variant)
        )

    @property
    def samples_path(self) -> Path:
        """Where an excerpt's or an augmented copy's samples are kept. A long file is decoded once for all its parts."""
        return cache_path("samples", self.key)

    def target(self, labels: Sequence[str], listeners: float) -> np.ndarray:
        """Each label's share: the intended emotion, mixed with the share `listeners` of the votes."""
        intended, votes = np.array([label == self.emotion for label in labels], np.float32), dict(self.votes)
        heard = np.array([votes.get(label, 0) for label in labels], np.float32)
        return intended + listeners * (heard / heard.sum() - intended) if heard.any() else intended

    def read(self) -> np.ndarray:
        """The samples of a scanned clip, as 16 kHz mono float32."""
        return np.load(self.samples_path) if self.is_excerpt or self.origin else audio.read(open_audio(self.path))


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file or manifest row that gives no clip, and why."""

    name: str
    reason: str
