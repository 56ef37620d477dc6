"""The model file: one ONNX graph whose metadata describes it. docs/model-format.md has the format."""

import json
import os
import zlib
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import onnxruntime as ort

from vocaps.errors import ModelError
from vocaps.inference.runtime import open_session

FORMAT_VERSION = 2
ACTIVATIONS_OUTPUT = "lengths"
"""The one output that every graph has."""
ROUTING_OUTPUTS = ("routing", "support")

_INFO_KEY, _CLIPS_KEY, _CHECKSUM_KEY = "vocaps", "vocaps.clips", "vocaps.crc32"
_CHECKSUM_DIGITS = 8
_MAX_BYTES = 2**31  # Protocol Buffers' own limit.


class SeenClip(NamedTuple):
    """A clip that a model, or the model that it started from, was trained or validated on."""

    name: str
    fingerprint: str


@dataclass(frozen=True)
class ModelInfo:
    labels: list[str]
    recipe: str
    seed: int
    features: dict[str, Any] | None
    """The `FeatureSettings` of the image that the graph takes, or None if it takes samples."""
    network: dict[str, Any]
    scale: float
    """The calibration: probabilities are the softmax of `scale` times the activations."""
    neutral_lengths: list[float] | None
    """The mean activations of the validation speakers' neutral clips, which a reference is compared with."""
    corpora: dict[str, int]
    """The number of clips seen from each corpus."""
    speakers: list[str]
    """Every speaker seen, as corpus/id. The validation speakers are among them."""
    validation_speakers: list[str]
    training: dict[str, Any]
    history: list[dict[str, float]] = field(default_factory=list)
    neutral_ratings: dict[str, float] = field(default_factory=dict)
    """The mean ratings of those neutral clips."""
    format_version: int = FORMAT_VERSION


def pack(graph: Any, info: ModelInfo, clips: list[SeenClip]) -> bytes:
    """Serialise an `onnx.ModelProto` with its description, ending on a checksum of all that precedes."""
    del graph.metadata_props[:]
    graph.metadata_props.add(key=_INFO_KEY, value=json.dumps(asdict(info)))
    graph.metadata_props.add(key=_CLIPS_KEY, value=json.dumps(clips, separators=(",", ":")))
    # Protocol Buffers merges messages that follow one another, which puts this entry last in the file.
    tail = type(graph)()
    tail.metadata_props.add(key=_CHECKSUM_KEY, value="0" * _CHECKSUM_DIGITS)
    content = graph.SerializeToString() + tail.SerializeToString()[:-_CHECKSUM_DIGITS]
    return content + _checksum(content)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        if Path(path).stat().st_size >= _MAX_BYTES:
            raise ModelError(f"{path} is not a model file: it is over ONNX's limit of 2 GB")
        return Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error


def unpack(content: bytes, name: str, device: str = "cpu") -> tuple[ort.InferenceSession, ModelInfo]:
    """Open a model file's bytes. `name` is for messages."""
    from onnxruntime.capi import onnxruntime_pybind11_state as state

    try:
        session = open_session(content, device)
        metadata = session.get_modelmeta().custom_metadata_map
    except (
        state.Fail, state.InvalidArgument, state.InvalidGraph, state.InvalidProtobuf, state.NoSuchFile,
        state.NotImplemented, state.RuntimeException, RuntimeError, ValueError,
    ) as error:  # fmt: skip
        raise ModelError(f"{name} is damaged, or is not a self-contained ONNX model") from error
    if _INFO_KEY not in metadata:
        raise ModelError(f"{name} is an ONNX file, but not a vocaps model")
    try:
        described = json.loads(metadata[_INFO_KEY])
        if (version := described["format_version"]) > FORMAT_VERSION:
            raise ModelError(f"{name} has format {version}, newer than this vocaps reads ({FORMAT_VERSION}): upgrade")
        if _checksum(memoryview(content)[:-_CHECKSUM_DIGITS]) != content[-_CHECKSUM_DIGITS:]:
            raise ModelError(f"{name} is damaged, or was changed by another tool: its checksum does not match")
        # A later release may describe more than this one knows, without a new format.
        return session, ModelInfo(
            **{one.name: described[one.name] for one in fields(ModelInfo) if one.name in described}
        )
    except (ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{name} is damaged: its metadata cannot be read") from error


def seen_clips(session: ort.InferenceSession) -> list[SeenClip]:
    return [SeenClip(*clip) for clip in json.loads(session.get_modelmeta().custom_metadata_map[_CLIPS_KEY])]


def stored_checksum(content: bytes) -> str:
    """What tells one model file from another."""
    return content[-_CHECKSUM_DIGITS:].decode()


def _checksum(content: bytes | memoryview) -> bytes:
    return b"%08x" % zlib.crc32(content)
