"""What a model returns. JSON, CSV, tables, OpenAPI and the viewer all take their fields from these classes."""

from collections.abc import Callable
from dataclasses import KW_ONLY, MISSING, dataclass, field, fields
from functools import cache
from typing import Any, cast

UNSURE = "unsure"
"""The emotion of an answer whose confidence is under `min_confidence`."""


def _column(description: str, default: Any = MISSING, *, digits: int | None = None, **more: Any) -> Any:
    """A field that is written out, rounded to `digits`. A `per_label` field becomes one CSV column per label."""
    return field(default=default, metadata={"description": description, "digits": digits, **more})


def _file() -> Any:
    return _column("The path as given, or null if the source had none.")


def _channel() -> Any:
    return _column("The channel, counting from 0, or null where the channels were mixed.")


def _speaker() -> Any:
    return _column(
        'A name from the turns or the transcript, or "1", "2" and so on: by channel where the channels are kept apart, '
        "and otherwise in order of first speaking. Null if unknown."
    )


def _emotion() -> Any:
    return _column(
        'The likeliest label, or "unsure" under the minimum confidence. '
        "Null where there is no speech, or the model gives only ratings."
    )


def _confidence() -> Any:
    return _column("The likeliest label's probability, from 0 to 1.", digits=6)


def _scores() -> Any:
    return _column("Each label's probability. Empty where there is no speech.", digits=6, per_label=True)


@dataclass(frozen=True, slots=True)
class Result:
    """What every answer carries. A `rating` is filled from the model's output of the same name, if it has one."""

    _: KW_ONLY
    arousal: float | None = _column("From 0, calm, to 1, agitated.", None, digits=4, rating=True)
    valence: float | None = _column("From 0, negative, to 1, positive.", None, digits=4, rating=True)
    dominance: float | None = _column("From 0, submissive, to 1, in control.", None, digits=4, rating=True)
    warnings: tuple[str, ...] = _column("Audio, turns or transcript lines that were lost or skipped.", ())

    def as_dict(self) -> dict[str, Any]:
        return {name: _written(getattr(self, name), about["digits"]) for name, about in columns(type(self)).items()}


@dataclass(frozen=True, slots=True)
class Prediction(Result):
    """The emotion of a whole recording."""

    file: str | None = _file()
    duration: float = _column("The recording's length in seconds.", digits=3)
    emotion: str | None = _emotion()
    confidence: float | None = _confidence()
    scores: dict[str, float] = _scores()


@dataclass(frozen=True, slots=True)
class Segment(Result):
    """A stretch of one speaker's speech in one emotion, or a given turn."""

    file: str | None = _file()
    channel: int | None = _channel()
    speaker: str | None = _speaker()
    start: float = _column("Seconds, as a player shows them.", digits=3)
    end: float = _column("Seconds, as a player shows them.", digits=3)
    emotion: str | None = _emotion()
    confidence: float | None = _confidence()
    scores: dict[str, float] = _scores()
    final: bool = True
    """False on a live update, which a later update or segment replaces."""
    text: str | None = _column("What was said, where there is a transcript.", None)


@dataclass(frozen=True, slots=True)
class Summary(Result):
    """The time that one speaker of a recording spends in each emotion."""

    file: str | None = _file()
    channel: int | None = _channel()
    speaker: str | None = _speaker()
    speech: float = _column("Seconds of speech.", digits=3)
    emotion: str | None = _column("The emotion with the most time, or null where there is no speech.")
    seconds: dict[str, float] = _column("Seconds in each emotion.", digits=3, per_label=True)


@dataclass(frozen=True, slots=True)
class Failure:
    """A file that could not be labelled, among others that could."""

    file: str | None
    error: str

    def as_dict(self) -> dict[str, Any]:
        return {"file": self.file, "error": self.error}


@dataclass(frozen=True, slots=True)
class Turn:
    """A stretch, in seconds, that a diariser, an annotation or a transcript gives to one speaker."""

    start: float
    end: float
    speaker: str | None = None
    channel: int | None = None
    """Counting from 0. With None, the channels are mixed."""
    text: str | None = None


def _columns(kind: type[Result]) -> dict[str, Any]:
    """Each written field's name and metadata, in order: the class's own, then those that every result has."""
    written = sorted((one for one in fields(kind) if one.metadata), key=lambda one: bool(one.kw_only))
    return {one.name: one.metadata for one in written}


columns = cast("Callable[[type[Result]], dict[str, Any]]", cache(_columns))
RATINGS = tuple(name for name, about in columns(Result).items() if about.get("rating"))


def is_rated(result: Result) -> bool:
    """Whether it has a rating. With a model that has no labels, only this tells speech from none."""
    return any(getattr(result, name) is not None for name in RATINGS)


def _written(value: Any, digits: int | None) -> Any:
    if isinstance(value, dict):
        return {label: round(number, digits) for label, number in value.items()}
    if isinstance(value, tuple):
        return list(value)
    return value if digits is None or value is None else round(value, digits)
