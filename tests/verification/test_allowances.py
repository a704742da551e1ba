"""Each compiled function is within half of what the checker allows it, against float64."""

import numpy as np
import pytest
from verification.proofs import LAST_SYMBOL, with_cell

import chaomata as cm
from chaomata.compiler import functions
from chaomata.verification import enclosures


class Applies(cm.Cell):
    def __init__(self, name):
        self.name = name

    def step(self, p, state, x):
        h = getattr(cm.ops, self.name)(state["h"])
        return {"h": h}, h


def computed(name, x):
    network = with_cell(Applies(name), LAST_SYMBOL, 500)
    start = np.resize(x, (len(x) // 500 + 1, 1, 500))
    return network.run(np.zeros((1, len(start)), int), start).states.ravel()[: len(x)]


def arguments(name):
    """Every 1,021st float32 that the checker admits, subnormal ones too, and all round each threshold."""
    sparse = np.arange(0, np.float32(enclosures.HUGE).view(np.int32), 1021)
    thresholds = np.float32([functions.TANH_CLAMP, 1, 2**0.5, 87.34, 87.68, 88, 88.38, 89]).view(np.int32)
    x = np.append(sparse, thresholds[:, None] + np.arange(-5000, 5000)).astype(np.int32).view(np.float32)
    x = np.concatenate([x, -x])
    if name == "exp":
        return x[x <= np.log(enclosures.HUGE)]
    return x[x >= enclosures.TINY] if name in ("log", "sqrt") else x


def assert_within_half(name, x, values):
    curve = enclosures.CURVES[name]
    with np.errstate(over="ignore"):
        exact = curve.function(x.astype(np.float64))
    assert (abs(values - exact) < (curve.absolute + curve.relative * abs(exact)) / 2).all()


@pytest.mark.parametrize("name", enclosures.CURVES)
def test_the_compiled_function(name):
    assert_within_half(name, x := arguments(name), computed(name, x))


@pytest.mark.peers
@pytest.mark.parametrize("name", ["tanh", "sigmoid", "relu"])
def test_the_function_of_a_converted_module(name):
    import torch

    assert_within_half(name, x := arguments(name), getattr(torch, name)(torch.from_numpy(x)).numpy())


def test_the_rational_tanh_however_it_is_rounded():
    x = np.linspace(0, 20, 400_001)
    clamped = np.minimum(x, functions.TANH_CLAMP)
    top, bottom = (np.float32(part) for part in (functions.TANH_NUMERATOR, functions.TANH_DENOMINATOR))
    assert min(*top, *bottom) > 0  # so that nothing cancels, and 26 roundings bound the relative error
    exact = clamped * np.polyval(top, clamped**2) / np.polyval(bottom, clamped**2)
    assert abs(exact - np.tanh(x)).max() + 26.01 * enclosures.ROUNDING < enclosures.FUNCTION_ERROR / 2
