"""What we write comes back the same, other tools read it, and no damage to it causes a crash."""

import json
import re
import subprocess
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import pytest
from aalpy.utils import load_automaton_from_file
from damage import damaged
from hypothesis import assume, given
from hypothesis import strategies as st

from chaomata import load_machine
from chaomata.errors import ChaomataError, FileError
from chaomata.machines.formats import dot, write_machine
from chaomata.machines.load import read_machine
from chaomata.machines.machine import Machine

SUFFIXES = [".dot", ".jff", ".att", ".csv"]
KINDS = ["dfa", "moore", "mealy"]
PIECES = [
    *"|/:<>\"' \\,;{}=@*-+&\t\n\rλε猫a0",
    " / ",
    " | ",
    "->",
    "--",
    "&#47;",
    "label",
    "0.5",
    "<eps>",
    r"\N",
]
PIECES += ["__start0", "doublecircle", "1", "a-z", "~a", "true", "else", "<phi>"]
labels = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)


def random_machine(kind, states, symbols, outputs, seed=0, undefined=0.0):
    generator = np.random.default_rng(seed)
    outputs = ("reject", "accept") if kind == "dfa" else outputs
    transitions = generator.integers(len(states), size=(len(states), len(symbols)))
    transitions[1:][generator.random(transitions[1:].shape) < undefined] = -1
    emissions = generator.integers(len(outputs), size=transitions.shape if kind == "mealy" else len(states))
    if kind == "mealy":
        emissions[transitions < 0] = -1
    return Machine(
        kind, states, symbols, outputs, transitions, emissions, int(generator.integers(len(states)))
    )


def machines(kind, undefined):
    names = st.lists(labels, min_size=1, max_size=4, unique=True).map(tuple)
    return st.builds(
        random_machine, st.just(kind), names, names, names, st.integers(0, 99), st.just(undefined)
    )


def emitted(machine):
    return np.array([*machine.outputs, None], dtype=object)[machine.emissions].tolist()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("machines")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("suffix", [".dot", ".jff", ".csv"])
@given(data=st.data())
def test_awkward_labels_come_back(folder, suffix, kind, data):
    machine = data.draw(machines(kind, undefined=0.3))
    write_machine(machine, folder / f"m{suffix}", overwrite=True)
    back = read_machine(folder / f"m{suffix}")
    assert (back.kind, back.states, back.symbols) == (kind, machine.states, machine.symbols)
    assert (back.start, back.transitions.tolist()) == (machine.start, machine.transitions.tolist())
    assert emitted(back) == emitted(machine)


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_openfst_keeps_the_behaviour(folder, kind, data):
    machine = data.draw(machines(kind, undefined=0.3))
    write_machine(machine, folder / "m.att", overwrite=True)
    back = read_machine(folder / "m.att")
    assert (back.kind, back.n_states, back.start) == (kind, machine.n_states, machine.start)
    assert back.equivalent(machine)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_echoes_and_empty_outputs_come_back(tmp_path, suffix):
    for index, outputs in enumerate([("a", "b"), ("", "b"), ("1", "2")]):
        machine = Machine("mealy", ("q",), ("a", "b"), outputs, [[0, 0]], [[0, 1]])
        write_machine(machine, tmp_path / f"{index}{suffix}")
        assert emitted(read_machine(tmp_path / f"{index}{suffix}")) == [list(outputs)]


def test_separators_in_labels_do_not_outvote_the_header(tmp_path):
    write_machine(random_machine("moore", ("|",), ("\t|\n",), ("\t",)), tmp_path / "m.csv")
    assert read_machine(tmp_path / "m.csv").symbols == ("\t|\n",)


@pytest.mark.parametrize("kind", KINDS)
def test_aalpy_reads_our_dot(tmp_path, kind):
    symbols = ("a|b", "x:y", "<", "two words", "猫", "it's")
    machine = random_machine(
        kind, ("p|q", 'say "hi"', "a->b", "{c}"), symbols, ("a/b", "c|d", "<:>", "ж ж"), 3
    )
    write_machine(machine, tmp_path / "m.dot")
    theirs = load_automaton_from_file(tmp_path / "m.dot", kind)
    for word in np.random.default_rng(0).choice(symbols, (40, 5)).tolist():
        answer = theirs.execute_sequence(theirs.initial_state, word)[-1]
        assert (("reject", "accept")[answer] if kind == "dfa" else answer) == machine.output(word)


@pytest.mark.peers
@pytest.mark.parametrize("kind", KINDS)
def test_graphviz_draws_our_dot(kind):
    machine = random_machine(
        kind, tuple(PIECES), ('"', "a/b", "\\", "<|>"), tuple(reversed(PIECES)), undefined=0.8
    )
    drawn = subprocess.run(
        ["dot", "-Tjson"], input=dot.write(machine), capture_output=True, text=True, check=True
    )
    assert drawn.stderr == ""
    edges = json.loads(drawn.stdout, strict=False)["edges"]
    assert len(edges) == (machine.transitions >= 0).sum() + 1
    if kind != "mealy":
        shown = {step["text"] for edge in edges for step in edge.get("_ldraw_", []) if "text" in step}
        assert shown == set(machine.symbols)


def run(*arguments, given=None):
    return subprocess.run(arguments, input=given, capture_output=True, check=True).stdout


