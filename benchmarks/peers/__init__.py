"""The same training in PyTorch and JAX, written as their best users would.

Each peer is a function `(weights, symbols, labels) -> train`, where `train()` runs all the trials from those
weights and returns the final feedback matrix [source, unit].
Trials are drawn beforehand, which favours the peers.
"""
