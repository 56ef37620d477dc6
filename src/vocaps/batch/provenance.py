"""Finding out how an existing file of results was made: with which settings, and from which folder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from vocaps.batch.job import Job, identity, stamp
from vocaps.batch.migration import matches_but_for_baseline, matches_transcript, migrate_settings, reproduce_mixed_rows
from vocaps.batch.results_file import ResultsFile, Row
from vocaps.batch.row_index import RowIndex
from vocaps.batch.state import State
from vocaps.batch.worker import attempt
from vocaps.cache import digest, file_digest
from vocaps.errors import VocapsError
from vocaps.results import Failure, Prediction

_SHIPPED_IN_0_1 = "440a5112bd0776bc9d1f8a09016f234f"
_SAMPLES = 5
_MAX_FOLDERS_TRIED = 12
_LONG_SECONDS = 10


def check_settings(job: Job[Any], results: ResultsFile, state: State) -> bool:
    """Refuse to mix results of other settings. Gives whether the state proves them to be the same."""
    if recorded := state.get("settings"):
        _compare_settings(results, migrate_settings(recorded, job.settings), job.stored_settings)
        return True
    if recorded := state.settings_of_0_1():
        _check_settings_of_0_1(job, results, recorded)
        # Release 0.2.0 accepted these rows, so they are valid for as long as its rows are.
        _compare_settings(
            results, migrate_settings(job.settings | {"--per-channel": "False"}, job.settings), job.stored_settings
        )
        return True
    if results.labels_found and set(results.labels_found) != set(results.rows.labels):
        raise _refusal(results, f"was made by a model with other labels ({', '.join(results.labels_found)})")
    return False


def _compare_settings(results: ResultsFile, recorded: dict[str, str], current: dict[str, str]) -> None:
    if changed := [name for name in recorded | current if recorded.get(name) != current.get(name)]:
        raise _refusal(results, f"was made with a different {' and '.join(changed)}")


def _check_settings_of_0_1(job: Job[Any], results: ResultsFile, recorded: str) -> None:
    """Release 0.1.0 kept one digest of the model file, the reference and the minimum confidence."""
    model, references = file_digest(job.model.name), [file_digest(path) for path in job.references]
    if results.rows.kind is Prediction and recorded == digest(model, *references, job.analysis.min_confidence):
        return
    confidences = {job.analysis.min_confidence, *(percent / 100 for percent in range(101))}
    shipped = {digest(_SHIPPED_IN_0_1, *used, one) for used in ([], references) for one in confidences}
    if model != _SHIPPED_IN_0_1 and recorded in shipped:
        raise VocapsError(
            f"{results.path} was made with the shipped model of vocaps 0.1.0, and this release ships a model with "
            "other weights and labels. The file is left as it is. Choose another name, label everything anew with "
            "--overwrite, or finish it with 0.1.0's weights/emotion.onnx as --model"
        )
    raise _refusal(results, "was made by vocaps 0.1.0 with a different model, --reference or --min-confidence")


def _refusal(results: ResultsFile, cause: str) -> VocapsError:
    return VocapsError(f"{results.path} {cause}: choose another name, or label everything anew with --overwrite")


def agree(old: Sequence[Row], new: Sequence[Row], seconds: float = 0.0015, score: float = 1e-4) -> bool:
    """Whether two sets of rows give the same numbers, whatever the user has corrected or noted beside them."""
    return len(old) == len(new) and all(
        one.error == other.error and _close(one.times, other.times, seconds) and _close(one.scores, other.scores, score)
        for one, other in zip(old, new, strict=True)
    )


def _close(old: Sequence[float | None], new: Sequence[float | None], tolerance: float) -> bool:
    return len(old) == len(new) and all(abs((a or 0) - (b or 0)) <= tolerance for a, b in zip(old, new, strict=True))


def find_folder(job: Job[Any], results: ResultsFile, state: State, index: RowIndex, proven: bool) -> str | None:
    """The folder that the rows' relative names start from, or None if it cannot be found.

    Where the state does not tell, a few recordings are analysed again. Unless the settings are
    `proven`, that checks them too.
    """
    here, beside = str(Path.cwd()), str(results.path.parent.resolve())
    recorded, last_beside = state.get("folder"), state.get("results folder")

    def gives_the_rows(folder: str, names: Iterable[str]) -> bool:
        same_audio = False
        for name in islice((name for name in names if stamp(_joined(folder, name))), _SAMPLES):
            file = name if folder == here else _joined(folder, name)
            outcome = attempt(job.model, job.task, file)
            old = index.rows(name)
            new = [] if isinstance(outcome, Failure) else [results.row(result.as_dict()) for result in outcome]
            # Another processor or release gives slightly other numbers; and 0.1.0 had no baseline for long recordings.
            long_in_0_1 = state.settings_of_0_1() and (old[0].times[0] or 0) > _LONG_SECONDS
            matches = partial(agree, old, seconds=0.1, score=1 if long_in_0_1 else 0.02)
            if matches(new) or matches(reproduce_mixed_rows(job, results, file, old)):
                return True
            if matches_transcript(job, file, old, new):
                return True
            # This match is weak, so it applies only without a state file, where replaced rows are backed up.
            if not proven and matches_but_for_baseline(job, file, old, new):
                return True
            same_audio |= agree(old, new, score=1)
        if same_audio and not proven:
            raise _refusal(
                results, "holds other scores than this model and these options give for recordings of its names"
            )
        return False

    if not proven:
        gives_the_rows(here, index.labelled(absolute=True))
    if not (first := next(index.labelled(), None)):
        return recorded if recorded and index.has_relative_names() else here
    if recorded and last_beside == beside and any(stamp(_joined(recorded, name)) for name in index.labelled()):
        return recorded
    moved = None
    with suppress(TypeError, ValueError):  # Nothing is recorded, or the two lay on different drives.
        moved = recorded and os.path.normpath(Path(beside, os.path.relpath(recorded, last_beside)))
    likely = dict.fromkeys(filter(None, (moved, recorded, here, beside)))
    others = (folder for folder in _folders_holding(first, index.given()) if folder not in likely)
    for folder in chain(likely, islice(others, _MAX_FOLDERS_TRIED)):
        if gives_the_rows(folder, index.labelled()):
            return folder
    return recorded or (None if any(map(stamp, index.labelled())) else here)


def _folders_holding(name: str, files: Iterable[str]) -> Iterator[str]:
    """Each folder from which `name` leads to one of the files."""
    parts = Path(os.path.normpath(name)).parts
    down = parts[parts.count("..") :]
    for file in files:
        if file.endswith(down[-1]) and (path := Path(os.fsdecode(identity(file)))).parts[-len(down) :] == down:
            yield str(Path(*path.parts[: -len(down)], *["_"] * parts.count("..")))  # Any subfolder would do.


def _joined(folder: str, name: str) -> str:
    return os.fsdecode(identity(name, folder))
