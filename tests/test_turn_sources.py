"""Sources of turns and transcripts that are partial, have invalid entries, or come from other tools."""

import json
import math
from pathlib import Path
from types import SimpleNamespace

import pytest

from vocaps import TableError, Turn
from vocaps.formats.turns import Annotations, TranscriptIndex, TurnIndex, close_open_ends, load_transcript, load_turns

RECORDINGS = ["a.wav", "b.wav", "c.wav"]
SRT = "1\n00:00:00,000 --> 00:00:01,000\nfirst\n\n2\n{}bad\n\n3\n00:00:04,000 --> 00:00:05,000\nlast\n"
VTT = "WEBVTT\n\n00:00.000 --> 00:01.000\nfirst\n\n{}bad\n\n00:04.000 --> 00:05.000\nlast\n"
RTTM = "SPEAKER call 1 0 1 <NA> <NA> A <NA> <NA>\n{}\nSPEAKER call 1 4 1 <NA> <NA> B <NA> <NA>\n"
TEXTGRID_HEADER = 'File type = "ooTextFile"\nObject class = "TextGrid"\n0 5 <exists> 1\n'
TIMED_TEMPLATES = {
    "a.srt": SRT.format("{start} --> {end}\n"),
    "a.csv": "start,end,text\n0,1,first\n{start},{end},bad\n4,5,last\n",
    "a.txt": "{start}\t{end}\tbad\n0\t1\tfirst\n4\t5\tlast\n",
    "a.tsv": "start\tend\ttext\n0\t1000\tfirst\n{start}\t{end}\tbad\n4000\t5000\tlast\n",
    "a.json": '[{{"start": 0, "end": 1, "text": "first"}}, {{"start": "{start}", "end": "{end}", "text": "bad"}},'
    '{{"start": 4, "end": 5, "text": "last"}}]',
    "a.TextGrid": TEXTGRID_HEADER + '"IntervalTier" "words" 0 5 3\n0 1 "first"\n'
    'xmin = {start}\nxmax = {end}\ntext = "bad"\n4 5 "last"\n',
}
VALID_LINES = [Turn(0, 1, text="first"), Turn(4, 5, text="last")]


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content, encoding="utf-8")
    return name


@pytest.fixture(params=["directory", "table"])
def partial_source(request):
    if request.param == "table":
        return write_file("lines.csv", "file,start,end,text\na.wav,0,1,first\nprivate.wav,0,1,other\n")
    write_file("lines/a.csv", "start,end,text\n0,1,first\n")
    write_file("lines/private.csv", "start,end,text\n0,1,other\n")
    return "lines"


def test_uncovered_recording_gets_warning_without_names(partial_source):
    expected = Annotations(None, ("no transcript was found for this recording",))
    assert TranscriptIndex(partial_source, RECORDINGS).lookup("b.wav") == expected


def test_covered_recording_of_partial_source_gets_its_lines(partial_source):
    assert TranscriptIndex(partial_source, RECORDINGS).lookup("a.wav") == Annotations(VALID_LINES[:1])


def test_uncovered_recordings_are_counted(partial_source):
    assert TurnIndex(partial_source, RECORDINGS).count_unmatched() == 2


def test_uncovered_recordings_are_logged_once(partial_source, caplog):
    index = TurnIndex(partial_source, RECORDINGS)
    for recording in RECORDINGS:
        load_turns(index, recording)
    assert caplog.messages == ["2 of 3 recordings have no turns and are analysed without them"]


def test_table_that_covers_no_recording_is_rejected():
    with pytest.raises(TableError, match=r"nothing for a\.wav"):
        TurnIndex(write_file("turns.csv", "file,start,end\nx.wav,0,1\ny.wav,0,1\n"), RECORDINGS)


def test_empty_file_in_directory_is_no_transcript():
    write_file("lines/a.srt", "")
    assert load_transcript("lines", "a.wav").turns is None


def test_whisper_cpp_output_directory_is_not_ambiguous():
    write_file("lines/a.wav.srt", "1\n00:00:00,000 --> 00:00:01,000\n(speaker 0) Hi.\n")
    write_file("lines/a.wav.vtt", "WEBVTT\n\n00:00:00.000 --> 00:00:01.000\n<v Speaker0> Hi.\n")
    write_file("lines/a.wav.csv", 'start,end,speaker,text\n0,1000,0," Hi."\n')
    assert load_transcript("lines", "a.wav").turns == [Turn(0, 1, "0", text="Hi.")]


