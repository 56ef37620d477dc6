"""Times are those that a player shows, and audio that is lost is named."""

import io
import re
import struct

import av
import numpy as np
import pytest
from helpers import voice
from media import BEEPS, LENGTH, beeps, build, encoded, heard, zeroed

from vocaps import AudioError, audio
from vocaps.audio.encode import encode
from vocaps.corpus import load_corpus
from vocaps.errors import TooLongError

KINDS = {
    "wav": ("wav", "pcm_s16le"),
    "flac": ("flac", "flac"),
    "mp3": ("mp3", "libmp3lame", 32_000),
    "adts": ("adts", "aac", 32_000),
    "ac3": ("ac3", "ac3", 32_000),
    "m4a": ("ipod", "aac", 32_000),
    "opus": ("ogg", "libopus"),
    "webm": ("webm", "libopus"),
    "mka": ("matroska", "pcm_s16le"),
    "ts": ("mpegts", "mp2", 32_000),
    "wma": ("asf", "wmav2", 32_000),
    "aiff": ("aiff", "pcm_s16be"),
}
FAST = {"aac": {"aac_coder": "fast"}, "libopus": {"compression_level": "0"}, "wmav2": {"b": "64000"}}


def make(kind, **options):
    options["options"] = {"cluster_time_limit": "1000"} if kind in ("webm", "mka") else None
    return build(*KINDS[kind], **FAST.get(KINDS[kind][1], {}), **options)


@pytest.fixture(scope="module")
def clean():
    return {kind: make(kind) for kind in KINDS}


