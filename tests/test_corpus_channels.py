"""A manifest's `channel` column, and the per-recording speaker numbers of vocaps's own results."""

import numpy as np
import pytest
from helpers import voice, write_wav

from vocaps import VocapsError, audio
from vocaps.cache import digest, file_digest
from vocaps.corpus import load_corpus
from vocaps.evaluation.audit import Audit

RESULT_HEADER = "file,channel,speaker,start,end,emotion,confidence,anger,neutral,error"


@pytest.fixture
def call(tmp_path):
    """Two simultaneous voices shaped (samples, 2), saved as call.wav. mono.wav holds the first."""
    samples = np.stack([voice(0.8)[:32_000], voice(1.3)[:32_000]], axis=1)
    write_wav(tmp_path / "call.wav", samples)
    write_wav(tmp_path / "mono.wav", samples[:, 0])
    return samples


@pytest.fixture
def load_manifest(call, tmp_path):
    def load(*lines, **options):
        (tmp_path / "labels.csv").write_text("\n".join(lines), encoding="utf-8")
        return load_corpus(tmp_path / "labels.csv", **options)

    return load


def get_channels(corpus):
    return [clip.channel for clip in corpus.clips]


@pytest.mark.parametrize(("left", "right"), [("0", "1"), ("1", "2"), ("0.0", "1.0"), ("Left", "R"), ("ch1", "ch2")])
def test_rows_are_read_from_their_channel(load_manifest, call, left, right):
    corpus = load_manifest("file,emotion,channel", f"call.wav,neutral,{left}", f"call.wav,anger,{right}")
    for clip, expected in zip(corpus.clips, call.T, strict=True):
        assert np.corrcoef(clip.read(), expected)[0, 1] > 0.95


def test_channel_has_crosstalk_removed_as_in_timeline(load_manifest, call, tmp_path):
    path = write_wav(tmp_path / "leak.wav", np.concatenate([call[:, :1] * [1, 0.1], call[:, 1:] * [0.1, 1]]))
    (clip,) = load_manifest(RESULT_HEADER, "leak.wav,1,2,1,3,anger,0.9,0.9,0.1,").clips
    expected = np.concatenate([block.samples[1] for block in audio.Recording(path, mix=False)])
    np.testing.assert_array_equal(clip.read(), expected[16_000:48_000])


def test_channels_of_an_array_are_not_mixed(call):
    corpus = load_corpus([{"audio": (call, 16_000), "emotion": "anger", "channel": "right"}])
    assert np.corrcoef(corpus.clips[0].read(), call[:, 1])[0, 1] > 0.95


def test_channels_have_distinct_keys_and_names(load_manifest):
    clips = load_manifest("file,emotion,channel", "call.wav,anger,0", "call.wav,anger,1", "call.wav,anger,").clips
    assert len({clip.key for clip in clips}) == 3
    assert len({clip.name for clip in clips}) == 3


@pytest.mark.parametrize(
    ("file", "value"),
    [("call.wav", "phone"), ("call.wav", "2"), ("call.wav", "7"), ("mono.wav", "1"), ("mono.wav", "0")],
)
def test_unrelated_channel_column_keeps_the_mix_and_its_key(load_manifest, tmp_path, file, value):
    corpus = load_manifest("file,emotion,channel", f"{file},anger,{value}")
    assert corpus.clips[0].key == digest(file_digest(tmp_path / file), None, None)
    assert "not used: channel" in corpus.readings[0]


@pytest.mark.parametrize("value", ["phone", "1"])
def test_manifest_with_vote_columns_is_not_taken_for_results(load_manifest, value):
    corpus = load_manifest("file,emotion,speaker,channel,anger,neutral", f"mono.wav,anger,1,{value},3,1")
    assert corpus.clips[0].speaker == "1"


def test_value_that_is_no_channel_is_named_in_a_warning(load_manifest, caplog):
    load_manifest("file,emotion,channel,start,end", "call.wav,anger,left,0,1", "call.wav,anger,rigth,1,2")
    assert "row 3: channel 'rigth'" in caplog.text


def test_constant_one_on_stereo_is_ambiguous_until_the_column_is_chosen(load_manifest):
    lines = "file,emotion,channel", "call.wav,anger,1"
    with pytest.raises(VocapsError, match="may count from 0 or from 1"):
        load_manifest(*lines)
    assert get_channels(load_manifest(*lines, columns={"channel": "channel"})) == [1]
    assert get_channels(load_manifest(*lines, columns={"channel": ""})) == [None]


def test_result_row_on_a_missing_channel_is_rejected(load_manifest):
    with pytest.raises(VocapsError, match="row 2: channel '2' is not among the 2 channels"):
        load_manifest(RESULT_HEADER, "call.wav,2,1,0,1,anger,0.9,0.9,0.1,")


def test_ignored_channel_column_still_groups_scores(load_manifest):
    corpus = load_manifest("file,emotion,channel", "call.wav,anger,1", columns={"channel": ""}, keep=["channel"])
    assert corpus.clips[0].cells == (("channel", "1"),)


def test_speaker_numbers_of_results_differ_between_recordings(load_manifest):
    lines = (
        RESULT_HEADER,
        "call.wav,1,1,0,1,anger,1,1,0,",
        "call.wav,0,An,0,1,anger,1,1,0,",
        "mono.wav,,1,1,2,anger,1,1,0,",
    )
    clips = load_manifest(*lines).clips
    assert [clip.speaker for clip in clips] == ["call.wav#1", "An", "mono.wav#1"]
    audit = Audit()
    audit.check_ids(clips)
    assert not audit.speaker_independent
    assert [clip.speaker for clip in load_manifest(*lines, columns={"speaker": "speaker"}).clips] == ["1", "An", "1"]


def test_speaker_numbers_of_a_manifest_are_ids(load_manifest):
    corpus = load_manifest("file,emotion,speaker,channel", "call.wav,anger,1,phone", "mono.wav,anger,1,studio")
    assert [clip.speaker for clip in corpus.clips] == ["1", "1"]
