import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from machines.random_machines import answer, machines, words

from chaomata import ChaomataError, Machine, limits, load_machine


def test_table_dict_and_function_build_the_same_moore_machine():
    table = Machine.from_table([[0, 1], [1, 0]], ["even", "odd"], symbols="xy")
    mapping = Machine.from_dict({0: {"x": 0, "y": 1}, 1: {"x": 1, "y": 0}}, {0: "even", 1: "odd"})
    function = Machine.from_function(lambda s, a: s ^ (a == "y"), 0, "xy", output=["even", "odd"].__getitem__)
    assert table.fingerprint == mapping.fingerprint == function.fingerprint
    assert table.output("xyy y") == "odd"


def test_table_dict_and_function_build_the_same_partial_mealy_machine():
    table = Machine.from_table([[1, -1], [-1, 0]], [["0in", None], [None, "1out"]], symbols=["in", "out"])
    mapping = Machine.from_dict({0: {"in": 1}, 1: {"out": 0}}, {0: {"in": "0in"}, 1: {"out": "1out"}})
    function = Machine.from_function(
        lambda s, a: {(0, "in"): 1, (1, "out"): 0}.get((s, a)),
        0,
        ["in", "out"],
        transition_output=lambda s, a: f"{s}{a}",
    )
    assert table.fingerprint == mapping.fingerprint == function.fingerprint
    assert table.output("in out") == "1out"
    with pytest.raises(ChaomataError, match="state '1' has no transition for 'in', symbol 2"):
        table.output("in in")
    with pytest.raises(ChaomataError, match="empty word"):
        table.output([])


def test_a_missing_dfa_transition_rejects():
    machine = Machine.from_dict({"p": {"a": "q"}, "q": {"b": "p"}}, accepting=["q"], start="q")
    assert [machine.output(word) for word in ("", "ba", "a", "aba")] == ["accept"] * 2 + ["reject"] * 2
    assert machine.table.next_state.tolist() == [[1, 2], [2, 0], [2, 2]]


@given(machines())
def test_output_follows_the_definition(machine):
    for word in words(machine.symbols, 4, shortest=1):
        state = machine.start
        for symbol in map(machine.symbols.index, word):
            before, state = state, machine.transitions[state, symbol]
            if state < 0:
                expected = "reject" if machine.kind == "dfa" else "(undefined)"
                break
            expected = machine.outputs[
                machine.emissions[(before, symbol) if machine.kind == "mealy" else state]
            ]
        assert answer(machine, word) == expected


@given(machines())
def test_a_pickled_machine_is_the_same_and_read_only(machine):
    copy = pickle.loads(pickle.dumps(replace(machine, name="other")))
    assert (copy.name, copy.fingerprint) == ("other", machine.fingerprint)
    assert not any(array.flags.writeable for array in (copy.transitions, copy.emissions, *copy.table[:2]))
    assert copy.table.label.dtype == copy.table.next_state.dtype == np.int32


def test_the_fingerprint_sees_content():
    cerny = load_machine("cerny:3")
    variants = [cerny, load_machine("ring:3"), load_machine(cerny, start="1"), replace(cerny, symbols="xy")]
    assert len({machine.fingerprint for machine in variants}) == len(variants)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Machine.from_table([[0, 2], [0, 0]]), r"transitions\[0, 1\] is 2"),
        (lambda: Machine.from_table([[0, 2**32]]), "is 4294967296"),
        (lambda: Machine.from_table([[0, 1], [0]]), "differ in length"),
        (lambda: Machine.from_table([[0.5]]), "integer"),
        (lambda: Machine.from_table([[]]), "no symbols"),
        (lambda: Machine.from_table([[0]], start=1), "start is 1"),
        (lambda: Machine.from_table([[0]], ["x", "y"]), "outputs has shape"),
        (lambda: Machine.from_table([[0]], ["x"], accepting=[0]), "not both"),
        (lambda: Machine.from_table([[0], [1]], accepting=[True, False]), "indices"),
        (lambda: Machine.from_table([[0, 0]], symbols="aa"), "symbols are called 'a'"),
        (lambda: Machine.from_dict({"p": {"a": "q"}}), "'q', which is not a key"),
        (lambda: Machine.from_dict({"p": {"a": "p"}}, {}), "'p' has no output"),
        (lambda: Machine.from_dict({("p", "a"): "p"}), "must have the form"),
        (lambda: Machine.from_function(lambda s, a: [s], 0, "a"), "not hashable"),
        (lambda: Machine("mealy", "p", "a", "x", [[0]], [[-1]]), "but not both"),
        (lambda: Machine("dfa", "p", "a", "x", [[0]], [0]), "DFA's outputs"),
        (lambda: load_machine("cerny:3").output("abc"), "no symbol 'c'"),
        (lambda: load_machine("cerny:3", start="7"), "no state '7'"),
        (lambda: load_machine("tomitta:3"), "Did you mean 'tomita'"),
        (lambda: load_machine(3), "not int"),
    ],
)
def test_bad_input_names_its_cause(build, cause):
    with pytest.raises(ChaomataError, match=cause):
        build()


def test_an_endless_step_function_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MACHINE_STATES", 100)
    with pytest.raises(ChaomataError, match="keeps reaching new states"):
        Machine.from_function(lambda state, _: state + 1, 0, "a")


def test_the_catalog_imports_only_numpy():
    script = "import sys, chaomata; chaomata.load_machine('modular_arithmetic'); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert not {"scipy", "pydot", "matplotlib", "numba"} & set(modules.split())
