"""Our DOT parser against Graphviz's own."""

import json
import subprocess
from contextlib import suppress

import pytest
from damage import damaged

from chaomata.errors import FileError
from chaomata.machines.formats.dot_graph import parse

GRAMMAR = r"""# a preprocessor line
/* a comment with -> and " */ DiGraph "a name" {
  rankdir = LR; graph [size="8,5"]  // another comment
  early; NODE [shape=box]; late
  subgraph cluster_a { node [shape=doublecircle]; edge [label=inner]; early -> b; { c } }
  d -> e:port:n -> -1.5 [label="con" + "cat"][color=red; style=bold,]
  subgraph cluster_a { f }
  {g h} -> subgraph { i -> j [label="a \"quote\" and a \
continuation"] } [label=fan]
  "node", 猫 -> k [label=<<b>x</b> &amp; y>]
  l [label="back\\"] m [label="// no comment"]
}
"""


def refuse(cause, line):
    raise FileError(f"line {line}: {cause}")


def test_defaults_apply_to_later_nodes_of_their_own_subgraph():
    nodes = parse(GRAMMAR, refuse).nodes
    shapes = [nodes[key].attributes.get("shape") for key in ("early", "late", "b", "c", "d", "f")]
    assert shapes == [None, "box", "doublecircle", "doublecircle", "box", "doublecircle"]
    assert nodes["k"].line == 10


@pytest.mark.peers
def test_nodes_and_edges_agree_with_graphviz():
    result = subprocess.run(["dot", "-Tdot_json"], input=GRAMMAR, capture_output=True, text=True, check=True)
    theirs, ours = json.loads(result.stdout), parse(GRAMMAR, refuse)
    objects = theirs["objects"]
    assert {
        node["name"]: (node.get("shape"), node["label"]) for node in objects[theirs["_subgraph_cnt"] :]
    } == {
        key: (node.attributes.get("shape"), node.attributes.get("label", r"\N"))
        for key, node in ours.nodes.items()
    }
    assert sorted(
        (objects[edge["tail"]]["name"], objects[edge["head"]]["name"], edge["label"])
        for edge in theirs["edges"]
    ) == sorted((edge.source, edge.target, edge.attributes["label"]) for edge in ours.edges)


def test_damaged_grammar_never_crashes():
    for text in damaged(GRAMMAR, 500):
        with suppress(FileError):
            graph = parse(text, refuse)
            assert all(edge.source in graph.nodes and edge.target in graph.nodes for edge in graph.edges)
