"""Initial weights. A feedback matrix at scale 1 is a function here and a name in `Settings.feedback_init`."""

from collections.abc import Callable
from math import ceil, prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata.errors import SettingError
from chaomata.graph.access import Shape
from chaomata.graph.layer import Initializer
from chaomata.resources import single_threaded_blas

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


def _orthonormal(rows: int, columns: int, random: np.random.Generator) -> Matrix:
    """Uniform over such matrices: QR of a Gaussian one, with the signs of R's diagonal fixed."""
    basis, triangle = np.linalg.qr(random.normal(size=(max(rows, columns), min(rows, columns))))
    basis = basis * np.sign(np.diag(triangle))
    return basis if rows >= columns else basis.T


def orthogonal(size: int, random: np.random.Generator, options: Options) -> Matrix:
    return _orthonormal(size, size, random)


def self_feedback(size: int, random: np.random.Generator, options: Options) -> Matrix:
    return np.eye(size)


def mixed(size: int, random: np.random.Generator, options: Options) -> Matrix:
    return options.self_share * np.eye(size) + (1 - options.self_share) * dense(size, random, options)


Square = Callable[[int, np.random.Generator, Options], Matrix]
INITIALIZERS: dict[str, Square] = {
    "random": dense,
    "sparse": sparse,
    "orthogonal": orthogonal,
    "self": self_feedback,
    "mixed": mixed,
}


def by_gates(square: Square, shape: Shape, random: np.random.Generator, options: Options) -> Matrix:
    """Square blocks along the longer axis, the last of which may be cut short."""
    size, axis = min(shape), int(shape[1] > shape[0])
    blocks = [square(size, random, options) for _ in range(ceil(max(shape) / size))]
    return np.concatenate(blocks, axis)[: shape[0], : shape[1]]


def drawn(initializer: Initializer, shape: Shape, random: np.random.Generator) -> Matrix:
    """By a cell's own initialiser."""
    kind, numbers = initializer
    if kind == "values":
        return np.resize(numbers, shape)
    if kind != "orthogonal":
        return getattr(random, kind)(*numbers, shape)
    *stack, rows, columns = (1, 1, *shape)
    with single_threaded_blas():
        return numbers[0] * np.reshape(
            [_orthonormal(rows, columns, random) for _ in range(prod(stack))], shape
        )
