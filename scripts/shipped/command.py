"""What the three training commands share."""

import argparse
import logging
from pathlib import Path

from vocaps.inference.runtime import WEIGHTS


def arguments(description: str, weights: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--out", type=Path, default=WEIGHTS / weights)
    parser.add_argument("--work", type=Path, default=Path("runs/shipped"), help="Checkpoints: a rerun resumes.")
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("vocaps").setLevel(logging.DEBUG)
    return parser.parse_args()
