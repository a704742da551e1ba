"""A user's cell, from its class to a trained network, and the errors on the way."""

import inspect
import math
import pickle
import runpy
from dataclasses import replace

import numpy as np
import pytest
from field_cells import FIELD_CELLS, M2RNN, Minimal, MinimalGated

import chaomata as cm
from chaomata import ops
from chaomata.cells import CELLS, make_structure
from chaomata.errors import LimitError, SettingError


def with_step(function):
    class Faulty(Minimal):
        def step(self, p, state, x):
            h = function(p, state["h"], x)
            return {"h": h}, h

    return Faulty()


def assign(p, h, x):
    h[0] = 1


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda p, h, x: h if h[0] > 0 else -h, "ops.where"),
        (lambda p, h, x: max(h[0], h[1]) * h, "ops.where"),
        (lambda p, h, x: np.tanh(h), "chaomata.ops"),
        (lambda p, h, x: np.concatenate([h[:2], h[2:]]), "chaomata.ops"),
        (lambda p, h, x: math.exp(h[0]) * h, "chaomata.ops"),
        (lambda p, h, x: h.tanh(), "chaomata.ops"),
        (lambda p, h, x: (h == 0) * h, "cannot be tested with =="),
        (lambda p, h, x: p["w"] @ h, r"shapes \(4, 2\) and \(4,\)"),
        (lambda p, h, x: h + x, r"Cannot add .* \(4,\) and \(2,\)"),
        (lambda p, h, x: p["v"] @ h, "KeyError: 'v'"),
        (lambda p, h, x: h[x[0]], "An index is"),
        (lambda p, h, x: h[7] * h, "out of bounds"),
        (lambda p, h, x: h * np.inf, "finite"),
        (lambda p, h, x: ops.split(h, 3), "do not split"),
        (lambda p, h, x: ((h > 0) & (h < 1)) * h, r"a \* b for a & b"),
        (lambda p, h, x: np.zeros(4).__iadd__(h), r"a = a \+ b"),
        (lambda p, h, x: np.zeros(4).__setitem__(0, h[0]), "ops.stack"),
        (lambda p, h, x: (-1) ** x[0] * h, "positive base"),
    ],
)
def test_an_error_points_to_the_users_line(function, cause):
    with pytest.raises(SettingError, match=cause) as caught:
        cm.train("ring:3", cell=with_step(function), hidden_size=4)
    assert f"{__file__}, line {function.__code__.co_firstlineno}," in str(caught.value)
    assert inspect.getsource(function).strip() in str(caught.value)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (assign, "in place"),
        (lambda p, h, x: h[:2], r"gives 'h' the shape \(2,\); it has \(4,\)"),
        (lambda p, h, x: None, "this is None"),
        (lambda p, h, x: h + np.random.default_rng().normal(size=4), "random numbers"),
    ],
)
def test_other_faults_of_a_step(function, cause):
    with pytest.raises(SettingError, match=cause) as caught:
        cm.train("ring:3", cell=with_step(function), hidden_size=4)
    assert f"{__file__}, line " in str(caught.value)


def test_a_value_kept_outside_the_state_is_refused():
    class Remembers(Minimal):
        last = None

        def step(self, p, state, x):
            self.last = state["h"] if self.last is None else self.last
            return super().step(p, {"h": self.last}, x)

    with pytest.raises(SettingError, match="outside the state"):
        cm.train("ring:3", cell=Remembers())


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"step": cm.Cell.step}, "needs a method step"),
        ({"step": lambda self, p, state, x: state["h"]}, "the new state and the output"),
        ({"step": lambda self, p, state, x: ({"c": x}, x)}, r"\['c'\], and the state has \['h'\]"),
        ({"state": lambda self, units: (units,)}, "must return a dict"),
        ({"state": lambda self, units: {"h": (units / 2,)}}, "whole numbers"),
        ({"parameters": lambda self, inputs, units: {"w": ((2,), np.zeros)}}, "initialiser of 'w'"),
    ],
)
def test_faults_of_a_class(methods, cause):
    with pytest.raises(SettingError, match=cause):
        cm.train("ring:3", cell=type("Faulty", (Minimal,), methods)())


