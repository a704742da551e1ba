"""Minimisation and equivalence against AALpy and against trying every word."""

import copy
from dataclasses import replace

import numpy as np
from aalpy.utils import bisimilar
from hypothesis import given, settings
from hypothesis import strategies as st
from machines.random_machines import answer, machines, to_aalpy, words

from chaomata import Machine, load_machine


@settings(max_examples=150)
@given(machines(most_states=12))
def test_minimal_machines_agree_with_aalpy(machine):
    minimal = machine.minimize()
    peer = to_aalpy(machine.complete())
    assert minimal.is_complete
    assert bisimilar(peer, to_aalpy(minimal))

    def started_in(state):
        other = copy.copy(peer)
        other.initial_state = state
        return other

    reached = [peer.initial_state]
    for state in reached:
        reached += set(state.transitions.values()) - set(reached)
    classes = []
    for other in map(started_in, reached):
        if not any(bisimilar(other, known) for known in classes):
            classes.append(other)
    assert minimal.n_states == len(classes)


@given(machines(partial=False), st.integers(2, 30), st.integers(0, 1000))
def test_copies_of_states_merge_again(machine, copies, seed):
    table = np.tile(machine.transitions, (copies, 1))
    table += machine.n_states * np.random.default_rng(seed).integers(copies, size=table.shape, dtype=np.int32)
    emissions = np.concatenate([machine.emissions] * copies)
    inflated = replace(machine, states=range(len(table)), transitions=table, emissions=emissions)
    assert inflated.equivalent(machine)
    assert inflated.minimize().n_states == machine.minimize().n_states


@settings(max_examples=100)
@given(machines())
def test_partial_minimisation_invents_nothing(machine):
    minimal = machine.minimize(complete=False)
    assert minimal.outputs == machine.outputs
    assert machine.minimize().n_states - minimal.n_states in (0, 1)
    assert machine.equivalent(minimal) and machine.equivalent(machine.minimize())
    assert all(answer(minimal, word) == answer(machine, word) for word in words(machine.symbols, 5))


@settings(max_examples=150)
@given(machines(most_states=10), st.integers(0, 1000))
def test_the_distinguishing_word_is_a_shortest_one(machine, seed):
    generator = np.random.default_rng(seed)
    table = machine.transitions.copy()
    table[tuple(generator.choice(np.argwhere(table >= 0)))] = generator.integers(machine.n_states)
    mutant = replace(machine, transitions=table)
    word = machine.distinguishing_word(mutant)
    assert (word is None) == bisimilar(to_aalpy(machine.complete()), to_aalpy(mutant.complete()))
    if word is not None:
        assert answer(machine, word) != answer(mutant, word)
        assert all(answer(machine, w) == answer(mutant, w) for w in words(machine.symbols, len(word) - 1))


def test_names_match_across_kinds_and_orders():
    parity = load_machine("parity_check")
    assert parity.equivalent(Machine.from_table([[1, 0], [0, 1]], [[1, 0], [0, 1]], symbols="10"))
    assert parity.distinguishing_word(parity.starting_at("1")) == ()
    assert parity.distinguishing_word(load_machine("cyclic:3")) == ("1", "1")
    assert parity.distinguishing_word(load_machine("cyclic:3,all")) == ("2",)
    assert load_machine("tomita:1").equivalent(Machine.from_dict({"p": {"1": "p"}}, accepting=["p"]))


def test_long_chains():
    """Refining in rounds would take a round for every state here."""

    def chain(length):
        return Machine.from_table(
            np.minimum(np.arange(1, length + 1), length - 1)[:, None], accepting=[length - 1]
        )

    assert chain(30_000).minimize().n_states == 30_000
    assert len(chain(30_000).distinguishing_word(chain(30_001))) == 29_999
