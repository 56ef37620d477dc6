"""The forms that a source may take, audio without a header, folders, and streams of bytes."""

import array
import io
import os
import pickle
import struct
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import write_wav
from media import BEEPS, beeps, build, heard

from vocaps import AudioError, VocapsError, audio
from vocaps.audio.encode import encode
from vocaps.audio.pcm import PcmReader, chunk_samples
from vocaps.cli.analysis_options import ReadingOptions

SAMPLES = beeps(16_000, 1, [0])
WAV = encode(SAMPLES)
needs_fifo = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")


class Indexed:
    def __getitem__(self, key):
        return {"array": SAMPLES, "sampling_rate": 16_000}[key]


class Decoder(Indexed):
    def get_all_samples(self):
        return SimpleNamespace(data=np.stack([SAMPLES, SAMPLES]), sample_rate=16_000)


SOURCES = {
    "bytes": WAV,
    "bytearray": bytearray(WAV),
    "memoryview": memoryview(WAV),
    "file": io.BytesIO(WAV),
    "pair": (SAMPLES, 16_000),
    "nested lists": ([SAMPLES.tolist()] * 2, 16_000),
    "list": (SAMPLES.tolist(), np.int64(16_000)),
    "decoded dict": {"array": SAMPLES, "sampling_rate": 16_000, "path": None},
    "undecoded dict": {"bytes": WAV, "path": "not/on/disk.wav"},
    "indexed": Indexed(),
    "decoder": Decoder(),
    "input": audio.Input(WAV, track=0),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_each_form_of_source_gives_the_same_samples_alone_or_among_others(source):
    np.testing.assert_array_equal(audio.read(source), SAMPLES)
    for given, count in (source, 1), ([source], 1), ((source, source), 2), (iter([source] * 3), 3):
        assert [found is source for found in audio.find_sources(given)] == [True] * count


def test_a_dict_with_only_a_path_is_read_and_named(tmp_path):
    (tmp_path / "a.wav").write_bytes(WAV)
    source = {"bytes": None, "path": str(tmp_path / "a.wav")}
    assert (len(audio.read(source)), audio.source_name(source)) == (16_000, source["path"])


def test_tensors_that_numpy_refuses_are_read():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(SAMPLES)[None]
    for given in tensor.clone().requires_grad_(), tensor.bfloat16(), (tensor * 32767).short():
        np.testing.assert_allclose(audio.read((given, torch.tensor(16_000))), SAMPLES, atol=0.003)
    with pytest.raises(AudioError, match="rate is missing"):
        audio.find_sources(tensor)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "expected a path.*not NoneType"),
        (3, "expected a path.*not int"),
        ([0.1, 0.2], "rate is missing"),
        (([[0.1, 0.2], [0.3]], 16_000), "equal length"),
        ((["a", "b", "c"], 16_000), "integers or floats"),
        ((16_000, SAMPLES), "samples come first"),
        ((SAMPLES, "16000"), "not tuple"),
        ((SAMPLES, float("nan")), "outside the limits"),
        ((SAMPLES, 10**400), "outside the limits"),
        ((WAV, 16_000), "bytes of PCM"),
        ({"array": SAMPLES}, "rate is missing"),
        ({"audio": {}, "label": 1}, "not one with audio, label"),
        ("a\0.wav", "not a valid path"),
        (b"", "empty"),
    ],
)
def test_a_wrong_source_says_what_was_expected(source, cause):
    with pytest.raises(AudioError, match=cause):
        audio.read(source)


@pytest.mark.parametrize("sources", [None, 3, SAMPLES, [0.1, 0.2, 0.3]])
def test_what_is_no_collection_of_sources_is_refused_at_once(sources):
    with pytest.raises(AudioError, match=r"expected a path|rate is missing"):
        audio.find_sources(sources)


def test_an_array_of_paths_is_a_collection_of_sources():
    assert list(audio.find_sources(np.array(["a.wav", "b.wav"]))) == ["a.wav", "b.wav"]


@pytest.mark.parametrize("options", [{"track": -1}, {"track": "1"}, {"raw": "mp3"}, {"rate": 8}, {"channels": 0}])
def test_wrong_ways_to_read_are_refused_before_any_file_is(options):
    with pytest.raises(AudioError):
        audio.Input("a.wav", **options)


def test_an_input_survives_pickling():
    given = audio.Input("a.pcm", 1, "s16le", 8000, 2)
    assert pickle.loads(pickle.dumps(given)) == given


def test_a_tag_that_is_not_utf8_does_no_harm():
    tag = b"LIST" + struct.pack("<I", 18) + b"INFOINAM" + struct.pack("<I", 6) + "Müßig\0".encode("latin-1")
    at = WAV.index(b"data")
    np.testing.assert_array_equal(audio.read(WAV[:at] + tag + WAV[at:]), SAMPLES)


@pytest.mark.parametrize("codec", ["mp2", "ac3"])
def test_a_compressed_stream_that_a_wav_declares_as_pcm_is_still_recognised(codec):
    stream = build(codec, codec, 44_100, samples=beeps(44_100, 3, [1]), layout="stereo")
    format = struct.pack("<IHHIIHH", 16, 1, 2, 44_100, 176_400, 4, 16)
    content = b"RIFF\0\0\0\0WAVEfmt " + format + b"data" + struct.pack("<I", len(stream)) + stream
    assert heard(content)[0] == pytest.approx([1], abs=0.1)


