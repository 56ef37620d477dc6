"""Speaker names in subtitles and tables, and subtitles that repeat their text."""

import json

import pytest

from vocaps import Turn
from vocaps.formats.text import clock
from vocaps.formats.turns import load_transcript

TEXTS = ["Hello there.", "Hi.", "How can I help?", "It broke.", "Since when?", "Monday.", "I see.", "Thanks."]


@pytest.fixture
def read_lines(tmp_path):
    def read_content(name, content):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return load_transcript(tmp_path / name, "call.wav").turns

    return read_content


@pytest.fixture(params=["srt", "vtt"])
def read_cues(request, read_lines):
    """Return a function that reads cue texts as a subtitle file, with one second per cue by default."""

    def read_texts(texts, spans=None):
        spans = spans or [(index, index + 1) for index in range(len(texts))]
        content = "WEBVTT\n\n" if request.param == "vtt" else ""
        for number, ((start, end), text) in enumerate(zip(spans, texts, strict=True), 1):
            content += f"{number}\n{clock(start)} --> {clock(end)}\n{text}\n\n"
        return read_lines(f"call.{request.param}", content)

    return read_texts


def get_speakers(lines):
    return [line.speaker for line in lines]


def build_dialogue(template, names=("Anna", "Bo")):
    return [template.format(name=names[index % 2], text=text) for index, text in enumerate(TEXTS)]


@pytest.mark.parametrize(
    "template",
    [
        "({name}) {text}",
        "[{name}] {text}",
        "[{name}]\n{text}",
        "({name}): {text}",
        "\u3010{name}\u3011{text}",
        ">> {name}: {text}",
        "&gt;&gt; {name}: {text}",
        "- {name}: {text}",
        "-[{name}] {text}",
        "{name}\uff1a{text}",
        "{name} : {text}",
        "{name}:{text}",
        "{name} (laughing): {text}",
    ],
)
def test_label_syntax_is_recognised(read_cues, template):
    expected = [Turn(index, index + 1, ("Anna", "Bo")[index % 2], text=text) for index, text in enumerate(TEXTS)]
    assert read_cues(build_dialogue(template)) == expected


@pytest.mark.parametrize("template", ["{name}: {text}", "[{name}] {text}"])
@pytest.mark.parametrize(
    "name",
    [
        "Dr. Maria de la Cruz (she/her) | Head of customer care",
        "anna's phone",
        "\u7530\u4e2d",
        "Lee, Ann",
        "Henry I",
        "+1 555 0100",
    ],
)
def test_unusual_name_is_recognised(read_cues, template, name):
    assert get_speakers(read_cues(build_dialogue(template, (name, "Bo")))) == [name, "Bo"] * 4


@pytest.mark.parametrize("template", ["{name}: {text}", "[{name}] {text}", "<v {name}>{text}", ">> {name}: {text}"])
def test_name_on_change_is_propagated(read_cues, template):
    first, second, third = build_dialogue(template)[:3]
    lines = read_cues([first, "more", "more still", second, "more", "[music]", "more again", third, "the end"])
    assert get_speakers(lines) == ["Anna", "Anna", "Anna", "Bo", "Bo", None, "Bo", "Anna", "Anna"]


def test_names_that_occur_once_are_propagated(read_cues):
    lines = read_cues(["Anna: Hello", "a", "b", "Bo: Hi", "c", "d"])
    assert get_speakers(lines) == ["Anna"] * 3 + ["Bo"] * 3


def test_change_marker_without_name_stops_propagation(read_cues):
    lines = read_cues([">> Anna: Hello", "there", ">> Bo: Hi", "again", ">> Who?", "Me?"])
    assert get_speakers(lines) == ["Anna", "Anna", "Bo", "Bo", None, None]


@pytest.mark.parametrize("offset", range(4))
def test_unnamed_cue_does_not_inherit_another_speaker(read_cues, offset):
    cues = build_dialogue("{name}: {text}")
    expected = ["Anna", "Bo"] * 4
    for index in (offset, offset + 4):
        cues[index] = TEXTS[index]
        expected[index] = None
    assert get_speakers(read_cues(cues)) == expected


