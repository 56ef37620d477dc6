"""Reading transcripts, giving moments their text, and making them."""

import io
import json
import os
import sys
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import silence, voice, write_wav

import vocaps
from vocaps import Segment, TableError, Turn, audio
from vocaps.formats.turns import load_transcript
from vocaps.inference import transcription
from vocaps.inference.phrases import Phrase
from vocaps.inference.transcripts import sentences, with_texts

LINES = [Turn(0.5, 3, text='"Fish & chips", she said.'), Turn(3, 4.25, text="Note: 2 < 3")]
NAMED = [replace(line, speaker=name) for line, name in zip(LINES, ("Ann Lee", "Bo"), strict=True)]
FIRST, SECOND = (line.text for line in LINES)
RECORDS = [{"start": line.start, "end": line.end, "text": f" {line.text}"} for line in LINES]
CPP = [{"offsets": {"from": line.start * 1000, "to": line.end * 1000}, "text": line.text} for line in LINES]
SRT = "1\n00:00:00,500 --> 00:00:03,000\n{}\n\n2\n00:00:03,000 --> 00:00:04,250 X1:40\n{}\n"
VTT = "WEBVTT\n\nNOTE a\nnote\n\nintro\n00:00.500 --> 00:03.000 line:0\n{}\n\nid/2\n00:03.000 --> 00:04.250\n{}\n"
FILES = {
    "tags.srt": (SRT.format('{\\an8}<i>"Fish &amp; chips",</i>\n<font color="red">she said.</font>', SECOND), LINES),
    "no-blank-lines.srt": ("\ufeff" + SRT.format(FIRST, SECOND).replace("\n\n", "\n").replace("\n", "\r\n"), LINES),
    "whisperx.srt": (SRT.format(f"[Ann Lee]: {FIRST}", f"[Bo]: {SECOND}"), NAMED),
    "plain.vtt": (VTT.format('<c.loud>"Fish &amp; chips",</c> <00:02.000>she&nbsp;said.', "Note: 2 &lt; 3"), LINES),
    "voices.vtt": (VTT.format(f"<v Ann Lee>{FIRST}</v>", "<v.loud Bo>Note: 2 &lt; 3"), NAMED),
    "zoom.vtt": (VTT.format(f"Ann Lee: {FIRST}", "Bo: Note: 2 &lt; 3"), NAMED),
    "whisper.json": (json.dumps({"text": "", "segments": [*RECORDS, {"start": 5, "end": 5, "text": ""}]}), LINES),
    "whisperx.json": (
        json.dumps({"segments": [RECORDS[0] | {"speaker": "Ann Lee"}, RECORDS[1]]}),
        [NAMED[0], LINES[1]],
    ),
    "whisper-cpp.json": (json.dumps({"transcription": CPP}), LINES),
    "whisper.tsv": (f"start\tend\ttext\n500\t3000\t{FIRST}\n3000\t4250\t{SECOND}\n5000\t5000\t\n", LINES),
    "whisper-cpp.csv": (f'start,end,text\n500,3000,"""Fish & chips"", she said."\n3000,4250,{SECOND}\n', LINES),
    "lines.csv": (f'Text;Start;End;Speaker\n"""Fish & chips"", she said.";0,5;3;Ann Lee\n{SECOND};3;4,25;Bo\n', NAMED),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.parametrize("name", FILES)
def test_lines_read_alike_from_each_format(name):
    assert load_transcript(saved(name, FILES[name][0]), "call.wav").turns == FILES[name][1]


def test_python_objects_are_read_as_lines():
    for given in (LINES, {"segments": RECORDS}, [(line.start, line.end, line.text) for line in LINES]):
        assert load_transcript(given, None).turns == LINES


def test_scrolling_captions_give_each_line_once():
    cues = [("0", "2", " \ngood<00:01.000><c> day</c>"), ("2", "2.01", "good day\n "), ("2.01", "4", "good day\nbye")]
    text = "WEBVTT\n\n" + "".join(f"00:0{start} --> 00:0{end}\n{said}\n\n" for start, end, said in cues)
    assert load_transcript(saved("a.vtt", text), None).turns == [Turn(0, 2, text="good day"), Turn(2.01, 4, text="bye")]


def test_whispers_output_folder_is_no_ambiguity_but_two_languages_are():
    for suffix, name in {"json": "whisperx.json", "srt": "tags.srt", "tsv": "whisper.tsv", "vtt": "plain.vtt"}.items():
        saved(f"words/call.{suffix}", FILES[name][0])
    saved("words/call.txt", f"{FIRST}\n{SECOND}\n")
    saved("words/call.rttm", "SPEAKER call 1 0 2 <NA> <NA> A <NA> <NA>\n")
    assert load_transcript("words", "audio/call.wav").turns == [NAMED[0], LINES[1]]
    saved("words/talk.en.srt", FILES["tags.srt"][0])
    assert load_transcript("words", "talk.mp4").turns == LINES
    saved("words/talk.de.srt", SRT.format("Fisch", "Notiz"))
    with pytest.raises(TableError, match=r"talk\.de\.srt and .*talk\.en\.srt differ"):
        load_transcript("words", "talk.mp4")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.srt", "just words\n", "has no lines such as 00:00:01,000"),
        ("a.srt", "1\n00:00:05,000 --> 00:00:04,000\nhi\n", "row 2: end 4 is not after start"),
        ("a.srt", "1\n00:00:05,000 --> soon\nhi\n", "'soon' is not a time"),
        ("a.csv", "start,end,speaker\n0,1,A\n", "no header row with the columns start .* and text"),
        ("a.rttm", "SPEAKER call 1 0 2 <NA> <NA> A <NA> <NA>\n", "holds no lines with text"),
        ("a.json", '{"text": "hi"}', 'no list of "segments"'),
    ],
)
def test_a_faulty_transcript_is_refused_with_its_cause(name, text, cause):
    with pytest.raises(TableError, match=cause):
        load_transcript(saved(name, text), "call.wav")


