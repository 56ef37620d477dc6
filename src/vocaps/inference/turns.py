"""Checking the user's turns and transcript lines against the recording, and finding each turn's channel."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from vocaps.errors import AudioError
from vocaps.inference.phrases import Phrase
from vocaps.results import Turn

_MAX_OVERRUN_SECONDS = 5.0
_MAX_OVERRUN_SHARE = 0.1


def select_within(
    turns: Sequence[Turn], duration: float, kind: str, grace_seconds: float = 0.0
) -> tuple[list[int], list[str]]:
    """Select the turns or lines that lie within a recording.

    Args:
        turns: the entries to check.
        duration: the recording's duration in seconds.
        kind: what messages call an entry.
        grace_seconds: how long after the end of the recording an entry may still start.

    Returns:
        The indices of the valid entries, and a warning if any was skipped.

    Raises:
        AudioError: most entries lie after the end of the recording, as times in another unit do.
    """
    latest_start = duration + grace_seconds
    latest_end = latest_start + max(_MAX_OVERRUN_SECONDS, _MAX_OVERRUN_SHARE * duration)
    is_valid = [turn.start < latest_start and turn.end <= latest_end for turn in turns]
    indices = [index for index, valid in enumerate(is_valid) if valid]
    skipped_count = len(turns) - len(indices)
    if not skipped_count:
        return indices, []
    first = turns[is_valid.index(False)]
    cause = f"a {kind} from {first.start:g} to {first.end:g} lies after the recording ends, at {duration:.1f} s"
    if skipped_count > len(indices):
        raise AudioError(f"{cause}: times must be in seconds, not milliseconds or samples, and for this recording")
    others = f" with {skipped_count - 1} more" if skipped_count > 1 else ""
    return indices, [f"{cause}, and was skipped{others}"]


def bind_turns(
    turns: Sequence[Turn], indices: Sequence[int], phrases: Sequence[Phrase]
) -> tuple[list[Turn], list[Phrase]]:
    """Keep the turns at `indices` and their phrases, each on a single channel.

    A turn that names no channel has been analysed on all of them. It gets its speaker's most frequent channel or,
    if that holds little of the turn's speech, the channel that holds the most.

    Returns:
        The turns with their channels, and the phrases with `turn` as an index into those.
    """
    turn_phrases: dict[int | None, list[Phrase]] = defaultdict(list)
    turn_milliseconds: dict[int | None, Counter[int | None]] = defaultdict(Counter)
    speaker_milliseconds: dict[str | None, Counter[int | None]] = defaultdict(Counter)
    for phrase in phrases:
        milliseconds = round(1000 * (phrase.end - phrase.start))
        turn_phrases[phrase.turn].append(phrase)
        turn_milliseconds[phrase.turn][phrase.channel] += milliseconds
        speaker_milliseconds[phrase.speaker][phrase.channel] += milliseconds

    bound_turns: list[Turn] = []
    bound_phrases: list[Phrase] = []
    for index in indices:
        turn = turns[index]
        channel = turn.channel
        if channel is None:
            candidates = turn_milliseconds[index].most_common()
            channel = candidates[0][0] if candidates else None
            for speaker_channel, _ in speaker_milliseconds[turn.speaker].most_common(1) if turn.speaker else ():
                if not candidates or 2 * turn_milliseconds[index][speaker_channel] >= candidates[0][1]:
                    channel = speaker_channel
        bound_phrases += (
            replace(phrase, turn=len(bound_turns)) for phrase in turn_phrases[index] if phrase.channel == channel
        )
        bound_turns.append(replace(turn, channel=channel))
    return bound_turns, bound_phrases
