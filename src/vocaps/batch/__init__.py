"""Running one task over many files: on this machine or a Ray cluster, and into a file that survives a kill."""

from vocaps.batch.runner import run
from vocaps.batch.worker import Task

__all__ = ["Task", "run"]
