import os
from pathlib import Path

import numpy as np
import pytest
from helpers import blamed_package, silence, voice, write_wav
from hypothesis import HealthCheck, settings

import vocaps

SHARED = Path(__file__).resolve().parents[2] / "shared"

# A model hub that does not answer must make a test skip, not hang. Read when huggingface_hub is imported.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed and (package := blamed_package(report.longreprtext)):
        report.outcome, report.longrepr = "skipped", (str(collector.path), 0, f"needs {package}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Exception as error:
        if package := blamed_package(str(error)):
            pytest.skip(f"needs {package}")
        raise


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["VOCAPS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "corpora").is_dir():
        pytest.skip("needs the real recordings in ../shared, which are not part of the repository")
    return SHARED


@pytest.fixture(scope="session")
def corpora(shared):
    return shared / "corpora"


@pytest.fixture(scope="session")
def model():
    return vocaps.load()


@pytest.fixture(scope="session")
def talk():
    """Four sentences: two close together, one after a short pause and one after a long one."""
    parts = voice(), silence(0.1), voice(1.5), silence(0.8), voice(0.8), silence(3), voice(1.2)
    return np.concatenate([silence(0.5), *parts, silence(0.5)])


@pytest.fixture(scope="session")
def toy_corpus(tmp_path_factory):
    """A Vietnamese manifest of four speakers, whose "emotions" are a low, slow voice and a high, fast one."""
    folder = tmp_path_factory.mktemp("ngữ liệu")
    rows, random = ["file,emotion,speaker,sex,text"], np.random.default_rng(0)
    for number, speaker in enumerate(("An", "Bình", "Chi", "Dũng")):
        for label, speed in (("buồn", 0.8), ("vui vẻ", 1.3)):
            for take in range(3):
                syllables = voice(speed + 0.02 * number)[random.integers(3000) :][:30_000].reshape(10, -1)
                write_wav(folder / f"{speaker} {label} {take}.wav", random.permutation(syllables)[: 5 + take].ravel())
                rows.append(f"{speaker} {label} {take}.wav,{label},{speaker},{'MF'[number % 2]},câu {take}")
    (folder / "nhãn.csv").write_text("\n".join(rows), encoding="utf-8")
    return folder


@pytest.fixture(scope="session")
def tiny_whisper(tmp_path_factory):
    """A folder with a small, untrained Whisper model."""
    import torch
    from transformers import WhisperConfig, WhisperModel

    torch.manual_seed(0)
    sizes = {"d_model": 32, "encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 64}
    folder = tmp_path_factory.mktemp("whisper")
    WhisperModel(WhisperConfig(encoder_layers=4, decoder_layers=1, init_std=0.1, **sizes)).save_pretrained(folder)
    return folder
