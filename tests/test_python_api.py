import multiprocessing
import pickle
import shutil

import numpy as np
import pytest
from helpers import silence, voice, write_wav

import vocaps
from vocaps import VocapsError, audio


def test_a_timeline_can_be_read_twice_and_as_a_data_frame(model, talk):
    found = model.timeline((talk, 16_000))
    assert list(found) == list(found) != []
    frame = found.to_pandas()
    assert frame[model.labels].idxmax(axis=1).tolist() == [one.emotion for one in found] == frame["emotion"].tolist()
    assert frame["arousal"].tolist() == [one.arousal for one in found]
    assert list(model.timeline((silence(1), 16_000)).to_pandas().columns) == list(frame.columns)


def test_a_model_pickles_with_its_references_and_works_in_another_process(model):
    adjusted = model.with_reference((voice(1.5), 16_000))
    assert len(pickle.dumps(adjusted)) < 10_000
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        (remote,) = pool.map(adjusted.predict, [vocaps.SAMPLE])
    assert remote == adjusted.predict(vocaps.SAMPLE) != model.predict(vocaps.SAMPLE)


def test_a_pickled_model_does_not_need_its_file(tmp_path, model):
    shutil.copy(model.name, tmp_path / "mine.onnx")
    pickled = pickle.dumps(vocaps.load(tmp_path / "mine.onnx"))
    (tmp_path / "mine.onnx").unlink()
    assert pickle.loads(pickled).predict(vocaps.SAMPLE) == model.predict(vocaps.SAMPLE)


def test_embeddings_are_one_vector_a_recording_or_segment(model):
    low, high = (model.embed((voice(speed), 16_000)) for speed in (0.8, 1.4))
    assert (low.shape, low.dtype) == ((1024,), np.float32)
    both = model.timeline((np.concatenate([voice(0.8), silence(3), voice(1.4)]), 16_000), embeddings=True).embeddings
    assert np.linalg.norm(both[[0, -1], None] - [low, high], axis=2).argmin(axis=1).tolist() == [0, 1]
    with pytest.raises(vocaps.AudioError, match="no speech"):
        model.embed((silence(1), 16_000))


def test_embeddings_tell_an_unseen_actors_anger_from_calm(model, corpora):
    def vectors(actor, emotion):
        return np.array([model.embed(path) for path in (corpora / f"ravdess/Actor_{actor}").glob(f"03-01-{emotion}-*")])

    axis = vectors(17, "05").mean(axis=0) - vectors(17, "02").mean(axis=0)
    assert (vectors(18, "05") @ axis).min() > (vectors(18, "02") @ axis).max()


def test_arousal_follows_intensity_within_an_emotion(model, corpora):
    def arousal(intensity):
        return np.array(
            [
                one.arousal
                for one in model.predict_many(sorted(corpora.glob(f"ravdess/Actor_2?/03-01-05-{intensity}-*")))
            ]
        )

    assert np.mean(arousal("02") > arousal("01")) > 0.8


def test_moments_find_the_heated_clip_among_calm_ones(model, corpora, tmp_path):
    calm = [audio.read(path) for path in sorted((corpora / "ravdess/Actor_21").glob("03-01-0[12]-*"))]
    angry = audio.read(corpora / "ravdess/Actor_21/03-01-05-02-01-01-21.opus")
    write_wav(tmp_path / "a.wav", np.concatenate(calm[:6]))
    write_wav(tmp_path / "b.wav", np.concatenate([*calm[6:9], angry, *calm[9:]]))
    first, *others = model.moments(tmp_path, top=4)
    start = sum(map(len, calm[6:9])) / 16_000
    assert (first.file, start < first.start < first.end < start + len(angry) / 16_000) == (
        str(tmp_path / "b.wav"),
        True,
    )
    assert [one.arousal for one in (first, *others)] == sorted((one.arousal for one in (first, *others)), reverse=True)
    assert len(others) == 3


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda model: vocaps.load(3), "path of a model file"),
        (lambda model: vocaps.load(jobs="all"), "number of cores"),
        (lambda model: vocaps.load(max_seconds=None), "number above 0"),
        (lambda model: vocaps.load(device=["cpu"]), "cpu or cuda"),
        (lambda model: model.predict(vocaps.SAMPLE, min_confidence="high"), "from 0 to 1"),
        (lambda model: model.predict_many([vocaps.SAMPLE], min_confidence=7), "from 0 to 1"),
        (lambda model: model.timeline(vocaps.SAMPLE, speakers=0), '"auto" or a number'),
        (lambda model: model.timeline(vocaps.SAMPLE, speakers=["Ann"]), '"auto" or a number'),
        (lambda model: model.timeline(vocaps.SAMPLE).embeddings, "embeddings=True"),
        (lambda model: model.moments(vocaps.SAMPLE, by="joy"), "choose from arousal"),
        (lambda model: model.moments(vocaps.SAMPLE, top=0), "at least 1"),
        (lambda model: model.with_reference(vocaps.SAMPLE, channel="left"), "counts from 0"),
    ],
)
def test_a_wrong_argument_is_told_what_was_expected(model, call, expected):
    with pytest.raises(VocapsError, match=expected):
        call(model)
