"""Turns are read rightly, matched to the right recording, or refused with the cause."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import silence, voice, write_wav

import vocaps
from vocaps import TableError, Turn
from vocaps.formats.turns import TurnIndex, load_turns


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, text, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding=encoding)
    return name


def rttm(speaker, file="call", channel=1, start=0, rest="<NA> <NA>"):
    return f"SPEAKER {file} {channel} {start} 2 <NA> <NA> {speaker} {rest}\n"


def grid(**tiers):
    """A TextGrid in Praat's short form, in which each label lasts a second."""
    text = f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n30\n<exists>\n{len(tiers)}\n'
    for name, labels in tiers.items():
        text += f'"IntervalTier"\n"{name}"\n0\n30\n{len(labels)}\n'
        text += "".join(f'{at}\n{at + 1}\n"{label}"\n' for at, label in enumerate(labels))
    return text


def speakers(path, recording="call.wav"):
    return [turn.speaker for turn in load_turns(path, recording).turns]


def test_each_turn_is_labelled_as_its_own_audio_would_be(model, talk):
    turns = [Turn(3.5, 5.4, "B"), Turn(0.4, 9, "A"), Turn(10.5, 12, "A")]
    segments = list(model.timeline((talk, 16_000), turns=turns, baseline=False))
    assert [Turn(one.start, one.end, one.speaker) for one in segments] == [turns[1], turns[0], turns[2]]
    assert segments[1].scores == pytest.approx(model.predict((talk[56_000:86_400], 16_000)).scores)
    assert segments[2].emotion is None


def test_turns_read_alike_from_each_format(tmp_path):
    call = pytest.importorskip("parselmouth").praat.call
    saved("a.rttm", "SPEAKER call 1 0.5 2.5 <NA> <NA> 03 <NA> <NA>\nSPEAKER call 1 3 1.25 <NA> <NA> Ève <NA> <NA>\n")
    saved("b.csv", "\ufeffSpeaker;Start (s);End (s)\n03;0,5;3\nÈve;0:03;4,25\n")
    saved("e.txt", "0.500000\t3.000000\t03\n\\\t100.0\t900.0\n3,000000\t4,250000\tÈve\n4.5\t4.5\tdoor\n")
    saved("f.json", '[{"start": 0.5, "end": 3, "speaker": "03"}, {"start": 3, "end": 4.25, "speaker": "Ève"}]')
    saved("rttm-by-another-name", Path("a.rttm").read_text("utf-8"))
    praat = call("Create TextGrid", 0, 5, "03 Ève bell", "bell")
    for tier, start, end in ((1, 0.5, 3), (2, 3, 4.25)):
        call(praat, "Insert boundary", tier, start)
        call(praat, "Insert boundary", tier, end)
        call(praat, "Set interval text", tier, 2, 'she said "12" [1] ừ')
    call(praat, "Insert point", 3, 1, "ding")
    praat.save_as_text_file("c.TextGrid")
    praat.save_as_short_text_file("d.TextGrid")
    assert Path("c.TextGrid").read_bytes().startswith(b"\xfe\xff")
    for path in tmp_path.iterdir():
        assert load_turns(path, "call.wav").turns == [Turn(0.5, 3, "03"), Turn(3, 4.25, "Ève")], path.name


@pytest.mark.parametrize("rest", ["<NA> <NA>", "<NA>", "", "0.93 <NA>", "1.000", "<NA> 12", "<NA> <NA> a note"])
def test_spaces_in_an_rttm_speaker_do_not_merge_people(rest):
    lines = rttm("Speaker 1", rest=rest) + rttm("Speaker 2", start=3, rest=rest) + rttm("<NA>", start=6, rest=rest)
    assert speakers(saved("a.rttm", lines)) == ["Speaker 1", "Speaker 2", None]


@pytest.mark.parametrize("name", ["my call", "call 2", "2024 01 05 10.30", "call 1 final"])
def test_spaces_in_an_rttm_file_id_do_not_shift_the_times(name):
    for written in (name, name.replace(" ", "_")):
        assert load_turns(saved("a.rttm", rttm("A", written, start=10.5)), f"{name}.wav").turns == [
            Turn(10.5, 12.5, "A")
        ]


