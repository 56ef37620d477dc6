import io
import json
import shutil
import socket

import av
import numpy as np
import pytest
from helpers import run_cli, voice, write_wav

import vocaps
from vocaps import AudioError, audio
from vocaps.audio.encode import encode


def test_every_awkward_form_gets_the_references_emotion(model, shared):
    expected = model.predict(shared / "awkward/same/reference.wav").emotion
    files = list((shared / "awkward/same").iterdir())
    assert expected == "anger"
    assert {file.name: model.predict(file).emotion for file in files} == {file.name: expected for file in files}


def test_recordings_without_speech_get_no_emotion(model, shared):
    results = list(model.predict_many(shared / "awkward/empty"))
    assert [(one.emotion, one.confidence, one.scores) for one in results] == [(None, None, {})] * 4


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cut-off.m4a", "cut off"),
        ("failed-download.mp3", "web page"),
        ("git-lfs-pointer.wav", "Git LFS"),
        ("video-without-sound.mp4", "no audio track"),
        ("zero-bytes.wav", "empty"),
    ],
)
def test_a_broken_file_names_its_cause(shared, name, cause):
    with pytest.raises(AudioError, match=cause):
        audio.read(shared / "awkward/broken" / name)


@pytest.mark.parametrize("dtype", ["int16", "int32", "float32", "float64"])
@pytest.mark.parametrize("layout", ["mono", "channels first", "channels last"])
def test_arrays_of_any_type_and_layout_read_alike(dtype, layout):
    samples = voice()
    given = (samples.astype(float) * (np.iinfo(dtype).max if "int" in dtype else 1)).astype(dtype)
    given = {"mono": given, "channels first": np.stack([given] * 2), "channels last": np.stack([given] * 2, 1)}[layout]
    np.testing.assert_allclose(audio.read((given, 16_000)), samples, atol=1e-4)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros(100), "rate is missing"),
        ((np.zeros(100), None), "rate is missing"),
        ((np.array([0, np.nan]), 16_000), "NaN"),
        ((np.zeros(100), 16), "outside the limits"),
        ((np.zeros((100, 100)), 16_000), "100 channels"),
        ((np.zeros((2, 2, 2)), 16_000), "dimensions"),
        ((np.zeros(0), 16_000), "no samples"),
        (io.StringIO("x"), "binary mode"),
        ("missing.wav", "no such file"),
    ],
)
def test_bad_sources_are_refused_by_cause(source, cause):
    with pytest.raises(AudioError, match=cause):
        audio.read(source)


def test_a_file_and_its_array_are_mixed_and_resampled_alike(tmp_path):
    stereo = (np.random.default_rng(0).uniform(-0.5, 0.5, (400_000, 2)) * 32767).round() / 32767
    from_file = audio.read(write_wav(tmp_path / "a.wav", stereo, 44_100))
    np.testing.assert_allclose(from_file, audio.read((stereo, 44_100)), atol=1e-4)
    assert abs(len(from_file) - 400_000 * 16_000 / 44_100) <= 1


def test_a_list_of_16_bit_integers_is_heard(model):
    assert (
        model.predict(((voice() * 32767).astype(int).tolist(), 16_000)).emotion == model.predict(vocaps.SAMPLE).emotion
    )


def test_opposed_channels_do_not_cancel():
    np.testing.assert_allclose(np.abs(audio.read((np.stack([voice(), -voice()]), 16_000))), np.abs(voice()), atol=1e-3)


def test_eight_planar_channels_are_read():
    buffer, samples = io.BytesIO(), voice()
    with av.open(buffer, "w", "matroska") as output:
        stream = output.add_stream("aac", 16_000, layout="7.1")
        frame = av.AudioFrame.from_ndarray(np.repeat(samples, 8)[None], "flt", "7.1")
        frame.sample_rate = 16_000
        output.mux(stream.encode(frame) + stream.encode(None))
    assert audio.read(buffer).std() == pytest.approx(samples.std(), rel=0.3)


def test_a_rate_that_changes_midway_is_followed():
    joined = b"".join(encode(voice(), "adts", "aac", rate) for rate in (16_000, 44_100))
    assert len(audio.read(io.BytesIO(joined))) == pytest.approx(2 * len(voice()), rel=0.06)


@pytest.mark.parametrize(("rate", "channels"), [(1, 1), (2_000_000, 1), (16_000, 60)])
def test_headers_past_the_limits_are_refused(tmp_path, rate, channels):
    with pytest.raises(AudioError, match="outside the limits"):
        audio.read(write_wav(tmp_path / "a.wav", np.zeros((50_000, channels)), rate))


def test_a_playlist_cannot_open_another_file_or_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "other.wav", voice())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/a.wav"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
        lists = {
            "a.wav": "ffconcat version 1.0\nfile other.wav\n",
            "b.m3u8": hls.format("other.wav"),
            "c.m3u8": hls.format(address),
        }
        for name, text in lists.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(AudioError, match="playlist"):
                audio.read(name)
        with pytest.raises(AudioError, match="no such file"):
            audio.read(address)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_an_m4a_on_stdin_is_read(model):
    content = encode(voice(), "ipod", "aac")
    result = json.loads(run_cli("predict", "-", "--format", "jsonl", stdin=content).stdout)
    assert result == model.predict(io.BytesIO(content)).as_dict() | {"file": "-"}


def test_folders_are_searched_at_any_depth_without_litter_or_circles(tmp_path):
    for name in ("b/c/deep.WAV", "a.mp3", "notes.txt", "._a.mp3", "__MACOSX/a.mp3"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(vocaps.SAMPLE, tmp_path / name)
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert list(audio.find_media([tmp_path])) == [f"{tmp_path}/a.mp3", f"{tmp_path}/b/c/deep.WAV"]
