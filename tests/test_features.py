import csv

import numpy as np
import parselmouth
import pytest
from helpers import run_cli, silence, voice
from scipy import signal

import vocaps
from vocaps import audio
from vocaps.augment.paper import add_noise, change_voice
from vocaps.features import FeatureSettings, extract
from vocaps.features.image import FFT_SIZE, WINDOW, in_clip_order
from vocaps.features.spectrum import mel_filters


def vowel(f0=120, formants=(600, 1400, 2500, 3500, 4500)):
    samples = (np.arange(16_000) % round(16_000 / f0) == 0).astype(float)
    for hertz in formants:
        samples = signal.lfilter([1], [1, -1.96 * np.cos(2 * np.pi * hertz / 16_000), 0.98**2], samples)
    samples = signal.lfilter([1], [1, -0.95], samples - samples.mean())
    return (0.5 * samples / np.abs(samples).max()).astype(np.float32)


def row(features, name):
    return features.values[features.rows.index(name)]


@pytest.mark.parametrize(("name", "size"), [("melspec", 260), ("melspec_f0", 268), ("melspec_f0_other", 296)])
@pytest.mark.parametrize("clip", ["speech", "word", "blip", "no pitch", "silence"])
def test_each_set_is_square_named_and_finite(name, size, clip):
    noise = np.random.default_rng(0).normal(0, 0.1, 8000)
    samples = {
        "speech": voice(),
        "word": voice()[4000:8800],
        "blip": noise[:3],
        "no pitch": noise,
        "silence": silence(1),
    }
    features = extract((samples[clip], 16_000), name)
    assert features.values.shape == (size, size) == (len(set(features.rows)), len(features.times))
    assert np.isfinite(features.values).all()


def test_no_mel_band_is_empty():
    assert mel_filters(260, FFT_SIZE).any(axis=0).all()


def test_a_tone_is_loudest_in_its_mel_band():
    tone = np.sin(2 * np.pi * 2000 * np.arange(8000) / 16_000)
    assert extract((tone, 16_000), "melspec").values[:, 130].argmax() == mel_filters(260, FFT_SIZE)[128].argmax()


def test_pitch_and_formants_are_those_of_the_vowel():
    features = extract((vowel(), 16_000))
    measured = [np.median(row(features, name)) for name in ("f0", "formant_1", "formant_2")]
    assert measured == pytest.approx([120, 600, 1400], rel=0.05)
    narrow = extract((vowel(240), 16_000), FeatureSettings("melspec_f0", pitch_ceiling=150))
    assert row(narrow, "f0").max() <= 150


def test_pitch_rows_are_normalised_over_voiced_frames():
    features = extract(vocaps.SAMPLE, "melspec_f0")
    voiced = row(features, "f0") > 0
    assert not features.values[260:, ~voiced][[0, *range(2, 8)]].any()
    for name in ("f0", "log_f0"):
        scores, span = row(features, f"{name}_zscore")[voiced], row(features, f"{name}_minmax")[voiced]
        assert [scores.mean(), scores.std(), span.min(), span.max()] == pytest.approx([0, 1, 0, 1], abs=1e-4)


@pytest.mark.parametrize("name", ["03a01Fa", "16b10Td"])
def test_spectral_moments_are_praats(corpora, name):
    samples = audio.read(corpora / f"emodb/wav/{name}.flac")
    features = extract((samples, 16_000))
    for frame in range(20, 280, 20):
        start = int(features.times[frame] * 16_000 + 1e-6) - WINDOW // 2
        windowed = np.pad(samples[start : start + WINDOW] * signal.get_window("hann", WINDOW), (0, FFT_SIZE - WINDOW))
        spectrum = parselmouth.Sound(windowed, 16_000).to_spectrum()
        praats = [
            spectrum.get_centre_of_gravity(),
            spectrum.get_central_moment(3),
            spectrum.get_skewness(),
            spectrum.get_kurtosis(),
        ]
        ours = [
            row(features, moment)[frame] for moment in ("centre_of_gravity", "central_moment", "skewness", "kurtosis")
        ]
        assert ours == pytest.approx(praats, rel=2e-3)


def test_noise_raises_the_floor_by_11_95_db_despite_digital_silence():
    hiss = np.random.default_rng(1).normal(0, 1e-3, 48_000).astype(np.float32)
    clean = np.concatenate([silence(2), hiss[:16_000], vowel() + hiss[16_000:32_000], hiss[32_000:]])
    rise = 10 * np.log10(add_noise(clean, 0)[-16_000:].var() / clean[-16_000:].var())
    assert rise == pytest.approx(11.95, abs=0.6)


