from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import vocaps
from vocaps.cli import options
from vocaps.cli.console import emit
from vocaps.cli.corpus_options import Corpora, LabelOptions
from vocaps.formats.text import one_line


def train(
    given: LabelOptions,
    corpora: Corpora,
    out: Annotated[Path, Option(help="The model file to write.", metavar="FILE")],
    recipe: options.Recipe = None,
    init: options.Init = None,
    protocol: Annotated[
        Literal["speakers", "manifest"], Option(help="manifest keeps to the corpus's own train, dev and test clips.")
    ] = "speakers",
    encoder: options.Encoder = None,
    epochs: options.Epochs = None,
    seed: options.Seed = 0,
    device: options.TrainingDevice = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model on labelled recordings. After a kill, the same command resumes."""
    model = vocaps.train(
        corpora, out, recipe=recipe, init=init, encoder=encoder, epochs=epochs, seed=seed, device=device,
        protocol=protocol, overwrite=overwrite, **given.parse(),
    )  # fmt: skip
    info = model.info
    scores = [f"UAR is {info.history[info.training['chosen_epoch'] - 1]['validation_uar']:.1%}"] if info.labels else []
    scores += [f"CCC is {info.training['validation_ccc']:.2f}"] if "validation_ccc" in info.training else []
    speakers = len(info.validation_speakers)
    basis = f"{speakers} unseen speaker{'s' * (speakers > 1)}" if speakers else "clips whose speakers it may have heard"
    emit(one_line(f"Wrote {out}: {', '.join(info.labels + model.classifier.ratings)}") + "\n")
    told = " and ".join(scores) or "had no ratings"
    emit(f"Validation {told}, on {basis}. For a score to report, run `vocaps evaluate`.\n")
