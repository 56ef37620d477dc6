"""`vocaps.evaluate`: score a model on a corpus, or cross-validate a recipe. Only the latter needs PyTorch."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from vocaps.arguments import MAX_SEED, check_path, check_whole_number
from vocaps.corpus import Clip, CorpusOptions, CorpusSource, load_corpus
from vocaps.corpus.labels import match_labels
from vocaps.corpus.ratings import rating_names
from vocaps.corpus.sampling import sample_stratified
from vocaps.corpus.splits import given_split
from vocaps.errors import CorpusError, VocapsError, require_extra
from vocaps.evaluation import speaker_baseline
from vocaps.evaluation.audit import Audit
from vocaps.evaluation.breakdown import check_columns
from vocaps.evaluation.edits import check_predictions_unedited
from vocaps.evaluation.metrics import class_scores
from vocaps.evaluation.protocols import PAPER_TEST_FILES, PROTOCOLS, SPEAKER_BASELINE, Fold, folds_from_file
from vocaps.evaluation.provenance import command, provenance
from vocaps.evaluation.ratings import rating_scores
from vocaps.evaluation.report import report_files, write_report
from vocaps.evaluation.scoring import Outcome, answer_all
from vocaps.files import Kind, check_output
from vocaps.files.paths import File
from vocaps.inference.model import Model, load
from vocaps.progress import log

if TYPE_CHECKING:
    from vocaps.training.recipes import Recipe
    from vocaps.training.trainer import Trainer

_MAP_ADVICE = "If two labels mean the same emotion, join them with --map FROM=TO"
_CLIPS_TO_KNOW = 1000  # Enough of the clips that are not tested to recognise a corpus that was moved.


@dataclass
class _Run:
    out: Path
    stress: bool
    overwrite: bool
    audit: Audit = field(default_factory=Audit)
    notes: list[str] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    curves: list[list[dict[str, float]]] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def check_outputs(self, inputs: Sequence[File | None] = ()) -> None:
        for path, kind in report_files(self.out).items():
            check_output(path, kind, inputs=inputs, overwrite=self.overwrite)
        if not self.overwrite:
            check_predictions_unedited(self.out)

    def warn(self, note: str) -> None:
        """Say it in the report, and now, before hours of training."""
        self.notes.append(note)
        log.warning("%s", note)


def evaluate(
    corpus: CorpusSource,
    out: File,
    *,
    model: File | Model | None = None,
    recipe: str | Recipe | None = None,
    init: File | None = None,
    protocol: str = "speakers",
    folds: File | None = None,
    only_fold: int | None = None,
    stress: bool = False,
    by: str | Sequence[str] = (),
    sound: bool = False,
    encoder: File | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    **reading: Unpack[CorpusOptions],
) -> dict[str, Any]:
    """Write report.json, report.html and predictions.csv into `out`, and return what report.json holds.

    With `recipe` or `init`, a model is trained for each fold of `protocol` or of the file `folds`. Otherwise
    `model`, by default the shipped one, is scored. `vocaps.train` describes the arguments that it shares.
    `by` names columns of the corpus to break the scores down by, and `sound` puts the audio of the most confident
    mistakes into the page.

    Raises:
        CorpusError: the corpus cannot be read, or cannot be divided as the protocol asks.
        VocapsError: the settings conflict, or `out` cannot be written.
    """
    training = bool(recipe or init)
    check_path("out", out)
    check_whole_number("seed", seed, 0, MAX_SEED)
    _check_division(protocol, folds, only_fold)
    by = _column_names(by)
    if stress and protocol == SPEAKER_BASELINE:
        raise VocapsError(f"the stress test is of single clips: run it without the {SPEAKER_BASELINE} protocol")
    if training and model:
        raise VocapsError("give either a model to score or a recipe to cross-validate, not both")
    if not training and (encoder or epochs is not None or protocol in ("clips", "paper")):
        raise VocapsError("an encoder, epochs and the protocols clips and paper are for training: give a recipe")
    run = _Run(Path(out), stress, overwrite)
    run.check_outputs()
    if training:
        require_extra("train", "cross-validating a recipe")
        from vocaps.training.run import make_trainer

        subject: Trainer | Model = make_trainer(recipe, init, encoder, epochs, seed, device)
    else:
        subject = model if isinstance(model, Model) else load(model)

    found = load_corpus(corpus, keep=[*by, *["split"] * (protocol == "manifest")], **reading)
    check_columns(found.clips, by, found.readings)
    typed = command(corpus, {
        "model": model, "recipe": recipe, "init": init, "encoder": encoder, "epochs": epochs, "protocol": protocol,
        "folds": folds, "only_fold": only_fold, "seed": seed, "device": device, **reading, "by": by,
        "stress": bool(stress), "sound": bool(sound), "out": out,
    })  # fmt: skip
    run.check_outputs([*found.inputs, folds])
    found.warn()
    clips = found.clips
    if found.skipped or found.copies:
        run.notes.append(f"Left out: {len(found.skipped)} unusable clips and {len(found.copies)} duplicate copies.")
    if losses := found.losses:
        run.notes.append(f"Audio is missing from clips, as in {losses[0]}. `vocaps corpus` lists all {len(losses)}.")
    if isinstance(subject, Model):
        spellings = match_labels(found.labels, subject.labels)
        clips = [replace(clip, emotion=spellings.get(clip.emotion, clip.emotion)) for clip in clips]
    else:
        from vocaps.training.run import learnable

        clips, notes = learnable(subject, clips)
        for note in notes:
            run.warn(note)
    if protocol == "paper":
        run.notes.append("The paper protocol is leaking by design: it augments first and splits afterwards.")
        if not reading.get("emotions") and all(clip.corpus == "emodb" for clip in clips):
            clips = [clip for clip in clips if clip.emotion in PAPER_TEST_FILES]
    run.audit.check_corpus(clips)

    if centring := protocol == SPEAKER_BASELINE:
        if not all(clip.speaker_id for clip in clips):
            raise CorpusError(f"the {SPEAKER_BASELINE} protocol needs a speaker id on every clip")
        run.notes.append(speaker_baseline.NOTE)
    if folds:
        protocol, parts = "folds from a file", folds_from_file(clips, folds, reading.get("encoding"))
    elif training or only_fold is not None or protocol == "manifest":
        parts = PROTOCOLS[protocol](clips, int(seed))
    else:
        protocol, parts = "whole corpus", [Fold([], clips)]
    if only_fold is not None:
        if only_fold > len(parts):
            raise VocapsError(f"there is no fold {only_fold}: the folds are 1 to {len(parts)}")
        run.notes.append(f"Only fold {only_fold} of {len(parts)} was run.")
    if protocol == "manifest":
        train, dev, test = given_split(clips, *["train"] * training)
        fitted = f"{len(train)} are for training and {len(dev)} for validation" if training else "no others are scored"
        run.notes.append(f"The corpus names {len(test)} of its clips for testing; {fitted}.")
    chosen = {number: fold for number, fold in enumerate(parts, 1) if only_fold in (None, number)}
    if isinstance(subject, Model):
        _score_model(run, subject, chosen)
        title = f"A {subject.info.recipe} model" if model else "The shipped model"
    else:
        _cross_validate(run, subject, chosen, protocol)
        title = f"The {subject.recipe.name} recipe"

    if centring:
        run.outcomes = speaker_baseline.centred_by_speaker(run.outcomes)
        protocol = f"{SPEAKER_BASELINE}, {protocol}" if protocol != SPEAKER_BASELINE else protocol
    if not any(outcome.clip.emotion for outcome in run.outcomes):
        run.notes += ["The stress test is of emotions, and none is scored."] * bool(stress)
    elif unclassed := sum(not outcome.clip.emotion for outcome in run.outcomes):
        run.notes.append(f"{unclassed} of the test clips are scored on their ratings alone.")
    run.audit.check_ids([outcome.clip for outcome in run.outcomes])
    scores = class_scores(run.outcomes, by)
    ratings = rating_scores(run.outcomes, by)
    for warning in dict.fromkeys(summary.get("interval_warning") for summary in (scores, *ratings.values())):
        if warning:
            run.warn(warning)
    report = scores | {
        "clips": len(run.outcomes),
        "ratings": ratings,
        "subject": title,
        "trained": training,
        **provenance(subject),
        "command": typed,
        "corpora": sorted({clip.corpus for clip in clips}),
        "readings": found.readings,
        "protocol": protocol,
        "audit": run.audit.as_dict(trained=training),
        "notes": run.notes,
        "learning_curves": run.curves,
        "training_seconds": run.seconds,
    }
    run.check_outputs()  # The user may have edited the previous report during a long run.
    write_report(run.out, report, run.outcomes, sound)
    return report


def _column_names(by: object) -> list[str]:
    names = [by] if isinstance(by, str) else by
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) and name.strip() for name in names):
        raise VocapsError(f"by must be a list of column names, such as ['age'], not {by!r}")
    return list(dict.fromkeys(name.strip() for name in names))


def _check_division(protocol: str, folds: File | None, only_fold: int | None) -> None:
    if not isinstance(protocol, str) or protocol not in PROTOCOLS:
        raise VocapsError(f"unknown protocol {protocol!r}: choose from {', '.join(PROTOCOLS)}")
    check_path("folds", folds, optional=True)
    if folds and protocol not in ("speakers", SPEAKER_BASELINE):
        raise VocapsError("give either a protocol or a file of folds, not both")
    if only_fold is not None:
        check_whole_number("only_fold", only_fold, 1)


def _score_model(run: _Run, model: Model, folds: dict[int, Fold]) -> None:
    tests: list[tuple[int, Clip]] = [(number, clip) for number, fold in folds.items() for clip in fold.test]
    present, known = _emotions(clip for _, clip in tests), set(model.labels)
    wanted, given = set(rating_names([clip for _, clip in tests])), set(model.classifier.ratings)
    if not (present & known or wanted & given):
        raise CorpusError(
            f"no emotion {'or rating ' * bool(wanted)}is shared: the model has {_listed(known | given)}, "
            f"the corpus {_listed(present | wanted)}" + f". {_MAP_ADVICE}" * bool(present and known)
        )
    if wanted - given:
        run.notes.append(f"The model does not give these ratings, so they are not scored: {_listed(wanted - given)}.")
    if present and present != known:
        run.notes.append(
            f"The labels differ, so only clips of the shared classes are scored: {_listed(present & known)}. "
            f"Not scored: {_listed(present - known)}. The model still chooses among all its labels."
        )
    scored = ((number, one) for number, clip in tests for one in _scorable([clip], known, given))
    numbers, clips = zip(*scored, strict=True)
    for corpus in sorted({clip.corpus for _, clip in tests} - {clip.corpus for clip in clips}):
        run.notes.append(f"{corpus} is not scored: no emotion is shared with the model. {_MAP_ADVICE}.")
    run.audit.check_model(model, clips, _sample_corpora([clip for fold in folds.values() for clip in fold.train]))
    run.outcomes += map(Outcome, clips, numbers, answer_all(model, clips, run.stress), strict=True)


def _cross_validate(run: _Run, trainer: Trainer, folds: dict[int, Fold], protocol: str) -> None:
    from vocaps.evaluation.folds import run_fold, settle
    from vocaps.training.run import describe_dropped_labels

    # Every fold is checked before the first is trained.
    if protocol == "corpora":
        folds = _on_shared_classes(run, folds)
    records = {number: run.out / "folds" / f"{number}.json" for number in folds}
    settled = {}
    for number, fold in folds.items():
        check_output(records[number], Kind.EVALUATION_FOLD, overwrite=run.overwrite)
        settled[number] = fold = settle(run.audit.check_fold(fold, remove_duplicates=protocol != "paper"), trainer.seed)
        if trainer.init:
            run.audit.check_model(trainer.init.model, fold.test, _sample_corpora(fold.train))
        if (warning := describe_dropped_labels(trainer, fold.train)) and warning not in run.notes:
            run.warn(warning)
        if untrained := _emotions(fold.test) - _emotions(fold.train):
            run.warn(f"Fold {number} has no training clips of {_listed(untrained)}.")
        if unrated := set(rating_names(fold.test)) - set(rating_names(fold.train)):
            run.warn(f"Fold {number} has no training clips with {_listed(unrated)}.")
        if protocol != "corpora":
            for corpus in sorted({clip.corpus for clip in fold.test} - {clip.corpus for clip in fold.train}):
                run.notes.append(f"Fold {number} tests {corpus} without training on any of it.")
    for number, fold in settled.items():
        log.info("Fold %d: %d clips to train on, %d to test", number, len(fold.train), len(fold.test))
        result = run_fold(trainer, fold, run.stress, records[number])
        run.outcomes += (Outcome(clip, number, answer) for clip, answer in zip(fold.test, result.answers, strict=True))
        run.curves.append(result.history)
        run.seconds.append(round(result.seconds, 1))


def _on_shared_classes(run: _Run, folds: dict[int, Fold]) -> dict[int, Fold]:
    """Test each corpus that is left out only on the classes that the others have."""
    kept, reasons = {}, []
    for number, fold in folds.items():
        corpus, own, known = fold.test[0].corpus, _emotions(fold.test), _emotions(fold.train)
        if not (test := _scorable(fold.test, known, set(rating_names(fold.train)))):
            reasons.append(
                f"no emotion is shared: {corpus} has {_listed(own)}, the other corpora {_listed(known)}. {_MAP_ADVICE}"
            )
        elif len(known) == 1:
            reasons.append(f"without {corpus}, there is only {_listed(known)} to train on")
        else:
            kept[number] = replace(fold, test=test)
            if own - known:
                run.notes.append(
                    f"{corpus} is scored on the classes that training had: {_listed(own & known)}. "
                    f"Not scored: {_listed(own - known)}."
                )
    if not kept:
        raise CorpusError(reasons[0])
    for reason in reasons:
        run.warn(f"A corpus is not scored, since {reason}.")
    return kept


def _scorable(clips: Iterable[Clip], labels: set[str], ratings: set[str]) -> list[Clip]:
    """The clips of these classes, and those of others that have one of these ratings, without their class."""
    return [
        clip if clip.emotion in labels else replace(clip, emotion="")
        for clip in clips
        if clip.emotion in labels or ratings & dict(clip.ratings).keys()
    ]


def _sample_corpora(clips: Sequence[Clip]) -> list[Clip]:
    return sample_stratified(clips, _CLIPS_TO_KNOW, lambda clip: clip.corpus)


def _emotions(clips: Iterable[Clip]) -> set[str]:
    return {clip.emotion for clip in clips} - {""}


def _listed(labels: Collection[str]) -> str:
    return ", ".join(sorted(labels)) or "none"
