"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Recordings = Annotated[list[str], Argument(help="Recordings, folders of them, or - for stdin.", metavar="PATH...")]
Recording = Annotated[str, Argument(help="A recording, or - for stdin.", metavar="FILE")]
ModelFile = Annotated[Path | None, Option(help="A model file.", show_default="the shipped model", metavar="FILE")]
MinConfidence = Annotated[float, Option(min=0, max=1, help='Call a less confident answer "unsure".')]
PerChannel = Annotated[
    bool | None,
    Option(
        "--per-channel/--no-per-channel",
        help="Keep the channels apart, or mix them.",
        show_default="apart if each carries its own party",
    ),
]
RowFormat = Annotated[Literal["table", "jsonl", "csv"] | None, Option(show_default="table")]
Jobs = Annotated[int | None, Option(min=1, max=1024, help="How many cores to use.", show_default="all")]
Device = Annotated[Literal["cpu", "cuda"], Option(help="cuda needs onnxruntime-gpu.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace whatever is in the output's place, and start anew.")]
Ray = Annotated[str | None, Option(help="Run on the Ray cluster at this address.", metavar="ADDRESS")]

Encoding = Annotated[str | None, Option(help="The encoding of a table that is not UTF-8, such as cp1252.")]
Recipe = Annotated[
    str | None,
    Option(help="transfer, transfer-large, robust, capsnet-mel, capsnet-f0, capsnet-full or emotcaps.", metavar="NAME"),
]
Init = Annotated[str | None, Option(help='Go on from this model file, or from "shipped".', metavar="MODEL")]
Encoder = Annotated[str | None, Option(help="A Whisper model's hub name or folder, in place of the recipe's.")]
Epochs = Annotated[int | None, Option(min=1, help="In place of the recipe's number of epochs.")]
Seed = Annotated[int, Option(min=0, help="Fixes the split and every random draw.")]
TrainingDevice = Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to train. auto is CUDA if present.")]


def get_channel_mode(per_channel: bool | None) -> bool | Literal["auto"]:
    """Convert the value of the `PerChannel` option to the `per_channel` argument of `Model`'s methods."""
    return "auto" if per_channel is None else per_channel
