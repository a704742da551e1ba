"""Feedback matrices at scale 1. An initialiser is a function here and a name in `Settings.feedback_init`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata.errors import SettingError

Matrix = NDArray[np.float64]


class Options(NamedTuple):
    distribution: str
    norm: str
    density: float
    self_share: float


def _entries(size: int, random: np.random.Generator, options: Options) -> Matrix:
    """Independent entries of variance 1 / size."""
    if options.distribution == "gaussian":
        return random.normal(size=(size, size)) / np.sqrt(size)
    return random.uniform(-1, 1, (size, size)) * np.sqrt(3 / size)


def _normalized(matrix: Matrix, options: Options) -> Matrix:
    if options.norm == "gain":
        return matrix
    if (radius := np.abs(np.linalg.eigvals(matrix)).max()) < 1e-6:
        raise SettingError(
            f"feedback_density is {options.density}, which left a matrix of spectral radius 0. Raise it."
        )
    return matrix / radius


def dense(size: int, random: np.random.Generator, options: Options) -> Matrix:
    return _normalized(_entries(size, random, options), options)


def sparse(size: int, random: np.random.Generator, options: Options) -> Matrix:
    kept = _entries(size, random, options) * (random.random((size, size)) < options.density)
    return _normalized(kept / np.sqrt(options.density), options)


def orthogonal(size: int, random: np.random.Generator, options: Options) -> Matrix:
    """Uniform over the orthogonal group: QR of a Gaussian matrix, with the signs of R's diagonal fixed."""
    basis, triangle = np.linalg.qr(random.normal(size=(size, size)))
    return basis * np.sign(np.diag(triangle))


def self_feedback(size: int, random: np.random.Generator, options: Options) -> Matrix:
    return np.eye(size)


def mixed(size: int, random: np.random.Generator, options: Options) -> Matrix:
    return options.self_share * np.eye(size) + (1 - options.self_share) * dense(size, random, options)


INITIALIZERS: dict[str, Callable[[int, np.random.Generator, Options], Matrix]] = {
    "random": dense,
    "sparse": sparse,
    "orthogonal": orthogonal,
    "self": self_feedback,
    "mixed": mixed,
}
