"""The analysis of audio that arrives in chunks, behind the microphone and the WebSocket."""

from dataclasses import replace

from numpy.typing import ArrayLike

from vocaps.audio import SAMPLE_RATE, Converter
from vocaps.audio.pcm import PcmReader, chunk_samples
from vocaps.errors import VocapsError
from vocaps.inference.baseline import RunningBaselines
from vocaps.inference.classifier import Classifier
from vocaps.inference.phrases import Phrase, infer_phrases
from vocaps.inference.pipeline import AnalysisOptions
from vocaps.inference.smoothing import Smoother, overall_prediction, run_values
from vocaps.inference.speakers import SpeakerTracker, embed_voice
from vocaps.inference.vad import MARGIN_STEPS, STEP, Utterance, VoiceActivityDetector
from vocaps.results import Prediction, Segment

_LIVE_EVERY_SAMPLES = 6400
_LIVE_WINDOW_STEPS = 50
_LIVE_NEW_SHARE = 0.7  # The network runs again once this much, against what it last heard, is new.


class Stream:
    """Takes mono chunks of any size and gives segments; the final ones do not depend on that size.

    Speakers and their baselines come from what has been heard so far.
    With `live`, each 0.4 s of audio also gives a segment whose `final` is False: the speech under
    way, or one with no emotion during a pause.
    """

    def __init__(
        self, classifier: Classifier, rate: int, options: AnalysisOptions, live: bool, min_confidence: float
    ) -> None:
        self._classifier, self._live, self._min_confidence = classifier, live, min_confidence
        self._converter, self._smoother = Converter(rate, 1), Smoother(classifier)
        self._vad = VoiceActivityDetector(classifier.vad_options, live=True)
        self._speakers = None if options.speakers == 1 else SpeakerTracker(classifier, options.speakers)
        self._baselines = RunningBaselines(classifier, options.references, options.baseline)
        self._phrases: list[Phrase] = []
        self._pcm = PcmReader()
        self._under_way: Phrase | None = None
        """The part of the speech under way that the network was last given."""
        self._finished = False

    @property
    def seconds(self) -> float:
        """How much audio has been fed."""
        return self._vad.seconds

    @property
    def prediction(self) -> Prediction:
        """The overall answer so far."""
        return overall_prediction(self._classifier, self._phrases, self._min_confidence, self.seconds)

    def feed(self, samples: ArrayLike) -> list[Segment]:
        """The segments that these samples complete: integers, floats, or bytes of 16-bit little-endian PCM.

        Raises:
            AudioError: the samples are not one channel of finite numbers, or the bytes are a container,
                compressed audio or another sample format.
        """
        self._check_open()
        (converted,) = self._converter.convert(chunk_samples(samples, self._pcm)[None])
        fed = round(self.seconds * SAMPLE_RATE)
        due = self._live and (fed + len(converted)) // _LIVE_EVERY_SAMPLES > fed // _LIVE_EVERY_SAMPLES
        runs = self._add(self._vad.feed(converted, now=due)) + self._smoother.wait_until(self._vad.settled)
        return [self._segment(run) for run in runs] + ([self._update()] if due else [])

    def finish(self) -> list[Segment]:
        """The segments that remain when the audio ends."""
        self._check_open()
        self._finished = True
        runs = self._add(self._vad.finish(self._converter.finish()[0])) + self._smoother.flush()
        return [self._segment(run) for run in runs]

    def _check_open(self) -> None:
        if self._finished:
            raise VocapsError("this stream is finished: start another")

    def _add(self, utterances: list[Utterance]) -> list[list[Phrase]]:
        runs = []
        for utterance in utterances:
            embed = embed_voice if self._speakers else None
            found = infer_phrases(self._classifier, utterance, split=True, embed_voice=embed)
            for phrase in (
                self._speakers.name(found) if self._speakers else [replace(one, speaker="1") for one in found]
            ):
                self._phrases.append(self._baselines.add(phrase))
                runs += self._smoother.add(self._phrases[-1])
        return runs

    def _update(self) -> Segment:
        if not (found := self._vad.peek()):
            return Segment(None, None, None, self.seconds, self.seconds, None, None, {}, final=False)
        utterance, last = found[-1].between_pauses()[-1], self._under_way
        if last and last.end <= utterance.start:
            last = None
        if not last or utterance.end - last.end > _LIVE_NEW_SHARE * last.seconds:
            self._under_way = last = self._infer_under_way(utterance, last)
        return self._segment([replace(last, start=utterance.start, end=utterance.end)], final=False)

    def _infer_under_way(self, utterance: Utterance, earlier: Phrase | None) -> Phrase:
        """Of a long phrase only the end is heard, and the `earlier` update stands for the rest."""
        steps = len(utterance.samples) // STEP
        if (skipped := steps - _LIVE_WINDOW_STEPS) > MARGIN_STEPS:
            _, utterance = utterance.split(skipped)
        # With one voice so far, the speaker network need not run for every update.
        several = self._speakers if self._speakers and self._speakers.names_given > 1 else None
        embed = embed_voice if several else None
        (phrase,) = infer_phrases(self._classifier, utterance, split=False, embed_voice=embed)
        phrase.speaker = several.nearest(phrase) if several else "1"
        phrase = self._baselines.removed(phrase)
        if earlier and earlier.speaker == phrase.speaker and skipped > MARGIN_STEPS:
            phrase.values += skipped / steps * (earlier.values - phrase.values)
        return phrase

    def _segment(self, run: list[Phrase], final: bool = True) -> Segment:
        answer = self._classifier.answer(run_values(self._classifier, run), self._min_confidence)
        return Segment(None, None, run[0].speaker, run[0].start, run[-1].end, **answer, final=final)
