"""Reading turns and transcripts from Python objects: DataFrames, dicts, tuples and pyannote's annotations."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from vocaps.errors import TableError
from vocaps.formats.reading import record_row
from vocaps.formats.tables import Row
from vocaps.formats.whisper import segments_of


def read_objects(source: Any, purpose: str) -> Iterator[Row]:
    """Yield a row for each item of the argument `turns=` or `transcript=`, as named by `purpose`."""
    fields = ("start", "end", "text", "speaker") if purpose == "transcript" else ("start", "end", "speaker", "channel")
    expected = f"Turns, dicts or tuples such as ({', '.join(fields[:3])})"
    items = _extract_items(source)
    if not isinstance(items, Iterable) or isinstance(items, Mapping | bytes) or hasattr(items, "read"):
        raise TableError(
            f"{purpose}= takes a file, a directory, a DataFrame, a pyannote Annotation, or a list of {expected}, "
            f"not {type(source).__name__}"
        )
    for number, item in enumerate(items, 1):
        is_record = isinstance(item, Mapping) or hasattr(item, "start")
        record = item if is_record else _convert_tuple(item, fields)
        if record is None:
            raise Row(f"{purpose}=", number, {}).error(f"expected {expected}, not {item!r:.60}")
        yield record_row(f"{purpose}=", number, record)


def _extract_items(source: Any) -> Any:
    if hasattr(source, "reset_index") and hasattr(source, "columns"):
        return source.reset_index(drop=not any(source.index.names)).to_dict("records")
    source = getattr(source, "speaker_diarization", source)  # The output of a pyannote.audio 4 pipeline.
    if hasattr(source, "itertracks"):
        return source.itertracks(yield_label=True)
    if isinstance(source, Mapping):
        return segments_of(source) or source
    return source


def _convert_tuple(item: Any, fields: tuple[str, ...]) -> dict[str, Any] | None:
    """Convert (start, end, ...), (segment, label) or (segment, track, label). Return None for any other value."""
    if isinstance(item, str | bytes) or not isinstance(item, Iterable):
        return None
    values = list(item)
    if not 2 <= len(values) <= len(fields):
        return None
    segment = values[0]
    if hasattr(segment, "start") and hasattr(segment, "end"):
        segment = (segment.start, segment.end)
    if not (isinstance(segment, tuple | list) and len(segment) == 2):
        return dict(zip(fields, values, strict=False))
    record = dict(zip(fields, (*segment, values[-1]), strict=False))
    if len(values) == 3:
        record.setdefault("speaker", values[1])  # A transcript's triple is (segment, speaker, text).
    return record
