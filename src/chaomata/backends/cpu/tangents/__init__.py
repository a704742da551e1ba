"""Lyapunov exponents: compiled, in float32, where that resolves them, and in NumPy's float64 where not."""
