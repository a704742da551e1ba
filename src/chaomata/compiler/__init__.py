"""Tools for compiled code: vector expressions through llvmlite, and Numba's options and cache."""
