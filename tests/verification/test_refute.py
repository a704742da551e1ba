from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from verification.wired import CELLS, wired, with_noise, with_slow_fault

import chaomata as cm
from chaomata.verification.compare import first_wrong
from chaomata.verification.refute.compact import compact


def assert_refuted(found, network, machine):
    word = found.counterexample
    assert word
    assert (found.expected, found.given) == (machine.output(word), network.output(word))
    assert found.expected != found.given


def lock(length):
    """Accepts once it has read abbabb... up to this length without a slip; a slip starts it again."""
    key = np.resize([0, 1, 1], length)
    table = [[state + 1 if symbol == key[state] else 0 for symbol in range(2)] for state in range(length)]
    return cm.Machine.from_table([*table, [length, length]], accepting=[length], symbols="ab")


@pytest.mark.parametrize("cell", CELLS)
def test_a_right_network_is_not_refuted(cell):
    machine = cm.load_machine("tomita:3")
    found = cm.refute(wired(machine, cell), machine, effort=0.05)
    assert found.counterexample is None
    assert "proves nothing" in repr(found)
    assert len(found.tried) == 5


@pytest.mark.parametrize("cell", CELLS)
def test_one_changed_transition_is_found_where_random_words_never_go(cell):
    machine = lock(30)
    table = machine.transitions.copy()
    table[29, 0] = 28  # Answers stay right for one more symbol.
    changed = replace(machine, transitions=table)
    network = wired(changed, cell)
    found = cm.refute(network, machine, effort=0.2)
    assert_refuted(found, network, machine)
    assert len(found.counterexample) == len(machine.distinguishing_word(changed))


@pytest.mark.parametrize("cell", CELLS)
def test_a_fault_after_thousands_of_repeats_is_found_and_shortened(cell):
    machine = cm.load_machine("cyclic:3")
    network = with_slow_fault(wired(machine, cell), symbol=1)
    assert cm.evaluate(network, machine, 10_000, count=32).accuracy == 1
    found = cm.refute(network, machine)
    assert_refuted(found, network, machine)
    assert 2_000 < len(found.counterexample) < 6_000
    assert len(found.word_text) < 30


@pytest.mark.parametrize("cell", CELLS)
def test_perturbed_weights_are_refuted_wherever_random_words_refute_them(cell):
    machine, faulty = cm.load_machine("symmetric:3"), 0
    for scale in np.geomspace(0.02, 2, 8):
        network = with_noise(wired(machine, cell), scale)
        if cm.evaluate(network, machine, 100).accuracy < 1:
            faulty += 1
            assert_refuted(cm.refute(network, machine, effort=0.05), network, machine)
    assert faulty >= 2


@settings(max_examples=25)
@given(states=st.integers(2, 9), symbols=st.integers(1, 3), seed=st.integers(0, 10**6))
def test_it_refutes_exactly_the_changes_that_matter(states, symbols, seed):
    random = np.random.default_rng(seed)
    table = random.integers(states, size=(states, symbols))
    machine = cm.Machine.from_table(table, accepting=[0, *np.flatnonzero(random.random(states) < 0.4)])
    table[random.integers(states), random.integers(symbols)] = random.integers(states)
    changed = replace(machine, transitions=table)
    network = wired(changed, "relu")
    found = cm.refute(network, machine, effort=0.02)
    assert (found.counterexample is None) == machine.equivalent(changed)
    if found.counterexample:
        assert changed.output(found.counterexample) != machine.output(found.counterexample)


def test_only_defined_words_count():
    whole = cm.Machine.from_table([[1, 0], [0, 1]], outputs=["even", "odd"], symbols="ab")
    partial = replace(whole, transitions=np.array([[1, 0], [0, -1]]))
    network = wired(replace(whole, transitions=np.array([[1, 0], [0, 0]])))
    assert cm.refute(network, whole, effort=0.02).counterexample == ("a", "b")
    assert cm.refute(network, partial, effort=0.02).counterexample is None


@pytest.mark.parametrize("table", [[[1, -1], [-1, 2], [-1, -1]], [[-1, -1], [0, 0], [0, 0]]])
def test_a_machine_with_few_words_or_none(table):
    machine = cm.Machine.from_table(table, symbols="ab")
    network = wired(replace(machine, transitions=np.abs(table)))
    assert cm.refute(network, machine, effort=0.05).counterexample is None


def test_symbols_and_outputs_are_matched_by_name():
    machine = cm.load_machine("cerny:3")
    network = wired(machine)
    reordered = replace(
        network,
        symbols=network.symbols[::-1],
        input_weights=network.input_weights[:, ::-1],
        outputs=network.outputs[::-1],
        readout_weights=network.readout_weights[::-1],
    )
    assert cm.refute(reordered, machine, effort=0.02).counterexample is None
    with pytest.raises(cm.ChaomataError, match="lacks the task's symbols"):
        cm.refute(replace(network, symbols=("x", "y")), machine)


def test_a_network_that_overflows_is_judged_by_its_answers():
    machine = cm.load_machine("cyclic:3")
    network = wired(machine, "relu")
    network = replace(network, feedback_weights=3 * network.feedback_weights)
    assert_refuted(cm.refute(network, machine, effort=0.05), network, machine)


def test_the_result_depends_only_on_the_arguments():
    machine = cm.load_machine("cyclic:3")
    network = with_slow_fault(wired(machine, "relu"))
    assert cm.refute(network, machine, seed=3) == cm.refute(network, machine, seed=3)


def test_effort_is_checked_and_may_be_nothing():
    machine = cm.load_machine("cyclic:3")
    assert cm.refute(wired(machine), machine, effort=0).counterexample is None
    for effort in (-1, float("nan"), 1e9):
        with pytest.raises(cm.ChaomataError, match="effort"):
            cm.refute(wired(machine), machine, effort=effort)


@given(st.lists(st.sampled_from([0, 1, np.inf, -np.inf, np.nan]), min_size=3, max_size=3), st.integers(0, 2))
def test_the_compiled_comparison_breaks_ties_as_argmax_does_and_nan_is_wrong(values, label):
    outputs = np.array([[values]], np.float32)
    place = first_wrong(outputs, np.array([[label]], np.int32), np.zeros(1, np.float32))
    assert place == ((-1, -1) if outputs.argmax() == label and not np.isnan(values).any() else (0, 0))


@pytest.mark.parametrize(
    ("word", "text"),
    [
        ("ab" * 4000 + "b", "(ab)^4000 b"),
        ("b" + "a" * 9, "b a^9"),
        ("abba", "abba"),
        (["on", "off"] * 3 + ["off"], "(on off)^3 off"),
    ],
)
def test_repeats_are_written_as_powers(word, text):
    assert compact(tuple(word)) == text


def test_files_and_catalog_names_are_read(tmp_path):
    network, machine = wired(cm.load_machine("tomita:3"), "tanh"), cm.load_machine("tomita:4")
    network.save(path := tmp_path / "network.safetensors")
    assert_refuted(cm.refute(path, "tomita:4", effort=0.05), network, machine)
