"""Training and scoring one fold. Its result is kept, so that finished folds survive a kill."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from vocaps.cache import digest, source_digest
from vocaps.evaluation.protocols import Fold
from vocaps.evaluation.scoring import Answer, answer_all
from vocaps.files import Kind, write_text
from vocaps.inference.model import Model
from vocaps.progress import log
from vocaps.training.run import training_sides
from vocaps.training.trainer import Trainer


@dataclass(frozen=True)
class FoldResult:
    answers: list[Answer]
    history: list[dict[str, float]]
    seconds: float
    """The time to train, export and calibrate, with any feature extraction that was not cached."""


def settle(fold: Fold, seed: int) -> Fold:
    """The fold with its validation clips chosen. Raises CorpusError if it cannot be trained."""
    train, validation = training_sides(fold.train, fold.validation, seed)
    return Fold(train, fold.test, validation)


def run_fold(trainer: Trainer, fold: Fold, stress: bool, record: Path) -> FoldResult:
    assert fold.validation
    scoring = source_digest("evaluation/folds.py", "evaluation/scoring.py")
    key = digest(trainer.key(fold.train, fold.validation), [clip.key for clip in fold.test], stress, scoring)
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):  # It is missing, or is to be overwritten.
        if (saved := json.loads(record.read_bytes()))["key"] == key:
            log.info("It is already finished")
            return FoldResult([Answer(**answer) for answer in saved["answers"]], saved["history"], saved["seconds"])
    started = time.monotonic()
    model = Model(trainer.train(fold.train, fold.validation).content, "the fold's model")
    seconds = time.monotonic() - started
    result = FoldResult(answer_all(model, fold.test, stress), model.info.history, seconds)
    write_text(record, json.dumps({"key": key} | asdict(result)), Kind.EVALUATION_FOLD)
    return result