@pytest.mark.parametrize("name", TIMED_TEMPLATES)
@pytest.mark.parametrize(("start", "end"), [("3", "2"), ("-2", "3"), ("2", "soon"), ("2", "")])
def test_entry_with_invalid_time_is_skipped(name, start, end):
    annotations = load_transcript(write_file(name, TIMED_TEMPLATES[name].format(start=start, end=end)), "a.wav")
    assert annotations.turns == VALID_LINES
    assert len(annotations.warnings) == 1


@pytest.mark.parametrize("template", [SRT, VTT], ids=["srt", "vtt"])
@pytest.mark.parametrize(
    "timing", ["", " --> 00:00:03.000\n", "00:00:02.000 -> 00:00:03.000\n", "xx:00:02 --> 00:00:03\n", "00:00:02.000\n"]
)
def test_cue_with_damaged_timing_line_is_skipped(template, timing):
    annotations = load_transcript(write_file("a.srt", template.format(timing)), "a.wav")
    assert annotations.turns == VALID_LINES
    assert len(annotations.warnings) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.rttm", RTTM.format("SPEAKER call 1 2 -0.5 <NA> <NA> A <NA> <NA>")),
        ("a.rttm", RTTM.format("SPEAKER call 1 <NA> 1 <NA> <NA> A <NA> <NA>")),
        ("a.rttm", RTTM.format("SPEAKER ca")),
        ("a.csv", "start,duration,speaker\n0,1,A\n2,-1,A\n4,1,B\n"),
        ("a.csv", "start,end,speaker\n0,1,A\n2,3,Lee, Ann\n4,5,B\n"),
        ("a.csv", "start,end,speaker\n0,1,A\n#REF!,3,A\n4,5,B\n"),
        ("a.jsonl", '{"start": 0, "end": 1, "speaker": "A"}\n{"start": 2,\n{"start": 4, "end": 5, "speaker": "B"}\n'),
    ],
)
def test_malformed_turn_is_skipped(name, content):
    annotations = load_turns(write_file(name, content), "call.wav")
    assert annotations.turns == [Turn(0, 1, "A"), Turn(4, 5, "B")]
    assert len(annotations.warnings) == 1


def test_cue_numbers_of_double_spaced_srt_are_not_text():
    content = SRT.format("00:00:02,000 --> 00:00:03,000\n").replace("\n", "\n\n")
    assert [line.text for line in load_transcript(write_file("a.srt", content), None).turns] == ["first", "bad", "last"]


def test_skip_warning_names_line_and_cause():
    path = write_file("a.srt", SRT.format("00:00:03,000 --> 00:00:02,000\n"))
    assert load_transcript(path, None).warnings == ("line 6 of the transcript was skipped: it ends before it starts",)


def test_many_skipped_entries_give_one_warning():
    expected = ("2 entries of the turns were skipped, the first at item 2: it has no end time",)
    assert load_turns([(0, 1), (2, None), (4, 3), (5, 6)], None).warnings == expected


def test_skip_warning_is_only_for_its_recording():
    index = TurnIndex(write_file("turns.csv", "file,start,end\na,0,1\nb,0,1\nb,3,2\nc,3,2\n"), RECORDINGS)
    assert [len(index.lookup(recording).warnings) for recording in RECORDINGS] == [0, 1, 1]


def test_mostly_invalid_file_is_rejected():
    with pytest.raises(TableError, match=r"row 3: end 1 is not after start 4 \(2 of 3 entries are invalid\)"):
        load_turns(write_file("a.csv", "start,end\n0,2\n4,1\n8,2\n"), None)


def test_ambiguous_time_is_rejected_not_skipped():
    with pytest.raises(TableError, match="may mark decimals or thousands"):
        load_turns(write_file("a.csv", 'start,end\n0,1\n1,2\n2,"3,500"\n'), None)


def test_annotations_keep_their_warnings_when_passed_as_turns():
    annotations = load_turns([(0, 1), (3, 2)], None)
    assert load_turns(annotations, "a.wav") == annotations


