"""JFLAP's XML files of finite automata, Moore machines and Mealy machines."""

import math
import re
import string
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement
from xml.parsers import expat

from chaomata.errors import FileError
from chaomata.machines.automaton import Automaton, Kind
from chaomata.machines.formats.draft import EMPTY_MOVES, Draft
from chaomata.machines.formats.writing import arcs, declaration, read_declaration, state_outputs

_TYPE_OF_KIND: dict[Kind, str] = {"dfa": "fa", "moore": "moore", "mealy": "mealy"}
_OTHER_TYPES = {"pda": "pushdown automaton", "turing": "Turing machine", "re": "regular expression"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_GRID_PIXELS = 120


def read(text: str, draft: Draft) -> None:
    root, line_of = _parse(text, draft)
    if root.tag != "structure" or not (kind := root.findtext("type", "").strip().lower()):
        draft.refuse("this is not a JFLAP file: it has no <structure> with a <type>.")
    kinds = {name: ours for ours, name in _TYPE_OF_KIND.items()}
    if kind not in kinds:
        draft.refuse(f"the file holds a {_OTHER_TYPES.get(kind, kind)}, not a finite-state machine.")
    draft.kind = kinds[kind]
    declared = read_declaration(text, draft)
    if len(automata := root.findall("automaton")) > 1:
        draft.refuse("the file holds several machines. Give each a file.", line_of[automata[1]])
    if (block := root.find(".//block")) is not None:
        draft.refuse("building blocks are not supported.", line_of[block])

    for state in root.iter("state"):
        line = line_of[state]
        key = state.get("id", "").strip() or draft.refuse("the state has no id.", line)
        verdict = "reject" if state.find("final") is None else "accept"
        output = state.findtext("output", "") if draft.kind == "moore" else verdict
        draft.add_state(key, line, output, state.get("name", f"q{key}"))
        if state.find("initial") is not None:
            draft.mark_start(key, line)

    known = set(draft.symbols)
    for transition in root.iter("transition"):
        line, label = line_of[transition], transition.findtext("read", "")
        source, target = (transition.findtext(end, "").strip() for end in ("from", "to"))
        if transition.find("pop") is not None or transition.find("push") is not None:
            draft.refuse("pushdown automaton: the transition works a stack.", line)
        if label in EMPTY_MOVES and label not in known:
            draft.refuse_empty_move(draft.states[source].name if source in draft.states else source, line)
        emitted = transition.findtext("transout", "") if draft.kind == "mealy" else None
        for symbol in [label] if label in known else _symbols(label):
            draft.add_transition(source, symbol, target, line, emitted)
    if declared and all(move.symbol in known for move in draft.transitions):
        draft.literal = True
    draft.names.update(string.printable)  # JFLAP has no wildcard of one character in these types.
    draft.check_symbols()  # "a*b" is more than a string.
    _refuse_strings(draft, known)


def write(machine: Automaton) -> str:
    for label in (*machine.states, *machine.symbols, *machine.outputs):
        if _NOT_XML.search(label):
            raise FileError(f"XML cannot hold the control character in {label!r}. Write DOT or CSV instead.")
    # JFLAP's simulator of finite automata takes the characters one and three after a "[" for a range.
    spelled = {"[": "[[-[]"} if machine.kind == "dfa" else {}
    for symbol in machine.symbols:
        if machine.kind == "dfa" and "[" in symbol and symbol not in spelled:
            raise FileError(f"JFLAP would take the symbol {symbol!r} for a range. Write DOT or CSV instead.")
    root = Element("structure")
    SubElement(root, "type").text = _TYPE_OF_KIND[machine.kind]
    automaton = SubElement(root, "automaton")
    columns = math.isqrt(len(machine.states) - 1) + 1
    outputs = state_outputs(machine)
    for index, name in enumerate(machine.states):
        state = SubElement(automaton, "state", id=str(index), name=name)
        for axis, cell in zip("yx", divmod(index, columns), strict=True):
            SubElement(state, axis).text = f"{(cell + 0.5) * _GRID_PIXELS:.1f}"
        if index == machine.start:
            SubElement(state, "initial")
        if machine.kind == "moore":
            SubElement(state, "output").text = outputs[index]
        elif machine.kind == "dfa" and outputs[index] == "accept":
            SubElement(state, "final")
    for source, symbol, target, output in arcs(machine):
        transition = SubElement(automaton, "transition")
        for tag, content in (("from", source), ("to", target), ("read", spelled.get(symbol, symbol))):
            SubElement(transition, tag).text = str(content)
        if machine.kind != "dfa":  # JFLAP repeats a Moore state's output on the transitions into it.
            SubElement(transition, "transout").text = output
    ElementTree.indent(root, "\t")
    body = ElementTree.tostring(root, encoding="unicode").replace("\r", "&#13;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!-- chaomata {declaration(machine)} -->\n{body}\n'


def _parse(text: str, draft: Draft) -> tuple[Element, dict[Element, int]]:
    """The root element, and the line on which each element begins."""
    parser, tree = expat.ParserCreate(), ElementTree.TreeBuilder()
    line_of: dict[Element, int] = {}

    def begin(tag: str, attributes: dict[str, str]) -> None:
        line_of[tree.start(tag.lower(), attributes)] = parser.CurrentLineNumber

    parser.StartElementHandler = begin
    parser.EndElementHandler = lambda tag: tree.end(tag.lower())
    parser.CharacterDataHandler = tree.data
    parser.StartDoctypeDeclHandler = lambda *_: draft.refuse(
        "a DOCTYPE allows XML entity expansion, so it is refused. JFLAP writes none.",
        parser.CurrentLineNumber,
    )
    content = text.lstrip()
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        line = error.lineno + text.count("\n", 0, len(text) - len(content))
        draft.refuse(f"the XML is damaged or cut short ({expat.ErrorString(error.code)}).", line)
    return tree.close(), line_of


def _symbols(label: str) -> list[str]:
    """The symbols of a label such as "a", "a, b" or "[0-9]"."""
    if (span := re.fullmatch(r"\[([!-~])-([!-~])\]", label)) and span[1] <= span[2]:
        return list(map(chr, range(ord(span[1]), ord(span[2]) + 1)))
    parts = [part.strip() for part in label.split(",")]
    return parts if all(parts) and not re.search(r"[(\[{]", label) else [label.strip() or label]


def _refuse_strings(draft: Draft, known: set[str]) -> None:
    """JFLAP reads "ab" as a and then b. That passes for one symbol only if neither is a symbol itself."""
    symbols = {transition.symbol for transition in draft.transitions}
    for source, symbol, _, _, line in draft.transitions:
        if symbol in EMPTY_MOVES and symbol not in known:
            draft.refuse_empty_move(source, line)
        if len(symbol) > 1 and symbol not in known and not symbols.isdisjoint(symbol):
            draft.doubt(f"the transition reads the string {symbol!r}. Give each step one symbol.", line)
