"""The checker's and the prover's enclosures hold the states and scores that sampled points really get."""

from typing import Any, NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_cells import BINARY, UNARY, random_cell
from verification.proofs import LAST_SYMBOL, points_in, random_network, with_cell
from verification.wired import CELLS

import chaomata as cm
from chaomata.graph.terms import Term, linear
from chaomata.verification import checker, enclosures
from chaomata.verification.prove.forms import RULES, Form, Unbounded
from chaomata.verification.prove.system import System
from chaomata.verification.prove.zonotopes import Images, Zonotopes

BOUNDED = {*UNARY, *BINARY} - {"sin", "cos"}
POINTS = 64


class Enclosure(NamedTuple):
    low: Any
    high: Any
    middle: Any
    generators: Any

    def assert_holds(self, points):
        assert (self.low <= points).all() and (points <= self.high).all()
        # The zonotope's thinnest directions are where a missing term would show.
        generators = self.generators.astype(np.float64)
        directions = np.vstack([np.eye(len(self.low)), np.linalg.svd(generators, full_matrices=False)[2]]).T
        assert (abs((points - self.middle) @ directions) <= abs(generators @ directions).sum(axis=0)).all()


def by_checker(network, low, high, word):
    """The enclosures of the state and of the scores after each symbol. Both symbols are stepped together."""
    bounds, (middle, generators) = checker._Bounds(network), enclosures.box(low[None], high[None])
    for step, row in enumerate(word):
        images = bounds.images(middle, generators, np.zeros(2, int), np.arange(2), boxes=not step)
        middle, generators = images.middle[[row]], images.generators([row])
        scores, arithmetic = images.scores(images.shown.rows([row]))
        yield (
            Enclosure(images.low[row], images.high[row], middle[0], generators[0]),
            Enclosure(
                scores.low[0], scores.high[0], scores.middle[0], arithmetic.generators([scores], [0])[0]
            ),
        )


def by_prover(network, low, high, word):
    system, level = System(network, LAST_SYMBOL), Zonotopes.of_box(low, high, 0)
    for row in word:
        images = Images(system, level)
        level, apply = images.zonotopes([row]), images._apply
        scores = system.scores(apply, images._next[system.wiring.read].rows([row]))
        yield (
            Enclosure(images.low[row], images.high[row], level.centre[0], level.generators[0]),
            Enclosure(scores.low[0], scores.high[0], scores.centre[0], apply.generators([scores], [0])[0]),
        )


def steps_enclosed(enclose, network, radius, seed, advance=None):
    """Up to three steps from a box. `advance(points, symbol)` gives the next points and their scores."""

    def by_engine(points, symbol):
        start = points.reshape(POINTS, *network.structure.state_shape)
        scores, after = network.run(np.full((1, POINTS), symbol), start)
        return after.reshape(POINTS, -1), scores

    random, done = np.random.default_rng(seed), 0
    middle = random.uniform(-1, 1, network.state_size).astype(np.float32).astype(np.float64)
    points, word = points_in(middle - radius, middle + radius, POINTS, random), random.integers(2, size=3)
    try:
        with np.errstate(all="ignore"):
            for state, scores in enclose(network, middle - radius, middle + radius, word):
                points, outputs = (advance or by_engine)(points, word[done])
                state.assert_holds(points)
                scores.assert_holds(outputs)
                done += 1
    except (enclosures.Rejected, Unbounded):
        pass
    return done


@pytest.mark.parametrize("enclose", [by_checker, by_prover])
@pytest.mark.parametrize("cell", CELLS)
@settings(max_examples=25, deadline=None)
@given(
    radius=st.sampled_from([0, 1e-6, 1e-3, 0.05, 0.5, 3]),
    gain=st.sampled_from([0.01, 1, 5, 1000]),
    seed=st.integers(0, 1000),
)
def test_classic_cells(enclose, cell, radius, gain, seed):
    network = random_network(LAST_SYMBOL, cell, 3, min(gain, 50) if cell == "relu" else gain, seed)
    assert steps_enclosed(enclose, network, radius, seed) == 3


@pytest.mark.parametrize("seed", range(24))
def test_random_cells(seed):
    options = {"layers": 1 + (seed % 3 == 0), "readout_hidden": 4 * (seed % 2)}
    options["readout_activation"] = "tanh" if seed % 4 == 1 else "relu"
    network = with_cell(random_cell(seed, BOUNDED), LAST_SYMBOL, 2 + seed % 4, seed, **options)
    for enclose in by_checker, by_prover:
        steps = [steps_enclosed(enclose, network, radius, seed) for radius in (0, 1e-4, 0.02, 0.3, 2)]
        assert steps[:2] == [3, 3]  # From a wide box, a divisor may seem to reach 0.


