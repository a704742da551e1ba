"""Graphviz DOT as AALpy, LearnLib, the Automata Wiki and people draw machines."""

import re

from chaomata.label_text import escape
from chaomata.machines.automaton import Automaton, Kind
from chaomata.machines.formats import dot_labels as labels
from chaomata.machines.formats import dot_marks as marks
from chaomata.machines.formats import guards
from chaomata.machines.formats.dot_graph import Edge, Graph, parse
from chaomata.machines.formats.draft import EMPTY_MOVES, Draft
from chaomata.machines.formats.notation import OTHER_MODELS, WIDE_RANGE, Labels
from chaomata.machines.formats.writing import arcs, declaration, read_declaration, state_outputs

# AALpy searches whole lines for its keywords, and strips braces from around a label.
_RESERVED = r'["\\]|\A\{|__start0'
_RESERVED_IN_NODES = rf"{_RESERVED}|->|doublecircle"

Captions = dict[str, tuple[str, str | None]]
Move = tuple[Edge, str, str | None]
"""An edge, the inputs on one line of its label, and their output."""


def read(text: str, draft: Draft) -> None:
    graph = parse(text, draft.refuse)
    declared = read_declaration(text, draft, graph.attributes.get("chaomata"))
    # Graphviz reorders s0, s1 and so on, and a proof is bound to their order.
    if "chaomata" in graph.attributes:
        graph.nodes = dict(sorted(graph.nodes.items(), key=lambda item: (len(item[0]), item[0])))
    from_tool = any(key.startswith("__start") for key in graph.nodes)
    if not declared:
        _refuse_other_tools(graph, draft)
    marks.follow_arrowheads(graph, draft)
    marks.take_start_markers(graph, draft)
    labelled = [(edge, line) for edge in graph.edges for line in _label_lines(edge, draft)]
    if graph.name == "FST" and not draft.literal:  # fstdraw shows an acceptor's "a" as "a:a".
        labelled = [(edge, re.sub(r"^(.{1,99}):\1$", r"\1", line)) for edge, line in labelled]
    accepting = {key for key, node in graph.nodes.items() if marks.accepts(node.attributes)}
    if not declared:
        uses = [(edge.source, line, edge.line) for edge, line in labelled]
        draft.check_notation(OTHER_MODELS, Labels(uses, accepts=bool(accepting)))
    captions = {key: labels.name_and_output(marks.caption(key, node)) for key, node in graph.nodes.items()}
    draft.kind = (
        declared
        or _marked_kind(labelled, captions, bool(accepting))
        or _unmarked_kind(graph, captions, draft, from_tool)
    )
    marks.take_bold_start(graph, draft)
    marks.refuse_slips(graph, draft)

    captions_are_outputs = draft.kind == "moore" and all(output is None for _, output in captions.values())
    for key, node in graph.nodes.items():
        name, output = captions[key]
        if draft.kind != "moore":
            name = labels.plain(" ".join(labels.lines(marks.caption(key, node))))
            output = "accept" if key in accepting else None
        draft.add_state(key, node.line, name if captions_are_outputs else output, name)

    mealy = draft.kind == "mealy"
    moves: list[Move] = [
        (edge, *labels.input_and_output(line)) if mealy and "/" in line else (edge, line, None)
        for edge, line in labelled
    ]
    plain = {inputs: labels.plain(inputs) for inputs in dict.fromkeys(inputs for _, inputs, _ in moves)}
    if declared and draft.names.issuperset(plain.values()):
        draft.literal = True
    # A learner gives each state every symbol, and knows little notation.
    pairs = {(edge.source, inputs) for edge, inputs, _ in moves} if from_tool and not draft.literal else ()
    learned = len(plain) > 1 and len(pairs) == len(plain) * len(graph.nodes)
    guarded = ((edge.source, plain[inputs]) for edge, inputs, _ in moves)
    if not (draft.literal or declared) and guards.recognises(plain.values(), guarded, learned):
        _add_guarded(moves, plain, draft)
    else:
        _add_listed(moves, plain, draft, commas=not (mealy and from_tool))
    if learned:
        draft.names.update(name for name in plain.values() if not re.search(WIDE_RANGE, name))
    if mealy and labelled and 0 < len(accepting) < len(graph.nodes):
        draft.doubt(
            f"only some states accept, which the Mealy machine that {labelled[0][1][:60]!r} implies would "
            "lose. The labels may hold weights, probabilities or a stack.",
            labelled[0][0].line,
        )


