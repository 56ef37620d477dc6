"""Byte streams that are not PCM of the declared format are rejected, and valid PCM is not."""

import numpy as np
import pytest
from commands import command
from helpers import silence, voice
from media import build

from vocaps import AudioError
from vocaps.audio.pcm import PcmReader

SPEECH = voice()
TIMES = np.arange(32_000) / 16_000
NOISE = np.random.default_rng(0).bytes(64_000)


def encode_s16le(samples):
    return (np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()


def read_chunks(content, chunk_size, sample_format="s16le"):
    reader = PcmReader(sample_format)
    chunks = (content[offset : offset + chunk_size] for offset in range(0, len(content), chunk_size))
    return b"".join(reader.read(chunk).tobytes() for chunk in chunks)


@pytest.mark.parametrize(
    ("container", "codec", "rate", "expected_name"),
    [
        ("webm", "libopus", 48_000, "WebM"),
        ("ogg", "libopus", 48_000, "Ogg"),
        ("wav", "pcm_s16le", 16_000, "WAV"),
        ("aiff", "pcm_s16be", 16_000, "AIFF"),
        ("flac", "flac", 16_000, "FLAC"),
        ("ipod", "aac", 16_000, "MP4"),
        ("mp3", "mp3", 16_000, "ID3"),
        ("mp2", "mp2", 48_000, "MP2"),
        ("adts", "aac", 16_000, "ADTS"),
        ("latm", "aac", 16_000, "LOAS"),
        ("ac3", "ac3", 48_000, "AC-3"),
        ("mpegts", "aac", 16_000, "MPEG-TS"),
        ("flv", "aac", 16_000, "FLV"),
    ],
)
def test_container_is_rejected_at_any_chunk_size(container, codec, rate, expected_name):
    content = build(container, codec, rate, samples=SPEECH)
    for chunk_size in (1, 7, len(content)):
        with pytest.raises(AudioError, match=f"{expected_name}.* container"):
            read_chunks(content, chunk_size)


def test_amr_is_rejected():
    with pytest.raises(AudioError, match="AMR"):
        read_chunks(b"#!AMR\n" + NOISE, 2)


@pytest.mark.parametrize("rate", [8000, 22_050, 44_100])
def test_mp3_without_id3_tag_is_rejected(rate):
    content = build("mp3", "mp3", rate, samples=SPEECH, options={"id3v2_version": "0"})
    with pytest.raises(AudioError, match="is MP3, a container"):
        read_chunks(content, 5)


@pytest.mark.parametrize(("container", "codec"), [("mp3", "mp3"), ("adts", "aac"), ("ogg", "libopus")])
def test_compressed_stream_joined_midway_is_rejected(container, codec):
    with pytest.raises(AudioError, match="compressed"):
        read_chunks(build(container, codec)[1001:], 3200)


@pytest.mark.parametrize("chunk_size", [1, 4096])
def test_container_declared_as_f32le_is_rejected(chunk_size):
    with pytest.raises(AudioError, match="container"):
        read_chunks(build("wav", "pcm_f32le", samples=SPEECH), chunk_size, "f32le")


@pytest.mark.parametrize(
    ("codec", "container", "expected_name"),
    [
        ("pcm_f32le", "f32le", "f32le"),
        ("pcm_f64le", "f64le", "f64le"),
        ("pcm_s16be", "s16be", "s16be"),
        ("pcm_s24le", "s24le", "s24le"),
        ("pcm_s32le", "s32le", "s32le"),
        ("pcm_u8", "u8", "u8"),
        ("pcm_mulaw", "mulaw", "G.711"),
        ("pcm_alaw", "alaw", "G.711"),
    ],
)
def test_other_sample_format_is_rejected_after_leading_silence(codec, container, expected_name):
    content = build(container, codec, samples=np.append(silence(15), SPEECH))
    with pytest.raises(AudioError, match=f"appears to be .*{expected_name}"):
        read_chunks(content, 3201)


@pytest.mark.parametrize("content", [encode_s16le(SPEECH), (SPEECH * 32768).tobytes()], ids=["s16le", "unscaled"])
def test_out_of_range_f32le_is_rejected(content):
    with pytest.raises(AudioError, match="f32le PCM must hold samples from -1 to 1"):
        read_chunks(content, 3200, "f32le")


VALID_STREAMS = {
    "samples of -1": b"\xff" * 40_000 + encode_s16le(SPEECH),
    "an MP3 frame header": b"\xff\xfb\x90\x00" + encode_s16le(SPEECH),
    "an ADTS frame header": b"\xff\xf1\x50\x80\x10\x1f" + encode_s16le(SPEECH),
    "an AC-3 sync word": b"\x0b\x77" + bytes(9000),
    "a constant MPEG-TS sync byte": b"\x47" * 40_000,
    "clipped speech": encode_s16le(SPEECH * 100),
    "speech widened from 8 bits": encode_s16le(np.round(np.clip(SPEECH * 10, -1, 1) * 127) / 128),
    "a full-scale tone": encode_s16le(np.sin(2 * np.pi * 4000 * TIMES)),
    "a square wave": encode_s16le(np.sign(np.sin(2 * np.pi * 3000 * TIMES)) / 2),
    "full-scale noise": NOISE,
}


@pytest.mark.parametrize("name", VALID_STREAMS)
def test_valid_pcm_is_read_unchanged(name):
    assert read_chunks(VALID_STREAMS[name], 333) == VALID_STREAMS[name]


def test_feed_keeps_rejecting_a_container(model):
    stream = model.stream()
    for chunk in (b"OggS\0\x02", bytes(3200)):
        with pytest.raises(AudioError, match="Ogg"):
            stream.feed(chunk)


def test_listen_rejects_a_container():
    result = command("listen", "-", "--format", "jsonl", stdin=build("webm", "libopus", 48_000, samples=SPEECH))
    assert result.status == 1
    assert "WebM" in result.stderr
    assert result.stdout == ""
