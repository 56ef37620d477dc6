"""Resuming a results file that release 0.1.0 or 0.2.0 began. Both mixed the channels by default."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from vocaps import audio
from vocaps.batch.edits import has_unknown_speaker
from vocaps.batch.job import Job
from vocaps.batch.results_file import ResultsFile, Row
from vocaps.batch.worker import attempt, is_pipe
from vocaps.errors import AudioError, TableError
from vocaps.files.cells import normalize_cell
from vocaps.inference.baseline import is_lone_clip
from vocaps.results import Failure, Prediction, Result, Segment, Summary

WEIGHTS_OF_0_2 = {
    "speech detector": "e258c165fe1be3b96002e735ba2f030b",
    "speaker network": "c6bae9f3fb5b3215c1f9dab55e058959",
}


def migrate_settings(recorded: dict[str, str], current: dict[str, str]) -> dict[str, str]:
    """Return `recorded` in this release's terms. Only 0.2.0's settings, which lack the weights, are changed."""
    if WEIGHTS_OF_0_2.keys() <= recorded.keys():
        return recorded
    migrated = {"--per-channel": "False"} | recorded | WEIGHTS_OF_0_2
    if migrated["--per-channel"] == "False" and current.get("--per-channel") == "auto":
        migrated["--per-channel"] = "auto"  # `is_stale` finds the recordings for which the two differ.
    return migrated


def is_stale(job: Job[list[Result]], file: str, rows: Sequence[Row]) -> bool:
    """Whether this release gives `file` other rows than an earlier one did, though the audio is unchanged."""
    lacks_speakers = any(row.get_cell("channel") and not row.get_cell("speaker") for row in rows)
    return lacks_speakers or _was_mixed(job, file, rows)


def gains_speakers(rows: Sequence[Row], new_rows: Sequence[Row]) -> bool:
    """Whether `new_rows` fill a `channel` or `speaker` cell that is empty in `rows`."""
    return any(
        new_row.get_cell(column) and not row.get_cell(column)
        for row, new_row in zip(rows, new_rows, strict=False)
        for column in ("channel", "speaker")
    )


def reproduce_mixed_rows(job: Job[list[Result]], results: ResultsFile, file: str, rows: Sequence[Row]) -> list[Row]:
    """Analyse `file` as an earlier release did, to verify its `rows`. Return [] if it is still mixed."""
    if not _was_mixed(job, file, rows):
        return []
    analysis = replace(job.analysis, per_channel=False)
    tasks = {Prediction: analysis.prediction, Segment: analysis.segments, Summary: analysis.summary}
    outcome = attempt(job.model, tasks[results.rows.kind], file)
    return [] if isinstance(outcome, Failure) else [results.row(result.as_dict()) for result in outcome]


def matches_transcript(job: Job[list[Result]], file: str, rows: Sequence[Row], new_rows: Sequence[Row]) -> bool:
    """Whether `rows` are as 0.2.0 wrote them for the transcript of `file`: one per line, with its times and text."""
    try:
        lines = job.analysis.transcript and job.analysis.transcript.of(file)
    except TableError:
        return False
    if not lines or any(has_unknown_speaker(row, new_rows) for row in rows):
        return False
    # 0.2.0 split rolling and highlighted captions into more lines, and left some speaker names in the text.
    if len(rows) == len(lines):
        for row, line in zip(rows, sorted(lines, key=lambda line: (line.start, line.end)), strict=True):
            if row.times != [round(line.start, 3), round(line.end, 3)]:
                return False
    texts = {" ".join(normalize_cell(line.text).split()) for line in lines}
    vocabulary = {
        word
        for line in lines
        for word in re.findall(r"\w+", f"{normalize_cell(line.speaker)} {normalize_cell(line.text)}")
    }
    return all(
        any(text in row_text for text in texts) and vocabulary.issuperset(re.findall(r"\w+", row_text))
        for row_text in (" ".join(row.get_cell("text").split()) for row in rows)
    )


def matches_but_for_baseline(job: Job[list[Result]], file: str, rows: Sequence[Row], new_rows: Sequence[Row]) -> bool:
    """Whether `rows` span the time of `new_rows`, and may differ because 0.2.0 gave a brief speaker a baseline."""
    times = [time or 0 for row in rows for time in row.times]
    new_times = [time or 0 for row in new_rows for time in row.times]
    if not (job.analysis.baseline and new_rows) or abs(max(times, default=0) - max(new_times, default=0)) > 0.1:
        return False
    timeline = attempt(job.model, replace(job.analysis, transcript=None, transcribe=False).timeline, file)
    if isinstance(timeline, Failure):
        return False
    phrases = timeline.phrases()
    speaker_phrases = defaultdict(list)
    for phrase in phrases:
        speaker_phrases[phrase.channel, phrase.speaker].append(phrase)
    return not is_lone_clip(phrases) and any(map(is_lone_clip, speaker_phrases.values()))


def _was_mixed(job: Job[list[Result]], file: str, rows: Sequence[Row]) -> bool:
    if job.settings.get("--per-channel") != "auto" or is_pipe(file) or any(row.get_cell("channel") for row in rows):
        return False
    try:
        return audio.has_separate_channels(job.analysis.source(file))
    except AudioError:
        return False
