import csv
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import json_lines, run_cli, silence, voice, write_wav
from hypothesis import given, settings
from hypothesis import strategies as st

from vocaps import audio
from vocaps.inference import vad
from vocaps.inference.classifier import log_softmax
from vocaps.inference.phrases import Phrase
from vocaps.inference.smoothing import smooth


def streamed(stream, samples, sizes):
    chunks = np.split(samples, np.cumsum(np.resize(sizes, len(samples) // min(sizes))).clip(max=len(samples)))
    return [segment for chunk in chunks if len(chunk) for segment in stream.feed(chunk)] + stream.finish()


@settings(max_examples=8)
@given(st.lists(st.integers(200, 90_000), min_size=1, max_size=5), st.sampled_from([16_000, 22_050]), st.booleans())
def test_chunk_size_does_not_change_the_result(model, talk, sizes, rate, live):
    found = streamed(model.stream(rate, live=live), talk, sizes)
    assert [segment for segment in found if segment.final] == streamed(model.stream(rate), talk, [len(talk)]) != []


@settings(max_examples=12)
@given(st.lists(st.tuples(st.floats(0, 2), st.floats(0.7, 1.6), st.integers(2000, 40_000)), min_size=1, max_size=6))
def test_segments_are_ordered_disjoint_and_in_range(model, parts):
    samples = np.concatenate([piece for pause, speed, size in parts for piece in (silence(pause), voice(speed)[:size])])
    segments = list(model.timeline((samples, 16_000)))
    times = [0, *(time for segment in segments for time in (segment.start, segment.end)), len(samples) / 16_000]
    assert all(one <= other + 1e-9 for one, other in pairwise(times))
    assert all(
        one.start < one.end and one.confidence == one.scores[one.emotion] == max(one.scores.values())
        for one in segments
    )


def test_speech_is_found_where_it_is(model):
    (segment,) = model.timeline((np.concatenate([silence(5), voice(), silence(5)]), 16_000))
    assert [segment.start, segment.end] == pytest.approx([5, 7.6], abs=0.25)


def test_a_change_with_no_pause_is_placed(model, corpora):
    sad, angry = (audio.read(corpora / f"emodb/wav/{name}.flac") for name in ("08a02Tb", "08a01Wa"))
    first, second = model.timeline((np.concatenate([sad[:-3000], angry[1500:]]), 16_000))
    assert (first.emotion, second.emotion) == ("sadness", "anger")
    assert second.start == pytest.approx((len(sad) - 3000) / 16_000, abs=0.5)


@pytest.mark.parametrize(("middle", "expected"), [(0.6, 1), (0.99, 3)])
def test_only_a_clear_change_interrupts_a_lasting_emotion(middle, expected):
    classifier, shares = SimpleNamespace(labels="ab", log_scores=log_softmax), [0.1] * 4 + [middle] + [0.1] * 4
    phrases = [
        Phrase(3 * at, 3 * at + 2.5, (0, 0), 2.5, np.log([share, 1 - share]), {}) for at, share in enumerate(shares)
    ]
    assert len(smooth(classifier, phrases)) == expected


def test_live_updates_come_twice_a_second_and_only_when_asked(model, talk):
    updates = [one for one in streamed(model.stream(live=True), talk, [1600]) if not one.final]
    assert len(updates) >= 2 * len(talk) / 16_000
    assert {None} < {update.emotion for update in updates}
    assert all(one.final for one in streamed(model.stream(), talk, [1600]))


def test_a_stream_of_one_speaker_with_no_baseline_agrees_with_timeline(model, talk):
    options = {"speakers": 1, "baseline": False}
    assert streamed(model.stream(**options), talk, [3000]) == list(model.timeline((talk, 16_000), **options))


def test_listen_on_a_pipe_agrees_with_the_stream(model, talk):
    pcm = (talk * 32767).astype("<i2")
    rows = json_lines(run_cli("listen", "--format", "jsonl", stdin=pcm.tobytes() + b"\0").stdout)
    assert rows == [segment.as_dict() for segment in streamed(model.stream(), pcm, [5000])]


def test_channels_are_kept_apart_and_summed_up(tmp_path):
    sides = [np.concatenate(parts) for parts in ((silence(4), voice()), (voice(), silence(4)))]
    path = write_wav(tmp_path / "call.wav", np.stack(sides, 1))
    segments = json_lines(run_cli("timeline", path, "--per-channel", "--format", "jsonl").stdout)
    assert [(one["channel"], round(one["start"])) for one in segments] == [(1, 0), (0, 4)]
    rows = list(
        csv.DictReader(run_cli("timeline", path, "--per-channel", "--summary", "--format", "csv").stdout.splitlines())
    )
    assert [(row["channel"], float(row[row["emotion"]])) for row in rows] == [
        (side, pytest.approx(2.6, abs=0.3)) for side in "01"
    ]


def test_removing_marked_moments_lowers_the_score_more_than_removing_others(model, corpora):
    random, advantages = np.random.default_rng(0), []
    for path in sorted((corpora / "ravdess/Actor_20").iterdir())[12:52]:
        samples = audio.read(path)
        found = model.explain((samples, 16_000))
        np.testing.assert_allclose(found.routing.sum(axis=1), 1, atol=1e-4)
        marked, scores = found.evidence > np.quantile(found.evidence, 0.7), []
        for chosen in (marked, np.roll(marked, random.integers(len(marked)))):
            cut = np.concatenate([np.arange(*span) for span in (found.spans[chosen] * 16_000).astype(int)])
            scores.append(model.predict((np.delete(samples, cut), 16_000)).scores.get(found.prediction.emotion, 0))
        advantages.append(scores[1] - scores[0])
    assert np.mean(advantages) > 0.05


def test_live_updates_follow_the_speech_without_rehearing_all_of_it(model, monkeypatch):
    speech = np.concatenate([silence(0.5), *[voice()] * 4, silence(3)])
    heard, infer = [], model.classifier.infer
    monkeypatch.setattr(model.classifier, "infer", lambda samples: heard.append(len(samples)) or infer(samples))
    finals = streamed(model.stream(), speech, [1600])
    for_finals = sum(heard)
    heard.clear()
    segments = streamed(model.stream(live=True), speech, [1600])
    assert [one for one in segments if one.final] == finals
    assert sum(heard) - for_finals < 2 * len(speech)
    updates = [one for one in segments if not one.final]
    assert len(updates) == len(speech) // 6400
    spoken = [(0.4 * number, one) for number, one in enumerate(updates, 1) if 1.2 < 0.4 * number < finals[-1].end]
    assert all(one.emotion and now - 0.6 < one.end <= now + 1e-6 for now, one in spoken)
    assert updates[-1].emotion is None


def test_the_detector_gives_the_same_for_counted_silence_as_for_zeros():
    samples = np.pad(voice()[: 30 * vad.STEP + 100], (24 * vad.STEP, 25 * vad.STEP - 100))
    (plain,) = vad._detector().run(None, {"samples": samples[None], "silent_frames": np.zeros(2, np.int64)})
    assert plain.max() > 0.9
    np.testing.assert_allclose(vad._probabilities(samples), plain[0], atol=1e-5)
