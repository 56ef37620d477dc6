"""The channel figures of docs/timelines.md: how often a two-channel recording is kept apart under default settings.

python benchmarks/channels.py CORPORA [--calls calls-check] [--simulations 20] [--seed 0]
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import row
from crosstalk import Condition, conversation, leaked, speakers_of

import vocaps
from vocaps import audio


def simulate_call(
    condition: Condition, voices: np.ndarray, rooms: list[Path], random: np.random.Generator
) -> np.ndarray:
    voices = voices * [[1], [10 ** (condition.second_speaker_db / 20)]]
    if condition.leak_db:
        voices = voices + [leaked(voice, condition, rooms, random) for voice in voices[::-1]]
    return voices + random.normal(0, 0.05 * 10 ** (condition.noise_db / 20), voices.shape)


def simulate_room(
    difference_db: float, gain_db: float, voices: np.ndarray, rooms: list[Path], random: np.random.Generator
) -> np.ndarray:
    """Each voice reaches the further microphone `difference_db` weaker. The second channel has `gain_db` more gain."""
    room = [rooms[random.integers(len(rooms))]]
    near = [leaked(voice, Condition(0, (0, 0), path="room"), room, random) for voice in voices]
    far = [leaked(voice, Condition(-difference_db, (0, 3), path="room"), room, random) for voice in voices]
    channels = np.array([near[0] + far[1], far[0] + near[1]]) + random.normal(0, 0.0005, voices.shape)
    return channels * [[1], [10 ** (gain_db / 20)]]


SIMULATIONS: dict[str, Callable[..., np.ndarray]] = {
    "call": partial(simulate_call, Condition(None)),
    "call, one side at -25 dB": partial(simulate_call, Condition(None, second_speaker_db=-25)),
    "call, noise at -10 dB": partial(simulate_call, Condition(None, noise_db=-10)),
    "call, leak at -15 dB": partial(simulate_call, Condition(-15)),
    "call, leak at -20 dB through a room": partial(simulate_call, Condition(-20, path="room")),
    "call, line echo at -20 dB": partial(simulate_call, Condition(-20, (100, 250), path="telephone")),
    "room, 3 dB between microphones": partial(simulate_room, 3, 0),
    "room, 9 dB between microphones": partial(simulate_room, 9, 0),
    "room, 6 dB, and unequal gain of 15 dB": partial(simulate_room, 6, -15),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--calls", default="calls-check")
    parser.add_argument("--simulations", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    model = vocaps.load()

    def print_counts(name: str, timelines: list[vocaps.Timeline]) -> None:
        apart_count = sum(timeline[0].channel is not None for timeline in timelines)
        two_speaker_count = sum(len({segment.speaker for segment in timeline}) == 2 for timeline in timelines)
        row(name, str(len(timelines)), str(apart_count), str(two_speaker_count))

    row("recordings", "count", "kept apart", "exactly two speakers")
    row(*["---"] * 4)
    calls = list(audio.find_media([arguments.corpora / arguments.calls]))
    print_counts(arguments.calls, [model.timeline(call) for call in calls])
    print_counts(f"{arguments.calls}, mixed", [model.timeline(call, per_channel=False) for call in calls])
    speakers = speakers_of(arguments.corpora)
    rooms = sorted((arguments.corpora / "rooms").glob("*.flac"))
    for name, simulate in SIMULATIONS.items():
        random = np.random.default_rng(arguments.seed)
        recordings = (simulate(conversation(speakers, 2, random), rooms, random) for _ in range(arguments.simulations))
        print_counts(name, [model.timeline((samples, audio.SAMPLE_RATE)) for samples in recordings])


if __name__ == "__main__":
    main()
