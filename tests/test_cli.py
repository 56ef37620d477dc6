"""The commands' options reach the analysis, and their results are those of the Python API."""

import json
import wave
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from commands import command, csv_rows
from helpers import json_lines, run_cli, silence, voice, write_wav

import vocaps
from vocaps import audio
from vocaps.batch.tasks import Analysis
from vocaps.cli.analysis_options import with_whisper_model
from vocaps.inference import modelfile, transcription
from vocaps.inference.model import Model


@pytest.fixture
def calls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, speeds in (("a", (1.0, 1.4)), ("b", (0.8, 1.2))):
        parts = [part for speed in speeds for part in (silence(2), voice(speed)[:36_000])]
        write_wav(tmp_path / "calls" / f"{name}.wav", np.concatenate(parts))
    return Path("calls")


def dicts(results):
    return [json.loads(json.dumps(result.as_dict())) for result in results]


def test_version():
    assert run_cli("--version").stdout == f"vocaps {vocaps.__version__}\n"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--speakers 2 --no-baseline", {"speakers": 2, "baseline": False}),
        ("--per-channel --min-confidence 0.5", {"speakers": "auto", "per_channel": True, "min_confidence": 0.5}),
    ],
)
@pytest.mark.parametrize("name", ["timeline", "moments --by anger"])
def test_a_timelines_options_reach_the_model(calls, monkeypatch, name, typed, meant):
    seen, timeline = [], Model.timeline
    monkeypatch.setattr(Model, "timeline", lambda *own, **given: seen.append(given) or timeline(*own, **given))
    assert command(*name.split(), "calls/a.wav", *typed.split()).status == 0
    assert meant.items() <= seen[0].items()


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("timeline calls --speakers two", 'must be "auto" or a number'),
        ("timeline calls --speakers 0", 'must be "auto" or a number'),
        ("timeline calls --out x.srt", "holds one recording, and 2 were given"),
        ("timeline calls --out x.xlsx", "--out must end in .csv, .jsonl, .srt"),
        ("timeline calls --out x.csv --format jsonl", "the format of its extension"),
        ("timeline calls --no-per-channel --reference channel:0=calls/a.wav", "--no-per-channel"),
        ("timeline calls --per-channel --reference channel:left=calls/a.wav", "counts from 0"),
        ("timeline calls --reference calls/a.wav --reference calls/b.wav", "for the same voice"),
        ("timeline calls --reference Agent=missing.wav", "missing.wav: no such file"),
        ("moments calls --by volume", "cannot rank moments by 'volume'"),
        ("moments calls --by anger --clips calls/a.wav", "not a writable folder"),
        ("embed calls --out x.npy", "must end in .npz"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(calls, typed, cause):
    run = command(*typed.split())
    assert (run.status, run.read, run.stdout) == (1, [], "")
    assert cause in run.stderr


def test_references_go_to_their_speaker_or_channel(calls, monkeypatch):
    Path("take=1.wav").write_bytes(Path("calls/a.wav").read_bytes())
    seen = []
    monkeypatch.setattr(Model, "with_reference", lambda self, source, **whose: seen.append((source, whose)) or self)
    references = ("take=1.wav", "Agent 2=take=1.wav", "channel:1=calls/b.wav")
    command("timeline", "calls/a.wav", "--per-channel", *(word for one in references for word in ("--reference", one)))
    assert seen == [
        ("take=1.wav", {"speaker": None, "channel": None}),
        ("take=1.wav", {"speaker": "Agent 2", "channel": None}),
        ("calls/b.wav", {"speaker": None, "channel": 1}),
    ]


def test_a_transcript_folder_gives_each_recording_its_lines(calls):
    for name in "ab":
        Path(f"calls/{name}.srt").write_text(f"1\n00:00:02,000 --> 00:00:04,000\nThis is {name}.\n")
    found = json_lines(command("timeline", calls, "--transcript", calls, "--format", "jsonl").stdout)
    texts = [(row["file"], row["text"]) for row in found if row["text"]]
    assert texts == [(f"calls/{name}.wav", f"This is {name}.") for name in "ab"]


def test_transcribe_takes_a_model_but_never_a_recording(calls):
    (Path("converted") / "model.bin").parent.mkdir()
    Path("converted/model.bin").touch()
    Path("small").mkdir()
    for value in ("tiny.en", "large-v3", "converted", "Systran/faster-whisper-tiny"):
        assert with_whisper_model(["--transcribe", value, "calls"]) == ["--whisper-model", value, "calls"]
    for value in ("calls", "calls/a.wav", "missing.wav", "small", "--summary"):
        assert with_whisper_model(["--transcribe", value]) == ["--transcribe", value]
    assert with_whisper_model(["--transcribe=small"]) == ["--whisper-model=small"]


def test_headerless_audio_is_counted_as_skipped_until_its_format_is_given(calls):
    Path("calls/c.pcm").write_bytes((voice()[:16_000] * 32767).astype("<i2").tobytes())
    assert "skipped 1 file" in command("predict", calls).stderr
    found = json_lines(command("predict", calls, "--raw", "s16le", "--rate", 16_000, "--format", "jsonl").stdout)
    assert [(one["file"], one["duration"]) for one in found[1:]] == [("calls/b.wav", 8.5), ("calls/c.pcm", 1.0)]


@pytest.mark.parametrize("typed", ["predict", "timeline", "timeline --format srt", "moments --by anger", "explain"])
def test_lost_audio_is_named_on_stderr(calls, typed):
    Path("cut.wav").write_bytes(Path("calls/a.wav").read_bytes()[:140_000])
    (warning,) = vocaps.load().predict("cut.wav").warnings
    assert command(*typed.split(), "cut.wav").stderr.count(f"cut.wav: warning: {warning}") == 1


def test_a_plot_and_rows_come_from_one_reading_of_stdin(calls, model):
    pytest.importorskip("matplotlib")
    command("timeline", "-", "--plot", "x.png", "--out", "x.csv", stdin=Path("calls/a.wav").read_bytes())
    assert [float(row["end"]) for row in csv_rows(Path("x.csv"))] == [
        round(segment.end, 3) for segment in model.timeline("calls/a.wav")
    ]
    assert Path("x.png").stat().st_size


def test_moments_are_those_of_the_python_call_and_a_bad_file_spoils_nothing(calls, model):
    expected = dicts(model.moments("calls", top=3, by="anger"))
    Path("calls/broken.wav").touch()
    run = command("moments", calls, "calls/a.wav", "--top", 3, "--by", "anger", "--format", "jsonl")
    assert (run.status, json_lines(run.stdout), len(expected)) == (1, expected, 3)
    assert "calls/broken.wav: " in run.stderr


def interrupted_at_b(*typed):
    timeline = Analysis.timeline

    def interrupted(self, model, file):
        if file.endswith("b.wav"):
            raise KeyboardInterrupt
        return timeline(self, model, file)

    with mock.patch.object(Analysis, "timeline", interrupted):
        return command(*typed)


def test_an_interrupted_report_resumes_and_leaves_nothing_hidden(calls):
    typed = ("report", calls, "--no-sound", "--jobs", 1, "--out")
    assert interrupted_at_b(*typed, "out/resumed.html").read == ["a.wav"]
    assert command(*typed, "out/resumed.html").read == ["b.wav"]
    command(*typed, "out/whole.html")
    resumed, whole = sorted(Path("out").iterdir())
    assert resumed.read_bytes() == whole.read_bytes()


def test_moments_analyse_only_new_and_changed_files(calls, model, monkeypatch, tmp_path):
    typed = ("moments", calls, "--by", "anger", "--jobs", 1, "--out", out := Path("moments.jsonl"))
    assert (interrupted_at_b(*typed).read, out.exists()) == (["a.wav"], False)
    assert command(*typed).read == ["b.wav"]
    monkeypatch.setenv("VOCAPS_CACHE", str(tmp_path / "another cache"))
    write_wav(calls / "a.wav", voice()), write_wav(calls / "c.wav", voice(1.3))
    assert command(*typed).read == ["a.wav", "c.wav"]
    assert command(*typed).read == []
    assert json_lines(out.read_text()) == dicts(model.moments("calls", by="anger"))
    assert len(command(*typed, "--by", "fear").read) == 3
    assert json_lines(out.read_text()) == dicts(model.moments("calls", by="fear"))


def test_clips_hold_their_moments_and_are_not_ranked_by_the_next_run(calls):
    typed = ("moments", calls, "--top", 3, "--by", "anger", "--format", "jsonl", "--clips", calls / "clips")
    found = json_lines(command(*typed).stdout)
    assert json_lines(command(*typed).stdout) == found
    for moment, clip in zip(found, sorted((calls / "clips").iterdir()), strict=True):
        whole, samples = audio.read(moment["file"]), audio.read(clip)
        first = round(moment["start"] * 16_000)
        assert clip.name.endswith(f"_{Path(moment['file']).stem}_0m{int(moment['start']):02}s.wav")
        assert len(samples) / 16_000 == pytest.approx(moment["end"] - moment["start"], abs=0.002)
        assert min(abs(whole[at : at + len(samples)] - samples).max() for at in range(first - 8, first + 9)) < 1e-3
        with wave.open(str(clip)) as file:
            assert file.getnframes() == len(samples)
    write_wav(clip, voice())
    refused = command(*typed)
    assert (refused.read, "--overwrite" in refused.stderr) == ([], True)


def test_only_the_moments_returned_are_transcribed_also_from_stdin(calls, monkeypatch):
    heard = []
    monkeypatch.setattr(transcription.Transcriber, "__init__", lambda *_: None)
    monkeypatch.setattr(transcription.Transcriber, "_text", lambda _, samples: heard.append(1) or str(len(samples)))
    typed = ("moments", "-", "calls/b.wav", "--by", "anger", "--top", 3, "--transcribe", "--format", "jsonl")
    found = json_lines(command(*typed, stdin=Path("calls/a.wav").read_bytes()).stdout)
    assert (len(heard), {one["file"] for one in found}) == (3, {"-", "calls/b.wav"})
    for one in found:
        assert int(one["text"]) / 16_000 == pytest.approx(one["end"] - one["start"], abs=0.3)


@pytest.fixture(scope="module")
def embedder(model, tmp_path_factory):
    """A model whose embedding is its activations."""
    onnx, path = pytest.importorskip("onnx"), tmp_path_factory.mktemp("embedder") / "model.onnx"
    if "embedding" in model.classifier.output_names:
        return model.name
    graph = onnx.load(model.name)
    graph.graph.node.append(onnx.helper.make_node("Identity", ["lengths"], ["embedding"]))
    graph.graph.output.append(onnx.helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, None))
    path.write_bytes(modelfile.pack(graph, model.info, []))
    return path


