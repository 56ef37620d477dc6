"""ONNX Runtime sessions, set up the one way that vocaps uses them."""

import os
from pathlib import Path

import onnxruntime as ort

from vocaps.errors import VocapsError

WEIGHTS = Path(__file__).parents[1] / "weights"
_NO_CUDA = "CUDA could not be started"

ort.disable_telemetry_events()


def open_session(graph: bytes, device: str = "cpu") -> ort.InferenceSession:
    """A session that computes on the calling thread, since a worker per core beats threads per call."""
    providers = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
    if not isinstance(device, str) or device not in providers:
        raise VocapsError(f"unknown device {device!r}: choose cpu or cuda")
    if providers[device] not in ort.get_available_providers():
        raise VocapsError("predicting on cuda needs a GPU and onnxruntime-gpu installed in place of onnxruntime")
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # A plan is kept for each input length, and every utterance has its own.
    options.enable_mem_pattern = False
    # Nothing lies under the null device, so a graph cannot read weights from another file.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    try:
        session = ort.InferenceSession(graph, options, providers=[providers[device]], enable_fallback=False)
    except Exception as error:
        if device == "cpu":
            raise
        open_session(graph)  # A fault in the file shows on the CPU too.
        raise VocapsError(f"{_NO_CUDA}: {error}") from error
    # When CUDA's libraries are missing, ONNX Runtime only logs it and takes the CPU, whatever `enable_fallback` says.
    if providers[device] not in session.get_providers():
        raise VocapsError(f"{_NO_CUDA}: install the versions of CUDA and cuDNN that onnxruntime-gpu asks for")
    return session
