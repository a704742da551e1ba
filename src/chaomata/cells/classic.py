"""What the four classic cells share."""

from collections.abc import Mapping
from typing import Any

from chaomata.graph.tracing import Cell

Arrays = Mapping[str, Any]


class Classic(Cell):
    gates = 1

    def parameters(self, inputs: int, units: int) -> Arrays:
        rows = self.gates * units
        return {
            "weight_ih": (rows, inputs),
            "weight_hh": (rows, units),
            "bias_ih": (rows,),
            "bias_hh": (rows,),
        }

    def sums(self, p: Arrays, state: Arrays, x: Any) -> tuple[Any, Any]:
        """The drive W_ih x + b_ih and the feedback W_hh h + b_hh, gate after gate."""
        return p["weight_ih"] @ x + p["bias_ih"], p["weight_hh"] @ state["h"] + p["bias_hh"]
