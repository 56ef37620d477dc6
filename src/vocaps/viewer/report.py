"""A report on recordings: one file that holds the viewer, their results and their sound."""

import inspect
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from vocaps import audio, batch
from vocaps.audio import Source
from vocaps.errors import AudioError, TableError, VocapsError
from vocaps.files import Kind, atomic_write, check_output
from vocaps.formats.turns import with_indexes
from vocaps.inference.model import SHIPPED_MODEL, Model, load
from vocaps.inference.timeline import Timeline
from vocaps.progress import log, track
from vocaps.results import Failure, Prediction
from vocaps.viewer import MAX_SOUND_MB, data, page, sound
from vocaps.viewer.names import build_display_names

Described = dict[str, Any]
Spans = list[tuple[float, float]]

_TABLE_FAILURE = "its turns or transcript could not be used"
"""All that a report says of such a failure, since the cause names the sender's files."""


def report(
    sources: Source | Iterable[Source],
    out: str | os.PathLike[str],
    *,
    model: Model | None = None,
    sound: bool = True,
    max_sound_mb: float = MAX_SOUND_MB,
    overwrite: bool = False,
    **options: Any,
) -> list[Prediction | Failure]:
    """Write one HTML file about the sources, and give each one's overall result. `options` are `Model.timeline`'s.

    The file carries the recordings' sound, or only their top moments' if that would pass `max_sound_mb`.

    Raises:
        VocapsError: `out` would replace another file than an earlier report, or no source could be read.
    """
    if not isinstance(out, str | os.PathLike):
        raise VocapsError(f"out must be the path of the report, not {type(out).__name__}")
    if not isinstance(model, Model | None):
        raise VocapsError(f"model must be what vocaps.load gives, not {type(model).__name__}")
    if not isinstance(max_sound_mb, int | float) or not max_sound_mb >= 0:
        raise VocapsError(f"max_sound_mb must be a number of at least 0, not {max_sound_mb!r}")
    known = [one.name for one in inspect.signature(Model.timeline).parameters.values() if one.kind is one.KEYWORD_ONLY]
    if unknown := sorted(options.keys() - known):
        raise VocapsError(f"a report has no option {unknown[0]!r}: those of a timeline are {', '.join(known)}")
    model, found = model or load(), list(audio.find_sources(sources))
    read = [*map(audio.source_name, found), model.name, options.get("turns"), options.get("transcript")]
    inputs = [path for path in read if isinstance(path, str | os.PathLike)]
    check_output(out, Kind.REPORT, inputs=inputs, overwrite=overwrite)
    _, options = with_indexes(found, options)
    named = {audio.source_name(one) or f"recording {n}": audio.rereadable(one) for n, one in enumerate(found, 1)}
    # An open file cannot go to another process, and arrays or a Whisper model would be copied to each.
    run = partial(batch.run, model, processes=all(map(_is_path, named.values())) and not options.get("transcribe"))
    timeline = partial(_timeline, named, options)
    names = build_display_names(list(named), sources if isinstance(sources, list | tuple) else [sources])
    return write_report(model, names, timeline, named.__getitem__, run, out, max_sound_mb if sound else 0)


