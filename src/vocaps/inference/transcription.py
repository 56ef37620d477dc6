"""Making text with faster-whisper, for speech that the analysis has already found."""

import os
import re
import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vocaps import audio
from vocaps.audio import SAMPLE_RATE, Source
from vocaps.errors import ModelError, VocapsError, naming, require_extra
from vocaps.inference.moments import rank
from vocaps.progress import log
from vocaps.results import Segment, Turn

type Transcribe = bool | str | os.PathLike[str] | None
"""True for the default model, or a faster-whisper model's name or folder."""

DEFAULT_MODEL = "small"
"""Multilingual. The smaller models err far more outside English, and the next takes three times the work."""

_WINDOW_SAMPLES = 28 * SAMPLE_RATE
_MARGIN_SECONDS = 0.25
_PAUSE_SECONDS = 0.5
_WORDY_SECONDS = 1.0
_REQUIRED_FILES = ("model.bin", "tokenizer.json")
"""Without tokenizer.json, faster-whisper would download the tokenizer of another model."""
_REPOSITORY_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_loading = threading.Lock()


class Transcriber:
    """Each method decodes the source again, in one pass: see `audio.rereadable`.

    Raises:
        ModelError: the model is missing, is not in CTranslate2's format, or has no tokenizer.json.
    """

    def __init__(self, model: Transcribe = True, jobs: int = 1) -> None:
        require_extra("transcribe", "transcribing")
        if model is not True and not isinstance(model, str | os.PathLike):
            raise VocapsError(f"transcribe must be True, or a model's name or folder, not {model!r}")
        name = DEFAULT_MODEL if model is True else model
        with _loading:
            self._whisper = _load(name if isinstance(name, str) else Path(name), jobs)

    def lines(self, source: Source, phrases: Sequence[Segment]) -> list[Turn]:
        """Each of `Timeline.phrases()` with its text.

        Whisper's cost is per 30 s window, however little it holds. So each speaker's phrases are
        packed into windows of their own, which also keeps a word from going to another speaker.
        """
        texts: list[str | None] = [None] * len(phrases)
        windows: dict[tuple[int | None, str | None], list[tuple[int, np.ndarray]]] = defaultdict(list)

        def flush(window: list[tuple[int, np.ndarray]]) -> None:
            for (index, samples), text in zip(window, self._texts([one for _, one in window]), strict=True):
                # Whisper tends to skip a sentence that is said again.
                is_skipped = not text and len(window) > 1 and phrases[index].end - phrases[index].start > _WORDY_SECONDS
                texts[index] = self._text(samples) if is_skipped else text
            window.clear()

        spans, paused = _with_margins(phrases)
        for index, samples in _read(source, spans):
            window = windows[phrases[index].channel, phrases[index].speaker]
            if window and sum(len(one) for _, one in window) + len(samples) > _WINDOW_SAMPLES:
                flush(window)
            window.append((index, np.pad(samples, (0, round(_PAUSE_SECONDS * SAMPLE_RATE) * paused[index]))))
        for window in filter(None, windows.values()):
            flush(window)
        return [
            Turn(one.start, one.end, one.speaker, one.channel, text) for one, text in zip(phrases, texts, strict=True)
        ]

    def with_text(self, source: Source, moments: Sequence[Segment]) -> list[Segment]:
        """These moments of one recording, each transcribed by itself. Nothing else of it is."""
        spans = [
            Turn(one.start - _MARGIN_SECONDS / 2, one.end + _MARGIN_SECONDS / 2, None, one.channel) for one in moments
        ]
        texts = {index: self._text(samples) for index, samples in _read(source, spans)}
        return [replace(moment, text=texts.get(index)) for index, moment in enumerate(moments)]

    def best(self, found: Iterable[tuple[Source, list[Segment]]], top: int, by: str) -> list[Segment]:
        """The `top` of all the sources' moments, with their text. Only the sources of those are kept meanwhile."""
        best: list[Segment] = []
        sources: dict[int, Source] = {}
        for source, moments in found:
            best = rank([*best, *moments], top, by)
            sources = {id(moment): sources.get(id(moment), source) for moment in best}
        places = defaultdict(list)
        for place, moment in enumerate(best):
            places[id(sources[id(moment)])].append(place)
        for own in places.values():
            moments = [best[place] for place in own]
            with naming(moments[0].file or "a recording"):
                for place, moment in zip(own, self.with_text(sources[id(moments[0])], moments), strict=True):
                    best[place] = moment
        return best

    def _text(self, samples: np.ndarray) -> str | None:
        return " ".join("".join(line.text for line in self._run(samples, without_timestamps=True)).split()) or None

    def _texts(self, pieces: list[np.ndarray]) -> list[str | None]:
        """The text in each piece of one window."""
        if len(pieces) == 1:
            return [self._text(pieces[0])]
        ends, texts = np.cumsum([len(piece) for piece in pieces[:-1]]) / SAMPLE_RATE, [""] * len(pieces)
        for line in self._run(np.concatenate(pieces), word_timestamps=True):
            for word in line.words:
                # A word's start is often stretched back over the pause before it.
                texts[bisect_right(ends, max(word.end - 0.1, (word.start + word.end) / 2))] += word.word
        return [" ".join(text.split()) or None for text in texts]

    def _run(self, samples: np.ndarray, **options: bool) -> Iterable[Any]:
        # Microphones differ by tens of decibels, and Whisper's features follow the level.
        samples = samples / max(float(np.abs(samples).max(initial=0)), 1e-4) / 2
        # `multilingual` finds each window's language. Naming one as well saves a second pass of the encoder.
        multilingual = self._whisper.model.is_multilingual
        return self._whisper.transcribe(
            samples, language="en", multilingual=multilingual, condition_on_previous_text=False, **options
        )[0]


