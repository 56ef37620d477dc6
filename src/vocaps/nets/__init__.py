"""The networks, in PyTorch: capsule layers, the front ends beneath them, and the speech detector."""
