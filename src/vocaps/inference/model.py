"""A loaded model: the API for labelling recordings. Each method is a view of `pipeline.analyse`."""

import copy
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from vocaps import audio
from vocaps.audio import Source
from vocaps.errors import AudioError, ModelError, NoSpeechError, TableError, VocapsError
from vocaps.formats.turns import Annotations, Turns, load_transcript, load_turns, with_indexes
from vocaps.inference import modelfile
from vocaps.inference.baseline import References, reference_offset
from vocaps.inference.classifier import Classifier, check_confidence
from vocaps.inference.explanation import Explanation, explain
from vocaps.inference.modelfile import ROUTING_OUTPUTS
from vocaps.inference.moments import check_ranking, rank
from vocaps.inference.phrases import Phrase, weighted_mean
from vocaps.inference.pipeline import AnalysisOptions, AnalysisResult, PerChannel, analyse
from vocaps.inference.runtime import WEIGHTS
from vocaps.inference.smoothing import overall_prediction
from vocaps.inference.streaming import Stream
from vocaps.inference.timeline import Timeline
from vocaps.inference.transcription import Transcribe, Transcriber
from vocaps.parallel import core_count, ordered_map
from vocaps.progress import log
from vocaps.results import Failure, Prediction, Segment

SHIPPED_MODEL = WEIGHTS / "emotion.onnx"

SpeakerCount = int | Literal["auto"]

_MAX_SPEAKERS = 50


def load(
    path: str | os.PathLike[str] | None = None,
    *,
    device: str = "cpu",
    jobs: int | None = None,
    max_seconds: float = math.inf,
) -> Model:
    """Open a model file, or the shipped model.

    `jobs` caps the cores that one call uses, and a recording longer than `max_seconds` is refused.

    Raises:
        ModelError: the file is missing, damaged, foreign or too new.
    """
    if path is not None and not isinstance(path, str | os.PathLike):
        raise ModelError(f"expected the path of a model file, not {type(path).__name__}")
    content = modelfile.read_bytes(path) if path else None
    return Model(content, os.fspath(path or SHIPPED_MODEL), device=device, jobs=jobs, max_seconds=max_seconds)