def test_a_cell_past_a_limit_is_refused():
    def long(p, h, x):
        return sum(ops.tanh(h + step) for step in range(1000))

    for function in (long, lambda p, h, x: ops.outer(ops.outer(h, h), h).sum((0, 1))):
        with pytest.raises(LimitError, match="the limit is"):
            cm.train("ring:3", cell=with_step(function), hidden_size=512)


def test_a_long_chain_compiles():
    def chain(p, h, x):
        for _ in range(600):
            h = ops.tanh(h + p["b"])
        return h

    assert cm.train("ring:3", cell=with_step(chain), hidden_size=4, trials=32, test_length=3).trials == 32


def test_the_built_in_names_stand_for_these_graphs():
    """Stored runs and networks name them. A cell that computes anything else needs another name."""
    assert {name: make_structure(name, 2, 3, 2, layers=2).digest[:12] for name in CELLS} == {
        "tanh": "30706ecaece9",
        "relu": "204f34453a86",
        "gru": "eafbb4144524",
        "lstm": "025e8561037e",
    }


def test_a_digest_follows_the_equations_and_not_the_name():
    def digest(cell):
        return make_structure(cell, 2, 4, 3).digest

    assert digest(type("Renamed", (Minimal,), {})()) == digest(Minimal())
    assert len({digest(with_step(lambda p, h, x, gain=gain: gain * h)) for gain in (0.5, 0.5001)}) == 2


def test_a_users_tanh_trains_as_the_built_in_one():
    chosen = {"hidden_size": 20, "trials": 200, "lengths": [4], "hidden_bias": False, "test_trials": 8}

    class Unbiased(Minimal):
        def step(self, p, state, x):
            return super().step(p | {"b": 0}, state, x)

    ours, theirs = (cm.train("cerny:3", "paper", cell=cell, **chosen).network for cell in ("tanh", Unbiased))
    np.testing.assert_allclose(theirs.state_dict()["rnn.u_l0"], ours.feedback_weights, atol=1e-6)
    assert list(theirs.state_dict()) == ["rnn.w_l0", "rnn.u_l0", "rnn.b_l0", "readout.weight", "readout.bias"]


def test_a_class_with_a_built_in_name_is_not_taken_for_it():
    network = cm.train("ring:3", cell=type("gru", (Minimal,), {}), trials=0).network
    assert network.cell == "own gru"


def test_initialisers():
    class Declared(Minimal):
        def parameters(self, inputs, units):
            given = {"w": ops.uniform(2, 3), "u": ops.orthogonal(2), "b": np.arange(units)}
            extra = {
                "n": ((99, 99), ops.normal(5, 0.1)),
                "ones": ((2, 2), 1),
                "tall": ((2, 5, 3), ops.orthogonal()),
            }
            return {
                name: (shape, given[name]) for name, shape in super().parameters(inputs, units).items()
            } | extra

    found = {name[4:-3]: x for name, x in cm.train("ring:3", cell=Declared, trials=0).network.weights.items()}
    assert 2 <= found["w"].min() < 2.1 < 2.9 < found["w"].max() <= 3
    np.testing.assert_allclose(found["u"] @ found["u"].T, 4 * np.eye(64), atol=1e-5)
    np.testing.assert_allclose(found["tall"][1].T @ found["tall"][1], np.eye(3), atol=1e-6)
    assert (found["n"].mean(), found["n"].std()) == pytest.approx((5, 0.1), abs=0.01)
    assert (found["b"].tolist(), found["ones"].tolist()) == (list(range(64)), [[1, 1], [1, 1]])


