"""The options of the commands that analyse recordings, in groups."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import vocaps
from vocaps.cli import options
from vocaps.errors import VocapsError, naming

if TYPE_CHECKING:
    from vocaps.audio import Input
    from vocaps.batch.job import Job
    from vocaps.batch.tasks import Analysis
    from vocaps.batch.worker import Task

# faster-whisper's own names, and Hugging Face ids. Anything else after --transcribe is a path, perhaps mistyped.
_WHISPER_MODEL_NAME = re.compile(
    r"(distil-)?(tiny|base|small|medium|large|turbo)(\.en|-v\d[-.\w]*)?|(?=.*whisper)[-\w]+/[-.\w]+", re.IGNORECASE
)


def _reading(help: str, **more: Any) -> Any:
    return Option(help=help, rich_help_panel="Reading audio", **more)


@dataclass(frozen=True)
class ReadingOptions:
    track: Annotated[int | None, _reading("The audio track, counting from 0.", min=0, show_default="its default")] = (
        None
    )
    raw: Annotated[str | None, _reading("The format of audio with no header: mulaw, s16le...", metavar="FORMAT")] = None
    rate: Annotated[int | None, _reading("The sample rate of audio with no header.", metavar="HZ")] = None
    channels: Annotated[int, _reading("The channels of audio with no header.")] = 1

    def input(self, file: str = "") -> Input:
        from vocaps.audio import Input

        return Input(file, self.track, self.raw, self.rate, self.channels)

    def files(self, paths: Sequence[str]) -> Iterator[str]:
        from vocaps.audio import require_media

        return require_media(paths, headerless=self.input().takes_headerless)


@dataclass(frozen=True)
class PredictOptions(ReadingOptions):
    model: options.ModelFile = None
    min_confidence: options.MinConfidence = 0.0
    reference: Annotated[
        list[str] | None,
        Option(
            help="A neutral recording of the voice. For one of several: SPEAKER=FILE or channel:0=FILE.", metavar="FILE"
        ),
    ] = None
    no_baseline: Annotated[
        bool, Option("--no-baseline", help="Do not judge each speaker against their own usual voice.")
    ] = False
    per_channel: options.PerChannel = None
    jobs: options.Jobs = None
    device: options.Device = "cpu"
    ray: options.Ray = None

    @cached_property
    def loaded(self) -> vocaps.Model:
        """The model, with the references."""
        from vocaps.audio import MEDIA_SUFFIXES

        # The driver of a cluster may have no GPU of its own.
        model = vocaps.load(self.model, device="cpu" if self.ray else self.device, jobs=self.jobs)
        model.classifier.check_installed()
        for (channel, speaker), file in self._references.items():
            if channel is not None and self.per_channel is False:
                raise VocapsError("a reference for a channel cannot be used with --no-per-channel")
            source = file if Path(file).suffix.lower() in MEDIA_SUFFIXES else replace(self.input(file), track=None)
            with naming(file):
                model = model.with_reference(source, speaker=speaker, channel=channel)
        return model

    def prepare(self, files: Iterable[str]) -> tuple[Iterable[str], Analysis]:
        """The files again, and how to analyse each."""
        from vocaps.batch.tasks import Analysis

        per_channel = options.get_channel_mode(self.per_channel)
        return files, Analysis(self.input(), not self.no_baseline, self.min_confidence, per_channel=per_channel)

    def job[Result](self, analysis: Analysis, task: Task[Result], command: str) -> Job[Result]:
        """`command` names the task, with any option of its own that changes a file's result."""
        from vocaps.batch.job import Job

        references = [Path(file) for file in self._references.values()]
        settings = {"command": command, **self._settings()}
        return Job(
            self.loaded,
            task,
            analysis,
            settings,
            references,
            self.ray,
            self.device,
            processes=not analysis.transcribe,
        )

    def inputs(self, paths: Sequence[str]) -> Iterator[Path]:
        """The files that the run was told to read, which no output may replace."""
        return map(Path, filter(None, (*paths, self.loaded.name, *self._references.values())))

    def _settings(self) -> dict[str, str]:
        from vocaps.cache import digest, file_digest

        references = {
            str(whose): Path(file).is_file() and file_digest(file) for whose, file in self._references.items()
        }
        return {
            "model": self.loaded.checksum,
            "--reference": digest(sorted(references.items())),
            "--min-confidence": str(self.min_confidence),
            "--no-baseline": str(self.no_baseline),
            "--per-channel": str(options.get_channel_mode(self.per_channel)),
        }

    @cached_property
    def _references(self) -> dict[tuple[int | None, str | None], str]:
        references = dict(map(_reference, self.reference or ()))
        if len(references) < len(self.reference or ()):
            raise VocapsError("two references are for the same voice: give each as SPEAKER=FILE or channel:0=FILE")
        return references


