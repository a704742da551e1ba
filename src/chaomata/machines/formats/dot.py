"""Graphviz DOT as AALpy, LearnLib, the Automata Wiki and people draw machines."""

import re

from chaomata.label_text import escape
from chaomata.machines.formats import dot_labels as labels
from chaomata.machines.formats.dot_graph import Attributes, Edge, Graph, Node, parse
from chaomata.machines.formats.draft import EMPTY_MOVES, Draft
from chaomata.machines.formats.writing import arcs, declaration, read_declaration, state_outputs
from chaomata.machines.machine import Kind, Machine

_MARKER_SHAPES = ("none", "point", "plain", "plaintext")
_MARKER_NAMES = ("", "start", "init", "initial")
# AALpy searches whole lines for its keywords, and strips braces from around a label.
_RESERVED = r'["\\]|\A\{|__start0'
_RESERVED_IN_NODES = rf"{_RESERVED}|->|doublecircle"


def read(text: str, draft: Draft) -> None:
    graph = parse(text, draft.refuse)
    declared = read_declaration(text, draft)
    from_tool = any(key.startswith("__start") for key in graph.nodes)
    _take_start_markers(graph, draft)
    labelled = [(edge, line) for edge in graph.edges for line in _label_lines(edge, draft)]
    if not declared:
        labels.refuse_other_models(labelled, draft)
    captions = {key: labels.name_and_output(_label(key, node)) for key, node in graph.nodes.items()}
    draft.kind = declared or _kind(graph, labelled, captions, draft, from_tool)
    _refuse_slips(graph, draft)

    names = [name for name, output in captions.values() if output is None]
    captions_are_outputs = draft.kind == "moore" and len(names) == len(captions)
    for key, node in graph.nodes.items():
        name, output = captions[key]
        if draft.kind != "moore":
            name = labels.plain(" ".join(labels.lines(_label(key, node))))
            output = "accept" if _accepts(node.attributes) else None
        draft.add_state(key, node.line, name if captions_are_outputs else output, name)

    mealy, known = draft.kind == "mealy", set(draft.symbols)
    for edge, line in labelled:
        inputs, output = labels.input_and_output(line) if mealy and "/" in line else (line, None)
        whole = labels.plain(inputs) in known
        for part in [inputs] if whole else labels.alternatives(inputs, commas=not (mealy and from_tool)):
            if (symbol := labels.plain(part)) in EMPTY_MOVES and symbol not in known:
                draft.refuse_empty_move(edge.source, edge.line)
            draft.add_transition(edge.source, symbol, edge.target, edge.line, output)


def write(machine: Machine) -> str:
    """AALpy's dialect. Labels stay as they are wherever AALpy and Graphviz allow it."""
    lines = ["digraph machine {", f"// {declaration(machine)}", "rankdir=LR;"]
    outputs = [""] * len(machine.states) if machine.kind == "mealy" else state_outputs(machine)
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


def _label(key: str, node: Node) -> str:
    label = node.attributes.get("label", r"\N")
    return key if label == r"\N" else label


def _label_lines(edge: Edge, draft: Draft) -> list[str]:
    found = labels.transition_lines(edge.attributes.get("label") or edge.attributes.get("xlabel", ""))
    if not found and "invis" not in edge.attributes.get(
        "style", ""
    ):  # Invisible edges only steer the layout.
        draft.refuse_empty_move(edge.source, edge.line)
    return found


def _accepts(attributes: Attributes) -> bool:
    return attributes.get("shape", "").lower().startswith("double") or attributes.get("peripheries") == "2"


def _take_start_markers(graph: Graph, draft: Draft) -> None:
    """Remove the nodes that are only the tail of a start arrow, and mark the states that they point to."""
    entered = {edge.target for edge in graph.edges}
    reading = {edge.source for edge in graph.edges if edge.attributes.get("label", "").strip()}
    pointing = {edge.source for edge in graph.edges} - reading - entered
    markers = set()
    for key, node in graph.nodes.items():
        bodiless = node.attributes.get("shape") in _MARKER_SHAPES or "invis" in node.attributes.get(
            "style", ""
        )
        named = _label(key, node).strip().lower() in _MARKER_NAMES
        tool_made = key.startswith("__start")
        if (
            tool_made
            or (key in pointing and named)
            or (bodiless and key not in entered and key not in reading)
        ):
            markers.add(key)
        elif node.attributes.get("initial", "").lower() == "true":
            draft.mark_start(key, node.line)
    for edge in graph.edges:
        if edge.source in markers:
            draft.mark_start(edge.target, edge.line)
    graph.nodes = {key: node for key, node in graph.nodes.items() if key not in markers}
    graph.edges = [edge for edge in graph.edges if edge.source not in markers]


def _kind(
    graph: Graph,
    labelled: list[tuple[Edge, str]],
    captions: dict[str, tuple[str, str | None]],
    draft: Draft,
    from_tool: bool,
) -> Kind:
    slashed = ["/" in line for _, line in labelled]
    with_output = [output is not None for _, output in captions.values()]
    if slashed and all(slashed):
        return "mealy"
    if with_output and all(with_output):
        return "moore"
    if any(_accepts(node.attributes) for node in graph.nodes.values()):
        return "dfa"
    # The draft will point at the transition or state whose output is missing.
    if any(slashed):
        return "mealy"
    if any(with_output):
        return "moore"
    if not draft.starts:
        draft.refuse("this is a plain graph with no start state, accepting states or outputs.")
    # Tools write a DFA that accepts nothing like this. Elsewhere a state's caption is its output.
    return "dfa" if from_tool and len(set(captions.values())) == len(captions) else "moore"


def _refuse_slips(graph: Graph, draft: Draft) -> None:
    """Refuse duplicate and dangling states, which Graphviz would merge or invent without a word."""
    for key, node in graph.nodes.items():
        captions = {own["label"] for _, own in node.statements if "label" in own}
        verdicts = {_accepts(own) for _, own in node.statements if "shape" in own}
        if len(captions) > 1 or len(verdicts) > 1:
            (first, _), *_, (last, _) = node.statements
            draft.refuse(f"duplicate state {key!r}, declared differently on line {first}.", last)
    sources = {edge.source for edge in graph.edges}
    if all(graph.nodes[key].statements for key in sources):
        for key, node in graph.nodes.items():
            if not node.statements:
                draft.refuse(
                    f"dangling transition: the state {key!r} is not declared, as others are.", node.line
                )
