"""One training run: from clips, already split, to the bytes of a model file."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import av
import onnxruntime
import torch

from vocaps.augment.paper import with_augmented_copies
from vocaps.cache import cache_path, digest, source_digest
from vocaps.corpus import Clip
from vocaps.corpus.ratings import rating_names
from vocaps.files import Kind, atomic_write
from vocaps.nets.grid import GridNetwork, GridSettings
from vocaps.nets.transfer import StepNetwork, SummaryNetwork, TransferNetwork, transfer_network
from vocaps.nets.whisper import pretrained
from vocaps.training.dataset import Dataset
from vocaps.training.encoder_cache import weights_digest
from vocaps.training.examples import prepare
from vocaps.training.export import Network
from vocaps.training.fitting.hidden_states import fit_hidden_states
from vocaps.training.fitting.images import fit_images
from vocaps.training.fitting.least_squares import fit_least_squares, prototype_count
from vocaps.training.fitting.options import FitOptions, FitResult
from vocaps.training.fitting.ratings import fit_ratings
from vocaps.training.fitting.waveforms import fit_waveforms
from vocaps.training.loop import best_epoch, choose_device
from vocaps.training.pretrained import PretrainedModel
from vocaps.training.recipes import Recipe
from vocaps.training.saving import to_model_file

_SOURCES = "audio", "augment", "corpus/clip.py", "features", "inference", "nets", "training", "weights/speech.onnx"


@dataclass(frozen=True)
class Trained:
    content: bytes
    """The model file."""
    network: Network
    """The float network that it was made from."""


@dataclass(frozen=True)
class Trainer:
    recipe: Recipe
    seed: int = 0
    device: str = "auto"
    init: PretrainedModel | None = None

    def key(self, train: Sequence[Clip], validation: Sequence[Clip]) -> str:
        """Names a run, so that it is resumed only with the same data, settings, starting weights and code."""
        data = [
            [
                (clip.key, clip.emotion, clip.votes, clip.corpus, clip.speaker_id, clip.sex, clip.split, clip.ratings)
                for clip in side
            ]
            for side in (train, validation)
        ]
        code = source_digest(*_SOURCES), [library.__version__ for library in (av, onnxruntime, torch)]
        return digest(self.recipe, self.seed, self._starting_weights, code, data)

    def train(self, train: Sequence[Clip], validation: Sequence[Clip], out: Path | None = None) -> Trained:
        """Train a model. Its checkpoint is kept until the model is safely in `out`, if that is given."""
        recipe, labels = self.recipe, sorted({clip.emotion for clip in train} - {""})
        checkpoint, device = cache_path("checkpoints", self.key(train, validation), ".pt"), choose_device(self.device)
        # Augmented copies are made after the split, unless a protocol has brought its own.
        shown = with_augmented_copies(train) if recipe.features and not any(clip.origin for clip in train) else train
        data = Dataset(labels, prepare(shown, recipe.features), prepare(validation, recipe.features), device)
        torch.manual_seed(self.seed)
        classed, ratings = data.only(lambda clip: clip.emotion), rating_names(train) * recipe.learns_ratings
        network = self._network(labels, len(classed.train), ratings).to(device).eval()
        options = FitOptions(recipe, self.seed, checkpoint, from_scratch=not self.init)
        fits = [_fit(network, classed, options)] if labels else []
        # The stored key "teaching" is that of format 1.
        settings = asdict(recipe.schedule) | {"teaching": asdict(recipe.augment) | asdict(recipe.loss)}
        settings["places"] = self._places([*train, *validation])
        if ratings:
            assert isinstance(network, SummaryNetwork)
            fits.append(rated := fit_ratings(network, data.only(lambda clip: clip.ratings), options))
            if rating_names(validation):
                settings["validation_ccc"] = rated.history[best_epoch(rated.history)]["validation_ccc"]
        # A corpus's own dev clips are for choosing, not for fitting.
        history, refit = fits[0].history, None if any(clip.split == "dev" for clip in validation) else _refit(fits)
        content = to_model_file(
            network, labels, train, validation, history, recipe=recipe.name, training=settings, seed=self.seed,
            features=recipe.features, init=self.init.model if self.init else None, refit=refit,
        )  # fmt: skip
        if out:
            with atomic_write(out, Kind.MODEL) as file:
                file.write(content)
        checkpoint.unlink(missing_ok=True)
        return Trained(content, network)

    def _places(self, clips: Sequence[Clip]) -> list[list[str]]:
        """The name and `Clip.place` of each corpus, by which an audit knows it again."""
        earlier = self.init.model.info.training.get("places", []) if self.init else []
        return sorted(map(list, {*map(tuple, earlier), *((clip.corpus, clip.place) for clip in clips)}))

    @cached_property
    def _starting_weights(self) -> str | None:
        """A digest, since an encoder's name may come to stand for other weights."""
        settings = self.recipe.network
        if self.init or isinstance(settings, GridSettings):
            return self.init.key if self.init else None
        _, stem, layers = pretrained(settings.encoder, settings.lower_layers + settings.upper_layers)
        return weights_digest(weight for weights in (stem, *layers) for weight in weights.values())

    def _network(self, labels: list[str], examples: int, ratings: Sequence[str] = ()) -> Network:
        settings = self.recipe.network
        network: Network
        if isinstance(settings, GridSettings):
            assert self.recipe.features
            network = GridNetwork(settings, len(self.recipe.features.rows), len(labels))
        elif self.init:
            assert isinstance(self.init.network, TransferNetwork)
            settings = replace(settings, solved_ratings=tuple(sorted({*settings.solved_ratings, *ratings})))
            network = transfer_network(settings, self.init.network.shape, len(labels))
        else:
            shape, stem, layers = pretrained(settings.encoder, settings.lower_layers + settings.upper_layers)
            settings = replace(settings, prototypes=prototype_count(examples, settings.prototypes))
            settings = replace(settings, solved_ratings=tuple(sorted(ratings)))
            settings = settings if labels else replace(settings, head="linear", prototypes=0)
            network = transfer_network(settings, shape, len(labels))
            for module, weights in zip((network.encoder.stem, *network.encoder.layers), (stem, *layers), strict=True):
                # Every fold can share one copy of a frozen encoder.
                module.load_state_dict(weights, assign=not self.recipe.train_encoder)
        if self.init:
            self.init.copy_into(network, labels)
        return network


def _refit(fits: Sequence[FitResult]) -> Callable[[], None] | None:
    refits = [fit.refit for fit in fits if fit.refit]

    def refit() -> None:
        for one in refits:
            one()

    return refit if refits else None


def _fit(network: Network, data: Dataset, options: FitOptions) -> FitResult:
    if isinstance(network, GridNetwork):
        return fit_images(network, data, options)
    if isinstance(network, SummaryNetwork):
        return fit_least_squares(network, data, options)
    assert isinstance(network, StepNetwork)
    return (fit_waveforms if options.recipe.train_encoder else fit_hidden_states)(network, data, options)