class Applies(cm.Cell):
    """One operation, on arguments that depend on one another, with a result that is used twice."""

    def __init__(self, name):
        self.name = name

    def step(self, p, state, x):
        a, b, o = 3 * state["h"], state["h"][::-1] + x[0], cm.ops
        if self.name in ("log", "sqrt"):
            value = getattr(o, self.name)(a + 3.1)
        elif self.name in UNARY:
            value = getattr(o, self.name)(a)
        else:
            quotient = b / (a + np.resize([3.1, -3.1], len(a)))
            value = {"divide": quotient, "maximum": o.maximum(a, b), "select": o.where(a > b, b, -a)}[
                self.name
            ]
        h = value - 0.9 * value * b
        return {"h": h}, h


@pytest.mark.parametrize("name", sorted(BOUNDED - {"add", "subtract", "multiply"}))
def test_each_operation_alone(name):
    network = with_cell(Applies(name), LAST_SYMBOL, 24)
    for enclose in by_checker, by_prover:
        steps = [steps_enclosed(enclose, network, radius, 0) for radius in (0, 1e-5, 0.002, 0.03, 0.4, 2)]
        assert min(steps[:4]) >= 1


class Cancels(cm.Cell):
    """Large terms that cancel, so that rounding is nearly all of the error."""

    def __init__(self, within):
        self.within = within

    def parameters(self, inputs, units):
        return {"u": (units, units)}

    def step(self, p, state, x):
        h, u, large = state["h"], p["u"], np.full(p["u"].shape, 1e4)
        wide, thrice = cm.ops.concatenate([large, u, -large], 1), cm.ops.concatenate([h, h, h])
        sums = {"product": wide @ thrice, "sum": (wide * thrice).sum(1), "weights": (u + large - large) @ h}
        return {"h": sums[self.within]}, h


@pytest.mark.parametrize("enclose", [by_checker, by_prover])
@pytest.mark.parametrize("within", ["product", "sum", "weights"])
def test_rounding_where_large_terms_cancel(enclose, within):
    assert steps_enclosed(enclose, with_cell(Cancels(within), LAST_SYMBOL, 8), 0, 0) == 3


def test_the_rounding_of_a_long_product():
    """Each term after the first is too small to count in float32."""
    row = np.append(1, np.full(999, 2.0**-25))
    term = linear(Term("parameter", (1, 1000)), Term("state", (1000,)))
    values = enclosures.Arithmetic()(term, *(enclosures.Values(x[None], {}, 0) for x in (row, 0 * row + 1)))
    assert values.low <= np.cumsum(row, dtype=np.float32)[-1] == 1 < row.sum() <= values.high


@pytest.mark.parametrize("name", enclosures.CURVES)
def test_a_curve_keeps_within_its_band_on_any_interval(name):
    random = np.random.default_rng(0)
    low = random.normal(size=(1, 2000)) * 4
    low = abs(low) + 1e-6 if name in ("log", "sqrt") else low
    high = low + 10 ** random.uniform(-9, 1.3, low.shape)
    points = low + (high - low) * np.linspace(0, 1, 201)[:, None]
    exact, middle, reach = enclosures.CURVES[name].function(points), (low + high) / 2, (high - low) / 2
    with np.errstate(all="ignore"):
        x, form = (
            enclosures.Values(middle, {(key := enclosures._Deviation(reach)): 1}, 0),
            Form.between(low, high),
        )
        values, result = enclosures.CURVES[name](x), RULES[name](form)
    assert (abs(exact - values.middle - values.slopes[key] * (points - middle)) <= values.rest).all()
    (term,) = map(result.terms.get, form.terms)
    assert (abs(exact - result.centre - term * (points - middle) / reach) <= result.radius - abs(term)).all()
    assert all(((y.low <= exact) & (exact <= y.high)).all() for y in (values, result))


@pytest.mark.peers
@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("radius", [0, 0.1])
def test_what_pytorch_computes(cell, layers, radius):
    import torch

    network = with_cell(cell, LAST_SYMBOL, 48, gain=2.0, layers=layers)
    kinds = {"gru": torch.nn.GRU, "lstm": torch.nn.LSTM}
    rnn = kinds[cell](2, 48, layers) if cell in kinds else torch.nn.RNN(2, 48, layers, nonlinearity=cell)
    module = torch.nn.ModuleDict({"rnn": rnn, "readout": torch.nn.Linear(48, 2)})
    module.load_state_dict({name: torch.from_numpy(array) for name, array in network.state_dict().items()})

    @torch.no_grad()
    def advance(points, symbol):
        state = torch.from_numpy(points).reshape(POINTS, layers, -1, 48).permute(2, 1, 0, 3).contiguous()
        shown, after = rnn(
            torch.eye(2)[symbol].expand(1, POINTS, 2), tuple(state) if cell == "lstm" else state[0]
        )
        after = torch.stack(after) if cell == "lstm" else after[None]
        return after.permute(2, 1, 0, 3).reshape(POINTS, -1).numpy(), module["readout"](shown[0]).numpy()

    assert steps_enclosed(by_checker, network, radius, 0, advance) == 3
