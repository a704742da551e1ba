"""Files of other tools and people: read as meant, or refused with the place and the cause."""

import json
import re
from contextlib import suppress

import pytest
from damage import damaged

from chaomata.errors import ChaomataError, FileError
from chaomata.machines.load import read_machine


@pytest.fixture
def read(tmp_path):
    def read(suffix, text, start=None):
        (tmp_path / f"m.{suffix}").write_bytes(text.encode())
        return read_machine(tmp_path / f"m.{suffix}", start)

    return read


def dot(body):
    return "dot", f"digraph {{\n__start0 -> p\n{body}\n}}"


def jff(kind, *moves, p="", q="<final/>", second="1"):
    states = f'<state id="0" name="p"><initial/>{p}</state>\n<state id="{second}" name="q">{q}</state>'
    arcs = "".join(
        f"\n<transition><from>{source}</from><to>{target}</to><read>{label}</read>{''.join(more)}</transition>"
        for source, target, label, *more in moves
    )
    return "jff", f"<structure><type>{kind}</type><automaton>{states}{arcs}</automaton></structure>"


ACCEPTS_A = {"a": "accept", "a a": "reject"}
EMITS = {"a": "x", "a a": "y"}
ROW = "<tr><td>{}</td><td>/</td><td>{}</td></tr>".format
GOOD = [
    (
        (
            "dot",
            'digraph { node [shape=doublecircle] q; node [shape=circle]; "" [shape=none]\n'
            '"" -> p; p -> q -> p [label="a, b"] }',
        ),
        ACCEPTS_A | {"b": "accept"},
    ),
    (
        ("dot", "digraph { i [shape=point]; i -> p; edge [label=a]; p -> q -> p; q [peripheries=2] }"),
        ACCEPTS_A,
    ),
    (("dot", "digraph { start -> x; x -> y -> x [label=a] }"), {"a": "y", "a a": "x"}),
    (dot("p -> p [label=a]"), {"a": "reject"}),
    (dot(r'p -> q [label="a / x\nb / z"]; q -> p [label="a/y"]'), EMITS | {"b": "z"}),
    (dot("p -> q [label=<a | b<br />x>]; q -> p [label=<a<br />y / z>]"), {"b": "x", "a a": "y / z"}),
    (dot(f"p -> p [label=<<table>{ROW('a', 'x')}{ROW('b', '&lt;')}</table>>]"), {"a": "x", "b": "<"}),
    (dot('p -> p [label="GET /a / 200"]; p -> p [label="f(1,2)/"]'), {"f(1,2)": ""}),
    (dot(r'p [label="{ p | y }"]; q [label="q|x"]; p -> q -> p [label=a]'), EMITS),
    (dot("p [label=y]; q [label=x]; r [label=y]; p -> q -> r [label=a]"), EMITS),
    (dot("p [shape=doublecircle]; p -> p [label=0]; p -> p [label=1]"), {"0 1": "accept"}),
    (jff("fa", (0, 1, "a, b"), (1, 0, "a"), (0, 1, "[0-9]")), ACCEPTS_A | {"7": "accept"}),
    (jff("mealy", (0, 1, "a", "<transout>x</transout>"), (1, 0, "a", "<transout>y</transout>")), EMITS),
    (jff("moore", (0, 1, "a"), (1, 0, "a"), p="<output>y</output>", q="<output>x</output>"), EMITS),
    (("att", "0 1 a\n1 0 a\n1 0.0\n"), ACCEPTS_A),
    (("att", "5\t2\ta\tx\t0\r\n2\t5\ta\ty\t0\r\n"), EMITS),
    (
        (
            "csv",
            "\ufeffMy machine;;\r\n\r\nFrom;Symbol;Next State;Accepting;\r\n>p;a;q;No;\r\nq;a;p;YES;\r\n",
        ),
        ACCEPTS_A,
    ),
    (("csv", "state,input,next,output\n->p,a,q,x\nq,a,p,y\n"), EMITS),
    (("csv", "state,input,next\n>y,a,x\nx,a,y\n"), EMITS),
    (("csv", ",a,b\n→p,{q},∅\n*q,p,-\n"), ACCEPTS_A | {"b": "reject"}),
    (("csv", "Title\n,state,a\n,>p,q/x\n,q,p/y\n"), EMITS),
    (("tsv", "state\ta\tOutput\n>p\tq\ty\nq\tp\tx\n"), EMITS),
]
BOMB = '<!DOCTYPE s [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><structure><type>&b;</type></structure>'
BAD = [
    (dot("p -> p [label=a]\np -> q [label=a]"), "line 4: non-deterministic: state p, input a .* line 3"),
    (dot("p -> q [label=ε]"), "line 3: non-deterministic.*epsilon"),
    (dot("__start1 -> q; p -> q [label=a]"), "both start states"),
    (dot("p [label=p]\np -> typo [label=a]"), "line 4: dangling.*typo"),
    (dot('p [label="p|0"]\np [label="p|1"]; p -> p [label=a]'), "line 4: duplicate state 'p'"),
    (dot('p -> p [label="a/x"]\np -> p [label=b]'), "line 4: the transition has no output"),
    (dot('p -> p [label="a/x:0.5"]; p -> p [label="a/y:0.5"]'), "probabilistic"),
    (dot("p -> p [label=0.3]; p -> q [label=0.7]"), "probabilistic"),
    (dot('p -> p [label="( / push(X)"]'), "pushdown"),
    (dot("{" * 1000), "nested past the limit"),
    (dot("{{{0}}} -> {{{0}}}".format(" ".join(map(str, range(2000))))), "more edges than the limit"),
    (("dot", 'digraph { p -> p [label="a/x"] }'), "no start state.*--start p"),
    (("dot", "digraph { p -> p [label=a]"), "cut short"),
    (("dot", 'digraph {\np -> p [label="a'), "line 2: a string or comment is never closed"),
    (("dot", "graph { p -- q }"), "undirected"),
    (("dot", "strict digraph { p -> p [label=a]; p -> p [label=b] }"), "strict graph merges"),
    (("dot", " \n"), "empty"),
    (("jff", BOMB), "entity expansion"),
    (("jff", jff("fa", (0, 1, "a"))[1][:-20]), "cut short"),
    (jff("turing"), "Turing machine"),
    (jff("fa", (0, 1, "")), "line 3: non-deterministic: state p.*epsilon"),
    (jff("fa", (0, 7, "a")), "line 3: dangling.*'7'"),
    (jff("fa", (0, 0, "a"), second="0"), "line 2: duplicate state '0'"),
    (jff("fa", (0, 1, "a"), (1, 0, "ab")), "line 4: .*the string 'ab'"),
    (("att", "0 1 <eps> <eps>\n1 1 a a\n1\n"), "line 1: non-deterministic"),
    (("att", "0 0 a a 0.69\n0\n"), "line 1: weighted or probabilistic"),
    (("att", "0 0 a 0.69\n0\n"), "line 1: weighted or probabilistic"),
    (("att", "0 1 a a\n1 0 a a\n"), "no final state"),
    (("att", "0 2 a a\n0\n"), "line 1: dangling"),
    (("att", "0 1 a x\n1 0 a y\n0\n"), "line 2: state 1 is not final"),
    (("csv", ',a\n>p,"{p,q}"\nq,q\n'), "line 2: non-deterministic: state p, input a"),
    (("csv", ",a,&\n>p,p,q\nq,q,\n"), "line 2: non-deterministic.*epsilon"),
    (("csv", ",a\n>p,p\np,p\n"), "line 3: duplicate state 'p'"),
    (("csv", ",a\n>p,z\n"), "line 2: dangling"),
    (("csv", ",a\np,p\n"), "no start state"),
    (("csv", ",a,b\n>p,p,q\nq,p"), "line 3: .*cut short"),
    (("csv", ",0,1\n,&,&\n>p,p,p\n"), "pushdown"),
    (("csv", "from,input,to,probability\n>p,a,p,1\n"), "probabilistic"),
    (("csv", "from,input,to,reply\n>p,a,p,x\n"), "'reply' holds outputs"),
    (("csv", "from,input,to,final\n>p,a,p,yes\np,b,p,no\n"), "line 3: .*contradicts line 2"),
    (("csv", 'from,input,to\n>p,"a,p\n'), "broken quoting"),
    (("csv", "p,a,q\nq,a,p\np,b,p\n"), "line 1: the header is missing"),
    (("csv", "from,input,to,final\n>p,a,q,no\nq,a,p"), "line 3: .*cut short"),
    (("xlsx", "anything"), "ends in one of"),
]


