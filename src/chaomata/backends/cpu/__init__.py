"""The arithmetic of a network is written with `compiler.vectors`, and compiled for the exact sizes of a run.

The control around it (`loop`, `sampling`, `optimizers`) is Numba.
"""
