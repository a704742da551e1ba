"""Compiled code. Arrays in, arrays out.

The arithmetic of a network (`passes`, over `products` and `cells`) is written with `vectors` and compiled
for the exact sizes of a run. The control around it (`loop`, `sampling`, `optimizers`) is Numba.
"""
