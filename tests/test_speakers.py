from itertools import pairwise

import numpy as np
import pytest
from helpers import silence, voice

from vocaps import Turn, audio
from vocaps.inference.clustering import Clusters, find_speakers, unit


def ravdess(corpora, actor, emotions):
    """An unseen actor's clips without the silence around them. 1 is neutral, 2 calm, 3 happy, 4 sad and 5 angry."""
    clips = []
    for emotion in emotions:
        for path in sorted((corpora / f"ravdess/Actor_{actor}").glob(f"03-01-0{emotion}-*"))[-4:]:
            samples = audio.read(path)
            loud = np.flatnonzero(np.abs(samples) > 0.03 * np.abs(samples).max())
            clips.append(samples[loud[0] : loud[-1]])
    return clips


def taking_turns(sides, pause):
    clips = [np.concatenate([clip, silence(pause)]) for turn in zip(*sides, strict=True) for clip in turn]
    return (np.concatenate(clips), 16_000), np.cumsum([0, *map(len, clips)]) / 16_000


def speakers_at(segments, edges):
    middles = [(start + end) / 2 for start, end in pairwise(edges)]
    return [next((one.speaker for one in segments if one.start <= time <= one.end), None) for time in middles]


@pytest.fixture(scope="module")
def sides(corpora):
    return [ravdess(corpora, actor, (1, 2, 5)) for actor in (14, 15)]


@pytest.mark.parametrize("pause", [0, 0.5])
def test_two_people_are_told_apart_also_when_they_shout_or_leave_no_pause(model, sides, pause):
    source, edges = taking_turns(sides, pause)
    segments = model.timeline(source)
    assert np.mean(np.array(speakers_at(segments, edges)) == ["1", "2"] * 12) > 0.9
    spanned = [edge for one in segments for edge in edges if one.start + 0.5 < edge < one.end - 0.5]
    assert ({one.speaker for one in segments}, len(spanned) <= 2) == ({"1", "2"}, True)


def test_one_person_in_many_emotions_is_one_speaker(model, corpora):
    source, _ = taking_turns([ravdess(corpora, 16, (1, 3, 4, 5))], 0.4)
    segments = model.timeline(source)
    assert {one.speaker for one in segments} == {"1"}
    assert len({one.emotion for one in segments}) >= 3


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_given_number_of_speakers_is_kept(model, sides, count):
    found = model.timeline(taking_turns(sides, 0.3)[0], speakers=count)
    assert list(dict.fromkeys(one.speaker for one in found)) == ["1", "2", "3"][:count]


def test_turns_without_names_get_their_speakers(model, sides):
    source, edges = taking_turns(sides, 0.3)
    segments = model.timeline(source, turns=[Turn(*span) for span in pairwise(edges)])
    assert [one.speaker for one in segments] == ["1", "2"] * 12


def test_a_stream_learns_its_speakers_and_keeps_their_names(model, sides):
    (samples, _), edges = taking_turns([side[:8] * 2 for side in sides], 0.6)
    stream = model.stream(live=True)
    found = [one for chunk in np.array_split(samples, 300) for one in stream.feed(chunk)] + stream.finish()
    assert speakers_at([one for one in found if one.final], edges)[8:] == ["1", "2"] * 12
    assert {one.speaker for one in found if not one.final and one.emotion} == {"1", "2"}


def test_speakers_are_counted_across_the_blocks_of_a_long_recording():
    random = np.random.default_rng(0)
    voices, who = unit(random.normal(size=(4, 96))), random.choice(4, 1500, p=[0.6, 0.3, 0.08, 0.02])
    windows = unit(voices[who] + random.normal(0, 0.08, (1500, 96)))
    found = find_speakers(
        Clusters(np.ones(1500), windows, np.ones((1500, 1)), np.zeros(1500), np.zeros((1500, 0))), None
    )
    assert sorted(found.seconds) == sorted(np.bincount(who))


def test_no_voice_vector_outlives_the_analysis(model):
    found = model.timeline((np.concatenate([voice(), silence(1), voice(1.4)] * 3), 16_000))
    assert [(one.voice, one.named) for one in found._phrases] == [(None, {})] * len(found.phrases())


def test_channels_and_named_turns_outrank_a_count(model):
    stereo = np.stack([voice(), voice(1.4)[np.arange(len(voice())) % 30_000]]), 16_000
    assert {(one.channel, one.speaker) for one in model.timeline(stereo, speakers=3, per_channel=True)} == {
        (0, "1"),
        (1, "2"),
    }
    assert [one.speaker for one in model.timeline(stereo, speakers=3, turns=[Turn(0, 2, "A")])] == ["A"]


@pytest.mark.parametrize("repeats", [12, 40])
def test_a_looped_sentence_is_one_speaker(model, repeats):
    looped = np.tile(np.append(voice(), silence(2)), repeats), 16_000
    assert {one.speaker for one in model.timeline(looped)} == {"1"}