@pytest.mark.parametrize(
    "texts",
    [
        ["[music] Hello.", "(laughs) Hi.", "[music] Well.", "(laughs) Yes."],
        ["[Music] Hello.", "[Applause] Hi.", "[Music] Well.", "[Applause] Yes."],
        ["(DOOR SLAMS) Hello.", "(SIGHS) Hi.", "(DOOR SLAMS) Well.", "(SIGHS) Yes."],
        ["(softly) Hello.", "(angrily) Hi.", "(softly) Well.", "(angrily) Yes."],
        ["Hello.", "[Wind] Hi.", "[Birds] Well.", "a", "b", "[Wind] Yes.", "[Birds] No.", "c", "d"],
        ["Note: it is late.", "Hi.", "Note: it broke.", "Warning: it is hot."],
        ["At 10:30 we met.", "10:45 was late.", "At 10:30 we left.", "By 11\uff1a15 it ended."],
        ["[00:01] Hello.", "[00:02] Hi.", "(10:30) Well.", "[00:04] Yes."],
        ["She said: no.", "Here is the thing: yes.", "She said: why?", "Fine."],
        ["Hello.", "Paris: a fine city.", "Yes.", "Rome: also fine.", "No.", "Well."],
        ["See https://example.org now.", "See https://example.org later."],
    ],
)
def test_non_name_prefix_is_not_a_speaker(read_cues, texts):
    assert read_cues(texts) == [Turn(index, index + 1, text=text) for index, text in enumerate(texts)]


@pytest.mark.parametrize("text", ["Note: it is late.", "[music] la la", "He told me: go.", "- Anna: Yes.\n- Bo: No."])
def test_non_name_prefix_among_names_is_not_a_speaker(read_cues, text):
    assert read_cues([*build_dialogue("{name}: {text}"), text])[-1].speaker is None


def test_sound_description_before_name_stays_in_text(read_cues):
    lines = read_cues([*build_dialogue("{name}: {text}"), "[music] Anna: Bye."])
    assert lines[-1] == Turn(8, 9, "Anna", text="[music] Bye.")


@pytest.mark.parametrize("template", ["<v Speaker{}>Hi.", "(speaker {}) Hi.", "[speaker {}]: Hi."])
def test_unknown_speaker_has_no_name(read_cues, template):
    assert read_cues([template.format(speaker) for speaker in "01?10"])[2] == Turn(2, 3, text="Hi.")


def test_unknown_speaker_in_json_has_no_name(read_lines):
    segment = {"offsets": {"from": 0, "to": 900}, "text": "Hi.", "speaker": "?"}
    assert get_speakers(read_lines("call.json", json.dumps({"transcription": [segment]}))) == [None]


@pytest.mark.parametrize("column", ["role", "Speaker Label", "party", "who"])
def test_role_column_is_the_speaker(read_lines, column):
    assert get_speakers(read_lines("call.csv", f"start,end,{column},text\n0,1,agent,Hi.\n")) == ["agent"]


def test_role_key_is_the_speaker():
    assert get_speakers(load_transcript([{"start": 0, "end": 1, "role": "agent", "text": "Hi."}], None).turns) == [
        "agent"
    ]


def test_speaker_column_takes_precedence_over_role(read_lines):
    assert get_speakers(read_lines("call.csv", "start,end,role,speaker_id,text\n0,1,agent,Anna,Hi.\n")) == ["Anna"]


@pytest.mark.parametrize(
    "content",
    ["start,end,speaker,text\n0,1,Anna,a\n1,2,,b\n2,3,Bo,c\n", "start,end,text\n0,1,Anna: a\n1,2,b\n2,3,Bo: c\n"],
)
def test_name_on_change_in_table_is_propagated(read_lines, content):
    assert get_speakers(read_lines("call.csv", content)) == ["Anna", "Anna", "Bo"]


@pytest.mark.parametrize(("opening", "closing"), [("<u>", "</u>"), ('<font color="#00ff00">', "</font>")])
def test_highlighted_words_are_merged(read_cues, opening, closing):
    cues = [f"{opening}Thank{closing} you.", "Thank you.", f"Thank {opening}you.{closing}"]
    assert read_cues(cues * 2) == [Turn(0, 3, text="Thank you."), Turn(3, 6, text="Thank you.")]


def test_invalid_highlight_cue_does_not_split_its_line(read_cues):
    cues = ["<u>a</u> b c", "a <u>b</u> c", "a b <u>c</u>"]
    assert read_cues(cues, [(0, 1), (1, 0.5), (2, 3)]) == [Turn(0, 3, text="a b c")]


def test_repeated_speech_is_not_merged(read_cues):
    assert len(read_cues(["No.", "No.", "No.", "<i>Why?</i>", "<i>Why?</i>"])) == 5


def test_rolling_captions_without_word_times_give_each_line_once(read_cues):
    cues = ["one", "one", "one\nno", "no", "no\nno", "no"]
    spans = [(0, 1), (1, 1.01), (1.01, 2), (2, 2.01), (2.01, 3), (3, 3.01)]
    assert read_cues(cues, spans) == [Turn(0, 1, text="one"), Turn(1.01, 2, text="no"), Turn(2.01, 3, text="no")]


def test_three_line_roll_up_gives_each_line_once(read_cues):
    assert [line.text for line in read_cues(["a", "a\nb", "a\nb\nc", "b\nc\nd"])] == list("abcd")
