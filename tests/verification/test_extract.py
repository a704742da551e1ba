from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from verification.wired import CELLS, chaotic, wired, with_noise, with_slow_fault

import chaomata as cm
from chaomata.verification.extract.folding import folded
from chaomata.verification.extract.judging import Judge
from chaomata.verification.extract.oracle import Oracle


def assert_recovered(found, machine):
    assert found.distinguishing_word(machine) is None
    assert (found.kind, found.n_states) == (machine.kind, machine.minimize().n_states)


@pytest.mark.parametrize("name", [*(f"tomita:{number}" for number in range(1, 8)), "alternating:5"])
def test_it_recovers_a_machine_from_noisy_weights(name):
    machine = cm.load_machine(name)
    assert_recovered(cm.extract(with_noise(wired(machine), 0.02)), machine)


def test_it_recovers_the_mqtt_model(public_machines):
    machine = cm.load_machine(public_machines / "dot" / "aalpy_mosquitto__two_client_will_retain.dot")
    assert_recovered(cm.extract(with_noise(wired(machine), 0.02)), machine)


@pytest.mark.parametrize("cell", CELLS)
def test_a_fault_after_thousands_of_repeats_is_left_out(cell):
    machine = cm.load_machine("tomita:5")
    assert_recovered(cm.extract(with_slow_fault(wired(machine, cell))), machine)


@settings(max_examples=10)
@given(states=st.integers(1, 10), symbols=st.integers(1, 3), seed=st.integers(0, 10**6))
def test_it_recovers_random_mealy_machines(states, symbols, seed):
    random = np.random.default_rng(seed)
    table, labels = (random.integers(most, size=(states, symbols)) for most in (states, 3))
    machine = cm.Machine.from_table(table, outputs=labels.tolist())
    found = cm.extract(wired(machine, "relu"))
    assert found.distinguishing_word(machine) is None
    assert found.n_states == machine.minimize().n_states


@pytest.mark.parametrize("seed", range(3))
def test_it_recovers_a_language_from_labelled_words_alone(public_machines, seed):
    run = cm.train(public_machines / "mlregtest" / "SL.4.2.0_Dev.txt", seed=seed)
    assert_recovered(cm.extract(run.network), cm.load_machine(public_machines / "att" / "04.04.SL.2.1.0.att"))


def test_a_mistake_on_short_words_founds_no_state_but_shows_in_the_agreement():
    machine = cm.load_machine("cyclic:3")

    def step(state, symbol):
        return int(machine.transitions[state[0], machine.symbols.index(symbol)]), min(state[1] + 1, 5)

    def output(state):
        return machine.outputs[0 if state[1] == 4 else machine.emissions[state[0]]]

    slipping = cm.Machine.from_function(step, (machine.start, 0), machine.symbols, output=output)
    found = cm.extraction(wired(slipping))
    assert_recovered(found.machine, machine)
    assert found.by_length[4].accuracy == pytest.approx(1 / 3, abs=0.06)
    assert found.agreement == found.by_length[1000].accuracy == 1
    assert "Moore machine with 3 states" in repr(found)
    assert "<svg" in found._repr_html_()


def test_a_state_that_a_slip_split_off_is_folded_back():
    machine = cm.Machine.from_table([[1, 0], [2, 1], [0, 2]], outputs=[[1, 0], [2, 1], [0, 2]])
    split = cm.Machine.from_table([[1, 0], [2, 3], [0, 2], [2, 0]], outputs=[[1, 0], [2, 1], [0, 2], [2, 1]])
    random = np.random.default_rng(0)
    judge = Judge(Oracle(wired(machine), machine.symbols, random, lambda work: None), random)
    assert not split.equivalent(machine)
    assert_recovered(folded(split, judge), machine)


def test_no_small_machine_fits_a_chaotic_network():
    with pytest.raises(cm.NoSmallMachine, match=r"No small machine fits.* 500 states and 6,000,000 steps"):
        cm.extract(chaotic(), effort=0.1)


def test_max_states_is_a_budget():
    with pytest.raises(cm.NoSmallMachine, match="budget of 5 states"):
        cm.extract(wired(cm.load_machine("cyclic:7")), max_states=5)


def test_a_constant_network_has_one_state():
    network = chaotic()
    found = cm.extract(replace(network, readout_weights=0 * network.readout_weights, readout_bias=[0, 1]))
    assert (found.n_states, found.output("ab")) == (1, "accept")


def test_a_diverged_network_runs_no_machine():
    with pytest.raises(cm.NoSmallMachine, match="not finite"):
        cm.extract(replace(chaotic(), readout_bias=[0, np.nan]))


@pytest.mark.parametrize("argument", [{"max_states": 0}, {"max_states": 10**6}, {"effort": 0}, {"seed": -1}])
def test_arguments_are_checked(argument):
    with pytest.raises(cm.ChaomataError, match=next(iter(argument))):
        cm.extract(chaotic(), **argument)
