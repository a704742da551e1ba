"""Where Graphviz puts the states, arrows and labels of a diagram. Lengths are in points.

Graphviz is given the sizes of labels and never their text. So it interprets nothing that a user wrote, and
does not look for fonts, which differ between computers and make its Fontconfig write warnings.
"""

import json
import threading
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from pygraphviz import AGraph

# Past these, layers grow too wide to read and can take minutes, so springs place the states, and
# arrows run straight.
LAYERED_STATES, LAYERED_ARROWS = 24, 150
_LOCK = threading.Lock()  # Graphviz works in global variables.
_BLANK = '<<table border="0" fixedsize="true" width="{:.0f}" height="{:.0f}"><tr><td></td></tr></table>>'


def place(
    n_states: int, start: int, labels: Mapping[tuple[int, int], tuple[float, float]], diameter: float
) -> dict[str, Any]:
    """The layout as Graphviz's JSON, given the width and height of the label of each (source, target).

    States are named by their indices, and the start arrow comes from a node named -1.
    """
    layered = n_states <= LAYERED_STATES and len(labels) <= LAYERED_ARROWS
    # States stand further apart as more and wider labels must fit between them.
    spring = diameter + min(600, sum(30 + width for width, _ in labels.values()) / n_states)
    with _LOCK, closing(AGraph(directed=True, strict=False)) as graph:
        graph.graph_attr.update(rankdir="LR", nodesep=0.25, ranksep=0.25, overlap="vpsc", sep="+24")
        graph.node_attr.update(shape="circle", fixedsize="true", width=diameter / 72, label="")
        graph.edge_attr.update(arrowsize=0.7, len=spring / 72)
        graph.add_node(-1, width=0.02)
        graph.add_nodes_from(range(n_states))
        graph.add_edge(-1, start, len=(diameter / 2 + 24) / 72)
        for pair, size in labels.items():
            graph.add_edge(*pair, label=_BLANK.format(*(max(side, 10) for side in size)))
        return json.loads(graph.draw(format="json", prog="dot" if layered else "neato"))
