"""Using a model, without PyTorch: audio -> speech -> speakers -> network -> baselines -> segments."""