@pytest.mark.parametrize(
    ("written", "channels"),
    [("11", [None, None]), ("00", [None, None]), ("12", [0, 1]), ("01", [0, 1]), ("22", [1, 1]), ("AB", [0, 1])],
)
def test_a_channel_counts_only_where_the_file_tells_channels_apart(written, channels):
    saved("a.rttm", rttm("A", channel=written[0]) + rttm("B", channel=written[1], start=3))
    saved("a.csv", f"start,end,channel\n0,2,{written[0]}\n3,5,{written[1]}\n")
    for path in ("a.rttm", "a.csv"):
        assert [turn.channel for turn in load_turns(path, "call.wav").turns] == channels


def test_a_turn_is_heard_on_its_own_channel(model):
    write_wav(Path("call.wav"), np.stack([silence(len(voice()) / 16_000), voice()], 1))
    found = model.timeline("call.wav", turns=saved("a.rttm", rttm("A", channel=1) + rttm("B", channel=2)))
    assert [(one.speaker, one.channel, bool(one.emotion)) for one in found] == [("A", 0, False), ("B", 1, True)]


@pytest.mark.parametrize(
    ("tiers", "expected"),
    [
        ({"who": ["Nguyen Van An", "", "Bob"]}, ["Nguyen Van An", "Bob"]),
        ({"diar": ["Nguyen The Anh", "Bob"]}, ["Nguyen The Anh", "Bob"]),
        ({"Mary": ["SPEAKER_00", "SPEAKER_01"]}, ["SPEAKER_00", "SPEAKER_01"]),
        ({"tier 1": ["anna", "bob"]}, ["anna", "bob"]),
        ({"Anna": ["oh no", "", "yes"]}, ["Anna", "Anna"]),
        ({"Anna": ["không sao", "", "vâng"]}, ["Anna", "Anna"]),
        ({"spk1": ["genau", "stimmt"]}, ["spk1", "spk1"]),
        ({"transcript": ["Hello", "Bye"]}, [None, None]),
        ({"silences": ["silent", "sounding"]}, [None]),
        ({"speaker": ["Oh", "Bob"], "text": ["hello there", "yes"], "gesture": ["nod"]}, ["Oh", "Bob"]),
        ({"Interviewer": ["x"], "Participant": ["", "x"], "notes": ["door"]}, ["Interviewer", "Participant"]),
        ({"Van Mau": ["x"], "second speaker": ["", "x"], "emotion": ["anger"]}, ["Van Mau", "second speaker"]),
    ],
)
def test_a_textgrid_gives_speakers_from_its_tiers_or_its_labels(tiers, expected):
    assert speakers(saved("a.TextGrid", grid(**tiers))) == expected


def test_a_lone_tier_that_can_be_read_two_ways_is_refused_with_both_fixes():
    with pytest.raises(TableError, match=r'call the tier "speaker".*"Anna - text"'):
        speakers(saved("a.TextGrid", grid(Anna=["Genau", "Bernd"])))
    assert speakers(saved("a.TextGrid", grid(speaker=["Genau", "Bernd"]))) == ["Genau", "Bernd"]
    assert speakers(saved("a.TextGrid", grid(**{"Anna - text": ["Genau", "Bernd"]}))) == ["Anna", "Anna"]


