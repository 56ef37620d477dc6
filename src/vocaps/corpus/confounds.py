"""Ways in which a corpus lets a model score well without hearing emotion."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from vocaps.corpus.clip import Clip

_ONE_EMOTION_SHARE = 0.9


def confounds(clips: Sequence[Clip]) -> list[str]:
    """A sentence for each corpus in which most speakers, or most sentences, have one emotion."""
    corpora = defaultdict(list)
    for clip in (clip for clip in clips if clip.emotion):
        corpora[clip.corpus].append(clip)
    lines = []
    for corpus, own in corpora.items():
        if len({clip.emotion for clip in own}) < 2:
            continue
        for keys, noun, cue in (
            ([clip.speaker for clip in own], "speakers", "the voice"),
            ([clip.sentence for clip in own], "sentences", "the words"),
        ):
            groups: dict[str, Counter[str]] = defaultdict(Counter)
            for key, clip in zip(keys, own, strict=True):
                if key:
                    groups[key][clip.emotion] += 1
            # What occurs only once teaches a model nothing about other clips.
            tied = [
                n for one in groups.values() if (n := one.total()) > 1 and max(one.values()) >= _ONE_EMOTION_SHARE * n
            ]
            if 2 * len(tied) > len(groups) or 2 * sum(tied) > len(own):
                lines.append(
                    f"CONFOUND: in {corpus}, {len(tied)} of {len(groups)} {noun} have one emotion only, or nearly, "
                    f"so a model can score by recognising {cue}."
                )
    return lines
