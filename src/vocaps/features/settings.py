"""The feature sets: their rows and their settings."""

from dataclasses import dataclass

from vocaps.errors import VocapsError

PRAAT_STEP_SECONDS = 0.01
MEL_BANDS, LINEAR_BANDS, FORMANTS, LPC_ORDER = 260, 128, 4, 14

_MEL = tuple(f"mel_{band}" for band in range(1, MEL_BANDS + 1))
_PITCH = ("f0", "f0_slope", *(f"{f0}_{by}" for f0 in ("f0", "log_f0") for by in ("centred", "minmax", "zscore")))
_VOCAL_TRACT = (
    "intensity",
    *(f"{kind}_{number}" for kind in ("formant", "bandwidth") for number in range(1, FORMANTS + 1)),
    *("harmonicity", "centre_of_gravity", "central_moment", "skewness", "kurtosis"),
    *(f"lpc_{number}" for number in range(1, LPC_ORDER + 1)),
)
ROWS = {
    "melspec": _MEL,
    "melspec_f0": _MEL + _PITCH,
    "melspec_f0_other": _MEL + _PITCH + _VOCAL_TRACT,
    "spectrogram": tuple(f"linear_{band}" for band in range(1, LINEAR_BANDS + 1)),
}


@dataclass(frozen=True)
class FeatureSettings:
    """A feature set, and the ranges in Hz within which Praat looks for pitch and formants."""

    name: str = "melspec_f0_other"
    pitch_floor: float = 75.0
    pitch_ceiling: float = 600.0
    formant_ceiling: float = 5500.0
    loop_seconds: float = 0.0
    """A clip shorter than this repeats until it lasts so long, which keeps its tempo. Others are stretched to fit."""

    def __post_init__(self) -> None:
        if self.name not in ROWS:
            raise VocapsError(f"unknown feature set {self.name!r}: choose from {', '.join(ROWS)}")
        if not 20 <= self.pitch_floor < self.pitch_ceiling <= 4000 or self.pitch_floor > 1000:
            raise VocapsError("the pitch floor must be 20 to 1000 Hz, and the ceiling above it, up to 4000 Hz")
        if not 1000 <= self.formant_ceiling <= 8000:
            raise VocapsError("the formant ceiling must be 1000 to 8000 Hz")

    @property
    def rows(self) -> tuple[str, ...]:
        return ROWS[self.name]

    @property
    def needs_praat(self) -> bool:
        return "f0" in self.rows