@pytest.mark.peers
@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_our_dot_survives_graphviz(folder, kind, data):
    machine = data.draw(machines(kind, undefined=0.3))
    write_machine(machine, folder / "m.dot", overwrite=True)
    (folder / "back.dot").write_bytes(run("dot", "-Tcanon", folder / "m.dot"))
    assert read_machine(folder / "back.dot").fingerprint == machine.fingerprint


@pytest.mark.peers
@pytest.mark.parametrize("output", ["canon", "dot", "xdot"])
def test_lists_and_slashes_stay_names_in_graphviz(tmp_path, output):
    states = tuple(f"{index}/2" for index in range(12))
    machine = random_machine("dfa", states, ("a,b", "a | b", "x/y"), (), undefined=0.2)
    (tmp_path / "m.dot").write_bytes(run("dot", f"-T{output}", given=dot.write(machine).encode()))
    assert read_machine(tmp_path / "m.dot").fingerprint == machine.fingerprint


@pytest.mark.peers
def test_a_long_alphabet_fits_graphviz_strings(tmp_path):
    machine = random_machine("dfa", ("p", "q"), tuple(f"symbol {index}" for index in range(2000)), ())
    twice = run("dot", "-Tcanon", given=run("dot", "-Tcanon", given=dot.write(machine).encode()))
    (tmp_path / "m.dot").write_bytes(twice)
    assert read_machine(tmp_path / "m.dot").fingerprint == machine.fingerprint


def compiled(path):
    tables = [f"--{side}symbols={path}.syms" for side in "io"]
    return run("fstcompile", *tables, "--keep_isymbols", "--keep_osymbols", path)


@pytest.mark.peers
@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_our_att_survives_openfst(folder, kind, data):
    machine = data.draw(machines(kind, undefined=0.3))
    assume(kind != "dfa" or machine.emissions.any())  # fstprint leaves no sign that such a file is whole.
    write_machine(machine, folder / "m.att", overwrite=True)
    (folder / "back.att").write_bytes(run("fstprint", given=compiled(folder / "m.att")))
    assert read_machine(folder / "back.att").equivalent(machine)


@pytest.mark.peers
def test_openfst_takes_no_symbol_for_epsilon(tmp_path):
    machine = load_machine("tomita:4")
    machine.save(tmp_path / "m.att")
    automaton = compiled(tmp_path / "m.att")
    assert re.search(rb"# of input epsilons +0\n", run("fstinfo", given=automaton))
    smallest = run("fstminimize", given=run("fstrmepsilon", given=automaton))
    for name, tool in {
        "a.att": ["fstprint"],
        "b.att": ["fstprint", "--acceptor"],
        "c.dot": ["fstdraw"],
    }.items():
        (tmp_path / name).write_bytes(run(*tool, given=smallest))
        assert read_machine(tmp_path / name).equivalent(machine)


def test_the_symbol_table_replaces_no_file(tmp_path):
    (tmp_path / "m.att.syms").write_text("precious")
    with pytest.raises(FileError, match=r"m\.att\.syms already exists"):
        load_machine("tomita:4").save(tmp_path / "m.att")
    assert not (tmp_path / "m.att").exists()
    load_machine("tomita:4").save(tmp_path / "m.att", overwrite=True)
    assert (tmp_path / "m.att.syms").read_text().split() == ["<eps>", "0", "0", "1", "1", "2"]


def test_jflap_gets_a_bracket_as_a_range_of_one(tmp_path):
    machine = load_machine("dyck:2,1")
    machine.save(tmp_path / "m.jff")
    # JFLAP's simulator takes the characters one and three after a "[" for the ends of a range.
    written = [label.text for label in ElementTree.parse(tmp_path / "m.jff").iter("read")]
    ends = {(label[label.index("[") + 1], label[label.index("[") + 3]) for label in written if "[" in label}
    assert ends == {("[", "[")}
    assert read_machine(tmp_path / "m.jff").fingerprint == machine.fingerprint
    with pytest.raises(FileError, match=r"take the symbol 'a\[0\]' for a range"):
        random_machine("dfa", ("p",), ("a[0]",), ()).save(tmp_path / "other.jff")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_large_machine_comes_back(tmp_path, suffix):
    machine = random_machine("mealy", tuple(map(str, range(1000))), tuple("abcdefghij"), ("x", "y"))
    write_machine(machine, tmp_path / f"m{suffix}")
    assert np.array_equal(read_machine(tmp_path / f"m{suffix}").transitions, machine.transitions)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_damaged_files_never_crash(tmp_path, suffix, kind):
    path = tmp_path / f"m{suffix}"
    write_machine(random_machine(kind, ("p", "q", "r"), ("a", "b"), ("x", "y")), path)
    refused = 150
    for text in damaged(path.read_text(encoding="utf-8"), refused):
        path.write_bytes(text.encode())
        with suppress(ChaomataError):
            read_machine(path)
            refused -= 1
    assert refused > 50


def test_nothing_is_overwritten_or_written_as_a_formula(tmp_path):
    machine = random_machine("moore", ("=1+1", "@SUM(A1)"), ("+x", "-y"), ("=cmd",))
    write_machine(machine, tmp_path / "m.csv")
    cells = (tmp_path / "m.csv").read_text().replace("\n", ",").split(",")
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    with pytest.raises(FileError, match="already exists"):
        write_machine(machine, tmp_path / "m.csv")
    with pytest.raises(FileError, match=r"\.dot"):
        write_machine(machine, tmp_path / "m.png")
