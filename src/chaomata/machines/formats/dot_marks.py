"""What a DOT diagram says by its drawing: which way arrows point, and which states start and accept."""

import re

from chaomata.machines.formats.dot_graph import Attributes, Edge, Graph, Node
from chaomata.machines.formats.draft import Draft

_MARKER_SHAPES = ("none", "point", "plain", "plaintext")
_MARKER_NAMES = ("", "start", "init", "initial", "i")


def caption(key: str, node: Node) -> str:
    """A node's label, in which `\\N` stands for its name."""
    label = node.attributes.get("label", r"\N")
    if r"\N" not in label:
        return label
    return type(label)(re.sub(r"\\.", lambda pair: key if pair[0] == r"\N" else pair[0], label))


def edge_label(edge: Edge) -> str:
    return edge.attributes.get("label") or edge.attributes.get("xlabel", "")


def accepts(attributes: Attributes) -> bool:
    rings = attributes.get("peripheries")
    return attributes.get("shape", "").lower().startswith("double") or rings in ("2", "3")


def has_style(attributes: Attributes, style: str) -> bool:
    return style in attributes.get("style", "")


def follow_arrowheads(graph: Graph, draft: Draft) -> None:
    """Make each edge run as it is drawn, and one with two heads both ways."""
    edges = []
    for edge in graph.edges:
        if not (direction := edge.attributes.get("dir", "").lower()):
            edges.append(edge)
            continue
        labelled = bool(edge_label(edge).strip())
        forward = direction not in ("back", "none") and edge.attributes.get("arrowhead") != "none"
        backward = direction in ("back", "both") and edge.attributes.get("arrowtail") != "none"
        if labelled and not (forward or backward) and edge.source != edge.target:
            draft.doubt("the edge has no arrowhead, so it may run either way or both.", edge.line)
        if forward or not backward:
            edges.append(edge)
        if backward and (labelled or not forward):
            edges.append(edge._replace(source=edge.target, target=edge.source))
    graph.edges = edges


def take_start_markers(graph: Graph, draft: Draft) -> None:
    """Remove the nodes that are only the tail of a start arrow, and mark the states that they point to."""
    entered = {edge.target for edge in graph.edges}
    reading = {edge.source for edge in graph.edges if edge_label(edge).strip()}
    pointing = {edge.source for edge in graph.edges} - reading - entered
    markers = set()
    for key, node in graph.nodes.items():
        bodiless = node.attributes.get("shape") in _MARKER_SHAPES or has_style(node.attributes, "invis")
        if (
            key.startswith("__start")
            or (key in pointing and caption(key, node).strip().lower() in _MARKER_NAMES)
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


def take_bold_start(graph: Graph, draft: Draft) -> None:
    """`fstdraw` and pyfoma mark the start in no other way than by a bold outline."""
    bold = [key for key, node in graph.nodes.items() if has_style(node.attributes, "bold")]
    if len(bold) == 1 and not draft.starts:
        draft.mark_start(bold[0], graph.nodes[bold[0]].line)


def refuse_slips(graph: Graph, draft: Draft) -> None:
    """Refuse duplicate and dangling states, which Graphviz would merge or invent without a word."""
    for key, node in graph.nodes.items():
        captions = {own["label"] for _, own in node.statements if "label" in own}
        verdicts = {accepts(own) for _, own in node.statements if "shape" in own}
        if len(captions) > 1 or len(verdicts) > 1:
            (first, _), *_, (last, _) = node.statements
            draft.refuse(f"duplicate state {key!r}, declared differently on line {first}.", last)
    sources = {edge.source for edge in graph.edges}
    if all(graph.nodes[key].statements for key in sources):
        for key, node in graph.nodes.items():
            # Graphviz's own output has this default, and declares no node that has only the defaults.
            if not node.statements and node.attributes.get("label") != r"\N":
                draft.refuse(
                    f"dangling transition: the state {key!r} is not declared, as others are.", node.line
                )