@pytest.mark.parametrize("header", ["start,end", "start_ms,end_ms", "Start time (ms),End time (ms)"])
def test_milliseconds_with_speaker_are_converted(header):
    path = write_file("a.csv", f'{header},speaker,text\n500,2110,0," Hello."\n')
    assert load_transcript(path, None).turns == [Turn(0.5, 2.11, "0", text="Hello.")]


def test_chunks_with_null_ends_are_read():
    timestamps = [(0, 1), (2, None), (3, None)]
    result = {"text": "a a a", "chunks": [{"timestamp": timestamp, "text": " a"} for timestamp in timestamps]}
    expected = [Turn(0, 1, text="a"), Turn(2, 3, text="a"), Turn(3, math.inf, text="a")]
    assert load_transcript(result, None).turns == expected
    assert load_transcript(write_file("a.json", json.dumps(result)), None).turns == expected


def test_open_end_becomes_the_duration():
    turns = load_turns([Turn(0, 1), Turn(2, math.inf)], None).turns
    assert close_open_ends(turns, 7.5) == [Turn(0, 1), Turn(2, 7.5)]


def test_textgrid_comments_are_ignored():
    content = TEXTGRID_HEADER + '"IntervalTier" "text" 0 5 1 ! 1 "interval\n0 1 "Go! 2 times" ! 3 words\n'
    assert load_transcript(write_file("a.TextGrid", content), None).turns == [Turn(0, 1, text="Go! 2 times")]


@pytest.mark.parametrize("output", ["frame", "csv", "csv_with_nat", "parquet"])
def test_audformat_timedeltas_are_read(output):
    pandas = pytest.importorskip("pandas")
    times = {"start": pandas.to_timedelta([0, 3.5], "s"), "end": pandas.to_timedelta([2.25, None], "s")}
    frame = pandas.DataFrame(times | {"file": "a.wav"})
    frame.to_csv("empty.csv", index=False)
    frame.to_csv("nat.csv", index=False, na_rep="NaT")
    frame.to_parquet("a.parquet")
    source = {"frame": frame, "csv": "empty.csv", "csv_with_nat": "nat.csv", "parquet": "a.parquet"}[output]
    assert load_turns(source, "a.wav").turns == [Turn(0, 2.25), Turn(3.5, math.inf)]


@pytest.mark.parametrize(("start", "end"), [("0 days", "0 days 00:01:02.500000"), ("PT0S", "P0DT0H1M2.5S")])
def test_timedelta_spellings_are_read(start, end):
    assert load_turns(write_file("a.csv", f"start,end\n{start},{end}\n"), None).turns == [Turn(0, 62.5)]


class FakeAnnotation:
    def itertracks(self, yield_label=False):
        track = (SimpleNamespace(start=0.5, end=2), "track")
        yield (*track, "SPEAKER_00") if yield_label else track


@pytest.mark.parametrize(
    "source",
    [
        [(SimpleNamespace(start=0.5, end=2), "SPEAKER_00")],
        [((0.5, 2), "SPEAKER_00")],
        list(FakeAnnotation().itertracks(yield_label=True)),
        FakeAnnotation(),
        SimpleNamespace(speaker_diarization=FakeAnnotation()),
    ],
)
def test_pyannote_objects_are_read(source):
    assert load_turns(source, None).turns == [Turn(0.5, 2, "SPEAKER_00")]


@pytest.mark.parametrize("load", [load_turns, load_transcript])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.eaf", '<?xml version="1.0"?>\n<ANNOTATION_DOCUMENT AUTHOR=""/>\n'),
        ("a.xml", f"<tt>{'x' * 140_000}</tt>"),
        ("a.txt", "Good morning, said the agent.\nMy order is late.\n"),
        ("a.srt", "Good morning.\n"),
        ("a.rttm", "Good morning.\n"),
        ("a.docx", "PK\x03\x04\0\0"),
        ("a.json", '{"jobName": "a", "results": {"items": []}}'),
        ("a.json", '[{"offsetMs": 5, "phrase": "Hi."}]'),
    ],
    ids=lambda value: value[:8],
)
def test_unsupported_format_lists_accepted_formats(load, name, content):
    with pytest.raises(TableError, match="accepted formats are SRT, WebVTT, RTTM") as error:
        load(write_file(name, content), None)
    assert "header row" not in str(error.value)
