"""Writing a recording, or spans of it, on the clock of its timeline."""

import io

import numpy as np
import pytest
from media import beeps, build, heard

from vocaps import audio
from vocaps.audio.encode import encode_recording, encode_spans


@pytest.fixture(scope="module")
def with_gap():
    return build("matroska", "pcm_s16le", retime=lambda time: time + 100 * (time > 3))


def test_a_whole_recording_plays_at_its_own_times_with_no_gap_for_a_player_to_skip(with_gap):
    file = io.BytesIO()
    assert encode_recording(with_gap, file) == pytest.approx(112, abs=0.05)
    times, recording = heard(file)
    assert (times, recording.warnings) == (pytest.approx([1, 105, 109], abs=0.02), [])
    assert sum(block.samples.shape[1] for block in recording) / 16_000 == pytest.approx(112, abs=0.1)
    assert len(file.getvalue()) < 100_000


@pytest.mark.parametrize("seconds", [60.3, 60, 59.999])
def test_the_pieces_of_a_recording_join_without_a_click_on_any_number_of_cores(talk, seconds):
    samples, files = np.resize(talk[talk != 0], round(seconds * 16_000)), [io.BytesIO(), io.BytesIO()]
    for jobs, file in enumerate(files, 1):
        encode_recording((samples, 16_000), file, jobs)
    assert files[0].getvalue() == files[1].getvalue()
    joined, unbroken = map(
        audio.read, (files[0].getvalue(), *dict(encode_spans((samples, 16_000), [(0, 61)], "webm")).values())
    )
    assert len(samples) <= len(joined) <= len(samples) + 1100
    at_the_join = slice(30 * 16_000 - 200, 30 * 16_000 + 3000)
    errors = [np.abs(one[at_the_join] - samples[at_the_join]).max() for one in (joined, unbroken)]
    assert errors[0] < 1.3 * errors[1]


@pytest.mark.parametrize("format", ["wav", "webm"])
def test_spans_may_overlap_and_reach_into_a_gap(with_gap, format):
    files = dict(encode_spans(with_gap, [(102, 106), (0.5, 8), (0, 2), (500, 501)], format))
    found = {index: (*heard(file)[0], heard(file)[1].seconds) for index, file in files.items()}
    assert found == {index: pytest.approx(pair, abs=0.02) for index, pair in enumerate([(3, 4), (0.5, 7.5), (1, 2)])}


def test_a_span_can_take_one_channel():
    stereo = np.stack([beeps(16_000, 3, [1]), beeps(16_000, 3, [2])])
    for index, file in encode_spans((stereo, 16_000), [(0, 3), (0, 3)], channels=[1, 0]):
        np.testing.assert_allclose(audio.read(file), stereo[1 - index], atol=1e-4)
