"""From a trained network to the bytes of a calibrated model file that says what it was trained on."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from vocaps.corpus import Clip
from vocaps.features import FeatureSettings
from vocaps.inference import modelfile
from vocaps.inference.model import Model
from vocaps.inference.modelfile import ModelInfo, SeenClip
from vocaps.training.calibration import calibrate
from vocaps.training.export import Network, describe, export
from vocaps.training.loop import History, best_epoch


def to_model_file(
    network: Network,
    labels: Sequence[str],
    train: Sequence[Clip],
    validation: Sequence[Clip],
    history: History,
    *,
    recipe: str,
    training: Mapping[str, Any],
    seed: int = 0,
    features: FeatureSettings | None = None,
    init: Model | None = None,
    refit: Callable[[], None] | None = None,
) -> bytes:
    """Export the network, and calibrate that graph on the `validation` clips.

    Args:
        training: the settings to record.
        init: the model that training started from. What it saw counts as seen by this one.
        refit: changes the network after the calibration, which is kept.
    """
    held_out, trained = ({clip.speaker_id for clip in side if clip.speaker_id} for side in (validation, train))
    seen = [SeenClip(f"{clip.corpus}/{clip.path.stem}", clip.fingerprint) for clip in (*train, *validation)]
    seen = list(dict.fromkeys(seen + (init.seen_clips() if init else [])))
    info = ModelInfo(
        labels=list(labels),
        recipe=recipe,
        seed=seed,
        features=asdict(features) if features else None,
        network=describe(network),
        scale=1.0,
        neutral_lengths=None,
        corpora=dict(Counter(clip.name.rpartition("/")[0] for clip in seen)),
        speakers=sorted(trained.union(held_out, init.info.speakers if init else ())),
        validation_speakers=sorted(held_out - trained),
        training={**training, "chosen_epoch": best_epoch(history) + 1, "started_from_a_model": init is not None},
        history=history,
    )
    graph = export(network.eval())
    info = calibrate(Model(modelfile.pack(graph, info, []), "the new model"), validation)
    if refit:
        refit()
        graph = export(network)
    return modelfile.pack(graph, info, seen)
