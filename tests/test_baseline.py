import numpy as np
import pytest
from helpers import silence, voice

from vocaps import Turn, audio
from vocaps.inference.baseline import RunningBaselines, remove_baselines
from vocaps.inference.phrases import Phrase
from vocaps.inference.smoothing import overall_prediction


def phrases(model, rises, speaker="1"):
    """Three seconds for each dict, which says by how many times neutral's usual lead a label or rating is raised."""
    classifier, random = model.classifier, np.random.default_rng(0)
    names, typical, count = [*model.labels, *classifier.ratings], classifier.neutral_values, len(model.labels)
    lead = typical[:count].max() - np.median(typical[:count])
    made = []
    for at, rise in enumerate(rises):
        values = typical + [rise.get(name, 0) * (lead if name in model.labels else 1) for name in names]
        values[:count] += random.normal(0, 0.1, count)
        made.append(Phrase(4 * at, 4 * at + 3, (0, 0), 3, values, {}, speaker=speaker))
    return made


def emotions(model, found):
    return [model.classifier.answer(one.values, 0)["emotion"] for one in found]


def adjusted(model, found):
    return remove_baselines(model.classifier, found, [None] * len(found), {}, True)


def test_a_soft_voice_comes_out_neutral_and_its_anger_is_still_found(model):
    soft = {"sadness": 1.1, "arousal": -0.2}
    found = phrases(model, [soft] * 10 + [soft | {"anger": 1.0, "arousal": 0.1}] * 3)
    assert set(emotions(model, found)) == {"sadness"}
    after = adjusted(model, found)
    assert emotions(model, after) == ["neutral"] * 10 + ["anger"] * 3
    assert after[0].values[-2] == pytest.approx(model.classifier.neutral_values[-2], abs=0.05)


def test_someone_who_is_angry_throughout_stays_angry_and_aroused(model):
    found = phrases(model, [{"anger": 1.6, "arousal": 0.4}] * 12)
    after = adjusted(model, found)
    assert emotions(model, after) == ["anger"] * 12
    assert after[0].values[-2] == pytest.approx(found[0].values[-2], abs=0.01)


def test_each_speaker_has_their_own_baseline(model):
    found = phrases(model, [{"sadness": 1.1}] * 8, "1") + phrases(model, [{}] * 8 + [{"sadness": 1.3}] * 2, "2")
    assert emotions(model, adjusted(model, found)) == ["neutral"] * 16 + ["sadness"] * 2


def test_a_stream_uses_what_it_has_heard_so_far(model):
    running = RunningBaselines(model.classifier, {}, True)
    found = [running.add(one) for one in phrases(model, [{"sadness": 1.1}] * 6)]
    assert emotions(model, found) == ["sadness"] * 2 + ["neutral"] * 4


def test_a_lone_clip_has_no_baseline_and_a_long_recording_has(model):
    for count, same in ((1, True), (5, False)):
        source = np.tile(np.append(voice(), silence(1)), count), 16_000
        assert (model.predict(source) == model.predict(source, baseline=False)) == same
        assert (list(model.timeline(source)) == list(model.timeline(source, baseline=False))) == same


def test_the_overall_emotion_is_the_one_with_most_time_even_if_another_is_surer(model):
    found = phrases(model, [{"fear": 1.2}] * 6 + [{"anger": 4}] * 5)
    mean = np.mean([np.exp(model.classifier.log_scores(one.values)) for one in found], axis=0)
    assert model.labels[mean.argmax()] == "anger"
    answer = overall_prediction(model.classifier, found, 0, found[-1].end)
    assert (answer.emotion, sum(answer.scores.values())) == ("fear", pytest.approx(1))


def test_predict_on_a_long_recording_is_its_timelines_overall_answer(model, corpora):
    source = np.concatenate([audio.read(path) for path in sorted((corpora / "meetings").glob("dev*.opus"))]), 16_000
    timeline = model.timeline(source)
    assert model.predict(source) == timeline.prediction
    assert timeline.prediction.emotion == "neutral"
    assert sum(row.seconds["sadness"] for row in timeline.summary()) < 0.2 * sum(r.speech for r in timeline.summary())


def test_a_reference_can_be_for_one_speaker_or_one_channel(model, caplog):
    high, turns = (voice(2), 16_000), [Turn(0, 2, "A"), Turn(0, 2, "B")]
    plain = model.timeline(high, turns=turns)
    first, second = model.with_reference(high, speaker="A").timeline(high, turns=turns)
    assert (first.scores["neutral"] > plain[0].scores["neutral"], second) == (True, plain[1])
    stereo = np.stack([high[0]] * 2), 16_000
    left, right = model.with_reference(high, channel=1).timeline(stereo, per_channel=True)
    assert right.scores["neutral"] > left.scores["neutral"]
    assert model.with_reference(high, speaker="Z").timeline(high, turns=turns)[0] == plain[0]
    assert "reference for speaker Z was not used" in caplog.text
