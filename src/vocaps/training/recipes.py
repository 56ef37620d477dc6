"""The recipes: which network, on which features, trained how."""

from dataclasses import dataclass, replace

from vocaps.arguments import check_whole_number
from vocaps.errors import VocapsError
from vocaps.features import FeatureSettings
from vocaps.nets.grid import GridSettings
from vocaps.nets.transfer import TransferSettings
from vocaps.nets.whisper import configuration
from vocaps.training.loop import Schedule


@dataclass(frozen=True)
class AugmentConfig:
    views: int = 0
    """For a frozen encoder: up to how many augmented views of each utterance are cached beside the clean one."""
    channel: float = 1.0
    """The strength of the random rooms, noise and microphones."""
    voice: float = 0.2
    """The largest shift of pitch and pace, as a natural logarithm."""
    jitter: float = 0.0
    """For images: the largest random shift and stretch, as a share of their size."""
    rolled: float = 0.0
    """For looped images: the share that start at a random frame, in the first epoch. It then falls to none."""
    spliced: float = 0.0
    """For waveforms: the share of examples that join two clips of one speaker."""
    backwards: float = 0.0
    """For waveforms: the share played backwards, which keeps the voice and loses a corpus's few sentences."""


@dataclass(frozen=True)
class LossConfig:
    listeners: float = 0.0
    """The share of listeners' votes in a clip's target, beside the emotion that the actor intended."""
    smoothing: float = 0.0
    step_loss: float = 0.2
    """The weight of labelling each 40 ms by itself, which is what places changes on a timeline."""
    agreement: float = 0.0
    """For waveforms: the weight of agreeing with the clip's other augmented view."""


@dataclass(frozen=True)
class RidgeSchedule:
    """For least squares: each epoch is a ridge regression on what the earlier ones left over."""

    penalty: float
    epochs: int = 10
    batch_size: int = 512


@dataclass(frozen=True)
class Recipe:
    name: str
    network: GridSettings | TransferSettings
    schedule: Schedule | RidgeSchedule
    features: FeatureSettings | None = None
    augment: AugmentConfig = AugmentConfig()
    loss: LossConfig = LossConfig()
    train_encoder: bool = False

    @property
    def learns_ratings(self) -> bool:
        return isinstance(self.schedule, RidgeSchedule)


def _trinh_van(name: str, features: str) -> Recipe:
    return Recipe(
        name,
        GridSettings("trinh-van", first_dropout=0.5, batch_norm=True),
        Schedule(10, 16, 5e-4, encoder_learning_rate=1e-2),
        FeatureSettings(features, loop_seconds=4.0),
        AugmentConfig(rolled=0.8),
    )


def _with_head(recipe: Recipe, name: str, head: str) -> Recipe:
    return replace(recipe, name=name, network=replace(recipe.network, head=head))  # type: ignore[arg-type]


def _linear(recipe: Recipe) -> Recipe:
    linear = _with_head(recipe, f"{recipe.name}-linear", "linear")
    return replace(linear, schedule=RidgeSchedule(penalty=20.0))


def _prototypes(encoder: str, layers: int, taps: int) -> TransferSettings:
    return _with_layers(TransferSettings(encoder, 0, taps, "prototypes", prototypes=4096, sharpness=1.0), layers)


def _with_layers(network: TransferSettings, layers: int) -> TransferSettings:
    """Under a head that is solved for, only the lowest third needs Whisper's full rate."""
    lower = layers if network.head == "capsules" else max(1, layers // 3)
    return replace(network, lower_layers=lower, upper_layers=layers - lower, taps=min(network.taps, layers))


_PROTOTYPES = _prototypes("openai/whisper-small", layers=6, taps=3)
_TRANSFER = Recipe(
    "transfer", _PROTOTYPES, RidgeSchedule(penalty=1.0), augment=AugmentConfig(views=2, channel=0.4, voice=0.12)
)
_TRANSFER_LARGE = replace(
    _TRANSFER, name="transfer-large", network=_prototypes("openai/whisper-medium", layers=10, taps=4)
)
_ROBUST = Recipe(
    "robust",
    TransferSettings("openai/whisper-base", lower_layers=3, taps=1),
    Schedule(4, 64, 1e-3, encoder_learning_rate=1e-4),
    augment=AugmentConfig(spliced=0.2, backwards=0.2),
    loss=LossConfig(listeners=0.3, smoothing=0.05, agreement=1.0),
    train_encoder=True,
)
_EMOTCAPS = Recipe(
    "emotcaps",
    GridSettings("sukanya", first_dropout=0),
    Schedule(12, 32, 4e-4, weight_decay=0.3),
    FeatureSettings("spectrogram"),
    AugmentConfig(jitter=0.2),
)
_CAPSNET_FULL = _trinh_van("capsnet-full", "melspec_f0_other")

RECIPES = {
    recipe.name: recipe
    for recipe in (
        _TRANSFER,
        _TRANSFER_LARGE,
        _ROBUST,
        _trinh_van("capsnet-mel", "melspec"),
        _trinh_van("capsnet-f0", "melspec_f0"),
        _CAPSNET_FULL,
        _EMOTCAPS,
        # The same front ends without capsules, to measure what capsules add.
        _with_head(_CAPSNET_FULL, "cnn-full", "dense"),
        replace(_TRANSFER, name="transfer-unrouted", network=replace(_PROTOTYPES, routed=False)),
        _linear(_TRANSFER),
        _linear(_TRANSFER_LARGE),
    )
}

_MAX_LAYERS = 10


def fine_tuning_recipe(name: str, network: GridSettings | TransferSettings, features: FeatureSettings | None) -> Recipe:
    """How to go on, with a few clips, from a model that the recipe `name` made."""
    if network.head == "prototypes":
        return replace(_TRANSFER, name=name, network=network)
    if network.head == "linear":
        return replace(_linear(_TRANSFER), name=name, network=network)
    # A papers' network learns in every layer. Over a frozen encoder, capsules can take larger and more steps.
    schedule = Schedule(10, 8, 5e-4) if features else Schedule(10, 16, 2e-3, min_steps=30)
    augment, loss = AugmentConfig(views=5, channel=0.4, voice=0.12), LossConfig(smoothing=0.05, step_loss=1.0)
    return Recipe(name, network, schedule, features, augment, loss)


def choose_recipe(recipe: str | Recipe, *, encoder: str | None = None, epochs: int | None = None) -> Recipe:
    """A recipe by name, with the user's changes."""
    if not isinstance(recipe, Recipe):
        if not isinstance(recipe, str) or recipe not in RECIPES:
            raise VocapsError(f"unknown recipe {recipe!r}: choose from {', '.join(RECIPES)}")
        recipe = RECIPES[recipe]
    if encoder:
        if not isinstance(recipe.network, TransferSettings):
            raise VocapsError(f"the recipe {recipe.name} has no encoder")
        # The middle layers know most about emotion; the top ones keep little but the words.
        layers = min(max(1, configuration(encoder).encoder_layers // 2), _MAX_LAYERS)
        recipe = replace(recipe, network=_with_layers(replace(recipe.network, encoder=encoder), layers))
    if epochs is not None:
        check_whole_number("epochs", epochs, 1)
        recipe = replace(recipe, schedule=replace(recipe.schedule, epochs=int(epochs)))
    return recipe
