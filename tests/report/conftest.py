from synthetic import scales, synthetic

__all__ = ["scales", "synthetic"]
