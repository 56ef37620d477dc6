"""Writing an evaluation's three files."""

import base64
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from vocaps.audio import SAMPLE_RATE
from vocaps.audio.encode import WEBM_TYPE, encode_recording
from vocaps.corpus import Clip
from vocaps.evaluation.edits import DIGEST_KEY, compute_predictions_digest
from vocaps.evaluation.ratings import Rated, rated
from vocaps.evaluation.scoring import Outcome
from vocaps.files import Kind, write_together
from vocaps.formats.text import csv_line

_MAX_SOUND_SECONDS = 30
_MAX_POINTS = 3000


def report_files(folder: Path) -> dict[Path, Kind]:
    return {
        folder / "predictions.csv": Kind.EVALUATION_CSV,
        folder / "report.html": Kind.EVALUATION_HTML,
        folder / "report.json": Kind.EVALUATION_JSON,
    }


def write_report(folder: Path, report: dict[str, Any], outcomes: Sequence[Outcome], sound: bool = False) -> None:
    """The files change together or not at all. With `sound`, the page can play the mistakes that it lists.

    The digest of predictions.csv is added to `report`.
    """
    predictions = "".join(map(csv_line, _rows(outcomes)))
    report[DIGEST_KEY] = compute_predictions_digest(predictions)
    errors = [one for rating in report["ratings"].values() for one in rating["largest_errors"]]
    listed = {one["file"] for one in report["confident_mistakes"] + errors} if sound else set()
    points = {name: _sample_points(rating) for name, rating in rated(outcomes).items()}
    sounds = {one.clip.name: _data_url(one.clip) for one in outcomes if one.clip.name in listed}
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("vocaps.evaluation", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["percent"] = lambda share: f"{100 * share:.1f}"
    pages.filters["decimal"] = "{:.3f}".format
    texts = {
        Kind.EVALUATION_CSV: predictions,
        Kind.EVALUATION_HTML: pages.get_template("report.html").render(report, sounds=sounds, points=points),
        Kind.EVALUATION_JSON: json.dumps(report, indent=1, ensure_ascii=False) + "\n",
    }
    kinds = report_files(folder)
    write_together({path: texts[kind] for path, kind in kinds.items()}, kinds)


def _sample_points(rating: Rated) -> list[list[float]]:
    """At most `_MAX_POINTS` pairs of true and predicted value, drawn at random for the scatter plot."""
    indices = np.sort(np.random.default_rng(0).permutation(len(rating.clips))[:_MAX_POINTS])
    return np.column_stack([rating.truth, rating.answers])[indices].tolist()


def _data_url(clip: Clip) -> str:
    encode_recording((clip.read()[: _MAX_SOUND_SECONDS * SAMPLE_RATE], SAMPLE_RATE), file := io.BytesIO())
    return f"data:{WEBM_TYPE};base64,{base64.b64encode(file.getvalue()).decode()}"


def _rows(outcomes: Sequence[Outcome]) -> Iterator[list[Any]]:
    labels = sorted({label for outcome in outcomes for label in outcome.answer.scores})
    ratings = list(rated(outcomes))
    numbers = [*labels, *(f"{side}_{name}" for name in ratings for side in ("true", "predicted"))]
    yield ["file", "speaker", "sex", "corpus", "clip_key", "fold", "truth", "emotion", "confidence", *numbers]
    for outcome in outcomes:
        clip, answer = outcome.clip, outcome.answer
        described = [clip.name, clip.speaker_id, clip.sex, clip.corpus, clip.key, outcome.fold, clip.emotion]
        values = [side.get(name) for name in ratings for side in (dict(clip.ratings), answer.ratings)]
        yield [*described, answer.emotion, answer.confidence, *map(answer.scores.get, labels), *values]
