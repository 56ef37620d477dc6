"""Rows that Python gives: a DataFrame, dicts, a Hugging Face dataset, or those of a Parquet file."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vocaps import audio
from vocaps.audio.spans import read_channel_spans
from vocaps.cache import cache_path, save_array
from vocaps.corpus.clip import Skipped
from vocaps.corpus.layouts.channels import parse_channel
from vocaps.corpus.layouts.columns import FIELDS, clips_of, describe_table, fields_to_read, first_table
from vocaps.corpus.layouts.location import LayoutOptions, Listing
from vocaps.corpus.scan import MAX_CLIP_SECONDS
from vocaps.errors import AudioError, CorpusError, TableError
from vocaps.files import atomic_write
from vocaps.formats.sheets import cell_text, check_rows
from vocaps.formats.tables import column_key, parse_table, records_sheet

_RATE_COLUMNS = ("samplingrate", "samplerate", "rate", "sr")
_SAMPLE_COLUMNS = ("array", "samples", "waveform", "speech", "signal", "bytes")


def read_rows(rows: Any, options: LayoutOptions, file: Path | None = None) -> Listing:
    """Audio that the rows hold, rather than name, is put in the cache, so that only one row is in memory at a time."""
    name, folder = (str(file), file.parent) if file else ("the given table", Path())
    chosen, records, problems = dict(options.columns), [], {}
    for number, record in enumerate(_records(rows), 1):
        check_rows(name, number)
        # A dataset often has the audio in one column and its former path in another.
        held = next((key for key in record if _holds_audio(key, record[key], chosen)), None)
        cells = {key: _short(value) for key, value in record.items()}
        alias = ""
        if held is not None:
            chosen.setdefault("file", str(held))
            try:
                cells[held], alias = _stored(record[held], record, f"row {number}", _names_channel(cells, chosen))
            except AudioError as error:
                cells[held], problems[number] = "", Skipped(f"{name}, row {number}", f"unreadable: {error}")
        records.append((cells, alias))
    if not records:
        raise CorpusError(f"{name} has no rows")
    try:
        sheet = records_sheet(name, (cells for cells, _ in records))
        table = first_table(partial(parse_table, name, [sheet], fields_to_read(options), chosen=chosen), chosen)
        # These rows have no header line above them.
        numbered = [replace(row, number=row.number - 1) for row in table]
        usable = [replace(row, cells=row.cells | {"alias": records[row.number - 1][1]}) for row in numbered]
        entries = clips_of((row for row in usable if row.number not in problems), folder, options, table.header)
    except TableError as error:
        if file:
            raise
        raise CorpusError(str(error).replace("--column FIELD=NAME", "columns={FIELD: NAME}")) from error
    readings = describe_table(table, entries)
    return Listing([*problems.values(), *entries], file and folder, readings, [file] if file else [], used_columns=True)


def _records(rows: Any) -> Iterator[Mapping[Any, Any]]:
    if hasattr(rows, "itertuples"):
        # An audformat table has the file, start and end in its index.
        named = [level for level in rows.index.names if level is not None and level not in rows.columns]
        frame = rows.reset_index(named) if named else rows
        rows = (dict(zip(frame.columns, values, strict=True)) for values in frame.itertuples(index=False, name=None))
    # A Hugging Face dataset gives a class as its number, and -1 where there is none.
    features = getattr(rows, "features", None) or {}
    classes = {key: dict(enumerate(kind.names)) for key, kind in features.items() if hasattr(kind, "names")}
    for number, record in enumerate(rows, 1):
        if not isinstance(record, Mapping):
            raise CorpusError(f"row {number}: expected a dict with a file and an emotion, not {type(record).__name__}")
        yield {**record, **{key: names.get(record[key]) for key, names in classes.items() if key in record}}


def _is_plain(value: object) -> bool:
    return value is None or isinstance(value, str | os.PathLike | int | float | np.generic)


def _holds_audio(key: object, value: object, chosen: Mapping[str, str]) -> bool:
    names = [column_key(chosen["file"])] if "file" in chosen else (*FIELDS["file"], *_SAMPLE_COLUMNS)
    return not _is_plain(value) and column_key(str(key)) in names and _short(value) != ""


def _short(value: Any) -> str:
    """A cell's text. Printing an array in a column that is not used would be slow."""
    bulky = isinstance(value, bytes | Mapping) or (
        not _is_plain(value) and hasattr(value, "__len__") and len(value) > 9
    )
    return f"<{type(value).__name__}>" if bulky else cell_text(value)


def _names_channel(cells: Mapping[Any, str], chosen: Mapping[str, str]) -> bool:
    column = column_key(chosen.get("channel", "channel"))
    return any(column_key(str(key)) == column and parse_channel(cell) is not None for key, cell in cells.items())


def _read_samples(source: audio.Source, keep_channels: bool) -> np.ndarray:
    """Samples shaped (channels, samples) if `keep_channels` and there are several, else one-dimensional."""
    max_seconds = 8 * MAX_CLIP_SECONDS
    if not keep_channels:
        return audio.read(source, max_seconds)
    recording = audio.Recording(source, mix=False, keep_crosstalk=True, max_seconds=max_seconds)
    channels = dict(read_channel_spans(recording, [(None, None)])).get(0, np.zeros((1, 0), np.float32))
    return channels if len(channels) > 1 else channels[0]


def _stored(source: Any, record: Mapping[Any, Any], fallback: str, keep_channels: bool) -> tuple[str, str]:
    """The path that holds this audio, and what to call it if that path is the cache's."""
    path = audio.source_name(source) if isinstance(source, Mapping) else None
    if isinstance(source, Mapping) and source.get("array") is None:
        if source.get("bytes") is None and path:
            return path, ""
        source = source.get("bytes") or source
    if isinstance(source, bytes | bytearray | memoryview):
        target = cache_path("audio", hashlib.sha256(source).hexdigest()[:32], "")
        if not target.exists():
            with atomic_write(target, durable=False) as file:
                file.write(source)
    else:
        rate: Any = next((record[key] for key in record if column_key(str(key)) in _RATE_COLUMNS), None)
        is_samples = hasattr(source, "dtype") or (isinstance(source, list) and len(source) > 2)
        if is_samples and rate is None:
            raise CorpusError(f"{fallback} has samples without a rate: give (samples, rate), or a column sampling_rate")
        samples = _read_samples((source, rate) if is_samples else source, keep_channels)
        if not (target := cache_path("audio", hashlib.sha256(samples.tobytes()).hexdigest()[:32])).exists():
            save_array(target, samples)
    return str(target.absolute()), f"{fallback} ({path})" if path else fallback