@pytest.mark.parametrize(("file", "answers"), GOOD)
def test_dialects(read, file, answers):
    machine = read(*file)
    assert {word: machine.output(word.split()) for word in answers} == answers


@pytest.mark.parametrize(("file", "message"), BAD, ids=[message for _, message in BAD])
def test_refusals(read, file, message):
    with pytest.raises(FileError, match=message):
        read(*file)


def test_start_overrides_the_marked_state(read):
    file = dot('q [label="second"]; p -> q [label="a/x"]; q -> p [label="a/y"]')
    assert read(*file, start="second").output(["a"]) == read(*file, start="q").output(["a"]) == "y"
    with pytest.raises(FileError, match="Did you mean 'second'"):
        read(*file, start="secnd")


@pytest.mark.parametrize("file", [file for file, _ in GOOD])
def test_damaged_dialects_never_crash(read, file):
    for text in damaged(file[1], 60):
        with suppress(ChaomataError):
            assert read(file[0], text).n_states > 0


def test_public_files(public_machines):
    for entry in json.loads((public_machines / "expected.json").read_text()):
        path = public_machines / entry["file"]
        if "refuse" in entry:
            causes = "probabilistic|non-deterministic: state q0, input b|pushdown|no start state"
            with pytest.raises(FileError, match=re.search(causes, entry["refuse"])[0]):
                read_machine(path)
        elif entry["kind"] != "dataset":
            machine = read_machine(path, entry.get("assumed_initial"))
            found = (machine.kind, machine.n_states, len(machine.symbols), machine.minimize().n_states)
            assert found == (entry["kind"], entry["states"], entry["inputs"], entry["minimal_states"]), path
            assert [machine.output(case["word"]) for case in entry["words"]] == [
                case["output"] for case in entry["words"]
            ]
