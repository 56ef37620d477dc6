"""The fitting functions: each takes a network, a dataset and `FitOptions`, and leaves the network trained."""
