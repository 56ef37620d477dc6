"""Loading a faster-whisper model from a directory or by name."""

from pathlib import Path
from unittest import mock

import pytest

from vocaps import ModelError
from vocaps.inference import transcription

faster_whisper = pytest.importorskip("faster_whisper", reason="needs vocaps[transcribe]")


@pytest.fixture(autouse=True)
def download_model(monkeypatch, tmp_path):
    """A stub of the hub's client, with an empty cache."""
    download_model = mock.Mock(side_effect=FileNotFoundError)
    monkeypatch.setattr(faster_whisper, "download_model", download_model)
    monkeypatch.chdir(tmp_path)
    yield download_model
    transcription._load.cache_clear()


@pytest.fixture
def whisper_class(monkeypatch):
    whisper_class = mock.Mock(return_value=mock.Mock(feat_kwargs={}, model=mock.Mock(n_mels=128)))
    monkeypatch.setattr(faster_whisper, "WhisperModel", whisper_class)
    return whisper_class


def create_model_directory(*file_names):
    directory = Path("whisper")
    directory.mkdir()
    for name in file_names:
        (directory / name).touch()
    return directory


def test_missing_tokenizer_is_rejected_before_loading(whisper_class):
    with pytest.raises(ModelError, match=r"no tokenizer\.json.*--copy_files tokenizer\.json preprocessor_config\.json"):
        transcription.Transcriber(create_model_directory("model.bin"))
    whisper_class.assert_not_called()


def test_mel_band_count_comes_from_the_weights(whisper_class):
    transcription.Transcriber(create_model_directory("model.bin", "tokenizer.json"))
    assert len(whisper_class.return_value.feature_extractor.mel_filters) == 128


@pytest.mark.parametrize("name", ["clals/", "models/whispr", "a/b/c", "C:/whisper", "my models/x", "~nobody0/x"])
def test_missing_path_is_not_downloaded(download_model, name):
    Path("models").mkdir()
    with pytest.raises(ModelError, match="is neither"):
        transcription.Transcriber(name)
    assert mock.call(name) not in download_model.mock_calls


def test_repository_id_is_downloaded(download_model):
    with pytest.raises(ModelError, match="cannot download"):
        transcription.Transcriber("owner/faster-whisper-v1.5")
    download_model.assert_called_with("owner/faster-whisper-v1.5")
