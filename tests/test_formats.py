"""What vocaps writes is read by other programs' parsers, and by its own."""

import csv
import io
from dataclasses import replace

import pytest

from vocaps import Failure, Prediction, Segment, Summary, Turn, VocapsError
from vocaps.formats.registry import FORMATS, WRITABLE, write
from vocaps.formats.rows import Rows
from vocaps.formats.turns import load_transcript, load_turns

HOSTILE = '<b>"x"</b>\n\n--> & \t'
SEGMENTS = [Segment("f", None, HOSTILE, 0.5, 2, "giận", 1, {}), Segment("f", None, "B", 3661.25, 3662, "fear", 1, {})]
SCORES = {"anger": 0.75, "fear": 0.25}
PLAIN = [
    Segment("a/my call.wav", None, "Nguyen Van An", 0.5, 2, "anger", 0.75, SCORES),
    Segment("a/my call.wav", None, "SPEAKER_01", 1.5, 4.125, "anger", 0.75, SCORES),
    Segment("a/my call.wav", None, "100%20", 5, 6, "anger", 0.75, SCORES),
]
FULL = [
    replace(one, text=text, arousal=0.8, valence=0.25, warnings=("2 s lost --> skipped", "a second track"))
    for one, text in zip(PLAIN, ['- He said: "no".', "Q&A, không", "anger"], strict=True)
]


def as_file(folder, format, segments):
    if format in WRITABLE:
        path, text = folder / f"out{FORMATS[format].suffixes[0]}", write(format, segments, 10)
    else:
        rows = Rows(format, Segment, list(SCORES))
        path, text = folder / f"out.{format}", rows.header() + "".join(map(rows.line, [*segments, Failure("x", "bad")]))
    path.write_text(text, encoding="utf-8")
    return path


def test_subtitles_and_labels_are_read_back_by_other_parsers():
    srt, webvtt = pytest.importorskip("srt"), pytest.importorskip("webvtt")
    segments = [replace(SEGMENTS[0], text=HOSTILE, warnings=(HOSTILE,)), SEGMENTS[1]]
    cues = list(srt.parse(write("srt", segments, 4000)))
    assert [(cue.start.total_seconds(), cue.end.total_seconds()) for cue in cues] == [(0.5, 2), (3661.25, 3662)]
    captions = webvtt.from_buffer(io.StringIO(write("vtt", segments, 4000)))
    assert [caption.start for caption in captions] == ["00:00:00.500", "01:01:01.250"]
    assert "<" not in cues[0].content + captions[0].raw_text
    assert [line.count("\t") for line in write("audacity", segments, 4000).splitlines()] == [2, 2]


def test_a_caption_is_the_speaker_and_emotion_with_ratings_and_text_where_there_are_any():
    assert write("srt", SEGMENTS[1:], 4000) == "1\n01:01:01,250 --> 01:01:02,000\nB: fear\n\n"
    assert write("audacity", SEGMENTS[1:], 4000) == "3661.250000\t3662.000000\tB: fear\n"
    caption = "SPEAKER_01: anger (arousal 0.80, valence 0.25)"
    assert f"{caption}\nQ&A, không\n\n" in write("srt", FULL, 10)
    assert f"{caption}\nQ&amp;A, không\n\n" in write("vtt", FULL, 10)
    assert f'{caption} "Q&A, không"\n' in write("audacity", FULL, 10)
    rated = replace(FULL[1], emotion=None, arousal=None)
    assert write("srt", [rated], 10).endswith("\nSPEAKER_01: speech (valence 0.25)\nQ&A, không\n\n")
    assert write("srt", [replace(rated, valence=None)], 10).endswith("\nSPEAKER_01: Q&A, không\n\n")


def test_webvtt_names_each_warning_once_in_a_note():
    assert write("vtt", FULL, 10).startswith("WEBVTT\n\nNOTE 2 s lost --&gt; skipped\n\nNOTE a second track\n\n00:")


