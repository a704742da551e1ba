"""Deterministic finite machines: the type, a catalog, algorithms and files."""