def _reference(given: str) -> tuple[tuple[int | None, str | None], str]:
    """The channel and the speaker that a reference is for, and its file."""
    whose, _, file = given.partition("=")
    if not whose or not file or os.path.exists(given):  # noqa: PTH110 - which never raises
        return (None, None), given
    file = os.path.expanduser(file)  # noqa: PTH111 - a shell leaves the ~ after an = alone
    if not whose.startswith("channel:"):
        return (None, whose), file
    if not (number := whose.removeprefix("channel:")).isdecimal():
        raise VocapsError(f"--reference {given}: a channel is a number that counts from 0, as in channel:0=FILE")
    return (int(number), None), file


@dataclass(frozen=True)
class TimelineOptions(PredictOptions):
    speakers: Annotated[str, Option(help="How many people speak, if that is known.", metavar="auto|N")] = "auto"
    turns: Annotated[Path | None, Option(help="Speaker turns: RTTM, TextGrid or CSV.", metavar="FILE|DIR")] = None
    transcript: Annotated[
        Path | None, Option(help="What was said: SRT, WebVTT, Whisper's JSON or TSV, or CSV.", metavar="FILE|DIR")
    ] = None
    transcribe: Annotated[bool, Option("--transcribe", help="Make the text with faster-whisper.")] = False
    whisper_model: Annotated[str | None, Option(help="The model to transcribe with.", metavar="NAME|DIR")] = None
    encoding: options.Encoding = None

    def prepare(self, files: Iterable[str]) -> tuple[Iterable[str], Analysis]:
        from vocaps.formats.turns import TranscriptIndex, TurnIndex

        speakers: Any = int(self.speakers) if self.speakers.isdecimal() else self.speakers
        self.loaded.stream(speakers=speakers)  # It refuses a wrong count before any file is read.
        if transcribe := self.whisper_model or self.transcribe:
            from vocaps.inference.transcription import Transcriber

            if self.transcript:
                raise VocapsError("give either --transcript or --transcribe, not both")
            Transcriber(transcribe, self.loaded.jobs)  # So does this a wrong model, and it downloads a named one once.
        if self.turns or self.transcript:
            files = list(files)
        return files, replace(
            super().prepare(files)[1],
            speakers=speakers,
            turns=TurnIndex(self.turns, files, self.encoding) if self.turns else None,
            transcript=TranscriptIndex(self.transcript, files, self.encoding) if self.transcript else None,
            transcribe=transcribe,
        )

    def inputs(self, paths: Sequence[str]) -> Iterator[Path]:
        yield from super().inputs(paths)
        for given in filter(None, (self.turns, self.transcript)):
            yield given
            # A folder may also hold earlier outputs. A recording's only file there is surely read.
            for stem in (Path(path).stem for path in paths if given.is_dir() and len(paths) == 1):
                own = [file for file in given.iterdir() if file.stem == stem and file.name != Path(paths[0]).name]
                yield from own * (len(own) == 1)

    def _settings(self) -> dict[str, str]:
        own = {
            "--speakers": self.speakers,
            "--transcribe": self.whisper_model or self.transcribe,
        }
        return super()._settings() | {name: str(value) for name, value in own.items()}


def with_whisper_model(arguments: Sequence[str]) -> list[str]:
    """Read `--transcribe MODEL` as `--whisper-model MODEL`. Typer has no flag that may also take a value."""
    read = [re.sub("^--transcribe=", "--whisper-model=", argument) for argument in arguments]
    for at, (flag, value) in enumerate(pairwise(read)):
        if flag == "--transcribe" and _names_a_model(value):
            read[at] = "--whisper-model"
    return read


def _names_a_model(argument: str) -> bool:
    from vocaps.audio import MEDIA_SUFFIXES

    if os.path.exists(argument):  # noqa: PTH110 - which never raises
        return any(Path(argument, name).is_file() for name in ("model.bin", "model.safetensors"))
    return bool(_WHISPER_MODEL_NAME.fullmatch(argument)) and Path(argument).suffix.lower() not in MEDIA_SUFFIXES
