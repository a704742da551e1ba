"""Notation is read or refused by its cause, and never taken for a name. Names that resemble it stay names."""

import re
from itertools import product
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chaomata import load_machine
from chaomata.errors import FileError, LimitError
from chaomata.machines.formats import guards


@pytest.fixture
def file(tmp_path):
    def file(suffix, text):
        (tmp_path / f"m.{suffix}").write_bytes(text.encode())
        return tmp_path / f"m.{suffix}"

    return file


def chain(suffix, labels):
    """A DFA in which state i has only the i-th label, and the last state accepts."""
    last, steps = len(labels), list(enumerate(labels))
    if suffix == "dot":
        edges = "".join(f'{i} -> {i + 1} [label="{label}"]\n' for i, label in steps)
        return suffix, f"digraph {{ __start0 -> 0; {last} [shape=doublecircle]\n{edges}}}"
    if suffix == "csv":
        rows = "".join(f'{">" * (i == 0)}{i},"{label}",{i + 1}\n' for i, label in steps)
        return suffix, f"state,input,next\n{rows}*{last},,\n"
    marks = {0: "<initial/>", last: "<final/>"}
    states = "".join(f'<state id="{i}">{marks.get(i, "")}</state>' for i in range(last + 1))
    arcs = "".join(
        f"<transition><from>{i}</from><to>{i + 1}</to><read>{escape(label)}</read></transition>"
        for i, label in steps
    )
    return suffix, f"<structure><type>fa</type>{states}{arcs}</structure>"


def dot(body, name=""):
    return "dot", f"digraph {name} {{\n{body}\n}}"


NOTATION = {
    "range": [
        "x-z",
        "0-9",
        "a-zA-Z",
        "[a-zA-Z]",
        "[^x]",
        "[xyz]",
        "x..z",
        "'x'-'z'",
        r"\u0000-\uffff",
        r"\d",
        *["a-zA-Z_", "a-zA-Z0-9_", "a-z A-Z", "(a-z)", "'a'..'z'", "a..=z", "0 to 9", "0x00-0x7F", "80-BF"],
        *["[eE]", "[-+]", "[a-z]*?", "A-Za-z0-9+$", "[ACGT]", "[[:alpha:]]"],
    ],
    "regular expression": [
        *["(x+y)*x", "x*", "xy*", "x+y", "(x|y)*", ".*", "(xy)+", "b+", "b?"],
        *["xy+yx", "x+", "x?", "x(y|z)", "x{2,3}", "x∗", "x⁺"],
    ],
    "one symbol or several": ["x|y", "coin|kick", "x;y", "x y", "x or y", "{b,c}"],
    "guard": [
        "x & y",
        "x && y",
        "x ∧ y",
        "x <-> y",
        *["^x", "x AND y", "req OR ack", "NOT x", "x -> y", "Not(x)"],
        "x > 0",
        "n<=5",
        "x == y",
        "not x",
        "go [ready]",
    ],
    "any other symbol": ["*", ".", "else", "Other", "Σ", "Σ - {b}", "true"],
    "epsilon": ["eps", "epsilon", "lambda"],
    "pushdown": ["x/(p,b)", "x / push(A)", "x;A;BA"],
    "probabilistic": ["x:0.3"],
    "weight": ["x/1.5"],
    "an input and an output": ["x/y"],
}
NAMES = [
    ["SYN", "ACK", "SYN+ACK", "ACK(V,V,0)", "RST(*,*)"],
    ["?request", "!reply"],
    ["true", "false"],
    ["+", "-", "*", "/", "7"],
    ["0", "1", "."],
    ["-1", "0", "1"],
    ["0.25", "0.5", "1"],
    ["(", ")", "[", "]", "<", ">", "|", "&", "!", "~", ","],
    ["log-in", "time out", "not found", "GET /a", "x:1", "[timeout]", "<pad>", "(0, 1)", "c++"],
    ["push(1)", "pop"],
    ["X", "O"],
    ["!send", "recv"],
    ["!req", "resp", "!resp", "req"],
    ["a", "~a", "b"],
    ["!send", "save&exit"],
    ["a?", "a!", "b+", "b-"],
    ["TLS 1.2", "TLS 1.3"],
    ["0.25 EUR", "0.5 EUR"],
    ["[BOS]", "[CLS]", "[EOS]"],
    ["[00]", "[01]", "[11]"],
    ["S", "A", "S+A", "ACK", "ACK+", "syn+ack"],
    ["door:open", "door:close"],
    ["<a>", "</a>"],
    ["push button", "pop balloon", "1 to 2", "f(x+y)", "x_{1}"],
]


