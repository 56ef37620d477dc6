"""Calibration must see every class, whatever the order of the clips."""

from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
from helpers import voice

from vocaps.corpus import Clip
from vocaps.corpus.sampling import sample_stratified
from vocaps.training import calibration


def test_calibration_sees_every_class_of_a_periodic_validation_set(model, monkeypatch):
    labels = ["anger", "neutral", "sadness", "fear"] * 100
    clips = [Clip(Path(str(index)), label, "c", key=str(index)) for index, label in enumerate(labels)]
    samples = voice()[:8_000]
    outputs = model.classifier.infer(samples[:6_400])
    read_labels = set()

    def read_clip(clip):
        read_labels.add(clip.emotion)
        return samples

    monkeypatch.setattr(Clip, "read", read_clip)
    monkeypatch.setattr(type(model.classifier), "infer", mock.Mock(return_value=outputs))
    monkeypatch.setattr(calibration, "speech_of", lambda samples, _: [samples])
    monkeypatch.setattr(calibration, "HARSH", {"none": lambda samples, _: np.copy(samples)})
    calibration.calibrate(model, clips)
    assert read_labels == set(labels)


def test_stratified_sample_keeps_a_rare_class():
    assert Counter(sample_stratified("ab" * 500 + "c", 9, str)) == {"a": 4, "b": 4, "c": 1}


def test_stratified_sample_exceeds_count_to_cover_every_class():
    assert sample_stratified("abc", 2, str) == ["a", "b", "c"]
