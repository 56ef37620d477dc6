"""Finding the speech in a stream of samples, and cutting it into utterances that a network can take."""

import copy
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import onnxruntime as ort

from vocaps.audio import SAMPLE_RATE
from vocaps.inference.runtime import WEIGHTS, open_session

STEP = 640
"""Samples per decision of the detector: 40 ms."""
STEP_SECONDS = STEP / SAMPLE_RATE
CONTEXT_STEPS = 24
"""How far the detector looks on each side of a step."""

_FRAMES_PER_STEP = 2
_MAYBE_SPEECH, _SURELY_SPEECH = 0.4, 0.95
_MIN_SURE_STEPS = 3
MARGIN_STEPS = 2
_SHORT_PAUSE_STEPS = 6
# Unbroken speech is cut at its quietest moment in this range, so each network input stays short.
_CUT_FROM_STEPS, _CUT_TO_STEPS, _MAX_STEPS = 62, 125, 150
# Each run of the detector pays for its context again, so a file reaches it in large pieces.
_MIN_NEW_STEPS, _MIN_NEW_STEPS_LIVE = 300, 11

MAX_UTTERANCE_SAMPLES = (_MAX_STEPS + 2 * MARGIN_STEPS) * STEP


@dataclass(frozen=True, slots=True)
class Utterance:
    """Speech from `start` to `end` seconds. `samples` may reach further, and begins at `offset`."""

    start: float
    end: float
    samples: np.ndarray
    offset: float
    speech: np.ndarray | None = None
    """The detector's probability for each step of `samples` between the margins, if it can be cut at pauses."""

    @property
    def duration(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    def between_pauses(self) -> list[Utterance]:
        """The parts that a short pause divides, as it may two speakers or emotions. A mere breath is left out."""
        if self.speech is None:
            return [self]
        steps, parts = np.flatnonzero(self.speech > _MAYBE_SPEECH), []
        for run in np.split(steps, np.flatnonzero(np.diff(steps) > _SHORT_PAUSE_STEPS) + 1):
            if np.count_nonzero(self.speech[run] > _SURELY_SPEECH) >= _MIN_SURE_STEPS:
                first, stop = int(run[0]), int(run[-1]) + 1 + 2 * MARGIN_STEPS
                offset = self.offset + first * STEP_SECONDS
                start, end = max(self.start, offset), min(self.end, self.offset + stop * STEP_SECONDS)
                parts.append(Utterance(start, end, self.samples[first * STEP : stop * STEP], offset))
        return parts or [self]

    def split(self, step: int) -> tuple[Utterance, Utterance]:
        """The parts before and after a step of `samples`, each with a margin."""
        time, skipped = self.offset + step * STEP_SECONDS, step - MARGIN_STEPS
        before = Utterance(self.start, time, self.samples[: (step + MARGIN_STEPS) * STEP], self.offset)
        return before, Utterance(time, self.end, self.samples[skipped * STEP :], self.offset + skipped * STEP_SECONDS)


class VadOptions(NamedTuple):
    """The pause that ends an utterance and the margin kept around it, in steps."""

    pause: int
    margin: int = MARGIN_STEPS


SENTENCES = VadOptions(12)
WHOLE_FILES = VadOptions(24, 12)
"""For the papers' networks, which read a file as one image: a tightly cut file is taken as it is."""


def vad_options_for(images: bool) -> VadOptions:
    return WHOLE_FILES if images else SENTENCES


@cache
def _detector() -> ort.InferenceSession:
    return open_session((WEIGHTS / "speech.onnx").read_bytes())


def _probabilities(samples: np.ndarray) -> np.ndarray:
    """Of speech in each step. The silence around a short clip is nearly half of it, and needs no spectrogram."""
    sounding = (samples != 0).reshape(-1, STEP).any(axis=1)
    # A frame reaches a little into the next step.
    before, after = (max(int(side.argmax()) - 1, 0) for side in (sounding, sounding[::-1]))
    given = {
        "samples": samples[None, before * STEP : len(samples) - after * STEP],
        "silent_frames": np.array([before, after], np.int64) * _FRAMES_PER_STEP,
    }
    return _detector().run(None, given)[0][0]


class VoiceActivityDetector:
    """Takes 16 kHz mono chunks of any size and gives the same utterances whatever their size.

    Steps count from the first sample that is not zero, and silence is taken to surround the
    recording, so digital silence added at either end changes nothing but the times.
    """

    def __init__(self, options: VadOptions = SENTENCES, *, live: bool = False) -> None:
        self._pause, self._margin = options
        self._min_new_steps = _MIN_NEW_STEPS_LIVE if live else _MIN_NEW_STEPS
        self._start_at(0)

    def _start_at(self, position: int) -> None:
        self._fed = position
        self._origin: int | None = None
        self._samples = np.zeros(CONTEXT_STEPS * STEP, np.float32)
        self._first_kept = -CONTEXT_STEPS
        self._judged = 0
        self._open: list[float] = []
        """The speech probability of each step of the utterance under way, up to the last one judged."""
        self._provisional: list[float] = []
        """Those of the later steps in the last run, which lacked their context."""
        self._quiet_run = 0
        self._covered = 0
        """The step at which the last utterance ended."""

    @property
    def seconds(self) -> float:
        """How much audio has been fed."""
        return self._fed / SAMPLE_RATE

    @property
    def settled(self) -> float:
        """No utterance yet to come starts before this time."""
        if self._origin is None:
            return self.seconds
        return self._time(max(self._judged - len(self._open) - MARGIN_STEPS, self._covered))

    def feed(self, samples: np.ndarray, position: int | None = None, *, now: bool = False) -> list[Utterance]:
        """The utterances that these samples complete. A `position` past those fed so far leaves a gap.

        With `now`, the detector does not wait for more, so that `peek` is up to date.
        """
        found = []
        if position is not None and position > self._fed:
            found = self.finish()
            self._start_at(position)
        self._append(samples)
        ready = self._steps_held() - CONTEXT_STEPS - self._judged
        return found + self._judge() if ready >= self._min_new_steps or (now and self._origin is not None) else found

    def finish(self, samples: np.ndarray | None = None) -> list[Utterance]:
        """The utterances that remain when the recording ends, with `samples` if given."""
        if samples is not None:
            self._append(samples)
        if self._origin is None:
            return []
        self._append_silence()
        return self._judge() + self._close(len(self._open))

    def peek(self) -> list[Utterance]:
        """About what `finish` would have given at the detector's last run, leaving the stream open."""
        fork = copy.copy(self)
        fork._open = self._open.copy()
        fork._append_silence()
        return fork._advance(self._provisional) + fork._close(len(fork._open))

    def _append_silence(self) -> None:
        self._samples = np.concatenate([self._samples, np.zeros((CONTEXT_STEPS + 1) * STEP - 1, np.float32)])

    def _append(self, samples: np.ndarray) -> None:
        self._fed += len(samples)
        if self._origin is None:
            if not samples.any():
                return
            samples = samples[(samples != 0).argmax() :]
            self._origin = self._fed - len(samples)
        self._samples = np.concatenate([self._samples, samples])

    def _steps_held(self) -> int:
        return self._first_kept + len(self._samples) // STEP

    def _steps(self, first: int, stop: int) -> np.ndarray:
        return self._samples[(first - self._first_kept) * STEP : (stop - self._first_kept) * STEP]

    def _time(self, step: int) -> float:
        return min((self._origin or 0) + step * STEP, self._fed) / SAMPLE_RATE

    def _judge(self) -> list[Utterance]:
        window = self._steps(self._judged - CONTEXT_STEPS, self._steps_held())
        probabilities = _probabilities(window)[CONTEXT_STEPS:].tolist()
        self._provisional = probabilities[-CONTEXT_STEPS:]
        return self._advance(probabilities[:-CONTEXT_STEPS])

    def _advance(self, probabilities: list[float]) -> list[Utterance]:
        found = []
        for probability in probabilities:
            self._judged += 1
            self._quiet_run = 0 if probability > _MAYBE_SPEECH else self._quiet_run + 1
            if self._open or not self._quiet_run:
                self._open.append(probability)
                if self._quiet_run >= self._pause:
                    found += self._close(len(self._open))
                elif len(self._open) >= _MAX_STEPS:
                    found += self._close(self._quietest_step())
        keep_from = self._judged - len(self._open) - CONTEXT_STEPS
        self._samples = self._samples[(keep_from - self._first_kept) * STEP :]
        self._first_kept = keep_from
        return found

    def _quietest_step(self) -> int:
        first = self._judged - len(self._open)
        power = self._steps(first + _CUT_FROM_STEPS, first + _CUT_TO_STEPS).reshape(-1, STEP).var(axis=1)
        return _CUT_FROM_STEPS + 1 + int(np.convolve(power, np.ones(3), "valid").argmin())

    def _close(self, count: int) -> list[Utterance]:
        """End the utterance after `count` steps. It is dropped if it was never clearly speech."""
        first = self._judged - len(self._open)
        taken, self._open = np.array(self._open[:count]), self._open[count:]
        if np.count_nonzero(taken > _SURELY_SPEECH) < _MIN_SURE_STEPS:
            return []
        speech = first + np.flatnonzero(taken > _MAYBE_SPEECH)
        start, stop = int(speech[0]), int(speech[-1]) + 1
        samples, offset = self._steps(start - self._margin, stop + self._margin), self._time(start - self._margin)
        if self._margin > MARGIN_STEPS and len(sounding := np.flatnonzero(samples)):
            samples, offset = samples[sounding[0] : sounding[-1] + 1], offset + sounding[0] / SAMPLE_RATE
        # The detector is slow to trust a weak consonant or a fading end, so the times get a margin too.
        begins, self._covered = max(start - MARGIN_STEPS, self._covered), min(stop + MARGIN_STEPS, first + count)
        inside = taken[start - first : stop - first] if self._margin == MARGIN_STEPS else None
        return [Utterance(self._time(begins), self._time(self._covered), samples.copy(), offset, inside)]
