"""A user's `forward` or `step` serves wherever a `Network` does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.functions import exact, stepped, table_forward, table_step
from verification.proofs import random_network
from verification.wired import CELLS, wired, with_slow_fault

import chaomata as cm

WAYS = ["step", "each", "last"]
MACHINE = cm.load_machine("tomita:4")
NAMES = MACHINE.symbols, MACHINE.outputs


@pytest.mark.parametrize("way", WAYS)
@given(st.integers(0, 99), st.integers(1, 12), st.integers(1, 9), st.floats(0, 0.8))
def test_padded_words_in_pieces_get_the_machines_answers(way, seed, steps, count, gaps):
    machine, random = cm.load_machine(f"random:5,3,{seed}"), np.random.default_rng(seed)
    model = exact(machine, way)
    words = np.where(random.random((steps, count)) < gaps, -1, random.integers(3, size=(steps, count)))
    words[0], cut = abs(words[0]), random.integers(1, steps + 1)
    first = model.run(words[:cut], keep="outputs")
    scores = np.concatenate([first.outputs, model.run(words[cut:], first.states, "outputs").outputs])
    for step, word in zip(*np.nonzero(words >= 0), strict=True):
        read = [machine.symbols[at] for at in words[: step + 1, word] if at >= 0]
        assert model.outputs[scores[step, word].argmax()] == machine.output(read)
    last = len(words) - 1 - (words[::-1] >= 0).argmax(axis=0)
    np.testing.assert_array_equal(model.run(words).outputs, scores[last, np.arange(count)])


@pytest.mark.parametrize("cell", CELLS)
def test_a_step_keeps_the_states_that_the_network_does(cell):
    network = random_network(MACHINE, cell)
    words = np.random.default_rng(0).integers(-1, 2, size=(9, 1100))
    words[0] = 0
    ours, theirs = network.run(words, keep="states"), stepped(network).run(words, keep="states")
    np.testing.assert_allclose(theirs.states.ravel(), ours.states.ravel(), atol=1e-4)
    np.testing.assert_allclose(stepped(network).run(words).states.ravel(), ours.states[-1].ravel(), atol=1e-4)


@pytest.mark.parametrize("way", WAYS)
def test_a_right_model_is_accurate_extracted_and_unknown(way):
    model = exact(MACHINE, way)
    assert cm.evaluate(model, MACHINE, 30).accuracy == 1
    assert (cm.accuracy_by_length(model, MACHINE, [1, 7, 100]).accuracy == 1).all()
    assert cm.extract(model, effort=0.1).equivalent(MACHINE)
    result = cm.verify(model, MACHINE, effort=0.01)
    assert result.verdict == "unknown" and "given as a function" in str(result)


@pytest.mark.parametrize(
    "fault",
    [
        lambda words: (words.shape[1] == 31) & (words[:, 0] == 1),
        lambda words: (words.shape[1] > 150) & words.all(axis=1),
        lambda words: (words[:, :-1].sum(axis=1) > 60) & (words[:, -1] == 0),
    ],
)
def test_faults_of_whole_words_are_found_and_true(fault):
    forward = table_forward(MACHINE, fault=fault)
    found = cm.refute(cm.Model(*NAMES, forward=forward), MACHINE, effort=0.1)
    (scores,) = forward(np.array([list(map(int, found.counterexample))]))
    assert MACHINE.outputs[scores.argmax()] == found.given != MACHINE.output(found.counterexample)


def test_a_slow_fault_is_found_in_a_step():
    network = with_slow_fault(wired(MACHINE, "relu"), 1)
    word = cm.verify(stepped(network), MACHINE, effort=0.3).counterexample
    assert len(word) > 5000 and network.output(word) != MACHINE.output(word)


def test_scores_that_see_later_symbols_are_not_taken_for_answers_to_prefixes():
    right = table_forward(MACHINE)
    model = cm.Model(*NAMES, forward=lambda words: np.repeat(right(words)[:, None], words.shape[1], axis=1))
    assert cm.refute(model, MACHINE, effort=0.01).counterexample is None
    assert cm.extract(model, effort=0.1).equivalent(MACHINE)


@pytest.mark.parametrize("told", [True, False])
def test_a_greatest_length_is_kept_to_and_words_come_in_batches(told):
    right, calls = table_forward(MACHINE), []

    def forward(words):
        if words.shape[1] > 30:
            assert not told
            raise IndexError("no such position")
        calls.append(len(words))
        return right(words)

    model = cm.Model(*NAMES, forward=forward, max_length=30 if told else None)
    assert "no word of more than 30 symbols" in str(cm.verify(model, MACHINE, effort=0.1))
    assert np.mean(calls) > 50
    found = cm.extraction(model, effort=0.1)
    assert found.machine.equivalent(MACHINE) and list(found.by_length) == [4, 20, 30]


def test_the_prefix_and_the_vocabulary_reach_the_function():
    right = table_forward(MACHINE)

    def forward(words):
        assert (words[:, 0] == 4).all() and np.isin(words[:, 1:], [2, 3, 4]).all()
        return right(1 * (words[:, 1:] == 2)) if words.shape[1] > 1 else np.eye(2)[[1] * len(words)]

    model = cm.Model([None, None, "1", "0", "<bos>"], MACHINE.outputs, forward=forward, prefix=["<bos>"])
    assert cm.evaluate(model, MACHINE, 12).accuracy == 1
    assert cm.extract(model, effort=0.1).equivalent(MACHINE)


def _exits(words):
    raise SystemExit(0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "either a function forward"),
        ({"step": table_step(MACHINE)}, "a start and a function step"),
        ({"forward": lambda words: np.zeros((len(words), 3))}, "with 2 outputs"),
        ({"forward": lambda words: (np.zeros((len(words), 2)), None)}, "returned a tuple"),
        ({"forward": lambda words: np.eye(2)[words[:, -1]] - words.mean()}, "other words of its batch"),
        ({"forward": lambda words: np.random.default_rng().random((len(words), 2))}, "different scores"),
        ({"forward": lambda words: 1 / 0}, "ZeroDivisionError"),
        ({"forward": _exits}, "SystemExit"),
        ({"start": np.zeros(3), "step": lambda state, indices: state}, "did not return a pair"),
        ({"start": np.zeros(3), "step": lambda state, indices: (state[:, :2], state[:, :2])}, "the shapes"),
    ],
)
def test_a_function_that_does_not_fit_is_refused(arguments, cause):
    with pytest.raises(cm.ChaomataError, match=cause):
        cm.Model(*NAMES, **arguments)


def test_a_set_of_names_has_no_order():
    with pytest.raises(cm.ChaomataError, match="no order"):
        cm.Model({"0", "1"}, MACHINE.outputs, forward=table_forward(MACHINE))


@pytest.mark.parametrize("needy", [cm.harden, lambda model: cm.train(MACHINE, network=model)])
def test_what_needs_weights_says_so(needy):
    with pytest.raises(cm.ChaomataError, match="needs a Network"):
        needy(exact(MACHINE, "step"))


@pytest.mark.peers
def test_jax_behind_both_functions():
    jax = pytest.importorskip("jax")
    jnp, network = jax.numpy, wired(MACHINE)
    inputs, feedback, _, _, readout, _ = map(jnp.asarray, network.parameters.values())
    shapes, start = [], jnp.zeros(network.hidden_size)

    @jax.jit
    def step(state, indices):
        shapes.append(indices.shape)
        state = jnp.tanh(inputs.T[indices] + state @ feedback.T)
        return state, state @ readout.T

    @jax.jit
    def forward(words):
        return jax.lax.scan(step, jnp.tile(start, (len(words), 1)), words.T)[1].swapaxes(0, 1)

    for model in cm.Model(*NAMES, start=start, step=step), cm.Model(*NAMES, forward=forward):
        assert cm.extract(model, effort=0.05).equivalent(MACHINE)
        assert cm.refute(model, "tomita:3").counterexample
    assert len(shapes) < 10
