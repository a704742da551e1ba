"""h′ = tanh(W_ih x + b_ih + W_hh h + b_hh)"""

from typing import Any

from chaomata import ops
from chaomata.cells.classic import Arrays, Classic


class Tanh(Classic):
    def step(self, p: Arrays, state: Arrays, x: Any) -> tuple[Arrays, Any]:
        drive, feedback = self.sums(p, state, x)
        h = ops.tanh(drive + feedback)
        return {"h": h}, h