class Model:
    """Made by `vocaps.load`. It can be shared between threads, and pickled.

    A source is a path, a file's bytes, a binary file object, (samples, rate) or a dict with `array`
    and `sampling_rate`. An answer whose confidence is under `min_confidence` becomes "unsure".
    Every method raises AudioError on a source that it cannot read.
    """

    def __init__(
        self,
        content: bytes | None,
        name: str,
        *,
        device: str = "cpu",
        jobs: int | None = None,
        max_seconds: float = math.inf,
    ) -> None:
        """`content` is a model file's bytes, or None for the shipped model, which a pickle need not carry."""
        if jobs is not None and (not isinstance(jobs, Integral) or jobs < 0):
            raise VocapsError(f"jobs must be a number of cores, or None for all, not {jobs!r}")
        if not isinstance(max_seconds, float | Real) or not max_seconds > 0:
            raise VocapsError(f"max_seconds must be a number above 0, not {max_seconds!r}")
        self._content, self.name, self.device = content, name, device
        self._session, self.info, self.checksum = _unpack(content, name, device)
        self.classifier = Classifier(self._session, self.info)
        self.jobs, self.max_seconds = jobs or core_count(), max_seconds
        self.references: References = {}

    def __reduce__(self) -> tuple[Any, ...]:
        settings = {"jobs": self.jobs, "max_seconds": self.max_seconds, "references": self.references}
        return _unpickled, (self._content, self.name, self.device), settings

    def __copy__(self) -> Model:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        return duplicate

    @property
    def labels(self) -> list[str]:
        return self.info.labels

    def seen_clips(self) -> list[modelfile.SeenClip]:
        return modelfile.seen_clips(self._session)

    def with_reference(self, source: Source, *, speaker: str | None = None, channel: int | None = None) -> Model:
        """This model, adjusted to the one person who talks in a neutral voice in `source`.

        It applies to every voice, or only to the `speaker` or `channel` of that name in a timeline.

        Raises:
            VocapsError: the reference holds no speech, or the model has no label "neutral".
        """
        if self.classifier.neutral_values is None:
            raise VocapsError("a reference needs a model that was calibrated on clips labelled neutral")
        if channel is not None and (not isinstance(channel, Integral) or channel < 0):
            raise VocapsError(f"a channel is a number that counts from 0, not {channel!r}")
        options = AnalysisOptions(whole=True, per_channel=False, diarize=False, baseline=False)
        phrases = self._analyse(source, options).phrases
        if not phrases:
            raise AudioError("the reference holds no speech")
        offset = reference_offset(self.classifier, phrases)
        adjusted = copy.copy(self)
        adjusted.references = {**self.references, (channel, None if speaker is None else str(speaker)): offset}
        return adjusted

    def predict(
        self, source: Source, *, min_confidence: float = 0.0, baseline: bool = True, per_channel: PerChannel = "auto"
    ) -> Prediction:
        """The emotion of a recording, from all of its speech. The options are those of `timeline`.

        >>> import vocaps
        >>> prediction = vocaps.load().predict(vocaps.SAMPLE)
        >>> prediction.confidence == prediction.scores[prediction.emotion]
        True
        """
        check_confidence(min_confidence)
        options = self._options(per_channel=per_channel, whole=True, baseline=baseline)
        recording, phrases, _ = self._analyse(source, options)
        return self._prediction(recording, phrases, min_confidence)

    def predict_many(
        self,
        sources: Source | Iterable[Source],
        *,
        min_confidence: float = 0.0,
        baseline: bool = True,
        per_channel: PerChannel = "auto",
    ) -> Iterator[Prediction | Failure]:
        """Label sources, and the media files under folders, in order. A bad one gives a Failure."""
        self.classifier.check_installed()
        check_confidence(min_confidence)

        def attempt(source: Source) -> Prediction | Failure:
            try:
                return self.predict(source, min_confidence=min_confidence, baseline=baseline, per_channel=per_channel)
            except AudioError as error:
                return Failure(audio.source_name(source), str(error))

        return ordered_map(attempt, audio.find_sources(sources), self.jobs)

    def timeline(
        self,
        source: Source,
        *,
        speakers: SpeakerCount = "auto",
        per_channel: PerChannel = "auto",
        turns: Turns | None = None,
        transcript: Turns | None = None,
        transcribe: Transcribe = False,
        baseline: bool = True,
        embeddings: bool = False,
        min_confidence: float = 0.0,
    ) -> Timeline:
        """Who spoke when, and how they sounded.

        Args:
            speakers: how many people speak, if that is known.
            per_channel: keep the channels apart, or mix them. "auto" keeps them apart if each carries its own party.
            turns: a file or folder of speaker turns, or Turns. Each is one segment.
            transcript: a file or folder of transcripts, or Turns with text. It adds words and names.
            transcribe: make the text: True, or a faster-whisper model's name or folder.
            baseline: judge each speaker against their own usual voice.
            embeddings: keep a vector for each segment, in `Timeline.embeddings`.
        """
        check_confidence(min_confidence)
        name = audio.source_name(source)
        turn_annotations = Annotations(None) if turns is None else load_turns(turns, name)
        transcript = Annotations(None) if transcript is None else load_transcript(transcript, name)
        if transcribe and transcript.turns:
            raise VocapsError("give a transcript, or have one made by transcribing, not both")
        whisper, source = (
            (Transcriber(transcribe, self.jobs), audio.rereadable(source)) if transcribe else (None, source)
        )
        options = self._options(
            speakers,
            per_channel,
            turns=turn_annotations.turns,
            transcript=transcript.turns or (),
            baseline=baseline,
            keep=self._embedding() if embeddings else (),
        )
        warnings = turn_annotations.warnings + transcript.warnings
        timeline = Timeline(self.classifier, *self._analyse(source, options), min_confidence, warnings)
        if whisper:
            return timeline.with_text(whisper.lines(source, timeline.phrases()))
        return timeline if transcript.turns is None else timeline.with_transcript(transcript.turns)

    def moments(
        self,
        sources: Source | Iterable[Source],
        *,
        top: int = 10,
        by: str = "arousal",
        transcribe: Transcribe = False,
        **options: Any,
    ) -> list[Segment]:
        """The `top` moments of all the sources, by a rating or an emotion. `options` are `timeline`'s.

        The highest come first, but for `by="valence"` the most negative. With `transcribe`, only these moments are
        transcribed. A source that cannot be read is logged and skipped.

        Raises:
            AudioError, TableError: no source could be read.
        """
        check_ranking(self.classifier, top, by)
        whisper = Transcriber(transcribe, self.jobs) if transcribe else None
        sources, options = with_indexes(audio.find_sources(sources), options)

        def find_moments(source: Source) -> tuple[Source, list[Segment]] | VocapsError:
            try:
                source = audio.rereadable(source) if whisper else source
                return source, self.timeline(source, **options).moments(top, by)
            except (AudioError, TableError) as error:
                return type(error)(f"{audio.source_name(source) or 'a recording'}: {error}")

        results = _skip_errors(ordered_map(find_moments, sources, self.jobs))
        if whisper:
            return whisper.best(results, top, by)
        return rank((moment for _, moments in results for moment in moments), top, by)

    def embed(self, source: Source, *, per_channel: PerChannel = "auto") -> np.ndarray:
        """One float32 vector for all of a recording's speech, to train a classifier of your own on.

        Raises:
            AudioError: the recording holds no speech.
            ModelError: the model gives no embedding.
        """
        options = self._options(per_channel=per_channel, whole=True, diarize=False, keep=self._embedding())
        recording, phrases, _ = self._analyse(source, replace(options, baseline=False, references={}))
        for warning in recording.warnings:  # A vector has no place for them.
            log.warning("%s: %s", recording.name or "a recording", warning)
        if not phrases:
            raise NoSpeechError("no speech was found, so there is nothing to embed")
        return weighted_mean(phrases, [phrase.named["embedding"] for phrase in phrases]).astype(np.float32)

    def explain(self, source: Source, *, per_channel: PerChannel = "auto") -> Explanation:
        """The prediction, with the routing coefficients over time."""
        if not set(ROUTING_OUTPUTS) <= set(self.classifier.output_names):
            raise VocapsError("this model has a dense head or averages its votes, so there is no routing to show")
        options = self._options(per_channel=per_channel, whole=True, keep=ROUTING_OUTPUTS)
        recording, phrases, _ = self._analyse(source, options)
        return explain(self._prediction(recording, phrases, 0.0), self.labels, phrases)

    def stream(
        self,
        rate: int = audio.SAMPLE_RATE,
        *,
        live: bool = False,
        speakers: SpeakerCount = "auto",
        baseline: bool = True,
        min_confidence: float = 0.0,
    ) -> Stream:
        """A timeline of audio that arrives in chunks.

        >>> import vocaps
        >>> stream, samples = vocaps.load().stream(), vocaps.audio.read(vocaps.SAMPLE)
        >>> segments = stream.feed(samples[:5000]) + stream.feed(samples[5000:]) + stream.finish()
        >>> all(segment.final for segment in segments)
        True
        """
        self.classifier.check_installed()
        check_confidence(min_confidence)
        return Stream(self.classifier, rate, self._options(speakers, baseline=baseline), live, min_confidence)

    def _options(
        self, speakers: SpeakerCount = "auto", per_channel: PerChannel = "auto", **others: Any
    ) -> AnalysisOptions:
        if speakers != "auto" and not (isinstance(speakers, Integral) and 1 <= speakers <= _MAX_SPEAKERS):
            raise VocapsError(f'speakers must be "auto" or a number from 1 to {_MAX_SPEAKERS}, not {speakers!r}')
        if per_channel not in ("auto", True, False):
            raise VocapsError(f'per_channel must be "auto", True or False, not {per_channel!r}')
        speaker_count = None if speakers == "auto" else speakers
        return AnalysisOptions(per_channel=per_channel, speakers=speaker_count, references=self.references, **others)

    def _embedding(self) -> tuple[str]:
        if "embedding" not in self.classifier.output_names:
            raise ModelError(f"{self.name} gives no embedding: use the shipped model, or train a transfer model anew")
        return ("embedding",)

    def _analyse(self, source: Source, options: AnalysisOptions) -> AnalysisResult:
        self.classifier.check_installed()
        return analyse(self.classifier, source, options, self.jobs, self.max_seconds)

    def _prediction(self, recording: audio.Recording, phrases: list[Phrase], min_confidence: float) -> Prediction:
        return overall_prediction(
            self.classifier, phrases, min_confidence, recording.seconds, recording.name, recording.warnings
        )


def _skip_errors[Result](outcomes: Iterable[Result | VocapsError]) -> Iterator[Result]:
    """Yield the results and log the errors. If there are only errors, raise the first."""
    errors: list[VocapsError] = []
    has_result = False
    for outcome in outcomes:
        if isinstance(outcome, VocapsError):
            errors.append(outcome)
        else:
            has_result = True
            yield outcome
    if errors and not has_result:
        raise errors[0]
    for error in errors:
        log.warning("%s", error)


def _unpack(content: bytes | None, name: str, device: str) -> tuple[Any, modelfile.ModelInfo, str]:
    content = modelfile.read_bytes(SHIPPED_MODEL) if content is None else content
    return *modelfile.unpack(content, name, device), modelfile.stored_checksum(content)


def _unpickled(content: bytes | None, name: str, device: str) -> Model:
    return copy.copy(_opened(content, name, device))


@lru_cache(maxsize=1)
def _opened(content: bytes | None, name: str, device: str) -> Model:
    """Pools send the model along with every task, and opening it takes as long as ten clips."""
    return Model(content, name, device=device)