def test_noise_raises_the_floor_of_real_clips_by_11_95_db_on_average(corpora):
    def floor(samples):
        powers = samples[: len(samples) // 320 * 320].reshape(-1, 320).var(axis=1)
        return powers[powers <= np.percentile(powers, 10)].mean()

    clips = [audio.read(path) for path in sorted((corpora / "emodb/wav").iterdir())[::15]]
    assert np.mean([10 * np.log10(floor(add_noise(clip, 0)) / floor(clip)) for clip in clips]) == pytest.approx(
        11.95, abs=1
    )


@pytest.mark.parametrize("shift", [1.1, 0.909])
def test_voice_change_shifts_formants_and_keeps_pitch_and_length(shift):
    changed = change_voice(vowel(), shift, 0)
    before = extract((vowel(), 16_000))
    after = extract((changed, 16_000), FeatureSettings(formant_ceiling=5500 * shift))
    ratios = [np.median(row(after, name)) / np.median(row(before, name)) for name in ("f0", "formant_2", "formant_3")]
    assert ratios == pytest.approx([1, shift, shift], abs=0.025)
    assert len(changed) == pytest.approx(16_000, abs=5)


def test_features_are_written_in_three_forms(tmp_path):
    for suffix in ("npy", "csv", "png"):
        assert (
            run_cli("features", vocaps.SAMPLE, "--set", "melspec_f0", "--out", tmp_path / f"f.{suffix}").returncode == 0
        )
    table = np.genfromtxt(tmp_path / "f.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["f0"], np.load(tmp_path / "f.npy")[260], rtol=1e-6)
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")


def test_the_anova_table_finds_that_pitch_separates_a_high_voice_from_a_low_one(toy_corpus):
    table = {
        one["feature"]: one
        for one in csv.DictReader(run_cli("features", toy_corpus, "--set", "melspec_f0").stdout.splitlines())
    }
    assert float(table["f0"]["anova_p"]) < 1e-6 > float(table["f0"]["p buồn vs vui vẻ"])
    assert table["f0_zscore"]["anova_p"] == ""


def test_augment_writes_each_copy(tmp_path):
    run_cli("augment", vocaps.SAMPLE, "--out", tmp_path, "--sex", "male")
    names = sorted(path.name.removeprefix("synthetic-sample.") for path in tmp_path.iterdir())
    assert names == ["formants1.1-noisy.wav", "formants1.1.wav", "noisy.wav"]
    assert len(audio.read(tmp_path / "synthetic-sample.noisy.wav")) == len(voice())


def test_a_looped_image_keeps_the_tempo_and_repeats_the_clip():
    clip = np.concatenate([vowel(120)[:8000], vowel(200)[:8000]])
    features = extract((clip, 16_000), FeatureSettings("melspec_f0", loop_seconds=4))
    f0 = row(features, "f0").reshape(4, 67)
    np.testing.assert_allclose(f0, np.broadcast_to(f0[0], f0.shape), rtol=1e-3)
    assert [f0[0, 16], f0[0, 50]] == pytest.approx([120, 200], rel=0.02)
    assert features.times[1] - features.times[0] == pytest.approx(4 / 268)


def test_a_clip_longer_than_the_loop_is_stretched_and_not_cut():
    clip = np.tile(vowel(), 5), 16_000
    looped, stretched = (extract(clip, FeatureSettings("melspec", loop_seconds=seconds)) for seconds in (4, 0))
    np.testing.assert_array_equal(looped.values, stretched.values)


def test_routing_over_a_looped_image_is_told_in_the_clips_own_time():
    settings, quarters = FeatureSettings("melspec", loop_seconds=4), np.eye(4)
    np.testing.assert_allclose(in_clip_order(quarters, 64_000, settings), quarters, atol=0.02)
    halves = [[0.5, 0, 0.5, 0]] * 2 + [[0, 0.5, 0, 0.5]] * 2
    np.testing.assert_allclose(in_clip_order(quarters, 32_000, settings), halves, atol=0.04)


def test_a_long_recordings_features_are_those_of_analysing_all_of_it(monkeypatch):
    source = np.resize(audio.read(vocaps.SAMPLE), 16_000 * 50 + 77), 16_000
    whole = extract(source)
    monkeypatch.setattr("vocaps.features.image._EXCERPT_STEPS", 8)
    excerpted = extract(source)
    assert not np.array_equal(excerpted.values, whole.values)
    for name in ("f0", "f0_slope", "intensity", "formant_2", "lpc_1"):
        close = np.isclose(row(excerpted, name), row(whole, name), rtol=0.02, atol=0.02)
        assert close.mean() > 0.85, name


def test_a_long_recordings_voice_is_changed_throughout_and_keeps_its_length(monkeypatch):
    monkeypatch.setattr("vocaps.augment.paper._PIECE_SAMPLES", 24_000)
    long = np.tile(np.concatenate([vowel(), silence(0.2)]), 3)
    changed = change_voice(long, 1.1, 0)
    assert len(changed) == len(long)
    settings = FeatureSettings(formant_ceiling=5500 * 1.1)
    for third in changed.reshape(3, -1)[:, :16_000]:
        assert np.median(row(extract((third, 16_000), settings), "formant_2")) == pytest.approx(1540, rel=0.05)
