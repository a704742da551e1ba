"""h′ = (1 − z) n + z h, with n = tanh(drive_n + r · feedback_n) and sigmoid gates r and z."""

from typing import Any

from chaomata import ops
from chaomata.cells.classic import Arrays, Classic


class GRU(Classic):
    gates = 3

    def step(self, p: Arrays, state: Arrays, x: Any) -> tuple[Arrays, Any]:
        drive, feedback = self.sums(p, state, x)
        drive, feedback = ops.split(drive, 3), ops.split(feedback, 3)
        reset, keep = (ops.sigmoid(drive[gate] + feedback[gate]) for gate in (0, 1))
        new = ops.tanh(drive[2] + reset * feedback[2])
        h = new + keep * (state["h"] - new)
        return {"h": h}, h
