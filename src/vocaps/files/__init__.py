"""Writing files without losing any: not the user's own, and not to a kill or a full disk."""

from vocaps.files.atomic import atomic_write, write_text, write_together
from vocaps.files.outputs import (
    Kind,
    check_not_input,
    check_output,
    check_writable,
    is_output,
    record_output,
    signed_wav,
)

__all__ = [
    "Kind",
    "atomic_write",
    "check_not_input",
    "check_output",
    "check_writable",
    "is_output",
    "record_output",
    "signed_wav",
    "write_text",
    "write_together",
]
