import onnxruntime as ort
import pytest

import vocaps
from vocaps import ModelError, VocapsError


@pytest.fixture
def gpu_build(monkeypatch):
    """onnxruntime-gpu on a machine where CUDA does not start: it raises `failure`, or else takes the CPU."""
    real = ort.InferenceSession

    def install(failure=None):
        def session(graph, options, providers, **others):
            if failure and "CUDAExecutionProvider" in providers:
                raise failure
            return real(graph, options, providers=["CPUExecutionProvider"], **others)

        monkeypatch.setattr(ort, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"])
        monkeypatch.setattr(ort, "InferenceSession", session)

    return install


@pytest.mark.parametrize(
    ("failure", "advice"), [(None, "cuDNN"), (RuntimeError("no CUDA-capable device"), "no CUDA-capable device")]
)
def test_cuda_that_does_not_start_is_an_error(gpu_build, failure, advice):
    gpu_build(failure)
    with pytest.raises(VocapsError, match=f"CUDA could not be started: .*{advice}"):
        vocaps.load(device="cuda")


def test_a_damaged_model_is_not_blamed_on_cuda(gpu_build, tmp_path):
    gpu_build()
    (tmp_path / "model.onnx").write_bytes(b"not a model")
    with pytest.raises(ModelError, match="damaged"):
        vocaps.load(tmp_path / "model.onnx", device="cuda")
