from synthetic import synthetic

__all__ = ["synthetic"]