@pytest.mark.parametrize("changes", [{}, {"layers": 2, "learn_start": True, "readout_hidden": 16}])
@pytest.mark.parametrize("cell", [Minimal, MinimalGated, "gru"])
def test_a_cell_learns_with_the_defaults(cell, changes):
    assert cm.train("ring:3", cell=cell, hidden_size=48, **changes).solved


@pytest.mark.parametrize("cell", FIELD_CELLS)
def test_every_tool_takes_any_cell(cell, tmp_path):
    run = cm.train("parity_check", cell=cell, hidden_size=6, layers=2, trials=320, test_length=20)
    run.network.save(tmp_path / "saved.safetensors")
    network, words = (
        cm.load_network(tmp_path / "saved.safetensors"),
        np.random.default_rng(0).integers(2, size=(9, 5)),
    )
    whole = run.network.run(words)
    for other in (network, pickle.loads(pickle.dumps(network))):
        np.testing.assert_array_equal(
            other.run(words[4:], other.run(words[:4]).states).outputs, whole.outputs
        )
    assert np.isfinite(cm.lyapunov_spectrum(network, 1, "parity_check", steps=50)).all()
    assert cm.gradient_flow(network, "parity_check", length=5)[0] == 1
    for orbit in cm.find_orbits(network, ["1"], starts=2, max_period=2):
        after = network.run([[1]], orbit.states[-1].reshape(1, *whole.states.shape[1:]))
        np.testing.assert_allclose(after.states.ravel(), orbit.states[0], 1e-3, 1e-3)
        assert network.outputs[after.outputs.argmax()] == orbit.answers[0]
    further = cm.train("parity_check", network=network, cell=cell, trials=32, test_length=20)
    assert further.network.structure == network.structure


def test_a_network_is_put_into_a_tasks_order_where_its_cell_allows():
    def reordered(cell):
        network = cm.train("parity_check", cell=cell, hidden_size=5, trials=0).network
        network = replace(network, symbols=("1", "0"), outputs=("1", "0"))
        return network, cm.train("parity_check", network=network, trials=0).network

    class Projected(M2RNN):
        def parameters(self, inputs, units):
            return super().parameters(inputs, units) | {"f": (inputs, 1)}

        def step(self, p, state, x):
            return super().step(p | {"f": p["f"].T}, state, x)

    before, after = reordered(Projected)
    np.testing.assert_array_equal(
        before.run([[0], [1], [1]]).outputs[:, ::-1], after.run([[1], [0], [0]]).outputs
    )
    with pytest.raises(SettingError, match="order"):
        reordered(MinimalGated)


def test_settings_that_contradict_a_given_network():
    network = cm.train("parity_check", cell=Minimal, trials=0).network
    for changes in ({"cell": "tanh"}, {"cell": MinimalGated}, {"layers": 2}, {"learn_start": True}):
        with pytest.raises(SettingError, match="network's"):
            cm.train("parity_check", network=network, **changes)


def values_of(function, h):
    """function(p, h, x) in a compiled step from the state h."""
    network = cm.train(
        "ring:3", cell=with_step(function), hidden_size=len(h), trials=0, test_length=1
    ).network
    return network.run(np.zeros((1, 1), int), np.reshape(h, (1, 1, -1))).states.ravel()


@pytest.mark.parametrize("power", [21, -18, np.array(2), np.array([0, 3, -2, 1]), np.full(4, 2.0)])
def test_a_whole_power_takes_a_negative_base(power):
    h = np.array([-0.9, -1.1, -0.5, 0.7])
    np.testing.assert_allclose(values_of(lambda p, h, x: h**power, h), h**power, 1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda library, h: library.sum([h, h * h], 0),
        lambda library, h: library.tanh([h[1], 0.5, h[0]]),
        lambda library, h: library.concatenate([[h[2]], h[:2]]),
        lambda library, h: library.clip(h, 0, None) + library.clip(h, None, 0.5),
    ],
)
def test_lists_and_open_bounds_are_as_in_numpy(function):
    h = np.array([-0.9, 0.2, 0.7])
    np.testing.assert_allclose(values_of(lambda p, h, x: function(ops, h), h), function(np, h), 1e-5)


