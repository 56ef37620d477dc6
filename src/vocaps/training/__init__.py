"""From a corpus to a model file: recipes, augmentation, the loop, export and calibration."""
