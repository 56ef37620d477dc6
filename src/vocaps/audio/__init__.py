"""Audio in: any file, file object or array becomes 16 kHz float32, the same way in training and use."""

from vocaps.audio.channels import has_separate_channels, process_by_channel_layout
from vocaps.audio.convert import SAMPLE_RATE, Converter
from vocaps.audio.folders import MEDIA_SUFFIXES, SkippedFiles, find_media, is_litter, require_media
from vocaps.audio.recording import Block, Recording
from vocaps.audio.reread import rereadable
from vocaps.audio.source import Input, Source, find_sources, source_name
from vocaps.audio.spans import cut, read, read_spans

__all__ = [
    "MEDIA_SUFFIXES",
    "SAMPLE_RATE",
    "Block",
    "Converter",
    "Input",
    "Recording",
    "SkippedFiles",
    "Source",
    "cut",
    "find_media",
    "find_sources",
    "has_separate_channels",
    "is_litter",
    "process_by_channel_layout",
    "read",
    "read_spans",
    "require_media",
    "rereadable",
    "source_name",
]
