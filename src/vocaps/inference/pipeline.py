"""The one analysis of a recording: speech -> network -> speakers -> each speaker's baseline."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Literal, NamedTuple

from vocaps import audio
from vocaps.errors import AudioError
from vocaps.formats.turns import close_open_ends
from vocaps.inference.alignment import align_lines, name_spans
from vocaps.inference.baseline import References, is_lone_clip, remove_baselines, warn_about_unused_references
from vocaps.inference.classifier import Classifier
from vocaps.inference.phrases import Phrase, infer_phrases
from vocaps.inference.speakers import diarise, embed_voice
from vocaps.inference.turns import bind_turns, select_within
from vocaps.inference.vad import Utterance, VadOptions, VoiceActivityDetector
from vocaps.parallel import ordered_map
from vocaps.results import Turn

type PerChannel = bool | Literal["auto"]
"""Whether channels are analysed separately. With "auto", they are if each carries its own party."""

# With less speech than both of these, a channel is taken to hold noise or music and no party.
_MIN_PARTY_SECONDS = 1.0
_MIN_PARTY_SHARE = 0.05

_Found = tuple[int | None, int | None, Utterance]
"""An utterance, after the index of its turn and its channel."""


@dataclass(frozen=True)
class AnalysisOptions:
    whole: bool = False
    """Only the recording's overall answer is wanted, so a lone clip is not cut any further."""
    per_channel: PerChannel = "auto"
    turns: Sequence[Turn] | None = None
    """In order of start."""
    transcript: Sequence[Turn] = ()
    """Its speakers' names select among `references`."""
    speakers: int | None = None
    """How many people speak, if that is known."""
    diarize: bool = True
    baseline: bool = True
    keep: Sequence[str] = ()
    """The network's outputs that the phrases keep."""
    references: References = field(default_factory=dict)


class AnalysisResult(NamedTuple):
    recording: audio.Recording
    """Read to its end."""
    phrases: list[Phrase]
    """In order of start."""
    turns: list[Turn] | None
    """The user's turns that lie within the recording, which `Phrase.turn` indexes."""


def analyse(
    classifier: Classifier, source: audio.Source, options: AnalysisOptions, jobs: int, max_seconds: float = math.inf
) -> AnalysisResult:
    """Find a recording's phrases, with their speakers and their values less each speaker's baseline."""
    turns = options.turns or ()
    if any(turn.channel is not None for turn in turns):
        if options.per_channel:
            options = replace(options, per_channel=True)
        else:
            options = replace(options, turns=[replace(turn, channel=None) for turn in turns])
    process = partial(_infer_recording, classifier, options, jobs)
    if options.per_channel == "auto":
        accept = partial(_has_party_per_channel, options)
        result = audio.process_by_channel_layout(source, process, accept, max_seconds)
    else:
        result = process(audio.Recording(source, mix=not options.per_channel, max_seconds=max_seconds))
    phrases = result.phrases
    names = [phrase.speaker for phrase in phrases]
    if options.transcript and options.references:
        lines = close_open_ends(options.transcript, result.recording.seconds)
        names = name_spans(align_lines(lines, phrases, by_speaker=options.turns is not None))
    warn_about_unused_references(phrases, names, options.references)
    return result._replace(phrases=remove_baselines(classifier, phrases, names, options.references, options.baseline))


def _infer_recording(
    classifier: Classifier, options: AnalysisOptions, jobs: int, recording: audio.Recording
) -> AnalysisResult:
    speech, lone_clip = _find_speech(recording, options, classifier.vad_options), False
    if options.whole:
        speech, lone_clip = _is_short(speech)
    named = not recording.mix or any(turn.speaker for turn in options.turns or ())
    diarising = options.diarize and not (named or lone_clip or options.speakers == 1)

    def infer(found: _Found) -> list[Phrase]:
        turn, channel, utterance = found
        split, embed = not lone_clip and turn is None, embed_voice if diarising else None
        phrases = infer_phrases(classifier, utterance, split=split, keep=options.keep, embed_voice=embed)
        speaker = None if named else "1"
        if options.turns and turn is not None:
            speaker = options.turns[turn].speaker or speaker
        if speaker is None and channel is not None:
            speaker = str(channel + 1)
        for phrase in phrases:
            phrase.turn, phrase.channel, phrase.speaker = turn, channel, speaker
        return phrases

    phrases = [phrase for found in ordered_map(infer, speech, jobs) for phrase in found]
    turns = None
    if options.turns is not None:
        turns = close_open_ends(options.turns, recording.seconds)
        indices, warnings = select_within(turns, recording.seconds, "turn")
        recording.warnings += warnings
        turns, phrases = bind_turns(turns, indices, phrases)
    if phrases and diarising:
        phrases = diarise(classifier, sorted(phrases, key=lambda one: (one.turn, one.start)), options.speakers)
    phrases.sort(key=lambda phrase: phrase.start)
    return AnalysisResult(recording, phrases, turns)


def _has_party_per_channel(options: AnalysisOptions, result: AnalysisResult) -> bool:
    """Whether several channels hold speech: as many as `options.speakers`, if that is set."""
    if options.turns is not None:
        return True
    channel_seconds: dict[int | None, float] = defaultdict(float)
    for phrase in result.phrases:
        channel_seconds[phrase.channel] += phrase.end - phrase.start
    minimum = min(_MIN_PARTY_SECONDS, _MIN_PARTY_SHARE * sum(channel_seconds.values()))
    party_count = sum(seconds >= minimum for seconds in channel_seconds.values())
    return party_count > 1 and options.speakers in (None, party_count)


def _is_short(speech: Iterator[_Found]) -> tuple[Iterator[_Found], bool]:
    """The same speech, and whether it is a lone clip's."""
    first: list[_Found] = []
    for found in speech:
        first.append(found)
        if not is_lone_clip([utterance for *_, utterance in first]):
            return chain(first, speech), False
    return iter(first), True


def _find_speech(recording: audio.Recording, options: AnalysisOptions, vad_options: VadOptions) -> Iterator[_Found]:
    """Every turn and channel has a detector of its own."""
    turns = options.turns if options.turns is not None else [Turn(0, math.inf)]
    spans = [(turn.start, None if turn.end == math.inf else turn.end) for turn in turns]
    detectors: dict[int, dict[int | None, VoiceActivityDetector]] = {}
    for index, (start, samples), last in audio.cut(recording, spans):
        own, turn = detectors.setdefault(index, {}), None if options.turns is None else index
        for channel in _channels(turns[index], len(samples), not recording.mix):
            if channel not in own:
                own[channel] = VoiceActivityDetector(vad_options)
            yield from ((turn, channel, found) for found in own[channel].feed(samples[channel or 0], start))
        if last:
            for channel, detector in detectors.pop(index).items():
                yield from ((turn, channel, found) for found in detector.finish())


def _channels(turn: Turn, count: int, per_channel: bool) -> Sequence[int | None]:
    if turn.channel is None:
        return range(count) if per_channel else [None]
    if turn.channel >= count:
        raise AudioError(f"a turn is on channel {turn.channel}, counting from 0, but the recording has only {count}")
    return [turn.channel]
