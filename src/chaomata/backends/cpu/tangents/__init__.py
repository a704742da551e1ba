"""Small perturbations of a trajectory, for any cell.

`exponents` measures their growth, with `single` (compiled, float32) where that resolves it and with `double`
(NumPy, float64) where it does not. Both use the cells' own forward and backward steps.
"""