def test_praat_reads_the_textgrid(tmp_path):
    parselmouth = pytest.importorskip("parselmouth")
    call = parselmouth.praat.call
    overlapping = replace(SEGMENTS[1], start=3661.5, end=3663, text='say "a"', arousal=0.5)
    (tmp_path / "a.TextGrid").write_text(write("textgrid", [*SEGMENTS, overlapping], 4000), encoding="utf-8")
    grid = parselmouth.read(str(tmp_path / "a.TextGrid"))
    tiers = range(1, call(grid, "Get number of tiers") + 1)
    assert [call(grid, "Get tier name", tier) for tier in tiers][1:] == ["B", "B", "B - text", "B - arousal"]
    assert call(grid, "Get tier name", 1).startswith('<b>"x"</b>')
    assert [call(grid, "Get label of interval", tier, 2) for tier in tiers] == [
        "giận",
        "fear",
        "fear",
        'say "a"',
        "0.50",
    ]
    assert (grid.xmax, call(grid, "Get start time of interval", 2, 2)) == (4000, 3661.25)


def test_an_rttm_has_ten_fields_whatever_the_names():
    lines = write("rttm", [*SEGMENTS, replace(PLAIN[0], channel=1)], 10).splitlines()
    assert [len(line.split()) for line in lines] == [10] * 3
    assert lines[2] == "SPEAKER my_call 2 0.500 1.500 <NA> <NA> Nguyen%20Van%20An <NA> <NA>"


@pytest.mark.parametrize("format", [*WRITABLE, "csv", "jsonl"])
@pytest.mark.parametrize(
    "segments",
    [
        PLAIN,
        FULL,
        PLAIN[:1],
        [replace(FULL[0], speaker="Participant"), replace(FULL[1], speaker="words")],
        [replace(one, speaker=None) for one in (FULL[0], FULL[2])],
        [replace(one, speaker=None) for one in (PLAIN[0], PLAIN[2])],
        [replace(one, speaker=None, channel=at) for at, one in enumerate(FULL[:2])],
    ],
)
def test_what_vocaps_writes_is_read_back_as_turns(tmp_path, format, segments):
    turns = load_turns(as_file(tmp_path, format, segments), "a/my call.wav").turns
    assert [replace(turn, text=None) for turn in turns] == [
        Turn(one.start, one.end, one.speaker, one.channel) for one in segments
    ]


@pytest.mark.parametrize("format", ["srt", "vtt", "textgrid", "audacity", "csv", "jsonl"])
def test_what_vocaps_writes_is_read_back_as_a_transcript(tmp_path, format):
    lines = load_transcript(as_file(tmp_path, format, FULL), "a/my call.wav").turns
    assert lines == [Turn(one.start, one.end, one.speaker, None, one.text) for one in FULL]


TWO_CHANNEL_SEGMENTS = [
    Segment("call.wav", 0, "1", 0.5, 2, "anger", 0.75, SCORES, text="Good morning."),
    Segment("call.wav", 1, "2", 1.5, 4, "fear", 0.75, SCORES),
    Segment("call.wav", 0, "1", 5, 6, "fear", 0.75, SCORES),
    Segment("call.wav", 0, "1", 7, 8, None, None, {}, text="Note: no speech here."),
]


@pytest.fixture(params=[None, 0.5], ids=["unrated", "rated"])
def two_channel_segments(request):
    return [replace(segment, arousal=request.param) if segment.emotion else segment for segment in TWO_CHANNEL_SEGMENTS]


@pytest.mark.parametrize("format", [*WRITABLE, "csv", "jsonl"])
def test_two_channel_speakers_are_read_back(tmp_path, format, two_channel_segments):
    turns = load_turns(as_file(tmp_path, format, two_channel_segments[:3]), "call.wav").turns
    assert [turn.speaker for turn in turns] == ["1", "2", "1"]


@pytest.mark.parametrize("format", ["rttm", "csv", "jsonl"])
def test_channels_are_read_back_beside_speakers(tmp_path, format):
    turns = load_turns(as_file(tmp_path, format, TWO_CHANNEL_SEGMENTS), "call.wav").turns
    assert [turn.channel for turn in turns] == [0, 1, 0, 0]


@pytest.mark.parametrize("format", WRITABLE)
def test_single_numbered_speaker_is_read_back(tmp_path, format):
    assert load_turns(as_file(tmp_path, format, TWO_CHANNEL_SEGMENTS[1:2]), "call.wav").turns[0].speaker == "2"


