"""Speech emotion recognition with capsule networks."""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vocaps.errors import AudioError, CorpusError, ModelError, TableError, VocapsError, require_extra
from vocaps.results import Failure, Prediction, Segment, Summary, Turn

if TYPE_CHECKING:
    from vocaps import audio, corpus, features  # noqa: F401
    from vocaps.evaluation.comparison import compare
    from vocaps.evaluation.run import evaluate
    from vocaps.inference.model import Model, load
    from vocaps.inference.timeline import Timeline
    from vocaps.training.run import train
    from vocaps.viewer.report import report

# Unless told so before it is imported, ONNX Runtime stores a device id and reports usage to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.2.0"

SAMPLE = Path(__file__).parent / "weights" / "synthetic-sample.opus"
"""A few seconds of synthesised speech, for trying things out."""

__all__ = [
    "SAMPLE",
    "AudioError",
    "CorpusError",
    "Failure",
    "Model",
    "ModelError",
    "Prediction",
    "Segment",
    "Summary",
    "TableError",
    "Timeline",
    "Turn",
    "VocapsError",
    "compare",
    "evaluate",
    "load",
    "report",
    "train",
]

# Imported on first use: training brings in PyTorch, and `vocaps --help` needs none of them.
_HOMES = {
    "Model": "inference.model",
    "load": "inference.model",
    "Timeline": "inference.timeline",
    "report": "viewer.report",
    "train": "training.run",
    "evaluate": "evaluation.run",
    "compare": "evaluation.comparison",
}
_PUBLIC_SUBPACKAGES = ("audio", "corpus", "features")


def __getattr__(name: str) -> Any:
    if name in _PUBLIC_SUBPACKAGES:
        return import_module(f"vocaps.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'vocaps' has no attribute {name!r}")
    if name == "train":
        require_extra("train", "vocaps train")
    return getattr(import_module(f"vocaps.{_HOMES[name]}"), name)
