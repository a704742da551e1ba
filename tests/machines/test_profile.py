import itertools

import numpy as np
import pytest
from hypothesis import given
from machines.random_machines import machines, words

from chaomata import Machine, limits, load_machine
from chaomata.machines import pairs, reset


def image(machine, word):
    states = np.arange(machine.n_states)
    for symbol in machine.encode(word):
        states = machine.transitions[states, symbol]
    return tuple(states)


@pytest.mark.parametrize("n", range(2, 9))
def test_cerny_machines_reset_in_n_minus_one_squared(n):
    profile = load_machine(f"cerny:{n}").profile(monoid_cap=10)
    assert profile.reset_word_is_shortest and len(profile.reset_word) == (n - 1) ** 2
    assert profile.permuting_symbols == ("a",)


@pytest.mark.parametrize(
    ("name", "order"), [("ring:3", 3), ("dihedral:6", 12), ("alternating:5", 60), ("symmetric:5,all", 120)]
)
def test_groups_never_forget_and_are_their_own_monoid(name, order):
    profile = load_machine(name).profile()
    assert (profile.permutation, profile.resets, profile.forgetting_rate) == (True, False, 0)
    assert profile.monoid_size == order


@given(machines(most_states=4, symbols="abc"))
def test_monoid_and_reset_word_against_every_word(machine):
    profile, minimal = machine.profile(), machine.minimize()
    found = [()]
    maps = {image(minimal, ()): 0}
    for word in found:
        for longer in [(*word, symbol) for symbol in minimal.symbols]:
            if image(minimal, longer) not in maps:
                maps[image(minimal, longer)] = len(longer)
                found.append(longer)
    resetting = [length for states, length in maps.items() if len(set(states)) == 1]
    assert profile.monoid_size == len(maps)
    assert profile.resets == bool(resetting)
    if resetting:
        assert len(set(image(minimal, profile.reset_word))) == 1
        assert len(profile.reset_word) == min(resetting)


def test_the_monoid_cap_is_exact_and_stated():
    machine = load_machine("symmetric:4")
    assert machine.profile(monoid_cap=24).monoid_size == 24
    assert "over 23 elements" in str(machine.profile(monoid_cap=23))


@pytest.mark.parametrize("bits", [1, 2, 3, 6])
def test_a_flip_flop_forgets_when_its_last_differing_bit_is_written(bits):
    forgetting = pairs.forgetting(load_machine(f"flip_flop:{bits}").transitions)
    assert forgetting.exact and forgetting.rate == pytest.approx(2 / (2 * bits + 1))


def test_a_shift_register_forgets_wholly():
    profile = Machine.from_function(lambda state, bit: state[1:] + bit, "0000", "01").profile()
    assert (profile.forgetting_rate, profile.still_differ) == (1, 0)


def test_undefined_transitions_do_not_count_as_forgetting():
    assert load_machine("modular_arithmetic").profile(monoid_cap=10).forgetting_rate == 0


@given(machines(partial=False, most_states=5))
def test_still_differ_against_every_word(machine):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairs, "HORIZON", 4)
        measured = pairs.forgetting(machine.transitions).still_differ
    ends = [image(machine, word) for word in words(machine.symbols, 4, shortest=4)]
    differ = [first != second for states in ends for first, second in itertools.combinations(states, 2)]
    assert measured == pytest.approx(np.mean(differ or [0]))


@pytest.mark.parametrize("name", ["cerny:3", "random:40,2,1", "flip_flop:4"])
def test_sampling_agrees_with_the_pair_chain(name, monkeypatch):
    machine = load_machine(name)
    exact = machine.profile(monoid_cap=10)
    monkeypatch.setattr(limits, "PROFILE_PAIR_TRANSITIONS", 0)
    sampled = machine.profile(monoid_cap=10)
    assert exact.forgetting_is_exact and not sampled.forgetting_is_exact
    assert sampled.forgetting_rate == pytest.approx(exact.forgetting_rate, rel=0.05)
    assert sampled.still_differ == pytest.approx(exact.still_differ, rel=0.2)
    assert len(set(image(machine, sampled.reset_word))) == 1


@pytest.mark.parametrize("name", ["cerny:12", "random:200,3,0"])
def test_the_greedy_word_resets(name, monkeypatch):
    monkeypatch.setattr(reset, "SUBSET_STEPS", 0)
    machine = load_machine(name)
    profile = machine.profile(monoid_cap=10)
    assert not profile.reset_word_is_shortest and len(set(image(machine, profile.reset_word))) == 1


def test_a_search_that_gives_up_says_so():
    profile = load_machine("cerny:1100").profile(monoid_cap=10)
    assert profile.resets is None and "too large to decide" in str(profile)


@pytest.mark.parametrize("name", ["cerny:33", "random:35,2,0"])
def test_sparse_and_dense_eigenvalues_agree(name, monkeypatch):
    table = load_machine(name).transitions
    monkeypatch.setattr(pairs, "DENSE_PAIRS", 10)
    sparse = pairs.forgetting(table)
    monkeypatch.setattr(pairs, "DENSE_PAIRS", 1000)
    assert sparse.exact and sparse.rate == pytest.approx(pairs.forgetting(table).rate)
