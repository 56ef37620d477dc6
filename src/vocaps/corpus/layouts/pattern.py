"""File names that follow the user's pattern, such as "{speaker}_{emotion}_{text}"."""

import re

from vocaps.audio import MEDIA_SUFFIXES
from vocaps.corpus.clip import Clip, Skipped, original_stem
from vocaps.corpus.known import with_public_identity
from vocaps.corpus.labels import canonical_label, canonical_sex
from vocaps.corpus.layouts.location import Listing, Location
from vocaps.errors import CorpusError
from vocaps.formats.tables import clean_text

_FIELDS = ("emotion", "speaker", "sex", "text")


def read(location: Location) -> Listing | None:
    if not (pattern := location.options.pattern) or not location.files:
        return None
    expression = _compile(pattern)
    found: list[Clip | Skipped] = []
    for file in location.files:
        if match := expression.search(clean_text(f"{file.absolute().parent.as_posix()}/{original_stem(file)}")):
            fields = match.groupdict()
            emotion, sex = canonical_label(fields["emotion"]), canonical_sex(fields.get("sex", ""))
            found.append(Clip(file, emotion, "", fields.get("speaker"), sex, fields.get("text")))
        else:
            found.append(Skipped(str(file), f"the name does not fit {pattern}"))
    return Listing(with_public_identity(found), location.path, [f"{location.path}: layout pattern, {pattern}"])


def _compile(pattern: str) -> re.Pattern[str]:
    """`{field}` and `*` match within one name. The pattern is matched against the end of the path."""
    stem, dot, suffix = (pattern := clean_text(pattern).replace("\\", "/")).rpartition(".")
    tokens = re.split(r"(\{\w*\}|\*)", stem if dot + suffix.lower() in MEDIA_SUFFIXES else pattern)
    if "{emotion}" not in tokens:
        raise CorpusError(f"the pattern {pattern} has no {{emotion}}")
    expression = "/"
    for index, token in enumerate(tokens):
        if index % 2 == 0:
            expression += re.escape(token)
        elif (field := token.strip("{}").lower()) not in _FIELDS:
            expression += "[^/]*?"
        else:
            expression += f"(?P={field})" if f"<{field}>" in expression else f"(?P<{field}>[^/]+?)"
    return re.compile(expression + "$")