@pytest.mark.parametrize("suffix", ["dot", "jff", "csv"])
@pytest.mark.parametrize(
    ("cause", "label"), [(cause, label) for cause in NOTATION for label in NOTATION[cause]]
)
def test_notation_is_refused_unless_literal(file, suffix, cause, label):
    path = file(*chain(suffix, ["b", label]))
    if suffix == "jff" and label in ("*", "."):  # JFLAP reads these as themselves.
        assert label in load_machine(path).symbols
        return
    with pytest.raises(FileError, match=f"{cause}.*literal:{re.escape(str(path))}$"):
        load_machine(path)
    assert load_machine(f"literal:{path}").output(["b", label]) == "accept"


@pytest.mark.parametrize("suffix", ["dot", "csv"])
@pytest.mark.parametrize("names", NAMES)
def test_names_that_resemble_notation(file, suffix, names):
    assert load_machine(file(*chain(suffix, names))).output(names) == "accept"


def test_a_learners_complete_machine_has_only_names(file):
    names = ["a-b", "p", "~p", "*"]
    edges = "".join(f'p -> q [label="{name}"] q -> p [label="{name}"]\n' for name in names)
    assert set(load_machine(file(*dot(f"__start0 -> p; q [shape=doublecircle]\n{edges}"))).symbols) == set(
        names
    )


@pytest.mark.parametrize("start", ["__start0", "start"])
def test_a_complete_machine_has_guards_and_wide_ranges_too(file, start):
    def complete(stay, go):
        edges = (f'{a} -> {a} [label="{stay}"] {a} -> {b} [label="{go}"]' for a, b in ("pq", "qp"))
        return file(*dot(f"{start} -> p; q [shape=doublecircle]; {' '.join(edges)}"))

    assert load_machine(complete("!a | !b", "a & b")).output(["a&b", "a&~b"]) == "accept"
    assert load_machine(complete("!a & !b", "a | b")).output(["~a&b"]) == "accept"
    assert load_machine(complete("a-b", "b-a")).symbols == ("a-b", "b-a")
    for ranges in (("[^a-z]", "[a-z]"), ("0-9", "a-z")):
        with pytest.raises(FileError, match="is a range"):
            load_machine(complete(*ranges))


def test_a_character_reference_makes_a_name(file):
    assert load_machine(file(*chain("dot", ["x&#45;z", "a&#47;b"]))).symbols == ("a/b", "x-z")


def test_notation_added_to_our_own_file_is_refused(tmp_path):
    load_machine("tomita:4").save(path := tmp_path / "m.dot")
    path.write_text(path.read_text().replace("rankdir=LR;", 's0 -> s1 [label="2-9"]'))
    with pytest.raises(FileError, match="'2-9' is a range"):
        load_machine(path)


