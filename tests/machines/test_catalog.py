"""The catalog against definitions that share no code with it."""

import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from machines.random_machines import answer, words

from chaomata import ChaomataError, load_machine
from chaomata.errors import LimitError
from chaomata.machines.catalog import CATALOG


def odd_zeros_after_odd_ones(text):
    odd_runs = "".join(bit for bit, run in itertools.groupby(text) if len(list(run)) % 2)
    return "10" in odd_runs


def balanced(text, depth):
    heights = itertools.accumulate(1 if bracket in "([" else -1 for bracket in text)
    while (shorter := re.sub(r"\(\)|\[\]", "", text)) != text:
        text = shorter
    return not text and max(heights, default=0) <= depth


LANGUAGES = {
    "tomita:1": lambda text: re.fullmatch("1*", text),
    "tomita:2": lambda text: re.fullmatch("(10)*", text),
    "tomita:3": lambda text: not odd_zeros_after_odd_ones(text),
    "tomita:4": lambda text: "000" not in text,
    "tomita:5": lambda text: text.count("0") % 2 == text.count("1") % 2 == 0,
    "tomita:6": lambda text: (text.count("0") - text.count("1")) % 3 == 0,
    "tomita:7": lambda text: re.fullmatch("0*1*0*1*", text),
    "dyck:1,3": lambda text: balanced(text, 3),
    "dyck:2,2": lambda text: balanced(text, 2),
}
FUNCTIONS = {
    "parity_check": lambda word: word.count("1") % 2,
    "even_pairs": lambda word: sum(a != b for a, b in itertools.pairwise(word)) % 2,
    "cycle_navigation": lambda word: sum(map(int, word)) % 5,
    "ring:3": lambda word: (word.count("a") - word.count("b")) % 3,
    "clock:4": lambda word: len(word) % 4,
    "cyclic:5": lambda word: sum(map(int, word)) % 5,
    "cyclic:4,all": lambda word: sum(map(int, word)) % 4,
    "flip_flop:2": lambda word: "".join(
        str(int([s for s in word if s.endswith(bit)][-1:] == [f"set{bit}"])) for bit in "01"
    ),
}


@pytest.mark.parametrize("name", LANGUAGES)
def test_languages(name):
    machine = load_machine(name)
    for word in words(machine.symbols, 10 if len(machine.symbols) == 2 else 6):
        assert (machine.output(word) == "accept") == bool(LANGUAGES[name]("".join(word))), word


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    machine = load_machine(name)
    for word in words(machine.symbols, 5):
        assert machine.output(word) == str(FUNCTIONS[name](word)), word


def test_cerny_3_is_the_default_machine_of_the_reproduction():
    assert load_machine("cerny:3").transitions.T.tolist() == [[1, 2, 0], [1, 1, 2]]


def test_modular_arithmetic_agrees_with_python():
    machine, generator = load_machine("modular_arithmetic"), np.random.default_rng(0)
    for terms in generator.integers(1, 12, size=500):
        text = "".join(f"{generator.integers(5)}{generator.choice(list('+-*'))}" for _ in range(terms))
        assert machine.output(text) == machine.output(text[:-1]) == str(eval(text[:-1]) % 5)
    assert {answer(machine, text) for text in ("+", "12", "1+*")} == {"(undefined)"}


@pytest.mark.parametrize(
    ("name", "order", "generators"),
    [
        ("symmetric:2", 2, {"a": "10", "b": "10"}),
        ("symmetric:5", 120, {"a": "10234", "b": "12340"}),
        ("alternating:4", 12, {"a": "1203", "b": "0231"}),
        ("alternating:5", 60, {"a": "12034", "b": "12340"}),
        ("symmetric:4,all", 24, {}),
        ("alternating:5,all", 60, {}),
    ],
)
def test_permutation_groups_multiply_like_matrices(name, order, generators):
    def matrix(images):
        return np.eye(len(images))[list(map(int, images))]

    machine = load_machine(name)
    assert (machine.n_states, len(machine.symbols)) == (order, len(generators) or order)
    for word in np.random.default_rng(0).choice(machine.symbols, size=(50, 9)):
        product = np.linalg.multi_dot([matrix(generators.get(symbol, symbol)) for symbol in word])
        assert (matrix(machine.output(word)) == product).all()


@pytest.mark.parametrize("name", ["dihedral:5", "dihedral:5,all"])
def test_the_dihedral_group_multiplies_like_rotations_and_reflections(name):
    def matrix(element):
        angle = 2 * math.pi / 5 * int({"r": "1", "s": "0"}.get(element, element.strip("rs")))
        rotation = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        return rotation @ np.diag([1, -1 if element.endswith("s") else 1])

    machine = load_machine(name)
    for word in np.random.default_rng(0).choice(machine.symbols, size=(50, 9)):
        assert np.allclose(matrix(machine.output(word)), np.linalg.multi_dot(list(map(matrix, word))))


@given(st.integers(1, 40), st.integers(1, 30), st.integers(0, 2**70))
def test_random_machines_repeat_and_reach_every_state(n_states, n_symbols, seed):
    machine = load_machine(f"random:{n_states},{n_symbols},{seed}")
    assert machine.minimize().transitions.shape == (n_states, n_symbols)
    assert machine.fingerprint == load_machine(machine.name).fingerprint


@pytest.mark.parametrize("family", CATALOG.values(), ids=CATALOG)
def test_every_example_is_minimal(family):
    machine = load_machine(family.example)
    assert machine.minimize(complete=False).n_states == machine.n_states


@pytest.mark.parametrize(
    "name",
    [
        "symmetric:20",
        "alternating:1000000000",
        "symmetric:8,all",
        "random:1000000000,2,0",
        "random:1,1000000000,0",
        "flip_flop:99999999999",
        "dyck:2,99999999999",
        "dyck:99999999999,1",
        "cyclic:100000,all",
        "dihedral:1000000000",
        pytest.param("cerny:" + "9" * 5000, id="many digits"),
    ],
)
def test_huge_machines_are_refused(name):
    with pytest.raises(LimitError, match="limit"):
        load_machine(name)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cerny", "form cerny:N"),
        ("cerny:1", "at least 2"),
        ("cerny:3,all", "form cerny:N"),
        ("tomita:8", "tomita:1 to tomita:7"),
        ("parity_check:2", "no arguments"),
        ("random:10**9,2,0", "STATES is"),
    ],
)
def test_bad_arguments(name, cause):
    with pytest.raises(ChaomataError, match=cause):
        load_machine(name)