def write_report(
    model: Model,
    shown: Mapping[str, str],
    timeline: batch.Task[Timeline],
    source: Callable[[str], Source],
    run: Callable[[batch.Task[Any], Iterable[str]], Iterator[Any]],
    out: str | os.PathLike[str],
    max_sound_mb: float,
    on_result: Callable[[Prediction | Failure], None] = lambda _: None,
    resume: Callable[[batch.Task[Any], Sequence[str]], Iterable[Any]] | None = None,
) -> list[Prediction | Failure]:
    """`report`, once `out` has been checked. `run` is `batch.run`, given its model.

    `resume` takes its place for the analysis, whose results are JSON. `shown` maps each file to its display name.
    """
    if not shown:
        raise VocapsError("found no recordings to report on")
    results: list[Prediction | Failure] = []
    recordings: dict[str, Described] = {}
    task = partial(_describe, timeline, shown)
    analysed = resume(task, list(shown)) if resume else track(run(task, shown), "Analysing", len(shown))
    for file, one in zip(shown, analysed, strict=True):
        result: Prediction | Failure
        if isinstance(one, Failure):
            error = _TABLE_FAILURE if one.error.startswith(_TABLE_FAILURE) else one.error
            result, recordings[file] = one, {"file": shown[file], "error": error}
        else:
            result, recordings[file] = Prediction(**one[0] | {"warnings": tuple(one[0]["warnings"])}), one[1]
        results.append(result)
        on_result(result)
    if not (readable := {file: one for file, one in recordings.items() if "error" not in one}):
        raise AudioError(f"no report was written, as no recording could be read ({file}: {one.error})")

    wanted, about_sound = _choose_sound(readable, max_sound_mb)
    encoded = track(run(partial(_encode, source, wanted), wanted), "Compressing the sound", len(wanted))
    for file, clips in zip(wanted, encoded, strict=True):
        if isinstance(clips, Failure):
            log.warning("%s: the report lacks its sound: %s", file, clips.error)
            recordings[file]["warnings"].append(f"its sound could not be included: {clips.error}")
        else:
            recordings[file]["sound"] = clips
    model_name = "its own model" if model.name == os.fspath(SHIPPED_MODEL) else "a custom model"
    content = page.render(model.labels, list(recordings.values()), model_name, about_sound)
    with atomic_write(out) as written:
        written.write(content)
    log.info("Wrote %s (%.1f MB). %s", out, len(content) / 1e6, about_sound)
    return results


def _timeline(sources: Mapping[str, Source], options: dict[str, Any], model: Model, file: str) -> Timeline:
    return model.timeline(sources[file], **options)


def _describe(
    timeline: batch.Task[Timeline], shown: Mapping[str, str], model: Model, file: str
) -> tuple[dict[str, Any], Described]:
    try:
        result = timeline(model, file)
    except TableError as error:
        raise TableError(f"{_TABLE_FAILURE}: {error}") from error
    return asdict(result.prediction), data.describe(result, shown[file])


def _encode(
    source: Callable[[str], Source], wanted: Mapping[str, Spans | None], model: Model, file: str
) -> list[dict[str, Any]]:
    spans = wanted[file]
    return sound.whole(source(file), model.jobs) if spans is None else sound.parts(source(file), spans)


def _is_path(source: Source) -> bool:
    return isinstance(source.source if isinstance(source, audio.Input) else source, str | os.PathLike)


def _choose_sound(recordings: Mapping[str, Described], max_mb: float) -> tuple[Mapping[str, Spans | None], str]:
    """The spans of each recording to carry, with None for all of it, and what the report says about that."""
    left, passed_on = max_mb * 1e6, "Anyone who gets it can listen."
    if sum(sound.size(one["duration"]) for one in recordings.values()) <= left:
        whose = "recording's" if len(recordings) == 1 else "recordings'"
        return dict.fromkeys(recordings), f"This file contains the {whose} sound. {passed_on}"
    wanted: dict[str, Spans] = defaultdict(list)

    for file, start, end in _best_first(recordings):
        if (left := left - sound.size(end - start)) < 0:
            break
        wanted[file].append((start, end))
    if not wanted:
        return {}, "This file contains no sound."
    return dict(wanted), f"This file contains the sound of the top moments only. {passed_on}"


def _best_first(recordings: Mapping[str, Described]) -> list[tuple[str, float, float]]:
    """The moments, by their best place in any of the overview's rankings: by arousal, or within their emotion."""
    rankings: dict[str | None, list[Any]] = defaultdict(list)
    for file, recording in recordings.items():
        for moment in recording["moments"]:
            where = file, moment["start"], moment["end"]
            if moment["arousal"] is not None:
                rankings[None].append((-moment["arousal"], where))
            if moment["emotion"] not in ("neutral", None):
                rankings[moment["emotion"]].append((-moment["confidence"], where))
    places = ((place, where) for ranking in rankings.values() for place, (_, where) in enumerate(sorted(ranking)))
    return list(dict.fromkeys(where for _, where in sorted(places)))