def near(times, tolerance=0.1):
    return pytest.approx(times, abs=tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_a_clean_file_gives_the_decoders_samples_and_no_warning(clean, kind):
    with av.open(io.BytesIO(clean[kind])) as container:
        frames = list(container.decode(audio=0))
    plain = np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate
    np.testing.assert_array_equal(audio.read(clean[kind]), audio.read(plain))
    times, recording = heard(clean[kind])
    assert (times, recording.warnings) == (near(BEEPS), [])


def test_the_awkward_files_get_no_warning(shared):
    files = [*(shared / "awkward/same").iterdir(), *(shared / "awkward/empty").iterdir()]
    assert {file.name: heard(file)[1].warnings for file in files} == {file.name: [] for file in files}


@pytest.mark.parametrize("container", ["mp4", "matroska", "mpegts"])
@pytest.mark.parametrize("offset", [0.6, 5])
def test_sound_that_starts_after_the_picture_keeps_its_offset(container, offset):
    times, recording = heard(build(container, "mp2", 32_000, video=18, retime=lambda time: time + offset))
    assert (times, recording.warnings) == (near([beep + offset for beep in BEEPS]), [])


def test_an_edit_list_hides_what_it_cuts():
    assert heard(make("m4a", retime=lambda time: time - 3))[0] == near([2, 6], 0.02)


@pytest.mark.parametrize("start", [600, 2**33 / 90_000 - 4])
def test_a_transport_stream_counts_from_its_start_even_as_its_clock_wraps(start):
    times, recording = heard(make("ts", retime=lambda time: time + start))
    assert (times, recording.warnings) == (near(BEEPS), [])


@pytest.mark.parametrize("kind", ["webm", "mka", "m4a"])
def test_gaps_in_the_timestamps_are_kept_without_a_warning(kind):
    times, recording = heard(make(kind, retime=lambda time: None if 2 < time < 4.8 or 7 < time < 7.4 else time))
    assert (times, recording.seconds, recording.warnings) == (near(BEEPS, 0.03), near(LENGTH), [])


def test_many_lost_packets_do_not_add_up_to_a_drift():
    times, _ = heard(make("mka", retime=lambda time: None if round(time * 50) % 8 == 7 else time))
    assert times == near(BEEPS, 0.06)


def test_silence_that_opus_leaves_out_keeps_its_time():
    def sparse(time):
        return time if 0.9 < time % 4 < 1.6 or round(time * 50) % 20 == 0 else None

    assert heard(make("webm", retime=sparse))[0] == near(BEEPS, 0.03)


def test_amr_silence_frames_keep_their_time():
    # PyAV has no AMR encoder, but any bits in a speech frame decode to some sound.
    speech = (b"\x3c" + np.random.default_rng(0).bytes(31)) * 50
    noise_level, no_data = b"\x44" + bytes(5), b"\x7c"
    content = b"#!AMR\n" + noise_level + no_data * 199 + (speech + no_data * 200) * 2
    levels, recording = audio.read(content).reshape(14, 16_000).std(axis=1), heard(content)[1]
    assert (sorted(levels.argsort()[-2:]), recording.warnings) == ([4, 9], [])


def test_jitter_changes_no_sample(clean):
    random, latest = np.random.default_rng(0), [0.0]

    def stamped_on_arrival(time):
        stall = 6.4 if 6 < time < 6.4 else 0
        latest[0] = max(latest[0] + 0.001, time + random.uniform(0, 0.06), stall)
        return latest[0]

    np.testing.assert_array_equal(audio.read(make("mka", retime=stamped_on_arrival)), audio.read(clean["mka"]))


@pytest.mark.parametrize("speed", [0.995, 1.005])
def test_a_sound_card_that_drifts_from_the_timestamps_follows_them(speed):
    content = make("mka", samples=beeps(16_000, 120, [1, 118]), retime=lambda time: time * speed)
    times, recording = heard(content)
    assert (times, recording.warnings) == (near([1, 118 * speed], 0.13), [])


@pytest.fixture(scope="module")
def hours_apart():
    return make("webm", retime=lambda time: time + 36_000 * (time > 3))


def test_a_gap_of_hours_is_jumped_over(hours_apart):
    times, recording = heard(hours_apart)
    assert times == near([1, 36_005, 36_009])
    assert recording.seconds == near(36_000 + LENGTH)
    assert sum(block.samples.shape[1] for block in recording) / 16_000 == near(LENGTH)


def test_a_gap_of_hours_is_never_filled_in_memory(hours_apart):
    with pytest.raises(TooLongError, match="hours of gaps"):
        audio.read(hours_apart)
    with pytest.raises(TooLongError, match="limit of 60 s"):
        list(audio.Recording(hours_apart, max_seconds=60))


def test_spans_in_and_across_a_gap_have_their_full_length(hours_apart):
    wanted = [(0, 10), (100, 101), (36_000, 36_006), (40_000, 40_001)]
    spans = dict(audio.read_spans(audio.Recording(hours_apart), wanted))
    assert {index: len(samples) / 16_000 for index, samples in spans.items()} == {0: 10, 1: 1, 2: 6}
    assert [heard((spans[index], 16_000))[0] for index in (0, 2)] == [near([1]), near([5])]
    assert not spans[1].any()


def test_a_timeline_gives_the_times_after_a_gap(model):
    samples = np.concatenate([voice(), np.zeros(16_000, np.float32), voice()])
    pause = len(voice()) / 16_000 + 0.5
    together = model.timeline(make("mka", samples=samples)).phrases()
    apart = model.timeline(make("mka", samples=samples, retime=lambda time: time + 7200 * (time > pause))).phrases()
    assert [apart[0].start, apart[-1].end] == near([together[0].start, together[-1].end + 7200])


@pytest.mark.parametrize("kind", ["mp3", "adts", "ac3", "m4a", "opus", "webm", "mka", "ts", "flac", "wma"])
def test_damage_keeps_later_times_and_is_named(clean, kind):
    times, recording = heard(zeroed(clean[kind], 0.3, 0.55))
    assert [times[0], times[-1]] == near([1, 9], 0.25 if kind == "adts" else 0.1)
    start, end = map(float, re.search(r"damaged or lost, at ([\d.]+) to ([\d.]+) s", recording.warnings[0]).groups())
    assert start < 5 < 5.5 < end


def test_damage_to_an_mp3_of_varying_bit_rate_is_measured_by_its_frame_count():
    samples = beeps(32_000)
    samples[: 3 * 32_000] *= np.abs(samples[: 3 * 32_000]) > 0.1
    content = build("mp3", "libmp3lame", 32_000, samples=samples, flags="+qscale", global_quality="472")
    assert heard(zeroed(content, 0.3, 0.55))[0][-1] == near(9)


@pytest.mark.parametrize("kind", ["mp3", "opus", "mka"])
def test_damage_to_the_opening_keeps_later_times(clean, kind):
    times, recording = heard(zeroed(clean[kind], 0.03 if kind == "mka" else 0.01, 0.3))
    assert times[-1] == near(9)
    assert "damaged" in recording.warnings[0]


def test_an_ogg_is_read_past_damage_longer_than_a_page():
    content = build("ogg", "flac", samples=beeps(16_000, 40, [1, 38]))
    assert len(content) > 400_000
    assert heard(zeroed(content, 0.25, 0.75))[0] == near([1, 38])


@pytest.mark.parametrize("kind", ["mp3", "adts", "opus", "webm", "ts", "flac", "wma"])
def test_a_zeroed_end_is_named(clean, kind):
    times, recording = heard(zeroed(clean[kind], 0.7, 1))
    assert times == near([1, 5])
    assert "damaged" in recording.warnings[0]


@pytest.mark.parametrize("kind", ["wav", "aiff", "mp3", "flac", "webm"])
def test_a_cut_off_file_says_how_long_it_should_be(clean, kind):
    times, recording = heard(clean[kind][: len(clean[kind]) * 2 // 3 | 1])
    assert times == near([1, 5])
    assert float(re.search(r"cut off.*declares ([\d.]+) s", recording.warnings[0])[1]) == near(LENGTH, 0.3)


def test_a_wav_cut_in_the_middle_of_a_sample_loses_only_that_sample():
    assert len(audio.read(make("wav", layout="stereo")[:-1])) == LENGTH * 16_000 - 1


def test_warnings_stay_few_and_short_however_much_is_damaged():
    content = bytearray(make("m4a", samples=beeps(32_000, 30)))
    for start in range(2000, len(content) * 9 // 10, len(content) // 15):
        content[start : start + 1000] = bytes(1000)
    (warning,) = heard(content)[1].warnings
    assert re.search(r"and \d+ more$", warning)
    assert len(warning) < 120


def test_read_logs_what_was_lost(clean, tmp_path, caplog):
    (tmp_path / "a.webm").write_bytes(zeroed(clean["webm"], 0.3, 0.55))
    assert len(audio.read(tmp_path / "a.webm")) / 16_000 == near(LENGTH)
    assert re.search(r"a\.webm: .* damaged or lost", caplog.text)


STALE = {
    "wav": ("wav", "pcm_s16le", {}, b"data", 4, "<I"),
    "rf64": ("wav", "pcm_s16le", {"rf64": "always"}, b"ds64", 16, "<Q"),
    "w64": ("w64", "pcm_s16le", {}, b"data", 16, "<Q"),
    "aiff": ("aiff", "pcm_s16be", {}, b"SSND", 4, ">I"),
    "caf": ("caf", "pcm_s16be", {}, b"data", 4, ">Q"),
    "au": ("au", "pcm_s16be", {}, b".snd", 8, ">I"),
}


@pytest.mark.parametrize("kind", STALE)
@pytest.mark.parametrize("declared", [0, 64_000])
def test_a_stale_length_in_the_header_hides_no_audio(kind, declared):
    container, codec, options, chunk, offset, field = STALE[kind]
    content = bytearray(build(container, codec, options=options))
    struct.pack_into(field, content, content.index(chunk) + offset, declared)
    times, recording = heard(content)
    assert (times, recording.seconds) == (near(BEEPS, 0.01), near(LENGTH, 0.01))
    assert [("only 2.0 s" in warning) for warning in recording.warnings] == [True] * bool(declared)


def _ape_tag(picture):
    item = struct.pack("<II", len(picture), 2) + b"Cover\0" + picture
    header, footer = (struct.pack("<8sIIII8x", b"APETAGEX", 2000, len(item) + 32, 1, flags << 29) for flags in (5, 4))
    return header + item + footer


PICTURE = np.random.default_rng(0).bytes(50_000)


@pytest.mark.parametrize(
    ("kind", "tail"),
    [
        ("wav", b"_PMX" + struct.pack("<I", len(PICTURE)) + PICTURE),
        ("wav", b"LIST" + struct.pack("<I", 1 << 20) + PICTURE),
        ("wav", bytes(50_000)),
        ("mp3", _ape_tag(PICTURE) + b"TAG" + bytes(125)),
        ("opus", bytes(5000)),
    ],
    ids=["chunk", "cut-off chunk", "padding", "tags", "ogg padding"],
)
def test_metadata_after_the_audio_is_neither_audio_nor_damage(clean, kind, tail):
    recording = heard(clean[kind] + tail)[1]
    assert (recording.seconds, recording.warnings) == (heard(clean[kind])[1].seconds, [])


@pytest.mark.parametrize(
    ("kind", "other"),
    [
        ("opus", ("ogg", "libopus", 8000)),
        ("opus", ("ogg", "flac", 22_050)),
        ("webm", ("webm", "libopus", 48_000)),
        ("mp3", ("mp3", "libmp3lame", 22_050)),
        ("adts", ("adts", "aac", 16_000)),
        ("wav", ("wav", "pcm_s24le", 8000)),
        ("flac", ("flac", "flac", 8000)),
        ("m4a", ("ipod", "aac", 16_000)),
    ],
)
def test_joined_files_are_all_read_whatever_their_rates_and_channels(clean, kind, other):
    middle = build(*other, samples=beeps(other[2], 2, [1]), layout="stereo")
    times, recording = heard(clean[kind] + middle + clean[kind])
    assert (times, recording.warnings) == (near([1, 5, 9, 13, 15, 19, 23], 0.25), [])


def test_a_joined_part_that_cannot_be_read_is_named(clean):
    times, recording = heard(clean["webm"] + clean["webm"][:60] + b"\x1f\x43\xb6\x75" + clean["webm"])
    assert times == near([1, 5, 9, 13, 17, 21])
    assert "joined on at 12.0 s was left out" in recording.warnings[0]


def test_a_file_of_countless_empty_parts_is_refused():
    with pytest.raises(AudioError, match="next to no audio"):
        audio.read(encode(np.zeros(2)) * 10_000)


@pytest.mark.parametrize("first_start", [0, 600])
def test_time_runs_on_where_the_timestamps_jump_back(clean, first_start):
    times, recording = heard(make("ts", retime=lambda time: time + first_start) + clean["ts"])
    assert times == near([1, 5, 9, 13, 17, 21])
    assert "jump back at 12.0 s" in recording.warnings[0]


@pytest.fixture(scope="module")
def two_tracks():
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as output:
        streams = [output.add_stream("flac", 16_000, layout="mono") for _ in range(2)]
        streams[1].disposition = av.stream.Disposition.default.value
        for stream, at in zip(streams, (1, 2), strict=True):
            output.mux(encoded(stream, beeps(16_000, 3, [at])))
    return file.getvalue()


def test_the_default_track_is_read_and_the_other_is_named(two_tracks):
    times, recording = heard(two_tracks)
    assert times == near([2])
    assert recording.warnings == ["only audio track 1 of 2 was read: for another, give --track 0"]


def test_another_track_can_be_chosen(two_tracks):
    assert heard(audio.Input(two_tracks, track=0))[0] == near([1])
    with pytest.raises(AudioError, match="no audio track 2: the file has 2"):
        audio.read(audio.Input(two_tracks, track=2))


def test_a_corpus_clip_across_a_gap_keeps_its_length_and_times(hours_apart, tmp_path):
    (tmp_path / "a.webm").write_bytes(hours_apart)
    (tmp_path / "labels.csv").write_text("file,emotion,start,end\na.webm,anger,0,10\na.webm,joy,36000,36006\n")
    clips = load_corpus(tmp_path / "labels.csv").clips
    assert [(clip.duration, heard((clip.read(), 16_000))[0]) for clip in clips] == [(10, near([1])), (6, near([5]))]