def phrase(start, end, speaker, channel=None):
    return Phrase(start, end, start, end - start, np.zeros(2), {}, channel=channel, speaker=speaker)


def test_a_moment_looks_only_at_the_lines_near_it():
    class Counted(list):
        looked_at = 0

        def __getitem__(self, index):
            self.looked_at += 1
            return super().__getitem__(index)

    lines = Counted(Turn(3 * at, 3 * at + 3, text=str(at)) for at in range(12_000))
    moments = [Segment(None, None, None, line.start + 0.5, line.end + 1, "anger", 1, {}) for line in lines]
    assert [moment.text for moment in with_texts(moments, lines)] == [line.text for line in lines]
    assert lines.looked_at < 10 * len(lines)


def test_a_long_segment_is_cut_where_a_sentence_ends():
    phrases = [phrase(3 * at, 3 * at + 2.5, "1") for at in range(7)]
    texts = ["So,", "we start.", "Next", "comes", None, "the", "end."]
    assert [texts[span] for span in sentences(phrases, texts)] == [texts[:2], texts[2:5], texts[5:]]


@pytest.fixture
def heard(monkeypatch):
    """Stands in for Whisper: each stretch of sound becomes a word. Gives the audio that it was handed."""
    windows = []

    def transcribe(samples, **options):
        windows.append(samples)
        loud = np.flatnonzero(np.abs(samples) > 0.02) / 16_000
        stretches = np.split(loud, np.flatnonzero(np.diff(loud) > 0.1) + 1)
        words = [SimpleNamespace(start=one[0], end=one[-1], word=" word") for one in stretches if len(one)]
        return [SimpleNamespace(words=words, text=" word" * len(words))], None

    whisper = SimpleNamespace(transcribe=transcribe, model=SimpleNamespace(is_multilingual=True))
    monkeypatch.setattr(transcription, "_load", lambda model, jobs: whisper)
    monkeypatch.setattr(transcription, "require_extra", lambda *arguments: None)
    return windows


def test_only_speech_is_transcribed_in_few_windows_and_no_emotion_changes(model, heard):
    source = np.concatenate([part for _ in range(12) for part in (voice(), silence(6))]), 16_000
    plain, found = model.timeline(source), model.timeline(source, transcribe=True)
    assert [replace(one, text=None) for one in found] == list(plain)
    assert all(one.text for one in found)
    assert len(heard) == 2
    assert max(map(len, heard)) <= 30 * 16_000


