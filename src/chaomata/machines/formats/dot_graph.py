"""The grammar of DOT: text in, nodes and edges out, with defaults and subgraphs resolved.

Graphviz's parser keeps no line numbers, merges a state that is declared twice, and ends the process when
subgraphs imply too many edges. pydot takes minutes over a large machine. Hence a parser of our own.
"""

from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import NamedTuple, NoReturn

from chaomata import limits
from chaomata.machines.formats.dot_tokens import Refuse, Token, tokens

Attributes = dict[str, str]
_IDENTIFIERS = ("name", "quoted", "html")


@dataclass
class Node:
    attributes: Attributes
    line: int
    statements: list[tuple[int, Attributes]] = field(default_factory=list)
    """The line and the attributes of each statement that declares this node."""


class Edge(NamedTuple):
    source: str
    target: str
    attributes: Attributes
    line: int


@dataclass
class Graph:
    name: str = ""
    attributes: Attributes = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)


@dataclass
class _Scope:
    """A graph or subgraph: its own defaults for "graph", "node" and "edge", and what it holds."""

    parent: "_Scope | None" = None
    defaults: dict[str, Attributes] = field(default_factory=dict)
    members: dict[str, None] = field(default_factory=dict)
    subgraphs: dict[str, "_Scope"] = field(default_factory=dict)

    def inherited(self, kind: str) -> Attributes:
        return (self.parent.inherited(kind) if self.parent else {}) | self.defaults.get(kind, {})


def parse(text: str, refuse: Refuse) -> Graph:
    """The one directed graph in `text`."""
    return _Parser(text, refuse).file()


class _Parser:
    def __init__(self, text: str, refuse: Refuse) -> None:
        self.refuse = refuse
        self.tokens = tokens(text, refuse)
        self.next = next(self.tokens)
        self.graph = Graph()
        # Subgraphs multiply edges, so a short file could otherwise ask for billions.
        self.budget = len(text) + limits.DOT_IMPLIED_EDGES

    def file(self) -> Graph:
        strict = self.accept("strict")
        if self.next.kind == "graph":
            self.refuse("the graph is undirected; a state machine is a digraph.", self.next.line)
        self.expect("digraph")
        if self.next.kind in _IDENTIFIERS:
            self.graph.name = self.identifier()
        self.block(root := _Scope(), depth=0)
        self.graph.attributes = root.inherited("graph")
        self.accept(";")
        if self.next.kind in ("strict", "digraph", "graph"):
            self.refuse("the file holds several machines or graphs. Give each a file.", self.next.line)
        if self.next.kind != "end":
            self.fail("the end of the file")
        if strict:
            self.merge_parallel_edges()
        return self.graph

    def merge_parallel_edges(self) -> None:
        """In a strict graph, edges with the same ends are one edge."""
        merged: dict[tuple[str, str], Edge] = {}
        for edge in self.graph.edges:
            first = merged.setdefault((edge.source, edge.target), edge)
            if edge.attributes.get("label") not in (None, first.attributes.get("label")):
                cause = f"a strict graph merges this edge with that on line {first.line}. Remove 'strict'."
                self.refuse(cause, edge.line)
        self.graph.edges = list(merged.values())

    def block(self, scope: _Scope, depth: int) -> None:
        if depth > limits.DOT_NESTING:
            self.refuse(f"subgraphs are nested past the limit of {limits.DOT_NESTING}.", self.next.line)
        self.expect("{")
        while not self.accept("}"):
            if not self.accept(";"):
                self.statement(scope, depth)

    def statement(self, scope: _Scope, depth: int) -> None:
        kind, _, line = self.next
        if kind in ("graph", "node", "edge"):
            self.take()
            scope.defaults.setdefault(kind, {}).update(self.attributes())
            return
        name = self.identifier() if kind in _IDENTIFIERS else None
        if name is not None and self.accept("="):
            scope.defaults.setdefault("graph", {})[name] = self.identifier()
            return
        groups = [self.endpoints(scope, depth, name, line)]
        while self.accept("->"):
            name = self.identifier() if self.next.kind in _IDENTIFIERS else None
            groups.append(self.endpoints(scope, depth, name, line))
        own = self.attributes()
        if len(groups) == 1 and name is not None:
            for key in groups[0]:
                self.graph.nodes[key].attributes.update(own)
                self.graph.nodes[key].statements.append((line, own))
        attributes = scope.inherited("edge") | own
        for sources, targets in pairwise(groups):
            self.spend(len(sources) * len(targets), line)
            self.graph.edges += [Edge(*ends, attributes, line) for ends in product(sources, targets)]

    def endpoints(self, scope: _Scope, depth: int, name: str | None, line: int) -> list[str]:
        """The nodes of a subgraph, or of the comma-separated list that begins with `name`."""
        if name is None:
            if self.next.kind not in ("subgraph", "{"):
                self.fail("a node, a subgraph or '}'")
            inner = _Scope(scope)
            if self.accept("subgraph") and self.next.kind in _IDENTIFIERS:
                inner = scope.subgraphs.setdefault(self.identifier(), inner)
            self.block(inner, depth + 1)
            self.spend(len(inner.members), line)
            scope.members.update(inner.members)
            return list(inner.members)
        names = [name]
        while True:
            if names[-1] not in self.graph.nodes:
                self.graph.nodes[names[-1]] = Node(scope.inherited("node"), line)
            scope.members[names[-1]] = None
            while self.accept(":"):  # A port only says where an edge is drawn.
                self.identifier()
            if not self.accept(","):
                return names
            names.append(self.identifier())

    def attributes(self) -> Attributes:
        found = {}
        while self.accept("["):
            while not self.accept("]"):
                key = self.identifier()
                self.expect("=")
                found[key] = self.identifier()
                if self.next.kind in (",", ";"):
                    self.take()
        return found

    def identifier(self) -> str:
        if self.next.kind not in _IDENTIFIERS:
            self.fail("a name")
        first = self.take()
        if first.kind != "quoted" or self.next.kind != "+":
            return first.text
        parts = [first.text]
        while self.accept("+"):
            parts.append(self.expect("quoted").text)
        return "".join(parts)

    def spend(self, count: int, line: int) -> None:
        self.budget -= count
        if self.budget < 0:
            self.refuse(f"subgraphs imply more edges than the limit of {limits.DOT_IMPLIED_EDGES:,}.", line)

    def take(self) -> Token:
        token, self.next = self.next, next(self.tokens)
        return token

    def accept(self, kind: str) -> Token | None:
        return self.take() if self.next.kind == kind else None

    def expect(self, kind: str) -> Token:
        return self.accept(kind) or self.fail("a quoted string" if kind == "quoted" else repr(kind))

    def fail(self, wanted: str) -> NoReturn:
        if self.next.kind == "end":
            self.refuse(f"the file ends where {wanted} should follow. Is it cut short?", self.next.line)
        self.refuse(f"expected {wanted}, but found {self.next.text[:40]!r}.", self.next.line)
