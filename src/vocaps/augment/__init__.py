"""Every augmentation and degradation: for training, the stress test and `vocaps augment`."""
