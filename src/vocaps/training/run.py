"""`vocaps.train`: from a corpus to a model file."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from vocaps.arguments import MAX_SEED, check_path, check_whole_number
from vocaps.corpus import Clip, CorpusOptions, CorpusSource, duplicates, load_corpus
from vocaps.corpus.ratings import rating_names
from vocaps.corpus.repeats import repeats_of
from vocaps.corpus.splits import given_split, split_validation
from vocaps.errors import CorpusError, VocapsError
from vocaps.files import Kind, check_output
from vocaps.files.paths import File
from vocaps.formats.text import one_line
from vocaps.inference.model import Model, load
from vocaps.progress import log
from vocaps.results import UNSURE
from vocaps.training.loop import choose_device
from vocaps.training.pretrained import PretrainedModel
from vocaps.training.recipes import Recipe, choose_recipe
from vocaps.training.trainer import Trainer

_MAX_LABELS = 100


def train(
    corpus: CorpusSource,
    out: File,
    *,
    recipe: str | Recipe | None = None,
    init: File | None = None,
    protocol: str = "speakers",
    encoder: File | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    **reading: Unpack[CorpusOptions],
) -> Model:
    """Train a model, write it to `out` and return it. After a kill, the same call resumes.

    Args:
        corpus: folders, manifests, a DataFrame or rows.
        recipe: "transfer" unless given.
        init: a model file to go on from, in place of a recipe; "shipped" is the shipped model.
        protocol: "manifest" trains on the corpus's own train clips, validates on its dev clips and leaves out its
            test clips. "speakers" uses every clip, and validates on some of the speakers.
        encoder: a Whisper model's hub name or folder, in place of the recipe's.
        overwrite: let `out` replace an input, or a file that is not a model.
        reading: `emotions`, `label_map` and the other options of `vocaps.corpus.load_corpus`.

    Raises:
        CorpusError: the corpus cannot be read or is too small.
        VocapsError: a setting is wrong, or `out` cannot be written.
    """
    check_path("out", out)
    if protocol not in ("speakers", "manifest"):
        raise VocapsError(f"unknown protocol {protocol!r} for training: choose speakers or manifest")
    check_output(out, Kind.MODEL, overwrite=overwrite)
    trainer = make_trainer(recipe, init, encoder, epochs, seed, device)
    check_output(out, Kind.MODEL, inputs=[trainer.init.model.name] if trainer.init else [], overwrite=overwrite)
    found = load_corpus(corpus, keep=["split"] * (protocol == "manifest"), **reading)
    found.warn()
    clips, notes = learnable(trainer, found.clips)
    for note in notes:
        log.warning("%s", note)
    clips, dev = _own_split(clips) if protocol == "manifest" else (clips, None)
    train_clips, validation_clips = training_sides(clips, dev, seed)
    if warning := describe_dropped_labels(trainer, train_clips):
        log.warning("%s", warning)
    trainer.train(train_clips, validation_clips, Path(out))
    return load(out)


def describe_dropped_labels(trainer: Trainer, train_clips: Sequence[Clip]) -> str | None:
    """A warning that names the labels of `trainer.init` that no training clip has, if there are any."""
    dropped = trainer.init.find_dropped_labels({clip.emotion for clip in train_clips}) if trainer.init else []
    if not dropped:
        return None
    return one_line(
        "The fine-tuned model drops these labels of the --init model, which no training clip has: "
        f"{', '.join(dropped)}. It will never predict them. To keep a label, add clips of it."
    )


def learnable(trainer: Trainer, clips: list[Clip]) -> tuple[list[Clip], list[str]]:
    """The clips that this trainer can learn from, and notes on what it cannot learn."""
    classed, names = [clip for clip in clips if clip.emotion], ", ".join(rating_names(clips))
    if trainer.recipe.learns_ratings or not names:
        if trainer.init and bool(classed) != bool(trainer.init.model.labels):
            has = "emotions, and the clips have none" if trainer.init.model.labels else "no emotions, and the clips do"
            raise CorpusError(f"the model given with --init has {has}: train anew with the recipe transfer")
        return clips, []
    subject = "the model given with --init" if trainer.init else f"the recipe {trainer.recipe.name}"
    cause = f"{subject} cannot learn ratings ({names}); the recipe transfer can"
    if not classed:
        raise CorpusError(f"the clips have no emotions, and {cause}")
    return classed, [f"Only the emotions of {len(classed)} clips are used, since {cause}."]


def _own_split(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip] | None]:
    train, dev, test = given_split(clips, "train")
    if repeats := repeats_of(test, train + dev):
        log.warning("left out %d clips that repeat a test clip's audio", len(repeats))
    if shared := {clip.speaker_id for clip in test if clip.speaker} & {clip.speaker_id for clip in train + dev}:
        log.warning("%d of the test speakers are also in train or dev, so a test score will leak", len(shared))
    return [clip for clip in train if clip not in repeats], [clip for clip in dev if clip not in repeats] or None


def training_sides(train: list[Clip], validation: list[Clip] | None, seed: int) -> tuple[list[Clip], list[Clip]]:
    """The clips to train on and to validate on. The latter are taken from the former, unless they are given."""
    if validation is not None:
        if any(clip.split == "dev" for clip in validation):  # The papers' protocols use their clips as they are.
            repeats = repeats_of(validation, train)
            train = trainable([clip for clip in train if clip not in repeats])
        labels = {clip.emotion for clip in train}
        _check_targets(train)
        validation = [clip for clip in validation if clip.emotion in labels or not clip.emotion]
        if _can_validate(train, validation):
            return train, validation
    train, validation = split_validation(trainable(train), seed)
    if not _can_validate(train, validation):
        raise CorpusError(
            "too few speakers have clips with an emotion: to learn only the ratings, add --column emotion="
        )
    return train, validation


def _can_validate(train: Sequence[Clip], validation: Sequence[Clip]) -> bool:
    return bool(validation) and any(clip.emotion for clip in train) == any(clip.emotion for clip in validation)


def make_trainer(
    recipe: str | Recipe | None, init: File | None, encoder: File | None, epochs: int | None, seed: int, device: str
) -> Trainer:
    check_path("init", init, optional=True)
    check_path("encoder", encoder, optional=True)
    check_whole_number("seed", seed, 0, MAX_SEED)
    choose_device(device)
    if init and (recipe or encoder):
        raise VocapsError("a model given with --init brings its own recipe and encoder")
    start = PretrainedModel.open(init) if init else None
    recipe = start.fine_tuning_recipe() if start else recipe or "transfer"
    chosen = choose_recipe(recipe, encoder=os.fspath(encoder) if encoder else None, epochs=epochs)
    return Trainer(chosen, int(seed), device, start)


def trainable(clips: Sequence[Clip]) -> list[Clip]:
    """The clips without repeated sounds, having named what would spoil a training run."""
    dropped = set()
    for group in duplicates(clips):
        # The same sound under two labels: at least one is wrong, and nothing tells which.
        dropped.update(group if len({clips[index].emotion for index in group}) > 1 else group[1:])
    if dropped:
        log.warning(
            "left out %d clips that duplicate another's audio, such as %s", len(dropped), clips[min(dropped)].name
        )
    kept = [clip for index, clip in enumerate(clips) if index not in dropped]
    counts = Counter(clip.emotion for clip in kept)
    _check_targets(kept)
    speakers = defaultdict(set)
    for clip in kept:
        speakers[clip.emotion].add(clip.speaker_id)
    everyone = set().union(*speakers.values())
    speakers.pop("", None)
    for emotion, own in sorted(speakers.items()):
        if counts[emotion] == 1:
            log.warning("%s has only one clip: is the label misspelled?", emotion)
        elif len(own) == 1 < len(everyone):
            log.warning("%s has only one speaker, %s: the model may learn that voice, not the emotion", emotion, *own)
    if len(everyone) == 1 and None not in everyone:
        log.warning("there is only one speaker: the model may not hold on other voices")
    _warn_of_unshared_labels(kept)
    return kept


def _check_targets(clips: Sequence[Clip]) -> None:
    labels = {clip.emotion for clip in clips} - {""}
    if not 2 <= len(labels) <= _MAX_LABELS and (labels or not rating_names(clips)):
        raise CorpusError(f"training needs 2 to {_MAX_LABELS} emotions, and the clips have {len(labels)}")
    if UNSURE in labels:
        raise CorpusError(f"{UNSURE!r} is what a weak answer is called: rename it with --map, or leave it out")


def _warn_of_unshared_labels(clips: Sequence[Clip]) -> None:
    pairs = {(clip.corpus, clip.emotion) for clip in clips if clip.emotion}
    corpora_with, corpora = Counter(emotion for _, emotion in pairs), {corpus for corpus, _ in pairs}
    apart = corpora - {corpus for corpus, emotion in pairs if corpora_with[emotion] > 1}
    for corpus in sorted(apart) if len(corpora) > 1 else ():
        log.warning(
            "%s shares no emotion with the other corpora, so the model may learn its sound for its labels. "
            "If they are other names for the same emotions, join them with --map FROM=TO",
            corpus,
        )
