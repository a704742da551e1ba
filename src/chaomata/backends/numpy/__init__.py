"""A network in float64, for what float32 does not resolve."""
