"""A transcript adds words and names to a timeline, and changes nothing else."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import silence, voice
from hypothesis import given
from hypothesis import strategies as st

import vocaps
from vocaps import Turn
from vocaps.inference.alignment import align_lines
from vocaps.inference.transcripts import split_text

RATE = 16_000


def build_turn(speed):
    return np.concatenate([voice(speed), silence(4)])[: 4 * RATE]


@pytest.fixture(scope="module")
def mono():
    """Four turns, which start at 0, 4, 8 and 12 s."""
    return np.concatenate([build_turn(speed) for speed in (0.9, 0.9, 1.4, 1.0)]), RATE


@pytest.fixture(scope="module")
def plain(model, mono):
    return model.timeline(mono)


@pytest.fixture(scope="module")
def call():
    """Channel 0 speaks from 0 to 3 s and from 8 to 11 s. Channel 1 speaks from 4 to 7 s, and interrupts at 9 s."""
    interruption = np.concatenate([silence(1), voice(1.25)[8000:24_000], silence(2)])
    left = np.concatenate([build_turn(0.9), silence(4), build_turn(0.9)])
    right = np.concatenate([silence(4), build_turn(1.25), interruption])
    return np.stack([left, right]), RATE


def get_scores_at(timeline, time):
    return [segment.scores for segment in timeline if segment.emotion and segment.start <= time < segment.end]


def sum_seconds(timeline):
    return [sum(summary.seconds[label] for summary in timeline.summary()) for label in timeline.labels]


LINES = st.lists(
    st.tuples(st.floats(0, 16), st.floats(0, 9), st.sampled_from([None, "Ann", "Bo"]), st.integers(1, 9)), max_size=8
).map(
    lambda rows: [
        Turn(start, start + duration, name, text=" ".join(f"w{index}.{word}" for word in range(word_count)))
        for index, (start, duration, name, word_count) in enumerate(rows)
    ]
)


@given(LINES)
def test_transcript_changes_no_emotion(plain, lines):
    timeline = plain.with_transcript(lines)
    times = np.arange(0, 16, 0.1)
    assert [get_scores_at(timeline, time) for time in times] == [get_scores_at(plain, time) for time in times]
    assert sum_seconds(timeline) == pytest.approx(sum_seconds(plain))
    assert timeline.prediction.scores == plain.prediction.scores


@given(LINES)
def test_transcript_changes_no_moment(plain, lines):
    def get_moments(timeline):
        return [replace(moment, speaker=None, text=None, warnings=()) for moment in timeline.moments()]

    assert get_moments(plain.with_transcript(lines)) == get_moments(plain)


@pytest.fixture(scope="module", params=["mono", "call", "turns"])
def any_timeline(request, model, mono, call):
    if request.param == "turns":
        return model.timeline(mono, turns=[(0, 7, "A"), (5, 6, "B"), (8, 11, "B"), (11.5, 12, "A")])
    return model.timeline(mono if request.param == "mono" else call)


@given(lines=LINES)
def test_every_word_appears_once(any_timeline, lines):
    words = [word for segment in any_timeline.with_transcript(lines) for word in (segment.text or "").split()]
    assert sorted(words) == sorted(word for line in lines for word in line.text.split())


def test_speech_without_line_is_segment_without_text(plain):
    timeline = plain.with_transcript([Turn(0, 3.3, text="Hello.")])
    assert [segment.text for segment in timeline if segment.text] == ["Hello."]
    assert timeline[-1] == replace(plain[-1], warnings=timeline.warnings)
    assert "the transcript has no line for" in timeline.warnings[0]


def test_complete_transcript_gives_segment_per_line_and_no_warning(plain):
    lines = [Turn(4 * index, 4 * index + 3.3, name, text=f"Line {index}.") for index, name in enumerate("ABAB")]
    timeline = plain.with_transcript(lines)
    assert [(segment.speaker, segment.text) for segment in timeline] == [(line.speaker, line.text) for line in lines]
    assert timeline.warnings == ()


def test_names_reach_summary_moments_and_phrases(plain):
    timeline = plain.with_transcript([Turn(0, 7.5, "Ann", text="a"), Turn(8, 16, "Bo", text="b")])
    for results in (timeline.summary(), timeline.moments(), timeline.phrases()):
        assert {result.speaker for result in results} == {"Ann", "Bo"}


def test_line_without_speech_has_no_emotion(model):
    timeline = model.timeline(
        (np.concatenate([voice(), silence(4)]), RATE), transcript=[(0, 3, "Hi."), (5, 6, "[music]")]
    )
    assert [(segment.text, bool(segment.emotion)) for segment in timeline] == [("Hi.", True), ("[music]", False)]


def test_line_that_spans_two_sides_is_divided(model, call):
    timeline = model.timeline(call, transcript=[(0, 7, "Good morning to you. My order is late.")])
    assert [(segment.channel, segment.text) for segment in timeline if segment.text] == [
        (0, "Good morning to you."),
        (1, "My order is late."),
    ]


@pytest.mark.parametrize("turns", [None, [(0, 3.3, "1"), (4, 7, "2"), (8, 11.3, "1"), (9, 10, "2")]])
def test_unnamed_line_in_overlap_goes_to_matching_speaker(model, call, turns):
    lines = [(8, 11.3, "Let me look."), (8.9, 10.2, "No!")]
    timeline = model.timeline(call, turns=turns, per_channel=turns is None, transcript=lines)
    assert [(segment.speaker, segment.text) for segment in timeline if segment.text] == [
        ("1", "Let me look."),
        ("2", "No!"),
    ]


def test_named_line_in_overlap_goes_to_lane_of_its_name():
    spans = [Turn(0, 2, "1", 0), Turn(2, 9, "2", 1), Turn(5, 5.5, "1", 0)]
    lines = [Turn(0, 2, "Ann"), Turn(4, 5.9, "Ann"), Turn(6, 9, "Bo")]
    assert {(piece.channel, piece.speaker) for piece in align_lines(lines, spans, by_speaker=False)} == {
        (0, "Ann"),
        (1, "Bo"),
    }


def test_imprecise_line_does_not_name_next_speaker():
    pieces = align_lines([Turn(0, 2.2, "Ann")], [Turn(0, 2, "1"), Turn(2, 5, "2")], by_speaker=False)
    assert [piece.speaker for piece in pieces] == ["Ann", "2"]


@pytest.mark.parametrize(
    ("text", "durations", "expected"),
    [
        ("Good morning. My order is late.", [1.5, 1.7], ["Good morning.", "My order is late."]),
        ("one two three four", [3, 3], ["one two", "three four"]),
        ("This is the third time!", [2.5, 0.4], ["This is the third time!", None]),
        ("你好。我的订单迟到了。", [1, 2], ["你好。", "我的订单迟到了。"]),
    ],
)
def test_text_is_split_at_nearest_boundary(text, durations, expected):
    assert split_text(text, durations) == expected


def test_reference_applies_to_transcript_name(model, mono, plain, caplog):
    lines = [(0, 7.5, "a", "Ann"), (8, 16, "b", "Bo")]
    adjusted = model.with_reference((voice(1.4), RATE), speaker="Bo").timeline(mono, transcript=lines)
    changed = {
        new.speaker for new, old in zip(adjusted.phrases(), plain.phrases(), strict=True) if new.scores != old.scores
    }
    assert changed == {"Bo"}
    assert "was not used" not in caplog.text


@pytest.mark.parametrize("option", ["turns", "transcript"])
def test_one_entry_after_the_end_is_skipped_with_warning(model, mono, option):
    timeline = model.timeline(mono, **{option: [(0, 8, "a"), (8, 3612, "b"), (8, 16, "c")]})
    assert max(segment.end for segment in timeline) <= 16
    assert "from 8 to 3612 lies after the recording ends" in timeline.warnings[0]


def test_transcript_in_milliseconds_is_rejected(model):
    with pytest.raises(vocaps.AudioError, match=r"line of the transcript.*milliseconds"):
        model.timeline(vocaps.SAMPLE, transcript=[(0, 2900, "hello")])


def test_last_chunk_without_end_lasts_until_recording_ends(model, mono):
    chunks = [{"timestamp": (0, 7.5), "text": "Ann: Hello."}, {"timestamp": (8, None), "text": "Bo: Goodbye."}]
    timeline = model.with_reference(vocaps.SAMPLE, speaker="Bo").timeline(mono, transcript={"chunks": chunks})
    assert "Goodbye." in " ".join(segment.text or "" for segment in timeline)
    assert timeline.warnings == ()


def test_turn_without_end_lasts_until_recording_ends(model, mono, tmp_path):
    (path := tmp_path / "turns.csv").write_text("start,end,speaker\n0 days 00:00:08,NaT,Bo\n")
    assert [(segment.start, segment.end) for segment in model.timeline(mono, turns=path)] == [(8, 16)]


@pytest.mark.parametrize(("second_name", "expected"), [("Ann", "Ann"), ("Bo", None)])
def test_unnamed_line_gets_name_of_its_voice_only_if_unambiguous(model, mono, second_name, expected):
    lines = [(0, 3.3, "a", "Ann"), (4, 7.3, "b", second_name), (8, 16, "c")]
    timeline = model.timeline(mono, speakers=1, transcript=lines)
    assert {segment.speaker for segment in timeline if segment.start > 7.5} == {expected}


def test_named_line_without_speech_adds_no_speaker(model, call):
    timeline = model.timeline(call, transcript=[(0, 3, "a", "Ann"), (4, 6, "b", "Bo"), (7.3, 7.6, "[noise]", "Bo")])
    assert [(summary.channel, summary.speaker) for summary in timeline.summary()] == [(0, "Ann"), (1, "Bo")]
