from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import vocaps
from vocaps.cli import options
from vocaps.cli.console import emit
from vocaps.cli.corpus_options import Corpora, LabelOptions
from vocaps.formats.text import one_line


def evaluate(
    given: LabelOptions,
    corpora: Corpora,
    out: Annotated[Path, Option(help="The folder for the report.", metavar="DIR")],
    model: options.ModelFile = None,
    recipe: options.Recipe = None,
    protocol: Literal[
        "speakers", "speaker-baseline", "loso", "texts", "corpora", "manifest", "clips", "paper"
    ] = "speakers",
    folds: Annotated[Path | None, Option(help="One line per fold, naming its test speakers.", metavar="FILE")] = None,
    only_fold: Annotated[int | None, Option(min=1, help="Run just this fold, counting from 1.", metavar="K")] = None,
    stress: Annotated[bool, Option("--stress", help="Also score through codecs, noise, a line and a room.")] = False,
    by: Annotated[
        list[str] | None, Option("--by", help="Also score by this column, such as age. Repeatable.", metavar="COLUMN")
    ] = None,
    sound: Annotated[bool, Option("--sound", help="Put the worst mistakes' audio into report.html.")] = False,
    init: options.Init = None,
    encoder: options.Encoder = None,
    epochs: options.Epochs = None,
    seed: options.Seed = 0,
    device: options.TrainingDevice = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Score a model on a corpus, or cross-validate a recipe. Finished folds survive a kill."""
    report = vocaps.evaluate(
        corpora, out, model=model, recipe=recipe, protocol=protocol, folds=folds, only_fold=only_fold, stress=stress,
        init=init, encoder=encoder, epochs=epochs, seed=seed, device=device, overwrite=overwrite,
        by=by or (), sound=sound, **given.parse(),
    )  # fmt: skip
    lines = [f"{report['subject']}: {report['clips']} test clips, protocol: {report['protocol']}"]
    lines += _class_lines(report) if report["uar"] is not None else []
    for name, rating in report["ratings"].items():
        ccc, pearson = (
            "{:.3f} ({:.3f} to {:.3f})".format(rating[key], *rating["intervals"][key]) for key in ("ccc", "pearson")
        )
        lines.append(f"{name:<10}CCC {ccc}, Pearson {pearson}, with 95% intervals over {rating['intervals_over']}")
        for column, groups in rating["by_column"].items():
            lines += [
                f"  {column} {value}: CCC {row['ccc']:.3f}, {row['clips']} clips" for value, row in groups.items()
            ]
    lines += [*report["audit"]["findings"], *report["notes"], f"Report: {out / 'report.html'}"]
    emit("".join(one_line(line) + "\n" for line in lines))


def _class_lines(report: dict[str, Any]) -> list[str]:
    lines = []
    for key, name in (("uar", "UAR"), ("accuracy", "accuracy"), ("macro_f1", "macro F1")):
        low, high = report["intervals"][key]
        lines.append(
            f"{name:<9}{report[key]:6.1%}  (95% interval over {report['intervals_over']}: {low:.1%} to {high:.1%})"
        )
    lines.append(f"By chance, UAR is {report['chance']['uar']:.1%} and accuracy {report['chance']['accuracy']:.1%}.")
    for name, groups in report["by_column"].items():
        lines += [
            f"{f'{name} {value}':<18} UAR {row['uar']:.1%}, {row['clips']} clips" for value, row in groups.items()
        ]
    if len(report["corpora"]) > 1:
        lines += [f"{name:<18} UAR {row['uar']:.1%}, {row['clips']} clips" for name, row in report["by_corpus"].items()]
        lines.append(f"{'mean of corpora':<18} UAR {report['mean_corpus_uar']:.1%}")
    lines += [
        f"{name:<19}same label {row['same_label']:.1%}, UAR {row['uar']:.1%}" for name, row in report["stress"].items()
    ]
    return lines