START = "i [shape=point]; i -> p; q [shape=doublecircle];"
FORK = START + 'p -> p [label="{}"]; p -> q [label="{}"]'
ODD_A = {"a": "accept", "a a": "reject"}
GOOD = [
    (dot(f"{START} p -> q [label=a, dir=both]"), ODD_A | {"a a a": "accept"}),
    (dot(f"{START} q -> p [label=a, dir=back]"), ODD_A),
    (dot(f"{START} q -> p [label=a, dir=both, arrowhead=none]"), ODD_A),
    (dot("edge [dir=back]; q [shape=doublecircle]; p -> start; q -> p [label=a]"), ODD_A),
    (dot(f"edge [dir=both]; {START} p -> q [label=a]"), {"a a a": "accept"}),
    (dot(f"{START} p\xa0->\xa0q\xa0[label=a]"), ODD_A),
    (dot('__start0 -> p; p -> q [label="a/x;y;z"]; q -> p [label="a/x"]'), {"a": "x;y;z"}),
    (dot(FORK.format("~(a | b)", "a | b")), {"~a&b": "accept", "~a&~b": "reject"}),
    (dot("I -> p; q [shape=doublecircle]; p -> q [label=a]"), ODD_A),
    (dot('q [shape=doublecircle]; p [style="filled, bold"]; p -> q [label="a:a"]', "FST"), ODD_A),
    (dot(f"{START} q [style=bold]; p -> q [label=a]"), ODD_A),
    (dot(rf'node [label="\N"]; {START} p [color=red]; p -> q -> sink [label=a]; q [color=red]'), ODD_A),
    (dot(r'__start0 -> p; p [label="\N/y"]; q [label="\N/x"]; p -> q [label=a]'), {"a": "x"}),
    (dot("__start0 -> s0; s0 [label=cold]; s1 [label=hot]; s0 -> s1 [label=a]"), {"a": "hot"}),
    (dot('init -> 1; 1 -> 1 [label="true"]', "MONA_DFA"), {"true": "reject"}),
    (dot(FORK.format("~a | ~b", "a & b")), {"a&~b a&b": "accept", "~a&b": "reject"}),
    (dot(START + "p -> q [label=<a &amp; !b>]; q -> q [label=1]"), {"a&~b ~a&b": "accept", "a&b": "reject"}),
    (
        dot('__start0 -> p; p -> p [label="!a/0"]; p -> q [label="a/1"]; q -> q [label="true/2"]'),
        {"a ~a": "2"},
    ),
    (dot(FORK.format("!a", "a") + 'q -> q [label=b] q -> p [label="!b"]'), {"a&b ~a&b": "accept"}),
    (dot(START + 'p -> q [label="!a"] q -> q [label=true]'), {"~a a": "accept", "a": "reject"}),
    (dot(START + 'p -> q [label="!a"] q -> p [label=a] q -> q [label=b]'), {"!a b": "accept"}),
    (dot('start -> p; p -> q [label="1/2"] p -> p [label="2/4"]'), {"2": "4"}),
    (("att", "0\t1\t<phi>\t<phi>\n0\t0\teps\teps\n1\t0\t[a-z]\t[a-z]\n1\n"), {"eps <phi>": "accept"}),
    (("att", "0 1 a\n1\n0 2 b\n2\n"), {"a": "accept", "b": "accept"}),
    (("csv", ",a-b,c\n>p,q,p\n*q,p,q\n"), {"a-b c": "accept"}),
    (dot(FORK.format("b | c", "a")), ODD_A | {"c a": "accept"}),
    (dot('__start0 -> p; p -> p [label="0/1"]; p -> p [label="1/2"]'), {"1": "2"}),
    (dot('__start0 -> p; p -> q [label="a/0.5"]; q -> p [label="a/(1,2)"]'), {"a": "0.5", "a a": "(1,2)"}),
    (("att", "1\t0\ta\ta\n0\t1\ta\ta\n0\n"), ODD_A),
    (("att", "1\t2\ta\ta\n0\t1\ta\ta\n2\n"), ODD_A),
    (("att", "0\t1\ta\t0.0\n1\t0.0\n"), ODD_A),
    (("att", "0\t1\ta\t\n1\t\t\t\n"), ODD_A),
    (("att", "0\t1\ta\t\t0.0\n1\t0\ta\tx\t0.0\n"), {"a": "", "a a": "x"}),
    (("att", "0 1 a 1\n1 0 a 0\n"), {"a": "1", "a a": "0"}),
    (("att", "0 1 a-z\n1\n"), {"a-z": "accept"}),
    (("csv", 'state,Comments,a\n>p,"q is next, always",q\n*q,,p\n'), ODD_A),
    (("csv", "state,input,next,Notes\n>p,a,*q,first\nq,a,p,\n"), ODD_A),
    (("csv", "state,a,comment\n>p,q,p\n*q,p,q\n"), {"a comment": "accept"}),
    (("csv", "state,a,kick\n>p,q,-\n*q,p,-\nunused,unused,unused\n"), ODD_A | {"kick": "reject"}),
]
BAD = [
    (dot(f"{START} p -> q [label=a, dir=none]"), "no arrowhead"),
    (dot(f"{START} p -> q [taillabel=a]"), "has a taillabel"),
    (dot("p [style=bold]; q [style=bold, shape=doublecircle]; p -> q [label=a]"), "no start state"),
    (dot("start -> p; q [style=bold]; p -> q [label=a]"), "some states are bold"),
    (
        dot(r'start -> p; p [label="p\n0"]; q [label="q\n1"]; r [label="r\n0"]; p -> q -> r [label=a]'),
        "name.output",
    ),
    (dot(FORK.format("a | ~b", "a & b")), "guards .* both hold for a&b"),
    (dot(FORK.format(r"0 1\n0,1", r"1\n0")), "column of bits"),
    (dot(FORK.format("a:x", "b:y") + 'q -> q [label="a:y"]'), "an input and an output"),
    (dot(FORK.format(r"0\nX", r"1\n1")), "columns of bits"),
    (dot(FORK.format("{a,b}", "{c}") + "q -> q [label=d]"), "one symbol or several"),
    (dot(FORK.format("push(x)", "a") + 'q -> q [label="pop(x)"]'), "pushdown"),
    (("att", "0 1 a\n1\n\n0 1 b\n1\n"), "line 4: .*several machines"),
    (("csv", "state,input,next,output,guard\n>p,a,q,x,n>1\nq,a,p,y,\n"), "conditions on transitions"),
    (("csv", "state,input,next\ntext,text,text\n>p,a,q\nq,a,p\n"), "line 2: the row is not a transition"),
    (dot(FORK.format("0-", "11")), "column of bits"),
    (dot(FORK.format("0", "1") + "q -> q [label=X]"), "column of bits"),
    (dot(FORK.format(r"0\n0", r"1\n1"), "MONA_DFA"), "columns of bits"),
    (dot(FORK.format("0", "a, b, ..., z")), "range"),
    (dot(FORK.format("a, Z/AZ", "b, A/ε")), "pushdown"),
    (dot(FORK.format("a,A/AA", "b,A/e")), "pushdown"),
    (dot(FORK.format("a,Z,AZ", "b,A,e")), "pushdown"),
    (dot(FORK.format("(a,Z,AZ)", "(b,A,ε)")), "pushdown"),
    (dot(FORK.format("a, +A", "b, -A")), "pushdown"),
    (dot(FORK.format("push A", "a") + 'q -> q [label="pop A"]'), "pushdown"),
    (dot(FORK.format("a (1/2)", "b (1/3)")), "probabilistic"),
    (dot(FORK.format("0.5: a", "0.5: b") + 'q -> q [label="1: a"]'), "probabilistic"),
    (dot(FORK.format(r"a\n0.5", r"b\n0.25")), "probabilistic"),
    (dot(FORK.format("a/1", "b/3")), "only some states accept"),
    (dot(FORK.format("(0,X)", "(1,1)")), "column of bits"),
    (dot(FORK.format("[0 X]", "[1 1]")), "column of bits"),
    (dot(FORK.format("!a", "a") + "q -> q [label=b]"), "'!a' is a Boolean guard"),
    (dot(FORK.format(r"a /\\ b", "c")), "Boolean guard"),
    (dot(FORK.format(r"\\p{L}", "0")), "range"),
    (dot("initial -> p; q [shape=doublecircle]; p -> q -> p [label=<a-b>]", "Automaton"), "range"),
    (("att", "0 1 [a-z]\n1\n"), "range"),
    (("att", "0\t1\teps\teps\n1\t2\tb\tb\n2\n"), "'eps' seems to mean no input"),
    (("att", "0 1 <EPS>\n0 0 b\n1 1 b\n1\n"), "'<EPS>' seems to mean no input"),
    (("att", "0 1 <phi>\n1\n"), "wildcard"),
    (("att", "0 1 1 2\n1 0 2 1\n1\n"), "an acceptor's weights"),
    (("att", "0 1 a\n1\n0 1 b\n1 2 b\n2\n"), "line 3: .*several machines"),
    (("att", "0 1 a\n0\n1 0 a\n0 1 b\n1 1 b\n1\n"), "line 4: .*several machines"),
    (dot(FORK.format("a/push A", "b/pop A")), "pushdown"),
    (dot(FORK.format("a/b, R", "b/b, L")), "Turing"),
    (dot(FORK.format("a (0.3)", "b (0.6)") + 'q -> q [label="a (1)"]'), "probabilistic"),
    (dot(FORK.format("30%", "70%") + 'q -> q [label="100%"]'), "probabilistic"),
    (dot(FORK.format("1/3", "2/3")), "probabilistic"),
    (dot(FORK.format("a/0.4", "b/0.6")), "probabilistic"),
    (dot("start -> p; p -> p [label=0.2]; p -> q [label=0.7]; q -> p [label=1]"), "probabilistic"),
    (dot(FORK.format("a/2", "b"), "FST"), "weighted"),
    (dot(FORK.format("a", "b") + 'q [label="q/2"]', "FST"), "weighted"),
    (dot(FORK.format("a:x", "b:y"), "FST"), "transducer"),
    (dot('label="&Sigma;: {.,a}";' + FORK.format("a", "., b"), "FST"), "wildcard"),
    (dot("label=<[Büchi]>;" + FORK.format("!a", "a")), "infinite words"),
    (dot('0 [label="root" shape=box]; I -> 0; 0 [label="[3:0]"]; 0 -> 0 [label=a]'), "FlexFringe"),
    (("dot", "digraph { }\ndigraph { }"), "line 2: .*several machines"),
    (
        ("jff", "<structure><type>fa</type><automaton/>\n<automaton/></structure>"),
        "line 2: .*several machines",
    ),
    (dot("__start0 -> p; p -> q -> p [label=a]"), "no state accepts and no outputs are marked"),
    (dot("node [shape=doublecircle]; start -> p; p -> q -> p [label=a]"), "every state accepts"),
    (dot(f"{START} q -> p -> p [label=a]"), "no other output can be reached from the start state 'p'"),
    (dot('start -> p; p -> q -> p [label="a/x"]'), "only one output"),
    (("csv", "state,input,next,accepting\n>p,a,q,\nq,a,p,\n"), "no state accepts"),
    (("att", "1\t0\tb\tb\t0.0\n0\t1\ta\ta\t0.0\n0\t0.0\n"), "pyfoma starts in state 0.*--start 0"),
    (("att", "1 1 b\n0 1 a\n1\n"), "state 0 cannot be reached.*--start 0"),
    (("att", "0\t1\ta\t2\n1\t0\tb\n1\n"), "line 2: arcs mix .* output or a weight"),
    (("att", "0\t1\ta\ta\n1\t0\tb"), "cut short"),
    (("att", "0\t1\ta\t-2\n1\t0\ta\t7\n"), "weights or a transducer's outputs"),
    (("att", "0\t1\t\t\t0.0\n1\t0.0\n"), "line 1: .*empty input"),
    (("att", "0\t1\t@_IDENTITY_SYMBOL_@\t@_IDENTITY_SYMBOL_@\n1\n"), "wildcard"),
    (("csv", ',"0,1",2\n>p,q,p\n*q,p,q\n'), "'0,1' may be one symbol or several"),
    (("csv", "state,a,b,Bemerkung\n>p,p,q,\n*q,q,p,\n"), "'Bemerkung' names no state"),
    (("csv", "state,a,b,why\n>p,p,q,even so far\n*q,q,p,odd\n"), "'why' names no state"),
    (("csv", "state,a,b\n(name),(name),(name)\n>p,p,q\n*q,q,p\n"), "line 2: the row is not a transition"),
    (
        ("csv", "state,input,next,start\nfrom here,event,to there,flag\np,a,q,yes\nq,a,p,no\n"),
        "line 2: the row is not",
    ),
    (("csv", "state,input,next\n>p,a,q\nq,a,p\nTotal,2,\n"), "line 4: the row is not a transition"),
    (("csv", "state,input,next,start\np,a,*q,yes\n*q,a,p,no\n"), "marked as accepting"),
    (("csv", "state,input,next\n>p,a,*q\nq,a,p\nstate,input,next\n>r,a,*s\ns,a,r\n"), "several machines"),
]


