"""The crosstalk figures of docs/timelines.md, on calls made of two people's clips with a leak added.

python benchmarks/crosstalk.py CORPORA [--calls 10] [--seed 0]
"""

import argparse
import io
import time
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from vocaps import audio
from vocaps.audio import SAMPLE_RATE
from vocaps.audio.crosstalk import remove_crosstalk
from vocaps.inference.vad import VoiceActivityDetector

SECONDS = 30
SPEAKER_FIELDS = {"emodb": slice(0, 2), "ravdess": slice(18, 20), "crema-d": slice(0, 4)}


class Condition(NamedTuple):
    leak_db: float | None
    delay_ms: tuple[float, float] = (0, 40)
    second_speaker_db: float = 0
    path: str = "direct"
    codec: tuple[str, str, int] | None = None
    channels: int = 2
    noise_db: float = -60


CONDITIONS = {
    "no leak": Condition(None),
    "no leak, one speaker at -30 dB": Condition(None, second_speaker_db=-30),
    "-20 dB": Condition(-20),
    "-40 dB": Condition(-40),
    "-30 dB, noise at -35 dB": Condition(-30, noise_db=-35),
    "-20 dB, one speaker at -30 dB": Condition(-20, second_speaker_db=-30),
    "-25 dB line echo": Condition(-25, (100, 250), path="telephone"),
    "-20 dB through a room": Condition(-20, path="room"),
    "-25 dB through a room, one speaker at -25 dB": Condition(-25, second_speaker_db=-25, path="room"),
    "-30 dB, Opus at 32 kbit/s": Condition(-30, codec=("ogg", "libopus", 32_000)),
    "-30 dB, MP3 at 32 kbit/s": Condition(-30, codec=("mp3", "libmp3lame", 32_000)),
    "-40 dB, AAC at 48 kbit/s": Condition(-40, codec=("ipod", "aac", 48_000)),
    "-25 dB, four channels": Condition(-25, channels=4),
}


def speakers_of(corpora: Path) -> list[list[str]]:
    speakers: dict[tuple[str, str], list[str]] = {}
    for corpus, field in SPEAKER_FIELDS.items():
        for file in audio.find_media([corpora / corpus]):
            speakers.setdefault((corpus, Path(file).name[field]), []).append(file)
    return list(speakers.values())[:: len(speakers) // 40]


def conversation(speakers: list[list[str]], count: int, random: np.random.Generator) -> np.ndarray:
    """People who take turns at an equal level, and often start before the last has finished."""
    chosen = [speakers[at] for at in random.choice(len(speakers), count, replace=False)]
    voices, at, turn = np.zeros((count, (SECONDS + 10) * SAMPLE_RATE), np.float32), 0, 0
    while at < SECONDS * SAMPLE_RATE:
        clip = audio.read(str(random.choice(chosen[turn % count])))
        voices[turn % count, at : at + len(clip)] += 0.05 * clip / clip.std()
        at, turn = at + round(len(clip) * random.uniform(0.3, 1.4)), turn + 1
    return voices[:, : SECONDS * SAMPLE_RATE]


def leaked(voice: np.ndarray, condition: Condition, rooms: list[Path], random: np.random.Generator) -> np.ndarray:
    size = 2**20
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    response = np.exp(-2j * np.pi * hertz * random.uniform(*condition.delay_ms) / 1000)
    if condition.path == "room":
        response *= np.fft.rfft(audio.read(rooms[random.integers(len(rooms))]), size)
    if condition.path == "telephone":
        response *= (1j * hertz / (300 + 1j * hertz)) ** 4 / (1 + 1j * hertz / 3400) ** 8
    leak = np.fft.irfft(np.fft.rfft(voice.astype(float), size) * response)[: len(voice)]
    return leak * 10 ** (condition.leak_db / 20) * voice.std() / leak.std()


def through_codec(samples: np.ndarray, container: str, codec: str, bit_rate: int) -> np.ndarray:
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    with av.open(buffer := io.BytesIO(), "w", container) as output:
        stream = output.add_stream(codec, SAMPLE_RATE, layout="stereo", bit_rate=bit_rate)
        output.mux(stream.encode(frame) + stream.encode(None))
    with av.open(io.BytesIO(buffer.getvalue())) as source:
        resampler = av.AudioResampler("fltp", "stereo", SAMPLE_RATE)
        frames = [part for frame in [*source.decode(audio=0), None] for part in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray() for frame in frames], axis=1)[:, : samples.shape[1]]


def speech(samples: np.ndarray, margin: float = 0) -> np.ndarray:
    """Whether each channel holds speech in each 10 ms."""
    found = np.zeros((len(samples), SECONDS * 100), bool)
    for row, channel in zip(found, samples, strict=True):
        for utterance in VoiceActivityDetector().finish(channel):
            row[max(round(100 * (utterance.start - margin)), 0) : round(100 * (utterance.end + margin))] = True
    return found


def measure(condition: Condition, corpora: Path, speakers: list[list[str]], calls: int, seed: int) -> str:
    random, rooms = np.random.default_rng(seed), sorted((corpora / "rooms").glob("*.flac"))
    shares: dict[str, list[np.ndarray]] = {"before": [], "after": [], "alone": [], "overlap": []}
    changed = cpu = 0.0
    for _ in range(calls):
        voices = conversation(speakers, condition.channels, random)
        voices[1] *= 10 ** (condition.second_speaker_db / 20)
        clean = voices + random.normal(0, 0.05 * 10 ** (condition.noise_db / 20), voices.shape).astype(np.float32)
        call = clean.copy()
        for target, source in np.argwhere(~np.eye(len(call), dtype=bool)) if condition.leak_db else ():
            call[target] += leaked(voices[source], condition, rooms, random)
        if condition.codec:
            call = through_codec(call, *condition.codec)
        began = time.process_time()
        cleaned = np.concatenate([samples for _, samples in remove_crosstalk([(0, call)])], axis=1)
        cpu += time.process_time() - began
        changed += not np.array_equal(call, cleaned)
        own, found = speech(clean), speech(cleaned)
        others = own.sum(axis=0) > own
        only_others = others & ~speech(clean, margin=0.2)
        shares["before"].append(speech(call)[only_others])
        shares["after"].append(found[only_others])
        shares["alone"].append(found[own & ~others])
        shares["overlap"].append(found[own & others])
    percents = " | ".join(f"{np.concatenate(share).mean():.1%}" for share in shares.values())
    return f"{percents} | {changed:.0f} of {calls} | {1000 * cpu / calls / SECONDS:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--calls", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    speakers = speakers_of(arguments.corpora)
    print("| leak | taken for speech before | after | own speech kept | in overlap | calls changed | ms per s |")
    print("| --- " * 7 + "|")
    for name, condition in CONDITIONS.items():
        print(f"| {name} | {measure(condition, arguments.corpora, speakers, arguments.calls, arguments.seed)} |")


if __name__ == "__main__":
    main()
