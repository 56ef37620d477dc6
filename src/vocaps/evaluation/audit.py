"""The leak audit: what a score's test clips share with what the model has seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from vocaps.corpus import Clip
from vocaps.corpus.confounds import confounds
from vocaps.corpus.fingerprint import same_sound
from vocaps.corpus.known import PUBLIC_CORPORA
from vocaps.corpus.labels import normalize_compatibility
from vocaps.corpus.repeats import augmented_copies, original, repeats_of
from vocaps.evaluation.protocols import Fold
from vocaps.inference.model import Model

_FINDINGS = {
    "clips_with_twins": "LEAK: {} test clips have an augmented copy, or their original, in training.",
    "shared_speakers": "LEAK: {} test speakers are also in training, so the score is not speaker-independent.",
    "seen_clips": "LEAK: the model or its starting weights were trained on {} of the test clips (from {sources}).",
    "seen_speakers": "LEAK: the model or its starting weights were trained on {} of the test speakers.",
    "without_speaker": "{} test clips have no speaker id, so the score is not speaker-independent.",
    "local_speakers": "{} test speakers are numbered within their recording. "
    "A person who recurs in other recordings counts as several, so the score may not be speaker-independent.",
    "augmented_copies": "{} clips of the corpus are augmented copies of others. "
    "Move them out of it: a recipe augments the training side by itself.",
    "duplicates_removed": "{} clips were duplicate audio of a test clip, and were removed from that fold's training.",
    "copies_removed": "{} clips were an augmented copy of a test clip, or its original, "
    "and were removed from that fold's training.",
    "namesakes": "{} test speaker ids also occur in another corpus used in training. "
    "They count as other people; if they are the same, the score leaks.",
}
_CLEAN_SPLIT = "No speaker or recording is on both sides of the split."
_CLEAN_MODEL = "The model's file lists none of these speakers or recordings among those that it was trained on."


@dataclass
class Audit:
    """Each set holds what was found over all folds."""

    shared_speakers: set[str] = field(default_factory=set)
    duplicates_removed: set[str] = field(default_factory=set)
    copies_removed: set[str] = field(default_factory=set)
    clips_with_twins: set[str] = field(default_factory=set)
    seen_speakers: set[str] = field(default_factory=set)
    namesakes: set[str] = field(default_factory=set)
    seen_clips: dict[str, str] = field(default_factory=dict)
    """Each test clip that the model or its starting weights saw, with the corpus that they saw it in."""
    without_speaker: set[str] = field(default_factory=set)
    local_speakers: set[str] = field(default_factory=set)
    augmented_copies: set[str] = field(default_factory=set)
    confounds: list[str] = field(default_factory=list)

    def check_fold(self, fold: Fold, *, remove_duplicates: bool) -> Fold:
        """Record what crosses the split. Gives the fold without training clips that repeat a test clip."""
        seen = fold.train + (fold.validation or [])
        speakers = {clip.speaker_id for clip in seen}
        self.shared_speakers |= {
            clip.speaker_id for clip in fold.test if clip.speaker_id and clip.speaker_id in speakers
        }
        strangers = [clip for clip in fold.test if clip.speaker_id not in speakers]
        self._check_namesakes(strangers, {speaker for speaker in speakers if speaker})
        repeats = repeats_of(fold.test, seen) if remove_duplicates else set()
        tested = {clip.sound or clip.name for clip in fold.test}
        for clip in repeats:
            (self.duplicates_removed if (clip.sound or clip.name) in tested else self.copies_removed).add(clip.name)
        originals = {original(clip) for clip in seen if clip not in repeats}
        self.clips_with_twins |= {clip.name for clip in fold.test if original(clip) in originals}
        validation = fold.validation and [clip for clip in fold.validation if clip not in repeats]
        return replace(fold, train=[clip for clip in fold.train if clip not in repeats], validation=validation)

    def check_model(self, model: Model, test: Sequence[Clip], rest: Sequence[Clip] = ()) -> None:
        """Record what a trained model has seen, by speaker and by sound, whatever the files are now called.

        The `rest` of the clips only help to recognise the corpus.
        """
        seen, clips, heard = model.seen_clips(), [*test, *rest], set()
        for index, other in same_sound([clip.fingerprint for clip in clips], [clip.fingerprint for clip in seen]):
            source = seen[other].name.split("/")[0]
            heard.add((clips[index].corpus, source))
            if index < len(test):
                self.seen_clips[test[index].name] = source
        speakers = set(map(normalize_compatibility, model.info.speakers))
        strangers = []
        names = {(one.corpus, one.place): one for one in test}
        known_as = {key: _known_as(model, clip, heard) for key, clip in names.items()}
        for clip in (clip for clip in test if clip.speaker):
            speaker_ids = (f"{name}/{clip.speaker}" for name in known_as[clip.corpus, clip.place])
            if speakers.intersection(map(normalize_compatibility, speaker_ids)):
                self.seen_speakers.add(str(clip.speaker_id))
            else:
                strangers.append(clip)
        self._check_namesakes(strangers, speakers)
        takes = {clip.take: self.seen_clips[clip.name] for clip in test if clip.take and clip.name in self.seen_clips}
        self.seen_clips |= {clip.name: takes[clip.take] for clip in test if clip.take in takes}

    def check_corpus(self, clips: Sequence[Clip]) -> None:
        """Record what in the corpus itself can inflate a score. Call it once, with every clip, before the folds."""
        self.augmented_copies |= {clip.name for clip in augmented_copies(clips)}
        self.confounds += confounds(clips)

    def check_ids(self, test: Sequence[Clip]) -> None:
        self.without_speaker |= {clip.name for clip in test if not clip.speaker}
        self.local_speakers |= {str(clip.speaker_id) for clip in test if clip.has_local_speaker}

    def _check_namesakes(self, test: Sequence[Clip], seen: set[str]) -> None:
        ids = {name for corpus, _, name in (speaker.partition("/") for speaker in seen) if corpus not in PUBLIC_CORPORA}
        private_ids = (clip.speaker for clip in test if clip.speaker and clip.corpus not in PUBLIC_CORPORA)
        self.namesakes |= set(map(normalize_compatibility, private_ids)) & set(map(normalize_compatibility, ids))

    @property
    def leaking(self) -> bool:
        return bool(self.shared_speakers or self.clips_with_twins or self.seen_speakers or self.seen_clips)

    @property
    def speaker_independent(self) -> bool:
        return not (self.leaking or self.without_speaker or self.local_speakers)

    def findings(self, *, trained: bool = True) -> list[str]:
        """`trained` is false where a finished model was scored, so that nothing was split."""
        sources = ", ".join(sorted(set(self.seen_clips.values())))
        found = ((len(getattr(self, name)), text) for name, text in _FINDINGS.items())
        lines = [text.format(count, sources=sources) for count, text in found if count]
        return [*lines, *self.confounds] or [_CLEAN_SPLIT if trained else _CLEAN_MODEL]

    def as_dict(self, *, trained: bool = True) -> dict[str, object]:
        counts = {name: len(members) for name, members in vars(self).items()}
        return {
            "leaking": self.leaking,
            "speaker_independent": self.speaker_independent,
            "findings": self.findings(trained=trained),
        } | counts


def _known_as(model: Model, clip: Clip, heard: set[tuple[str, str]]) -> set[str]:
    """The names that the model has for this clip's corpus. `heard` pairs the corpora that share a recording.

    A name that came from a folder, such as "data", does not prove that two corpora are one. The folder does.
    """
    places = model.info.training.get("places", [])
    corpus_places = {
        place for name, place in places if normalize_compatibility(name) == normalize_compatibility(clip.corpus)
    }
    in_another_folder = (
        clip.place and corpus_places and "" not in corpus_places and (clip.corpus, clip.corpus) not in heard
    )
    by_folder = {name for name, place in places if place and place == clip.place}
    return by_folder if in_another_folder else by_folder | {clip.corpus}