@pytest.mark.parametrize("format", ["srt", "vtt", "textgrid", "audacity", "csv", "jsonl"])
def test_emotion_of_segment_without_text_is_not_read_as_text(tmp_path, format, two_channel_segments):
    lines = load_transcript(as_file(tmp_path, format, two_channel_segments), "call.wav").turns
    assert [replace(line, channel=None) for line in lines] == [
        Turn(0.5, 2, "1", text="Good morning."),
        Turn(7, 8, "1", text="Note: no speech here."),
    ]


@pytest.mark.parametrize("recording", [None, "-", "/dev/fd/63", "null.wav", "NA"])
def test_rttm_file_id_is_not_a_missing_value_in_pandas(recording):
    pandas = pytest.importorskip("pandas")
    text = write("rttm", [replace(PLAIN[0], file=recording)], 10)
    assert pandas.read_csv(io.StringIO(text), sep=r"\s+", header=None, dtype=str)[1].notna().all()


@pytest.mark.parametrize("recording", [None, "-", "/dev/fd/63", "null.wav"])
def test_rttm_with_substitute_file_id_is_read_back(tmp_path, recording):
    path = as_file(tmp_path, "rttm", [replace(PLAIN[0], file=recording)])
    assert load_turns(path, "null.wav").turns == [Turn(0.5, 2, "Nguyen Van An")]


def test_an_unknown_format_is_refused_with_the_choices():
    with pytest.raises(VocapsError, match="choose from srt, vtt"):
        write("table", PLAIN, 10)


@pytest.mark.parametrize(
    ("kind", "header"),
    [
        (Prediction, "file,duration,emotion,confidence,anger,fear,error,arousal,valence,dominance,warnings"),
        (
            Segment,
            "file,channel,speaker,start,end,emotion,confidence,anger,fear,error,text,arousal,valence,dominance,warnings",
        ),
        (Summary, "file,channel,speaker,speech,emotion,anger,fear,error,arousal,valence,dominance,warnings"),
    ],
)
def test_csv_puts_newer_columns_after_error(kind, header):
    assert Rows("csv", kind, list(SCORES)).header() == header + "\n"


def test_a_csv_row_holds_every_field_and_stays_text():
    rows = Rows("csv", Segment, list(SCORES))
    row, failed = csv.DictReader(io.StringIO(rows.header() + rows.line(FULL[0]) + rows.line(Failure("x", "bad"))))
    assert (row["anger"], row["arousal"], row["error"], row["text"]) == ("0.75", "0.8", "", '\'- He said: "no".')
    assert row["warnings"] == "2 s lost --> skipped; a second track"
    assert {name: cell for name, cell in failed.items() if cell} == {"file": "x", "error": "bad"}


def test_a_label_with_the_name_of_a_column_gets_a_column_of_its_own():
    scores = {"error": 0.1, "text": 0.2, "scores.text": 0.3, "file": 0.4}
    rows, segment = Rows("csv", Segment, list(scores)), replace(FULL[1], scores=scores)
    (row,) = csv.DictReader(io.StringIO(rows.header() + rows.line(segment)))
    assert (row["error"], row["text"], row["file"]) == ("", segment.text, segment.file)
    names = ["scores.error", "scores.scores.text", "scores.text", "scores.file"]
    assert [float(row[name]) for name in names] == list(scores.values())
    pytest.importorskip("pandas")
    from vocaps.formats.frames import data_frame

    assert list(data_frame(Segment, [segment], list(scores)).loc[0, names]) == list(scores.values())


def test_the_table_shows_ratings_and_text_only_where_they_exist():
    plain, rated = Rows("table", Segment, list(SCORES)), Rows("table", Segment, list(SCORES), ["arousal", "valence"])
    assert plain.header().split() == ["channel", "speaker", "start", "end", "emotion", "confidence", "file"]
    assert plain.line(PLAIN[1]).split()[-4:] == ["anger", "75%", "a/my", "call.wav"]
    assert rated.line(FULL[1]).endswith('0.80     0.25     a/my call.wav  "Q&A, không"\n')
    assert rated.header().index("arousal") == rated.line(FULL[1]).index("0.80")
    summary = Summary("f", None, "A", 3, "anger", {"anger": 2.25, "fear": 0.75})
    assert Rows("table", Summary, list(SCORES)).line(summary).split() == ["-", "A", "3.0", "anger", "2.2", "0.8", "f"]
