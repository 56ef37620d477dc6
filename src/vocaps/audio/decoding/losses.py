"""What could not be read of a recording, in a few short sentences."""

_MAX_NOTES = 4
_MAX_LISTED = 3
_MERGE_SECONDS = 1.0
_MIN_MISSING_SECONDS = 0.5


class Losses:
    """Collects losses as they are met, in memory and words that do not grow with their number."""

    def __init__(self) -> None:
        self._notes: dict[str, str] = {}
        self._spans: list[list[float]] = []
        self._places, self._seconds, self._last_end = 0, 0.0, -float("inf")

    def note(self, kind: str, sentence: str) -> None:
        """Keep the first sentence of each kind."""
        self._notes.setdefault(kind, sentence)

    def damaged(self, start: float, end: float) -> None:
        """Audio is missing between these times, and later times are still right."""
        if start - self._last_end > _MERGE_SECONDS:
            self._places += 1
            if self._places <= _MAX_LISTED:
                self._spans.append([start, end])
        elif self._places <= _MAX_LISTED:
            self._spans[-1][1] = end
        self._seconds, self._last_end = self._seconds + end - start, end

    def ended(self, time: float, missing: float, *, unread: bool) -> None:
        """The audio ended `missing` seconds before its header says, or with bytes left `unread`."""
        start = f"the file is cut off or damaged: it ends at {time:.1f} s"
        if missing > _MIN_MISSING_SECONDS:
            self.note("end", f"{start}, but its header declares {time + missing:.1f} s")
        elif unread:
            self.note("end", f"{start}, and the rest could not be read")

    def sentences(self) -> list[str]:
        notes = list(self._notes.values())[:_MAX_NOTES]
        if not self._places:
            return notes
        places = ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in self._spans)
        others = f" and {self._places - _MAX_LISTED} more" * (self._places > _MAX_LISTED)
        return [f"{self._seconds:.2f} s of audio is damaged or lost, at {places}{others}", *notes]
