"""c′ = f c + i g and h′ = o tanh(c′), with sigmoid gates i, f and o and a tanh candidate g."""

from typing import Any

from chaomata import ops
from chaomata.cells.classic import Arrays, Classic


class LSTM(Classic):
    gates = 4

    def state(self, units: int) -> Arrays:
        return {"h": (units,), "c": (units,)}

    def step(self, p: Arrays, state: Arrays, x: Any) -> tuple[Arrays, Any]:
        drive, feedback = self.sums(p, state, x)
        write, keep, new, show = ops.split(drive + feedback, 4)
        c = ops.sigmoid(keep) * state["c"] + ops.sigmoid(write) * ops.tanh(new)
        h = ops.sigmoid(show) * ops.tanh(c)
        return {"h": h, "c": c}, h
