"""The compiled elementary functions, against NumPy's in float64."""

import numpy as np
import pytest

from chaomata.compiler import functions
from chaomata.compiler.routines import compiled
from chaomata.compiler.target import host
from chaomata.compiler.vectors import Array, Index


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
        ("exp", np.linspace(-80, 0, 2**16), 1e-5, 0),
        ("exp", np.linspace(-2, 0, 2**16), 4e-7, 0),
        ("log", np.geomspace(1, 1e7, 2**16), 2e-7, 3e-7),
    ],
)
def test_accuracy(name, points, relative, absolute):
    points = points.astype(np.float32)
    exact = getattr(np, name)(points.astype(np.float64))
    np.testing.assert_allclose(computed(getattr(functions, name), points), exact, relative, absolute)


@pytest.mark.parametrize("name", ["tanh", "exp", "log"])
def test_nan_stays_nan_so_that_divergence_is_seen(name):
    assert np.isnan(computed(getattr(functions, name), [np.nan] * 16)).all()
