"""The compiled elementary functions, against NumPy's in float64."""

import numpy as np
import pytest

from chaomata.backends.cpu.loops import FUNCTIONS
from chaomata.compiler.routines import compiled
from chaomata.compiler.target import host
from chaomata.compiler.vectors import Array, Index
from chaomata.graph import values


def apply(code, function, values: Array, vectors: Index):
    for vector in code.range(vectors):
        values[0, vector * code.lanes] = function(values[0, vector * code.lanes])


def computed(function, values):
    result = np.array(values, np.float32)
    compiled(apply, function)(result, len(result) // host().lanes)
    return result


@pytest.mark.parametrize(
    ("name", "points", "relative", "absolute"),
    [
        ("tanh", np.linspace(-12, 12, 2**16), 5e-7, 0),
        ("tanh", np.geomspace(1e-15, 1, 2**12), 5e-7, 0),
        ("exp", np.linspace(-87, 88, 2**16), 4e-7, 0),
        ("log", np.geomspace(1e-44, 3e38, 2**16), 3e-7, 0),
        ("log", np.linspace(0.5, 2, 2**16), 3e-7, 0),
        ("sigmoid", np.linspace(-87, 87, 2**16), 5e-7, 0),
        ("softplus", np.linspace(-86, 100, 2**16), 7e-7, 0),
        ("sqrt", np.geomspace(1e-30, 1e30, 2**12), 1e-7, 0),
        *((name, np.linspace(-1e4, 1e4, 2**16), 0, 4e-7) for name in ("sin", "cos")),
        ("sin", np.geomspace(1e-15, 1, 2**12), 2e-7, 0),
    ],
)
def test_accuracy(name, points, relative, absolute):
    points = points.astype(np.float32)
    exact = values.FUNCTIONS[name](points.astype(np.float64))
    np.testing.assert_allclose(computed(FUNCTIONS[name], points), exact, relative, absolute)


@pytest.mark.parametrize(
    "name", ["tanh", "exp", "log", "sigmoid", "softplus", "sqrt", "sin", "cos", "relu", "abs"]
)
def test_nan_stays_nan_so_that_divergence_is_seen(name):
    assert np.isnan(computed(FUNCTIONS[name], [np.nan] * 16)).all()


@pytest.mark.parametrize("name", ["tanh", "exp", "log", "sigmoid", "softplus", "sqrt", "relu", "abs"])
def test_the_ends_of_the_range(name):
    points = np.float32([-np.inf, -3e38, -200, 0, 1, 200, 3e38, np.inf] * 2)
    with np.errstate(all="ignore"):
        exact = values.FUNCTIONS[name](points.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(computed(FUNCTIONS[name], points), exact, 5e-7)
