"""Run other people's functions over words, as `kernels/inference.py` runs our own weights."""
