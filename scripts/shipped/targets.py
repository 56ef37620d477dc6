"""What each training clip should be called, and its arousal and valence.

No training corpus has such ratings. They are derived from the class, the acted intensity and CREMA-D's listeners.
"""

import numpy as np

from vocaps.corpus import Clip

# Where each class lies in Russell's circumplex, as (arousal, valence).
_POSITIONS = {
    "anger": (0.9, 0.12),
    "disgust": (0.52, 0.2),
    "fear": (0.72, 0.25),
    "happiness": (0.74, 0.9),
    "neutral": (0.35, 0.5),
    "sadness": (0.18, 0.22),
    "surprise": (0.72, 0.68),
}
LABELS = list(_POSITIONS)
_ACTED_INTENSITY = {"LO": 0.5, "MD": 0.8, "HI": 1.15}


def ratings(clip: Clip) -> np.ndarray:
    """Halfway between where the actor aimed and where the listeners' votes lie."""
    offsets = np.array(list(_POSITIONS.values()), np.float32) - (neutral := np.float32(_POSITIONS["neutral"]))
    intensity = _ACTED_INTENSITY.get(clip.path.stem[-2:], 0.9) if clip.corpus == "crema-d" else 1.0
    return neutral + (intensity * clip.target(LABELS, 0) + clip.target(LABELS, 1)) @ offsets / 2