def write(machine: Automaton) -> str:
    """AALpy's dialect. Labels stay as they are wherever AALpy and Graphviz allow it."""
    declared = declaration(machine).replace('"', r"\"")  # Graphviz keeps an attribute, but drops a comment.
    lines = ["digraph machine {", f'chaomata="{declared}";', "rankdir=LR;"]
    outputs = state_outputs(machine) or [""] * machine.n_states
    for index, (state, output) in enumerate(zip(machine.states, outputs, strict=True)):
        label = _escape(state, rf"{_RESERVED_IN_NODES}|\|")
        shape = "doublecircle" if output == "accept" else "circle"
        if machine.kind == "moore":
            output = _escape(output, _RESERVED_IN_NODES)
            # A record would take these characters for its own syntax.
            shape = f"{'box' if re.search('[|{}<>&]', label + output) else 'record'}, style=rounded"
            label += f"|{output}"
        lines.append(f's{index} [label="{label}", shape={shape}];')
    for source, symbol, target, output in arcs(machine):
        if machine.kind == "mealy":
            label = f"{_escape(symbol, f'{_RESERVED}|/')}/{_escape(output, f'{_RESERVED}|(?<= )/ ')}"
        else:
            label = _escape(symbol, _RESERVED)
        lines.append(f's{source} -> s{target} [label="{label}"];')
    lines += ['__start0 [label="", shape=none];', f'__start0 -> s{machine.start} [label=""];', "}", ""]
    return "\n".join(lines)


def _escape(label: str, reserved: str) -> str:
    # Graphviz expands character references first, so a backslash must be doubled to be drawn.
    return escape(label, reserved).replace("&#92;", "\\\\")


def _label_lines(edge: Edge, draft: Draft) -> list[str]:
    found = labels.transition_lines(marks.edge_label(edge))
    if not found and not marks.has_style(edge.attributes, "invis"):  # Those only steer the layout.
        for end in {"headlabel", "taillabel"} & edge.attributes.keys():
            draft.refuse(f"the edge has a {end}, but its symbol must be its label.", edge.line)
        draft.refuse_empty_move(edge.source, edge.line)
    return found


def _refuse_other_tools(graph: Graph, draft: Draft) -> None:
    """Refuse diagrams whose marks or labels mean something else, as only their tool's signature shows."""
    if re.search(r"\[(?:gen\. |co-)?Büchi|\b(?:Inf|Fin)\(", labels.plain(graph.attributes.get("label", ""))):
        draft.doubt("this is an automaton on infinite words (Büchi or the like), and not a DFA.")
    for key, node in graph.nodes.items() if "I" in graph.nodes else ():
        rooted = any(own == {"label": "root", "shape": "box"} for _, own in node.statements)
        if rooted or re.search(r"#\d+\s+fin:", marks.caption(key, node)):
            cause = "FlexFringe output: I is the start marker, and the states' labels hold counts of words"
            draft.refuse(f"{cause} in place of outputs. Train on its data instead.", node.line)
    texts = {marks.edge_label(edge): edge.line for edge in reversed(graph.edges)}
    if graph.name == "FST":
        texts |= {marks.caption(key, node): node.line for key, node in graph.nodes.items()}
    for text, line in sorted(texts.items(), key=lambda item: item[1]):
        if (graph.name == "MONA_DFA" or "X" in text) and re.fullmatch(r"[01X ,]+(?:\\n[01X ,]+)+", text):
            draft.doubt("MONA output: the labels are columns of bits, with X for either value.", line)
        if re.fullmatch(r"[^\W\d]\w*\\n0?\.\d+", text):
            draft.doubt(f"probabilistic machine: {text!r} has a probability below its symbol.", line)
        if graph.name == "Automaton" and "initial" in graph.nodes and re.fullmatch(".-.", text):
            draft.doubt(f"dk.brics output: the label {text!r} is a range of characters.", line)
        if graph.name == "FST" and re.search(r"./-?[\d.]+$", text):
            draft.doubt(f"weighted automaton: {text!r} has a weight.", line)
        if graph.name == "FST" and "." in text.split(", ") and "Sigma" in graph.attributes.get("label", ""):
            draft.doubt("pyfoma's label '.' is a wildcard, and not one symbol.", line)
        if graph.name == "FST" and re.search(r".:.", text) and not re.fullmatch(r"(.{1,99}):\1", text):
            draft.doubt(f"the label {text!r} is a transducer's input:output. Load its .att file.", line)


