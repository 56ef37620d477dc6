"""Labels, speakers and corpus names typed in a Unicode compatibility form."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import voice, write_wav

import vocaps
from vocaps.corpus import Clip, load_corpus
from vocaps.corpus.labels import match_labels
from vocaps.evaluation.audit import Audit
from vocaps.evaluation.protocols import folds_from_file

MODEL = Path(__file__).parent / "fixtures/format-1/linear.onnx"


def to_full_width(text):
    return "".join(chr(ord(character) + 0xFEE0) if "!" <= character <= "~" else character for character in text)


@pytest.fixture
def rows(tmp_path):
    paths = [write_wav(tmp_path / f"{index}.wav", voice(speed)[:16_000]) for index, speed in enumerate((0.8, 1.3))]
    return [{"file": path, "emotion": "anger"} for path in paths]


@pytest.mark.parametrize(
    ("field", "variant", "expected"),
    [
        ("emotion", to_full_width("Angry"), "anger"),
        ("emotion", to_full_width("joy"), "joy"),
        ("emotion", to_full_width("3.0"), "3"),
        ("emotion", "con\ufb01dent", "confident"),
        ("emotion", "\uff72\uff76\uff98", "イカリ"),
        ("speaker", to_full_width("S01"), "S01"),
        ("corpus", to_full_width("calls"), "calls"),
        ("sex", to_full_width("F"), "female"),
        ("split", to_full_width("test"), "test"),
    ],
)
def test_compatibility_form_is_the_same_value(rows, field, variant, expected):
    clips = load_corpus([rows[0] | {field: variant}, rows[1] | {field: expected}], keep=["split"]).clips
    assert [getattr(clip, field) for clip in clips] == [expected, expected]


def test_label_with_a_trailing_period_is_the_same_label(rows):
    assert load_corpus([rows[0] | {"emotion": "joy"}, rows[1] | {"emotion": "joy."}]).labels == ["joy"]


def test_label_without_another_spelling_is_not_decomposed(rows):
    assert load_corpus([rows[0] | {"emotion": "ขำ"}]).labels == ["ขำ"]


def test_full_width_directory_is_the_same_label_and_keeps_its_path(tmp_path):
    path = write_wav(tmp_path / to_full_width("anger") / "a.wav", voice())
    write_wav(tmp_path / "anger/a.wav", voice(1.3))
    corpus = load_corpus(tmp_path)
    assert corpus.labels == ["anger"]
    assert path in [clip.path for clip in corpus.clips]


def test_map_and_emotions_match_full_width_names(rows):
    options = {"label_map": {to_full_width("joy"): "glee"}, "emotions": [to_full_width("glee")]}
    assert load_corpus([rows[0] | {"emotion": "joy"}, rows[1]], **options).labels == ["glee"]


def test_folds_file_matches_full_width_speakers(tmp_path):
    clips = [Clip(Path(speaker), "anger", "calls", speaker) for speaker in ("An", "Bo", "Cy")]
    (tmp_path / "folds.txt").write_text(to_full_width("calls/An,Bo"), encoding="utf-8")
    assert folds_from_file(clips, tmp_path / "folds.txt", None)[0].test == clips[:2]


def test_full_width_label_of_a_stored_model_still_matches():
    assert match_labels(["anger", "joy"], [to_full_width("angry")]) == {"anger": to_full_width("angry")}


def test_evaluation_scores_a_full_width_label_as_the_models(rows, tmp_path):
    report = vocaps.evaluate([rows[0] | {"emotion": to_full_width("vui vẻ")}], tmp_path / "out", model=MODEL)
    assert report["confusion"]["truth"] == ["vui vẻ"]


def test_audit_recognizes_a_full_width_speaker_of_a_stored_model():
    info = SimpleNamespace(speakers=[f"calls/{to_full_width('An')}"], training={})
    audit = Audit()
    audit.check_model(SimpleNamespace(info=info, seen_clips=list), [Clip(Path("a"), "anger", "calls", "An")])
    assert audit.seen_speakers == {"calls/An"}
