"""A network's step and its derivative in float64, from the cells' NumPy arithmetic."""

from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from chaomata.arrays import Doubles, Integers
from chaomata.backends.cpu.tangents.rewind import rewind, span_for
from chaomata.cells import CELLS
from chaomata.compiler.functions import Values

# A state whose norm leaves this range is scaled back to its edge, which leaves the Jacobians alone: so near
# 0 every cell is linear or, like ReLU, homogeneous, and only a homogeneous one gets so far out, where inputs
# and biases no longer count. Otherwise a ReLU state would underflow to 0, where its slope is 0, or overflow.
SMALLEST_STATE, LARGEST_STATE = 2.0**-30, 2.0**30


class Point(NamedTuple):
    """What the derivative of one step depends on."""

    before: Values
    saved: Values


def slopes(cell: ModuleType, point: Point) -> Doubles:
    """For each number of the state after a step, its largest derivative by the cell's feedback or old state.

    One with a slope of 0 has forgotten the past, so the count of the others bounds the Jacobian's rank.
    """
    found = []
    for part in range(cell.PARTS):
        probe = [np.full_like(point.before[0], other == part) for other in range(cell.PARTS)]
        _, feedback, direct = cell.backward(point.saved, point.before, probe)
        found.append(np.abs([*feedback, *(value for value in direct if value is not None)]).max(axis=0))
    return np.concatenate(found, axis=-1)


class Step:
    """The map from one state to the next. A state is [..., parts × units], with h first."""

    rounding = error = 0.0
    """Of a state and of a derivative. In float64 neither counts."""
    usual = np.inf
    """The size of a state up to which those two hold."""
    spacing = 1e-7
    """The size of a small perturbation."""

    def __init__(self, cell: str, parameters: Mapping[str, Any]) -> None:
        self.cell = CELLS[cell]
        self.weights = parameters["feedback_weights"].astype(np.float64)
        self.drives = parameters["input_weights"].T.astype(np.float64) + parameters["input_bias"]
        self.bias = parameters["feedback_bias"].astype(np.float64)
        self.units: int = self.weights.shape[1]
        self.size: int = self.cell.PARTS * self.units
        self.unbounded = False
        """Whether a state in `backwards` has outgrown `LARGEST_STATE`."""

    def _split(self, array: Doubles) -> list[Doubles]:
        return [array[..., first : first + self.units] for first in range(0, array.shape[-1], self.units)]

    def forward(self, states: Doubles, symbols: Any) -> tuple[Doubles, Point]:
        """The states after `symbols`, which is one index or one for each state."""
        before = self._split(states)
        feedback = before[0] @ self.weights.T + self.bias
        after, saved = self.cell.forward(self._split(self.drives[symbols]), self._split(feedback), before)
        return np.concatenate(after, axis=-1), Point(before, saved)

    def point(self, states: Doubles, symbols: Any) -> Point:
        return self.forward(states, symbols)[1]

    def backward(self, point: Point, errors: Doubles) -> Doubles:
        """errors · J, where J is the Jacobian of the step at `point`."""
        _, feedback, direct = self.cell.backward(point.saved, point.before, self._split(errors))
        pulled = np.concatenate(feedback, axis=-1) @ self.weights
        result = np.zeros((*pulled.shape[:-1], self.size))
        result[..., : self.units] = pulled
        for part, value in zip(self._split(result), direct, strict=True):
            if value is not None:
                part += value
        return result

    def on_kink(self, states: Doubles, symbol: int, direction: Doubles) -> bool:
        """Whether the slope jumps at one of `states`."""
        moved = states + self.spacing * direction
        here, near = (slopes(self.cell, self.point(one, symbol)) for one in (states, moved))
        return bool(np.abs(here - near).max() > 0.5)

    def backwards(self, start: Doubles, symbols: Integers) -> Iterator[tuple[int, Point]]:
        """Each step of the trajectory under `symbols` [step, ...], last first; −1 skips a step."""

        def run(states: Doubles, stretch: slice) -> tuple[Doubles, list[Point]]:
            points = []
            for symbol in symbols[stretch]:
                after, point = self.forward(states, symbol)
                norms = np.linalg.norm(after, axis=-1, keepdims=True)
                self.unbounded |= bool(norms.max() > LARGEST_STATE)
                after *= np.clip(norms, SMALLEST_STATE, LARGEST_STATE) / np.where(norms > 0, norms, 1)
                states = np.where(symbol[..., None] < 0, states, after)
                points.append(point)
            return states, points

        span = span_for(len(symbols), start.size * (1 + self.cell.SAVED) + 100)
        for stretch, points in rewind(run, start, len(symbols), span):
            yield from zip(range(stretch.stop - 1, -1, -1), reversed(points), strict=False)


def log_growth(step: Step, start: Doubles, vectors: Doubles, symbols: Integers, batches: Integers) -> Doubles:
    """As `single.log_growth`, with a Householder QR at every step. A direction that a step erases has −∞.

    The vectors go backwards (the transposed product has the same exponents) and settle in the last batch.
    """
    logs = np.zeros((batches.max() + 1, len(vectors)))
    for time, point in step.backwards(start, symbols):
        if batches[time] < 0:
            break
        # Past the rank, QR would report its own rounding errors.
        vectors = vectors[: np.count_nonzero(slopes(step.cell, point))]
        if not len(vectors):
            break
        basis, triangle = np.linalg.qr(step.backward(point, vectors).T)
        with np.errstate(divide="ignore"):
            logs[batches[time], : len(vectors)] += np.log(np.abs(triangle.diagonal()))
        vectors = basis.T
    logs[:, len(vectors) :] = -np.inf
    return logs
