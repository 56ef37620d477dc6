"""The parameters and replies, for validation and for the OpenAPI description. Results' fields come from `results`."""

from types import GenericAlias
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, Field, create_model

from vocaps import results


class _Options(BaseModel):
    min_confidence: float = Field(0, ge=0, le=1, description='From 0 to 1. A less confident answer becomes "unsure".')
    baseline: bool = Field(True, description="Judge each speaker against their own usual voice.")


class _Speakers(BaseModel):
    speakers: Literal["auto"] | int = Field("auto", description="How many people speak, if that is known.")


class PredictQuery(_Options):
    track: int | None = Field(None, ge=0, description="The audio track, counting from 0, in place of the default one.")
    per_channel: Literal["auto"] | bool = Field(
        "auto",
        description='Keep the channels apart, or mix them. "auto" keeps them apart if each carries its own party.',
    )


class TimelineQuery(_Speakers, PredictQuery):
    pass


class StreamQuery(_Speakers, _Options):
    rate: int = Field(16_000, description="Samples a second.")
    format: Literal["s16le", "f32le"] = Field("s16le", description="Little-endian 16-bit integers or 32-bit floats.")
    live: bool = Field(True, description="Also send an update for each 0.4 s of audio.")


def problems(errors: Any) -> str:
    """Pydantic's validation errors as one line."""
    names = (next((part for part in one["loc"] if part not in ("query", "body")), "the request") for one in errors)
    return "; ".join(f"{name}: {one['msg']}" for name, one in zip(names, errors, strict=True))


def _model(name: str, kind: Any, **fields: Any) -> Any:
    hints = get_type_hints(kind)
    for key, about in results.columns(kind).items():
        fields[key] = hints[key], Field(description=about["description"])
    return create_model(name, __doc__=kind.__doc__, **fields)


Prediction = _model("Prediction", results.Prediction)
Segments = GenericAlias(list, _model("Segment", results.Segment))
StreamSegment = _model(
    "StreamSegment",
    results.Segment,
    type=(Literal["update", "segment"], Field(description="An update is provisional.")),
)


class StreamDone(BaseModel):
    """The last message of a stream that ended well. The server then closes."""

    type: Literal["done"]
    duration: float = Field(description="Seconds of audio received.")
    overall: Prediction = Field(description="The result for all of it.")  # type: ignore[valid-type]


class StreamError(BaseModel):
    """The last message of a stream that failed. The server then closes, with code 1013 if it is full, or else 1008."""

    type: Literal["error"]
    error: str = Field(description="The cause, in one line.")


class Health(BaseModel):
    status: Literal["ok"]
    labels: list[str] = Field(description="The emotions that the model knows.")
    uploads: int = Field(description="Uploads under way.")
    streams: int = Field(description="Open WebSocket streams.")
    needs_token: bool = Field(description="Whether the routes under /v1/ need a token.")


class Error(BaseModel):
    """The body of every refusal."""

    error: str = Field(description="The cause, in one line.")
    file: str | None = Field(None, description="The upload's name, where the file is at fault.")


_SCORES = {"anger": 0.82, "neutral": 0.13, "sadness": 0.05}
_ANSWER: dict[str, Any] = {"emotion": "anger", "confidence": 0.82, "scores": _SCORES, "arousal": 0.78, "valence": 0.21}

EXAMPLES = {
    "Prediction": results.Prediction("call.m4a", 61.4, **_ANSWER).as_dict(),
    "Segment": results.Segment("call.m4a", None, "1", 12.3, 15.8, **_ANSWER).as_dict(),
    "StreamSegment": {"type": "segment"} | results.Segment(None, None, "1", 12.3, 15.8, **_ANSWER).as_dict(),
    "StreamDone": {"type": "done", "duration": 61.4, "overall": results.Prediction(None, 61.4, **_ANSWER).as_dict()},
    "StreamError": {"type": "error", "error": "the limit of 32 open streams is reached"},
    "Health": {"status": "ok", "labels": list(_SCORES), "uploads": 1, "streams": 0, "needs_token": False},
    "Error": {"file": "call.m4a", "error": "the file is empty (0 bytes)"},
}