def _marked_kind(labelled: list[tuple[Edge, str]], captions: Captions, accepts: bool) -> Kind | None:
    slashed = ["/" in line for _, line in labelled]
    with_output = [output is not None for _, output in captions.values()]
    if slashed and all(slashed):
        return "mealy"
    if with_output and all(with_output):
        return "moore"
    # The draft will point at the transition or state whose output is missing.
    return "dfa" if accepts else "mealy" if any(slashed) else "moore" if any(with_output) else None


def _unmarked_kind(graph: Graph, captions: Captions, draft: Draft, from_tool: bool) -> Kind:
    """With no accepting states or outputs marked, a state's caption is its output."""
    if not draft.starts:
        draft.refuse("this is a plain graph with no start state, accepting states or outputs.")
    names = [name for name, _ in captions.values()]
    numbered = all(name == key or re.fullmatch(r"[qs]?\d+", name) for key, (name, _) in captions.items())
    if (from_tool or graph.name == "MONA_DFA") and numbered and len(set(names)) == len(names):
        return "dfa"  # Tools write one that accepts nothing like this.
    bold = [key for key, node in graph.nodes.items() if marks.has_style(node.attributes, "bold")]
    if len(bold) < len(names) and set(bold) - set(draft.starts):
        draft.doubt("some states are bold. If they accept, give them shape=doublecircle.")
    parts = [re.fullmatch(r"(\w+)\W+(.+)", name) for name in names]
    firsts, rests = ({part[side] for part in parts if part} for side in (1, 2))
    if len(rests) < len(firsts) == len(names):
        draft.doubt(f"the caption {names[0]!r} may be a name and an output. If so, write name|output.")
    return "moore"


def _add_listed(moves: list[Move], plain: dict[str, str], draft: Draft, commas: bool) -> None:
    known, symbols = set(draft.symbols), {}
    for inputs, whole in plain.items():
        parts = [inputs] if whole in known else labels.alternatives(inputs, commas=commas)
        symbols[inputs] = list(map(labels.plain, parts))
        # A character reference keeps punctuation from meaning anything. A doubled backslash does not.
        escaped = (part for part in parts if re.search("&#(?!92;)", part) or ("," in part and not commas))
        draft.names.update(map(labels.plain, escaped))
    for edge, inputs, output in moves:
        for symbol in symbols[inputs]:
            if symbol in EMPTY_MOVES and symbol not in known:
                draft.refuse_empty_move(edge.source, edge.line)
            draft.add_transition(edge.source, symbol, edge.target, edge.line, output)


def _add_guarded(moves: list[Move], plain: dict[str, str], draft: Draft) -> None:
    draft.symbols, satisfying = guards.expand(set(plain.values()), len(draft.states))
    draft.names.update(draft.symbols)
    taken: dict[tuple[str, str], Move] = {}
    for move in moves:
        edge, inputs, output = move
        for symbol in satisfying[plain[inputs]]:
            if (first := taken.setdefault((edge.source, symbol), move)) is move:
                draft.add_transition(edge.source, symbol, edge.target, edge.line, output)
            elif (first[0].target, first[2]) != (edge.target, output):
                cause = f"the Boolean guards {first[1]!r} and {inputs!r} of state {edge.source} both hold"
                draft.doubt(f"non-deterministic: {cause} for {symbol}.", edge.line)