@pytest.mark.parametrize(
    ("name", "container", "codec", "rate", "options"),
    [
        ("a.ulaw", "mulaw", "pcm_mulaw", 8000, {"rate": 8000}),
        ("a.alaw", "alaw", "pcm_alaw", 8000, {"raw": "alaw", "rate": 8000}),
        ("a.sln16", "s16le", "pcm_s16le", 16_000, {"rate": 8000}),
        ("a.g722", "g722", "g722", 16_000, {}),
        ("a.raw", "f32le", "pcm_f32le", 22_050, {"raw": "f32le", "rate": 22_050}),
        ("a.pcm", "s16le", "pcm_s16le", 8000, {"raw": "s16le", "rate": 8000, "channels": 2}),
        ("has-a-header.pcm", "wav", "pcm_s16le", 16_000, {}),
        ("has-a-header.wav", "wav", "pcm_s16le", 16_000, {"raw": "mulaw", "rate": 8000}),
        ("has-frames.ts", "mpegts", "mp2", 16_000, {"raw": "mulaw", "rate": 8000}),
    ],
)
def test_audio_without_a_header_is_read_as_its_name_and_the_options_say(
    tmp_path, name, container, codec, rate, options
):
    (tmp_path / name).write_bytes(build(container, codec, rate, layout="stereo" if "channels" in options else "mono"))
    assert heard(audio.Input(tmp_path / name, **options))[0] == pytest.approx(BEEPS, abs=0.05)


def test_vox_has_two_samples_in_a_byte_and_the_high_half_first():
    samples = audio.read(audio.Input(b"\x08" * 100, raw="vox", rate=16_000))
    assert (samples * 2048).tolist() == [2, 0] * 100


@pytest.mark.parametrize(
    ("name", "options", "advice"),
    [
        ("a.ulaw", {}, "--raw mulaw --rate 8000"),
        ("a.vox", {"raw": "vox"}, "--raw vox --rate 8000"),
        ("a.pcm", {"rate": 8000}, "--raw s16le --rate 8000"),
        ("a.vox", {"raw": "mulaw", "rate": 8000}, "is not mulaw"),
        ("a.dat", {}, "--raw FORMAT and --rate"),
    ],
)
def test_audio_without_a_header_says_how_to_read_it(tmp_path, name, options, advice):
    (tmp_path / name).write_bytes(build("mulaw", "pcm_mulaw", 8000))
    with pytest.raises(AudioError, match=advice):
        audio.read(audio.Input(tmp_path / name, **options))


@pytest.fixture
def exchange(tmp_path):
    for name in ("a.wav", "b.ulaw", "c.vox", "d.ts", "notes.txt", ".hidden"):
        (tmp_path / name).touch()
    return tmp_path


def names(paths):
    return " ".join(os.path.basename(audio.source_name(path)) for path in paths)  # noqa: PTH119


def test_skipped_files_are_counted_with_a_way_to_read_them(exchange, caplog):
    assert names(ReadingOptions().files([str(exchange)])) == "a.wav d.ts"
    assert "skipped 3 files in folders (1 .ulaw, 1 .vox, 1 .txt); to read audio that has no header" in caplog.text


def test_a_rate_brings_in_the_files_without_a_header(exchange):
    assert names(ReadingOptions(rate=8000).files([str(exchange)])) == "a.wav b.ulaw c.vox d.ts"
    found = list(audio.find_sources(audio.Input(exchange, rate=8000)))
    assert (names(found), {one.rate for one in found}) == ("a.wav b.ulaw c.vox d.ts", {8000})


def test_a_folder_with_nothing_to_read_says_what_it_skipped(tmp_path):
    (tmp_path / "a.ulaw").touch()
    with pytest.raises(VocapsError, match=r"found no recordings.*1 \.ulaw.*--rate"):
        audio.require_media([str(tmp_path)])


@needs_fifo
def test_pipes_devices_and_circular_links_in_a_folder_are_skipped(tmp_path):
    write_wav(tmp_path / "a.wav", SAMPLES)
    os.mkfifo(tmp_path / "b.wav")
    (tmp_path / "c.wav").symlink_to(os.devnull)
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "moved.wav").symlink_to("elsewhere")
    skipped = []
    assert names(audio.find_media([tmp_path], skipped.append)) == "a.wav moved.wav"
    assert names(skipped) == "b.wav c.wav loop"


@needs_fifo
def test_a_pipe_that_is_named_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[WAV], daemon=True).start()
    (found,) = audio.find_media([pipe])
    np.testing.assert_array_equal(audio.read(found), SAMPLES)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_a_streams_bytes_are_16_bit_pcm_wherever_they_are_cut(kind):
    values, reader = np.arange(-30_000, 30_000, 1000, dtype="<i2"), PcmReader()
    chunks = [chunk_samples(kind(values.tobytes()[start : start + 7]), reader) for start in range(0, 120, 7)]
    np.testing.assert_array_equal(np.concatenate(chunks), values / 32768)


@pytest.mark.parametrize("chunk", [array.array("f", [0.5]), memoryview(np.float64([0.5])), np.uint8([192])])
def test_a_streams_typed_buffers_keep_their_type(chunk):
    assert chunk_samples(chunk, PcmReader()).tolist() == [0.5]


def test_a_stream_counts_bytes_as_16_bit_samples(model):
    stream = model.stream()
    stream.feed(bytearray(32_001))
    assert stream.seconds == 1


@pytest.mark.parametrize("rate", [None, "16000", 0, float("nan")])
def test_a_stream_refuses_a_bad_rate(model, rate):
    with pytest.raises(AudioError, match="sample rate"):
        model.stream(rate)
