"""The one page that both `vocaps report` and `vocaps serve` show: its code in static/, and the data that it draws."""

from pathlib import Path

STATIC = Path(__file__).parent / "static"

MAX_SOUND_MB = 15
"""How much sound a report carries by default. As an attachment, it then stays under the usual limit of 25 MB."""
