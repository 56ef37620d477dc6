"""Labelled recordings: layouts, manifests, checks, splits and downloads."""

from vocaps.corpus.clip import Clip, Skipped
from vocaps.corpus.load import Corpus, CorpusOptions, CorpusSource, Paths, load_corpus
from vocaps.corpus.repeats import duplicates

__all__ = ["Clip", "Corpus", "CorpusOptions", "CorpusSource", "Paths", "Skipped", "duplicates", "load_corpus"]