def test_an_aligners_words_and_phones_are_not_speakers():
    words, phones = ["good", "day", "sil", "bye"], ["G", "D", "sil", "B"]
    for tiers in (grid(words=words, phones=phones), grid(**{"ORT-MAU": words, "KAN-MAU": phones, "MAU": phones})):
        assert load_turns(saved("a.TextGrid", tiers), "call.wav").turns == [Turn(0, 2), Turn(3, 4)]
    owned = {"An - words": words[:2], "An - phones": phones[:2], "Bo - words": ["", "", "hi"], "Bo - phones": phones}
    assert load_turns(saved("a.TextGrid", grid(**owned)), "call.wav").turns == [Turn(0, 2, "An"), Turn(2, 3, "Bo")]


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-16-le"])
def test_praats_utf_16_needs_no_option(encoding):
    assert speakers(saved("a.TextGrid", "\ufeff" + grid(speaker=["Bình"]), encoding)) == ["Bình"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.rttm", "SPEAKER call 1 0.5 2\n", "row 1: an RTTM line needs at least 8 fields"),
        ("a.rttm", rttm("A", start=-1), "is not a time"),
        ("a.rttm", ";; nothing\n", "holds no turns"),
        ("a.rttm", rttm("A", "another"), "nothing for call.wav, only for another"),
        ("a.TextGrid", grid(speaker=["A", "B"])[:-9], "cut off"),
        ("a.csv", "start,end,end_samples\n0,1,16000\n", "not in seconds"),
        ("a.csv", "file,start,end\ncall.wav,0,1\n,2,3\n", "row 3: the file is missing"),
        ("a.csv", "start,end\n3,2\n", "not after start"),
        ("a.json", '{"segments": [', "not valid JSON"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(name, text, cause):
    with pytest.raises(TableError, match=cause):
        load_turns(saved(name, text), "call.wav")


def test_whispers_milliseconds_are_recognised_and_whole_seconds_are_not_taken_for_them():
    assert load_turns(saved("a.tsv", "start\tend\ttext\n0\t3400\thello\n"), None).turns == [Turn(0, 3.4, text="hello")]
    assert load_turns(saved("a.tsv", "start\tend\ttext\n0\t34\thello\n"), None).turns == [Turn(0, 34, text="hello")]
    assert load_turns(saved("a.csv", "start;end;text\n0.0;3400.0;hello\n"), None).turns == [Turn(0, 3.4, text="hello")]
    assert load_turns(saved("a.csv", "start,end,text\n0:00,10:00,intro\n"), None).turns[0].end == 600
    speech = "word " * 600
    assert load_turns(saved("a.tsv", f"start\tend\ttext\n0\t300\t{speech}\n"), None).turns[0].end == 300


def test_turns_far_past_the_end_are_refused_and_a_little_overrun_is_not(model):
    for turn in (Turn(0, 3400), Turn(400, 900)):
        with pytest.raises(vocaps.AudioError, match=r"after the recording ends.*milliseconds"):
            model.timeline(vocaps.SAMPLE, turns=[turn])
    assert model.timeline(vocaps.SAMPLE, turns=[Turn(0, 4)])[0].emotion


def table(*files):
    return saved("turns.csv", "file,start,end,speaker\n" + "".join(f"{file},0,1,{file}\n" for file in files))


WEEK = ["mon/001.wav", "tue/001.wav"]


@pytest.mark.parametrize(
    "names",
    [WEEK, ["mon\\001", "./tue/001"], ["D:\\calls\\mon\\001.wav", "/mnt/calls/tue/001.wav"], ["001", "tue/001.wav"]],
)
def test_recordings_of_one_name_are_told_apart_by_their_folders(names, tmp_path):
    for recordings in (WEEK, [str(tmp_path / name) for name in WEEK]):
        index = pickle.loads(pickle.dumps(TurnIndex(table(*names), recordings)))
        assert [index.of(recording)[0].speaker for recording in recordings] == names


def test_mondays_turns_are_not_applied_to_tuesday():
    assert TurnIndex(table("mon/001.wav"), WEEK).of("tue/001.wav") is None
    with pytest.raises(TableError, match=r"mon/001\.wav is in another directory"):
        TurnIndex(table("mon/001.wav"), WEEK[1:])


def test_a_name_that_fits_two_recordings_is_refused_with_both():
    with pytest.raises(TableError, match=r"could mean mon/001\.wav or tue/001\.wav"):
        TurnIndex(table("001"), WEEK).of(WEEK[0])
    with pytest.raises(TableError, match="does not say which of the 2 recordings"):
        TurnIndex(saved("a.csv", "start,end\n0,1\n"), WEEK).of(WEEK[0])


def test_a_suffix_decides_only_between_recordings_that_share_a_stem():
    assert speakers(table("call.wav"), "audio/call.opus") == ["call.wav"]
    index = TurnIndex(table("call.wav"), ["call.wav", "call.opus"])
    assert index.of("call.wav")[0].speaker == "call.wav"
    with pytest.raises(TableError, match="could mean"):
        index.of("call.opus")


def test_audio_without_a_name_takes_the_only_recordings_turns():
    assert speakers(table("a.wav"), None) == speakers(table("a.wav"), "-") == ["a.wav"]
    with pytest.raises(TableError, match="this recording has none"):
        speakers(table("a.wav", "b.wav"), None)


def test_a_folder_is_matched_by_relative_path_or_stem():
    saved("turns/mon/001.rttm", rttm("An", "001"))
    saved("turns/tue/001.wav.TextGrid", grid(speaker=["Bo"]))
    saved("turns/v1.2.csv", "start,end,speaker\n0,1,Cy\n")
    saved("turns/v1.2.srt", "1\n00:00:05,000 --> 00:00:06,000\nhello\n")
    saved("turns/._v1.2.csv", "\0")
    saved("turns/copied.rttm", rttm("An", "original"))
    recordings = ["calls/mon/001.wav", "calls/tue/001.wav", "calls/wed/v1.2.mp3", "calls/wed/001.wav", "copied.wav"]
    index = TurnIndex("turns", recordings)
    assert [index.of(recording)[0].speaker for recording in recordings[:3]] == ["An", "Bo", "Cy"]
    assert index.of("calls/wed/001.wav") is None
    with pytest.raises(TableError, match=r"nothing for copied\.wav"):
        index.of("copied.wav")


def test_two_files_for_one_recording_are_refused_by_name_unless_they_agree():
    saved("turns/call.rttm", rttm("An"))
    saved("turns/call.csv", "start,end,speaker\n0,2,An\n")
    assert speakers("turns") == ["An"]
    saved("turns/call.csv", "start,end,speaker\n0,2,Bo\n")
    with pytest.raises(TableError, match=r"call\.csv and .*call\.rttm differ"):
        speakers("turns")


def test_moments_give_each_recording_its_own_turns(model):
    for name in WEEK:
        write_wav(Path(name), voice())
    saved("turns.csv", "file,start,end,speaker\nmon/001.wav,0,2.5,An\ntue/001.wav,0,2.5,Bo\n")
    found = model.moments(WEEK, by=model.labels[0], turns="turns.csv")
    assert {(one.file, one.speaker) for one in found} == {(WEEK[0], "An"), (WEEK[1], "Bo")}
    with pytest.raises(TableError, match="does not say which"):
        model.moments(WEEK, by=model.labels[0], turns=[(0, 1)])


def test_python_objects_are_read_as_turns():
    expected = [Turn(0.5, 2, "7"), Turn(3, 4)]
    tuples, dicts = [(3, 4), (np.float32(0.5), 2, 7)], [{"Start": 0.5, "end": 2, "speaker": 7}, {"start": 3, "end": 4}]
    for given in (expected, iter(tuples), dicts):
        assert load_turns(given, "call.wav").turns == expected
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"start": [0.5, 3], "end": [2, 4], "speaker": [7, None]})
    assert load_turns(frame, None).turns == expected
    frame[["start", "end"]] = frame[["start", "end"]].map(lambda seconds: pandas.Timedelta(seconds=seconds))
    indexed = frame.assign(file=["call.wav", "other.wav"]).set_index(["file", "start", "end"])
    assert load_turns(indexed, "call.wav").turns == expected[:1]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([], "holds no turns"),
        ([Turn(2, 1)], "not after start"),
        ([Turn(1, 1)], "not after start"),
        ([Turn(-1, 1)], "not a time"),
        ([Turn(float("inf"), 1)], "not a time"),
        ([Turn(float("nan"), 1)], "needs a start and an end"),
        ([Turn(0, 1, "A", -1)], "a channel is a number"),
        ([("A", 0, 1)], "not a time"),
        ((0, 1), "expected Turns, dicts or tuples"),
        (["a.rttm"], "expected Turns, dicts or tuples"),
        (Turn(0, 1), "a list of Turns.*not Turn"),
        ({"A": (0, 1)}, "not dict"),
        ("missing.rttm", "cannot read missing.rttm"),
    ],
)
def test_bad_python_input_says_what_was_expected(model, given, cause):
    with pytest.raises(vocaps.VocapsError, match=cause):
        model.timeline(vocaps.SAMPLE, turns=given)