def test_embed_writes_a_vector_for_each_recording_with_speech(calls, embedder):
    write_wav(calls / "silent.wav", silence(1))
    for _ in range(2):
        run = command("embed", calls, "--out", "out/x.npz", "--model", embedder)
        assert run.status == 0
    with np.load("out/x.npz", allow_pickle=False) as saved:
        assert saved["files"].tolist() == ["calls/a.wav", "calls/b.wav"]
        np.testing.assert_array_equal(saved["embeddings"], [vocaps.load(embedder).embed(one) for one in saved["files"]])
    assert [path.name for path in Path("out").iterdir()] == ["x.npz"]
    np.savez("mine.npz", files=["a"], embeddings=np.ones((1, 2)))
    assert "--overwrite" in command("embed", calls, "--out", "mine.npz", "--model", embedder).stderr


def test_embed_writes_a_vector_for_each_segment(calls, embedder):
    Path("turns.csv").write_text("start,end,speaker\n0,1,Nobody\n2,4.2,Agent\n6.2,8.4,Caller\n")
    command("embed", "calls/a.wav", "--segments", "--turns", "turns.csv", "--out", "x.npz", "--model", embedder)
    expected = vocaps.load(embedder).timeline("calls/a.wav", turns="turns.csv", embeddings=True).embeddings[1:]
    with np.load("x.npz", allow_pickle=False) as saved:
        assert [saved[name].tolist() for name in ("speaker", "start", "end", "channel")] == [
            ["Agent", "Caller"], [2, 6.2], [4.2, 8.4], [-1, -1],
        ]  # fmt: skip
        np.testing.assert_array_equal(saved["embeddings"], expected)