@pytest.mark.parametrize(("content", "answers"), GOOD)
def test_structure_is_read(file, content, answers):
    machine = load_machine(file(*content))
    assert {word: machine.output(word.split()) for word in answers} == answers


@pytest.mark.parametrize(("content", "message"), BAD, ids=[message for _, message in BAD])
def test_refusals_name_the_cause(file, content, message):
    with pytest.raises(FileError, match=message) as refusal:
        load_machine(path := file(*content))
    if "literal:" in str(refusal.value) and not re.search(
        "stack|no state|bits|transition:", str(refusal.value)
    ):
        assert load_machine(f"literal:{path}").n_states > 1


def test_naming_the_start_settles_an_att_file(file):
    path = file("att", "1\t0\tb\tb\t0.0\n0\t1\ta\ta\t0.0\n0\t0.0\n")
    assert load_machine(path, start="0").output("ab") == load_machine(path, start="1").output("b") == "accept"


formulas = st.recursive(
    st.sampled_from([("p", "p"), ("q", "q"), ("r", "r"), ("true", "True"), ("false", "False")]),
    lambda parts: st.one_of(
        parts.map(lambda a: (f"~({a[0]})", f"(not ({a[1]}))")),
        st.sampled_from("pqr").map(lambda atom: (f"!{atom}", f"(not {atom})")),
        st.tuples(parts, parts).map(lambda a: (f"{a[0][0]} & {a[1][0]}", f"{a[0][1]} and {a[1][1]}")),
        st.tuples(parts, parts).map(lambda a: (f"{a[0][0]}||{a[1][0]}", f"{a[0][1]} or {a[1][1]}")),
    ),
)


@given(formulas)
def test_guards_agree_with_python(formula):
    guard, python = formula
    assert guards.recognises([guard, "p & q & ~r"], ())
    symbols, satisfying = guards.expand({guard, "p & q & ~r"}, 1)
    truths = [eval(python, dict(zip("pqr", bits, strict=True))) for bits in product([False, True], repeat=3)]
    assert symbols[6] == "p&q&~r"
    assert satisfying[guard] == [symbol for symbol, truth in zip(symbols, truths, strict=True) if truth]


def test_too_many_propositions(file):
    with pytest.raises(LimitError, match="symbols"):
        load_machine(file(*chain("dot", [" & ".join(f"~p{index}" for index in range(80))])))