def test_speakers_and_channels_never_share_a_window(heard):
    left = np.concatenate([np.full(16_000, 0.5), silence(1), np.full(16_000, -0.5), silence(3)])
    right = np.concatenate([silence(4), np.full(16_000, 0.5), silence(1)])
    spans = [(0, "A", 0, 1), (0, "B", 2, 3), (1, "A", 4, 5)]
    phrases = [Segment(None, *span, "anger", 1, {}) for span in spans]
    lines = transcription.Transcriber().lines((np.stack([left, right]), 16_000), phrases)
    assert lines == [Turn(start, end, speaker, channel, "word") for channel, speaker, start, end in spans]
    assert [round(window.sum() / 8000) for window in heard] == [1, -1, 1]


def test_moments_transcribe_only_what_they_return(model, heard):
    sources = [(np.concatenate([voice(speed), silence(2), voice()]), 16_000) for speed in (0.8, 1.2, 1.4)]
    found = model.moments(sources, top=2, by=model.labels[0], transcribe=True)
    assert [replace(one, text=None) for one in found] == model.moments(sources, top=2, by=model.labels[0])
    assert all(one.text for one in found)
    lengths = sorted(one.end - one.start for one in found)
    assert sorted(len(window) / 16_000 for window in heard) == pytest.approx(lengths, abs=0.3)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("kind", ["stdin", "named pipe", "file object"])
def test_a_source_that_can_be_read_only_once_is_transcribed(model, heard, monkeypatch, kind):
    content = write_wav(Path("a.wav"), voice()).read_bytes()
    os.mkfifo("pipe")
    for call in (model.timeline, lambda source, **options: model.moments([source], by=model.labels[0], **options)):
        threading.Thread(target=Path("pipe").write_bytes, args=[content], daemon=True).start()
        if kind == "named pipe":
            found = call(audio.Input("pipe"), transcribe=True)
        else:
            with Path("pipe").open("rb") as pipe:
                monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))
                found = call("-" if kind == "stdin" else pipe, transcribe=True)
        assert found[0].text
        assert found[0].file == {"stdin": "-", "named pipe": "pipe"}.get(kind)
    assert model.timeline(io.BytesIO(content), transcribe=True)[0].text


def test_a_transcript_and_transcribing_exclude_each_other(model):
    with pytest.raises(vocaps.VocapsError, match="not both"):
        model.timeline(vocaps.SAMPLE, transcript=LINES, transcribe=True)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (".", "ct2-transformers-converter"),
        ("./missing", "neither a folder"),
        ("smal", "one of tiny"),
        (3, "must be True"),
    ],
)
def test_a_wrong_transcription_model_is_refused_before_any_work(model, name, cause):
    pytest.importorskip("faster_whisper", reason="needs vocaps[transcribe]")
    with pytest.raises(vocaps.VocapsError, match=cause):
        model.timeline("not-even-opened.wav", transcribe=name)


def test_whisper_tiny_writes_down_real_speech_at_its_time(model, corpora):
    pytest.importorskip("faster_whisper", reason="needs vocaps[transcribe]")
    pytest.importorskip("transformers", reason="converting a Whisper model needs vocaps[train]")
    from ctranslate2.converters import TransformersConverter
    from huggingface_hub import snapshot_download

    try:
        original = snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "*.txt", "*.safetensors"])
    except Exception as error:
        pytest.skip(f"needs openai/whisper-tiny from Hugging Face: {type(error).__name__}")
    TransformersConverter(original, copy_files=["tokenizer.json"]).convert("whisper", quantization="int8")
    kids, dogs = (audio.read(next(corpora.glob(f"ravdess/Actor_20/03-01-01-01-0{said}-01-*"))) for said in (1, 2))
    german = audio.read(corpora / "emodb/wav/08a01Wa.flac")
    left = np.concatenate([kids, silence(40), dogs])
    right = np.concatenate([silence(20), german, silence(60)])[: len(left)]
    source = np.stack([left, right]), 16_000
    found = model.timeline(source, per_channel=True, speakers=1, transcribe=Path("whisper").absolute())

    def said(channel, start, end):
        return " ".join(one.text or "" for one in found if one.channel == channel and start <= one.start < end).lower()

    assert "kids are talking" in said(0, 0, 5)
    assert "dogs are sitting" in said(0, 40, 50)
    assert "liegt auf" in said(1, 19, 25)
