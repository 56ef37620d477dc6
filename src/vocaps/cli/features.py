from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from vocaps.cli import options
from vocaps.cli.analysis_options import ReadingOptions
from vocaps.cli.console import emit
from vocaps.cli.corpus_options import LayoutOptions
from vocaps.errors import VocapsError, naming, require_extra
from vocaps.formats.text import csv_line


def features(
    layout: LayoutOptions,
    reading: ReadingOptions,
    path: Annotated[
        str, Argument(help="A recording; or a corpus, for the table of ANOVA and t-tests.", metavar="FILE|CORPUS")
    ],
    name: Annotated[
        Literal["melspec", "melspec_f0", "melspec_f0_other", "spectrogram"], Option("--set")
    ] = "melspec_f0_other",
    out: Annotated[Path | None, Option(help="A .npy, .csv or .png file.", show_default="CSV on stdout")] = None,
    pitch_floor: Annotated[float, Option(help="In Hz.")] = 75,
    pitch_ceiling: Annotated[float, Option(help="In Hz.")] = 600,
    formant_ceiling: Annotated[float, Option(help="In Hz; Praat advises 5000 for men.")] = 5500,
    overwrite: options.Overwrite = False,
) -> None:
    """Extract the papers' features from a recording, or test which separate a corpus's emotions."""
    from vocaps.cache import save_array
    from vocaps.features import FeatureSettings, extract
    from vocaps.files import Kind, check_output, record_output, write_text

    settings, kind = (
        FeatureSettings(name, pitch_floor, pitch_ceiling, formant_ceiling),
        out.suffix.lower() if out else ".csv",
    )
    is_corpus = Path(path).is_dir() or Path(path).suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet")
    if kind not in (kinds := (".csv",) if is_corpus else (".npy", ".csv", ".png")):
        raise VocapsError(f"--out must end in {' or '.join(kinds)}")
    if kind == ".png":
        require_extra("plot", "a picture")
    if out:
        check_output(out, Kind.PICTURE if kind == ".png" else Kind.FEATURES, inputs=[path], overwrite=overwrite)

    def write_csv(rows: list[list[Any]]) -> None:
        text = "".join(map(csv_line, rows))
        write_text(out, text, Kind.FEATURES) if out else emit(text)

    if is_corpus:
        require_extra("train", "comparing a corpus's emotions")
        from vocaps.corpus import load_corpus
        from vocaps.evaluation.separation import separation_table

        found = load_corpus(path, **layout.parse())
        if out:
            check_output(out, Kind.FEATURES, inputs=found.inputs, overwrite=overwrite)
        found.warn()
        table = separation_table(found.clips, settings)
        write_csv([list(table[0]), *(list(row.values()) for row in table)])
        return
    with naming(path):
        extracted = extract(reading.input(path), settings)
    if out and kind == ".npy":
        save_array(out, extracted.values, Kind.FEATURES)
    elif out and kind == ".png":
        from vocaps.formats.plots import plot_features

        plot_features(extracted, out)
        record_output(out, Kind.PICTURE)
    else:
        frames = zip(extracted.times.round(6), extracted.values.T, strict=True)
        write_csv([["time", *extracted.rows], *([time, *values] for time, values in frames)])
