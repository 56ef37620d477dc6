"""One name for each emotion and sex, however a corpus spells it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from vocaps.formats.tables import clean_text

_SPELLINGS = {
    "anger": ("angry", "ang"),
    "boredom": ("bored", "bor"),
    "calm": ("calmness", "cal"),
    "disgust": ("disgusted", "dis"),
    "fear": ("fearful", "afraid", "fea"),
    "happiness": ("happy", "hap"),
    "neutral": ("neu",),
    "sadness": ("sad",),
    "surprise": ("surprised", "sur"),
}
KNOWN_LABELS = {spelling: label for label, others in _SPELLINGS.items() for spelling in (label, *others)}
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_SEXES = {"female": "female", "f": "female", "woman": "female", "male": "male", "m": "male", "man": "male"}


def normalize_compatibility(text: str) -> str:
    """`text` in NFKC, which replaces full-width letters, ligatures and other compatibility forms. Not for paths."""
    return unicodedata.normalize("NFKC", text)


def fold_text(text: str) -> str:
    """A comparison key that ignores case, whitespace and compatibility forms."""
    return clean_text(normalize_compatibility(text)).casefold()


def canonical_label(text: str) -> str:
    """The noun for a known emotion. Any other label is kept."""
    folded = fold_text(text)
    if match := re.fullmatch(r"(-?\d+)(?:[.,]0+)?", folded):  # A class code, which may have been saved as a float.
        return match[1]
    return KNOWN_LABELS.get(folded.rstrip("."), clean_text(text))


def get_label_key(label: str) -> str:
    """A key that is equal for all spellings of one label."""
    return fold_text(canonical_label(label)).rstrip(".") or label


def match_labels(labels: Iterable[str], model_labels: Sequence[str]) -> dict[str, str]:
    """Map each of `labels` that a model has, in any spelling, to the model's spelling."""
    by_key = {get_label_key(label): label for label in model_labels}
    return {
        label: label if label in model_labels else by_key[get_label_key(label)]
        for label in labels
        if get_label_key(label) in by_key
    }


def canonical_sex(text: str) -> str | None:
    return _SEXES.get(fold_text(text))


def canonical_split(text: str) -> str | None:
    return SPLIT_NAMES.get(fold_text(text).rstrip("."))


def id_key(name: str) -> str:
    """One spelling for ids that typing or a spreadsheet mixes up, such as 03, 3 and 3.0, or An and AN."""
    name = normalize_compatibility(name).rstrip(".")
    return match[1] if (match := re.fullmatch(r"0*(\d+)(\.0+)?", name)) else name.casefold()


def usual_spellings(names: Iterable[str], key: Callable[[str], str] = fold_text) -> dict[str, str]:
    """Map each name to the commonest of those with the same key, preferring one without compatibility forms."""
    counts = Counter(names)
    ranked = sorted(counts, key=lambda name: (name != normalize_compatibility(name), -counts[name]))
    usual: dict[str, str] = {}
    return {name: usual.setdefault(key(name), name) for name in ranked}