def test_an_initialiser_goes_with_any_shape_that_it_fits():
    def start(declared):
        methods = {"parameters": lambda self, *sizes: Minimal().parameters(*sizes) | {"b": declared}}
        return make_structure(type("Started", (Minimal,), methods)(), 2, 4, 2)

    assert start((4, ops.normal())) == start(((4,), ops.normal()))
    with pytest.raises(SettingError, match="broadcast"):
        start(((4,), np.ones(3)))


def test_an_error_points_into_a_helper_in_another_file(tmp_path):
    (path := tmp_path / "helper.py").write_text("def fold(h):\n    return h if h[0] > 0 else -h\n")
    fold = runpy.run_path(str(path))["fold"]
    with pytest.raises(SettingError, match=r"(?s)fold\(h\).*helper.py, line 2, in fold"):
        make_structure(with_step(lambda p, h, x: fold(h)), 2, 4, 2)


def test_a_matrix_that_is_only_joined_or_subtracted_does_not_start_at_zero():
    def joined(p, h, x):
        return ops.tanh(ops.concatenate([p["w"], p["u"] - p["u"].T], 1) @ ops.concatenate([x, h]) + p["b"])

    roles = make_structure(with_step(joined), 2, 4, 2).wiring.roles
    assert [roles[f"rnn.{name}_l0"] for name in "wub"] == ["matrix", "matrix", "bias"]


def test_a_matrix_for_both_the_state_and_the_input_is_feedback_in_either_order():
    for step in (lambda p, h, x: p["u"] @ h + p["u"] @ x, lambda p, h, x: p["u"] @ x + p["u"] @ h):
        assert make_structure(with_step(step), 4, 4, 2).wiring.roles["rnn.u_l0"] == "feedback"


@pytest.mark.parametrize(
    "step",
    [
        lambda p, h, x: ops.tanh(p["w"] @ x + (np.tri(4) * p["u"]) @ h),
        lambda p, h, x: ops.tanh(p["w"] @ (x + (2 * p["w"]).T @ h) + (np.tri(4) * p["u"]) @ h),
        lambda p, h, x: ops.tanh(p["w"] @ x + p["b"] * h),
    ],
)
def test_a_reservoir_whose_feedback_would_learn_is_refused(step):
    with pytest.raises(SettingError, match="train_feedback='none' needs"):
        cm.train("ring:3", cell=with_step(step), hidden_size=4, train_feedback="none")


def test_a_signed_code_names_tied_input_weights_as_the_cause():
    tied = with_step(lambda p, h, x: ops.tanh(p["w"] @ x + p["w"][:, 0] * h))
    with pytest.raises(SettingError, match="no other use"):
        cm.train("ring:3", "paper", cell=tied, hidden_size=4, input_code="signed")


def test_tanh_never_passes_one_under_a_root():
    cell = with_step(lambda p, h, x: ops.sqrt(1 - ops.tanh(h) ** 2))
    network = cm.train("ring:3", cell=cell, hidden_size=64, trials=0).network
    start = np.outer([1, -1], np.linspace(8, 8.6, 2**16)).reshape(-1, 1, 64)
    assert network.run(np.zeros((1, len(start)), int), start).states.max() < 2e-3


def test_a_cell_that_hands_on_its_input_is_not_put_into_another_order():
    class Echo(Minimal):
        def step(self, p, state, x):
            return super().step(p, state, x)[0], x

    network = cm.train("parity_check", cell=Echo, hidden_size=5, trials=0).network
    with pytest.raises(SettingError, match="order"):
        cm.train("parity_check", network=replace(network, symbols=("1", "0")), trials=0)
