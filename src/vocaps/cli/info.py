from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import vocaps
from vocaps.cli import options
from vocaps.cli.console import aligned, emit
from vocaps.formats.text import json_line, one_line

if TYPE_CHECKING:
    from vocaps.inference.model import Model

# Stored keys whose names would mean nothing to a user.
_DISPLAY_NAMES = {"teaching": "augmentation and loss", "places": None}


def info(
    file: Annotated[Path | None, Argument(help="A model file.", show_default="the shipped model")] = None,
    model: options.ModelFile = None,
    format: Annotated[Literal["table", "jsonl"], Option(help="jsonl also lists every speaker and clip.")] = "table",
) -> None:
    """Show what a model is and what it was trained on."""
    loaded = vocaps.load(file or model)
    if format == "jsonl":
        emit(json_line(asdict(loaded.info) | {"clips": [clip.name for clip in loaded.seen_clips()]}))
        return
    table = [[one_line(cell) for cell in row] for row in _flatten_fields(_describe_model(loaded))]
    emit("".join(f"{line}\n" for line in aligned(table)))


def _describe_model(model: Model) -> dict[str, Any]:
    """The fields of the table, as nested dicts keyed by display name."""
    metadata = model.info
    return {
        "labels": metadata.labels,
        "outputs": model.classifier.output_names,
        "recipe": metadata.recipe,
        "seed": metadata.seed,
        "format version": metadata.format_version,
        "features": _rename_keys(metadata.features) if metadata.features else "samples at 16 kHz",
        "speakers": len(metadata.speakers),
        "validation speakers": len(metadata.validation_speakers),
        "corpora": {name: f"{clip_count} clips" for name, clip_count in metadata.corpora.items()},
        "network": _rename_keys(metadata.network),
        "training": _rename_keys(metadata.training),
        "calibration": {
            "scale": metadata.scale,
            "neutral activations": dict(zip(metadata.labels, metadata.neutral_lengths or (), strict=False)),
            "neutral ratings": metadata.neutral_ratings,
        },
    }


def _rename_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _rename_keys(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if (name := _DISPLAY_NAMES.get(key, key.replace("_", " ")))
    }


def _flatten_fields(fields: Mapping[str, Any], indent: str = "") -> Iterator[tuple[str, str]]:
    """A (name, value) row for each field. The fields of a nested dict are indented under its name."""
    for name, value in fields.items():
        if value and isinstance(value, dict):
            yield indent + name, ""
            yield from _flatten_fields(value, indent + "  ")
        else:
            yield indent + name, _format_value(value)


def _format_value(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.4g}"
        case list() | tuple() | dict() | None:
            return ", ".join(map(_format_value, value or ())) or "none"
        case _:
            return str(value)
