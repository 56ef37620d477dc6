"""What each command does with one file."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from vocaps import audio
from vocaps.cache import digest
from vocaps.errors import NoSpeechError, TableError, naming
from vocaps.formats.turns import TranscriptIndex, TurnIndex
from vocaps.inference.model import Model, SpeakerCount
from vocaps.inference.pipeline import PerChannel
from vocaps.inference.timeline import Timeline
from vocaps.inference.transcription import Transcriber
from vocaps.results import Result, Segment, is_rated

_TRANSCRIPT_ALIGNMENT_VERSION = 2
"""Raise it when the same transcript gives other rows, so that stored ones are replaced."""


@dataclass(frozen=True)
class Analysis:
    """How every recording of a run is read and analysed. Its methods are tasks."""

    reading: audio.Input
    """The track and format to read. Its source is left open."""
    baseline: bool = True
    min_confidence: float = 0.0
    speakers: SpeakerCount = "auto"
    per_channel: PerChannel = "auto"
    turns: TurnIndex | None = None
    transcript: TranscriptIndex | None = None
    transcribe: bool | str = False
    pipes: Mapping[str, audio.Source] = field(default_factory=dict)
    """Copies of what can be read only once, by name."""

    @property
    def divides_recordings(self) -> bool:
        return bool(self.speakers != "auto" or self.turns or self.transcript or self.transcribe)

    def source(self, file: str) -> audio.Input:
        return replace(self.reading, source=self.pipes.get(file, file))

    def with_pipes_kept(self, paths: Iterable[str]) -> Analysis:
        """For a run that reads its recordings again."""
        copies = {path: audio.rereadable(path) for path in paths}
        return replace(self, pipes={path: copy for path, copy in copies.items() if copy is not path})

    def details(self, file: str) -> str:
        """A key for the choices that are about this one file. It is empty where none were made."""
        given: list[object] = []
        for index in (self.turns, self.transcript):
            with suppress(TableError):  # The task reports it.
                given.append(index and index.of(file))
        if self.transcript and given and given[-1]:
            given.append(_TRANSCRIPT_ALIGNMENT_VERSION)
        return "" if given == [None, None] and self.reading == audio.Input("") else digest(self.reading, given)

    def timeline(self, model: Model, file: str, *, embeddings: bool = False) -> Timeline:
        return model.timeline(
            self.source(file),
            speakers=self.speakers,
            per_channel=self.per_channel,
            turns=self.turns,
            transcript=self.transcript,
            transcribe=self.transcribe,
            baseline=self.baseline,
            embeddings=embeddings,
            min_confidence=self.min_confidence,
        )

    def prediction(self, model: Model, file: str) -> list[Result]:
        prediction = model.predict(
            self.source(file), min_confidence=self.min_confidence, baseline=self.baseline, per_channel=self.per_channel
        )
        return [prediction]

    def segments(self, model: Model, file: str) -> list[Result]:
        return list(self.timeline(model, file))

    def summary(self, model: Model, file: str) -> list[Result]:
        return list(self.timeline(model, file).summary())

    def moments(self, model: Model, file: str, *, top: int, by: str) -> dict[str, Any]:
        """The file's own best moments, as JSON. They are transcribed only once all files are ranked."""
        found = replace(self, transcribe=False).timeline(model, file)
        return {"moments": [asdict(moment) for moment in found.moments(top, by)], "warnings": found.warnings}

    def with_text(self, model: Model, moments: list[Segment]) -> list[Segment]:
        """These moments, of any files, transcribed."""
        whisper, texts = Transcriber(self.transcribe, model.jobs), dict[int, Segment]()
        for file, own in by_file(moments).items():
            with naming(file):
                texts |= dict(zip(own, whisper.with_text(self.source(file), list(own.values())), strict=True))
        return [texts[place] for place in range(len(moments))]

    def embedding(self, model: Model, file: str) -> dict[str, Any]:
        """One vector for the file, or none if it holds no speech, as JSON."""
        try:
            vector = model.embed(self.source(file), per_channel=self.per_channel)
        except NoSpeechError:
            return {"embeddings": [], "warnings": ()}
        return {"embeddings": [_encoded(vector)], "warnings": ()}

    def segment_embeddings(self, model: Model, file: str) -> dict[str, Any]:
        """A vector for each segment that holds speech, with the segments, as JSON."""
        found = self.timeline(model, file, embeddings=True)
        spoken = [pair for pair in zip(found, found.embeddings, strict=True) if pair[0].emotion or is_rated(pair[0])]
        return {
            "embeddings": [_encoded(vector) for _, vector in spoken],
            "segments": [segment.as_dict() for segment, _ in spoken],
            "warnings": found.warnings,
        }


def by_file(moments: list[Segment]) -> dict[str, dict[int, Segment]]:
    """Each file's moments, by their place in the list, so that a file is decoded once."""
    files: dict[str, dict[int, Segment]] = {}
    for place, moment in enumerate(moments):
        files.setdefault(moment.file or "", {})[place] = moment
    return files


def _encoded(vector: np.ndarray) -> str:
    return vector.astype("<f4").tobytes().hex()