def _with_margins(phrases: Sequence[Segment]) -> tuple[list[Turn], list[bool]]:
    """Each phrase with a margin that stops short of its neighbours, and whether speech that follows is cut away."""
    spans = [[one.start - _MARGIN_SECONDS, one.end + _MARGIN_SECONDS] for one in phrases]
    paused, last = [True] * len(phrases), dict[int | None, int]()
    for index, phrase in enumerate(phrases):
        before = last.get(phrase.channel)
        if before is not None and -0.01 < phrase.start - phrases[before].end < 2 * _MARGIN_SECONDS:
            spans[before][1] = spans[index][0] = (phrases[before].end + phrase.start) / 2
            paused[before] = phrases[before].speaker != phrase.speaker
        last[phrase.channel] = index
    return [Turn(start, end, None, one.channel) for (start, end), one in zip(spans, phrases, strict=True)], paused


def _read(source: Source, spans: Sequence[Turn]) -> Iterator[tuple[int, np.ndarray]]:
    """Each span's samples, from its own channel, as soon as they are decoded."""
    recording, held = audio.Recording(source, mix=all(span.channel is None for span in spans)), defaultdict(list)
    waiting = len(spans)
    for index, block, last in audio.cut(recording if spans else (), [(max(one.start, 0), one.end) for one in spans]):
        # A recording may lose a channel halfway.
        held[index].append(block.samples[min(spans[index].channel or 0, len(block.samples) - 1)])
        if last:
            yield index, np.concatenate(held.pop(index))
            if not (waiting := waiting - 1):
                return


@lru_cache(maxsize=1)
def _load(model: str | Path, jobs: int) -> Any:
    from faster_whisper import WhisperModel
    from faster_whisper.feature_extractor import FeatureExtractor

    directory = Path(os.path.expanduser(model))  # noqa: PTH111 - pathlib raises for an unknown user
    if not directory.exists():
        directory = _downloaded(model)
    if missing_files := _find_missing_files(directory):
        raise ModelError(
            f"{model} is not a faster-whisper model directory, since it has no {' or '.join(missing_files)}: "
            "convert a Whisper model with `ct2-transformers-converter --model WHISPER_MODEL "
            "--copy_files tokenizer.json preprocessor_config.json --output_dir DIRECTORY`"
        )
    try:
        whisper = WhisperModel(str(directory), device="cpu", compute_type="int8", cpu_threads=jobs)
    except Exception as error:  # The tokenizer raises no narrower kind.
        raise ModelError(f"cannot load the transcription model {model}: {_first_line(error)}") from error
    # Without preprocessor_config.json, faster-whisper assumes 80 mel bands. The weights hold the true number.
    whisper.feature_extractor = FeatureExtractor(**whisper.feat_kwargs | {"feature_size": whisper.model.n_mels})
    return whisper


def _find_missing_files(directory: Path) -> list[str]:
    return [name for name in _REQUIRED_FILES if not (directory / name).is_file()]


def _downloaded(model: str | Path) -> Path:
    """The network is used only for a model that is not in Hugging Face's cache yet."""
    from faster_whisper import available_models, download_model

    not_found_error = ModelError(f"{model} is neither a folder nor one of {', '.join(available_models())}")
    if not isinstance(model, str) or not (model in available_models() or _REPOSITORY_ID.fullmatch(model)):
        raise not_found_error
    with suppress(OSError, ValueError):
        cache_directory = Path(download_model(model, local_files_only=True))
        if not _find_missing_files(cache_directory):
            return cache_directory
    # "models/whisper" has the form of a repository id, but is a mistyped path if "models" is a directory.
    if "/" in model and Path(model).parent.is_dir():
        raise not_found_error
    log.info("Downloading the transcription model %s from Hugging Face. No audio is sent.", model)
    try:
        return Path(download_model(model))
    except Exception as error:  # The hub's client, its HTTP library and its Xet backend share no base class.
        raise ModelError(
            f"cannot download the transcription model {model}; a folder with one works offline: {_first_line(error)}"
        ) from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
