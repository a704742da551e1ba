"""Terms mean what NumPy's arrays mean, in the NumPy back end and in the compiled one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import chaomata as cm
from chaomata import ops
from chaomata.cells import make_structure
from chaomata.graph.access import access_of, compose, is_valid, probe, strided
from chaomata.graph.terms import Term, evaluate
from chaomata.graph.values import compute
from chaomata.models.network import assemble

SHAPES = arrays.array_shapes(min_dims=1, max_dims=3, max_side=6)
GRID = np.arange(-7.0, 8).reshape(3, 5) / 4
EXPRESSIONS = {
    "numbers on either side": (lambda a: (2 - a) / 3 + 1 / (2 + a * a) - 3 * -a + (+a),) * 2,
    "powers": (lambda a: a**2 + (a * a + 1) ** -0.5 + (1 + abs(a)) ** 1.3 + 2**a + a**0 + a**3,) * 2,
    "arrays on either side": (
        lambda a: GRID * a - a / (GRID[0] - 9) + (GRID.T @ a)[:3] + (a @ GRID.T)[:, :1],
    )
    * 2,
    "comparisons": (lambda a: (a > 0) * 1.0 + (a <= GRID) * 2.0 + (a >= 0.5) * 4.0 + (a < -0.5) * 8.0,) * 2,
    "reversed slices": (lambda a: a[::-1, ::-2] * a[:, 1:4] + a[-1, None, 4:1:-1],) * 2,
    "a flattened transpose": (lambda a: (2 * a).T.reshape(-1)[1:] + a.reshape(-1)[:-1],) * 2,
    "products of values": (lambda a: a @ a.T @ a + a[0] @ a[1] + a[:, 0] @ a,) * 2,
    "stacked products": (lambda a: a.reshape(3, 5, 1) @ a[:, None] @ GRID.T,) * 2,
    "sums": (
        lambda a: ops.sum(a, 0) + ops.mean(a, (0, 1)) + ops.sum(a, -1, keepdims=True),
        lambda a: a.sum(0) + a.mean() + a.sum(-1, keepdims=True),
    ),
    "max": (
        lambda a: ops.max(a, 0) * ops.max(a) + ops.max(a, 1, True),
        lambda a: a.max(0) * a.max() + a.max(1)[:, None],
    ),
    "softmax": (lambda a: ops.softmax(a, 0), lambda a: np.exp(a) / np.exp(a).sum(0)),
    "bounds": (
        lambda a: ops.clip(a, -0.3, 0.4) + ops.minimum(a, GRID),
        lambda a: a.clip(-0.3, 0.4) + np.minimum(a, GRID),
    ),
    "where": (
        lambda a: ops.where(a >= 0, a, 3) + ops.where(GRID > 0, 1, a),
        lambda a: np.where(a >= 0, a, 3) + np.where(GRID > 0, 1, a),
    ),
    "outer": (lambda a: ops.outer(a[0], a[:, 1]), lambda a: np.outer(a[0], a[:, 1])),
    "joins": (
        lambda a: ops.concatenate([*ops.split(a, 5, 1)[::-1], GRID], -1),
        lambda a: np.hstack([a[:, ::-1], GRID]),
    ),
    "stack": (lambda a: ops.stack([a, a * a], -2), lambda a: np.stack([a, a * a], -2)),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_an_expression_means_what_it_does_in_numpy(name):
    ours, numpys = EXPRESSIONS[name]
    values = np.random.default_rng(0).normal(size=(4, 3, 5)).astype(np.float32).astype(float)
    expected = np.array([numpys(value) for value in values])
    np.testing.assert_allclose(ours(values[0]), expected[0], 1e-12)
    result = ours(leaf := Term("state", (3, 5)))
    np.testing.assert_allclose(evaluate([result], {leaf: values}, compute)[result], expected, 1e-6, 1e-7)

    class Holder(cm.Cell):
        def state(self, units):
            return {"a": (3, 5), "result": result.shape}

        def step(self, p, state, x):
            return {"a": state["a"], "result": ours(state["a"])}, x

    weights = {"readout.weight": [[0]], "readout.bias": [0]}
    network = assemble(make_structure(Holder(), 1, 1, 1), ["a"], ["b"], weights)
    start = np.pad(values.reshape(4, 1, -1), ((0, 0), (0, 0), (0, result.size)))
    found = network.run([[0] * 4], start).states[:, 0, 15:]
    np.testing.assert_allclose(found, expected.reshape(4, -1), 1e-5, 1e-5)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.data(), SHAPES)
def test_composed_accesses_find_the_items_that_two_views_do(data, shape):
    def drawn(shape):
        base = probe(shape)
        view = base.reshape(data.draw(st.sampled_from([shape, shape[::-1], (-1,)])))
        view = view.transpose(data.draw(st.permutations(range(view.ndim))))
        view = view[
            tuple(
                data.draw(st.slices(size).filter(lambda x, size=size: range(size)[x])) for size in view.shape
            )
        ]
        assert is_valid(access_of(view, base), view.shape, base.size)
        return access_of(view, base), view.shape

    inner, middle = drawn(shape)
    outer, last = drawn(middle)
    items = np.arange(np.prod(shape))
    expected = strided(strided(items, 1, inner, middle).copy(), len(middle), outer, last)
    if (joined := compose(outer, last, inner, middle)) is not None:
        np.testing.assert_array_equal(strided(items, 1, joined, last), expected)
