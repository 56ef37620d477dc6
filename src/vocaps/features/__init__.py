"""Acoustic features: the papers' images and the spectra beneath them."""

from vocaps.features.image import Features, extract
from vocaps.features.settings import FeatureSettings

__all__ = ["FeatureSettings", "Features", "extract"]
