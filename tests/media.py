"""Building media files with PyAV, and finding the beeps in them again."""

import io
from fractions import Fraction

import av
import numpy as np

from vocaps import audio

LENGTH = 12
BEEPS = [1, 5, 9]


def beeps(rate=16_000, seconds=LENGTH, at=BEEPS):
    """Half-second beeps over a faint hiss, which keeps a codec's bit rate even."""
    samples = np.random.default_rng(0).normal(0, 0.01, round(seconds * rate)).astype(np.float32)
    for start in at:
        samples[round(start * rate) :][: rate // 2] += 0.5 * np.sin(np.arange(rate // 2) * 2 * np.pi * 440 / rate)
    return samples


def build(
    container, codec, rate=16_000, *, samples=None, layout="mono", retime=None, video=0, options=None, **codec_options
):
    """A file's bytes. `retime` maps each packet's seconds to others, or to None to leave it out."""
    file = io.BytesIO()
    with av.open(file, "w", container, container_options=options or {}) as output:
        pictures = _pictures(output, video) if video else []
        stream = output.add_stream(codec, rate, codec_options, layout=layout)
        packets = []
        for packet in encoded(stream, beeps(rate) if samples is None else samples):
            time = float(packet.pts * packet.time_base)
            if (time := retime(time) if retime else time) is not None:
                packet.pts = packet.dts = round(time / float(packet.time_base))
                packets.append(packet)
        output.mux(sorted(pictures + packets, key=lambda packet: float(packet.dts * packet.time_base)))
    return file.getvalue()


def encoded(stream, samples):
    rate = stream.codec_context.sample_rate
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
    if stream.codec_context.name.startswith("pcm"):
        frames = av.AudioResampler(frame_size=320).resample(frame)
        return [packet for frame in frames for packet in stream.encode(frame)]
    return stream.encode(frame) + stream.encode(None)


def _pictures(output, seconds):
    stream = output.add_stream("mpeg4", 2, width=16, height=16)
    picture, packets = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8)), []
    for index in range(2 * seconds):
        picture.pts = index
        packets += stream.encode(picture)
    return packets + stream.encode(None)


def zeroed(content, start, stop):
    """The same bytes with the part between two shares of them overwritten."""
    start, stop = round(start * len(content)), round(stop * len(content))
    return content[:start] + bytes(stop - start) + content[stop:]


def heard(source):
    """When each beep starts, and the recording that was read."""
    recording = audio.Recording(source)
    loud = np.concatenate([start + np.flatnonzero(np.abs(samples[0]) > 0.3) for start, samples in recording])
    groups = np.split(loud, np.flatnonzero(np.diff(loud) > 4000) + 1)
    return [group[0] / audio.SAMPLE_RATE for group in groups if len(group) > 1000], recording
