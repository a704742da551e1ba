"""A network's step and its derivative in float64."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from chaomata.arrays import Doubles, Integers
from chaomata.backends.numpy.rewind import rewind, span_for
from chaomata.graph import derivatives
from chaomata.graph.structure import OUTPUT, Structure
from chaomata.graph.terms import Term, evaluate, number, ordered, rebuilt
from chaomata.graph.values import FUNCTIONS, compute

# A state whose norm leaves this range is scaled back to its edge, which leaves the Jacobians alone: so near
# 0 a cell is linear or, like ReLU, homogeneous, and only a homogeneous one gets so far out, where inputs
# and biases no longer count. Otherwise a ReLU state would underflow to 0, where its slope is 0, or overflow.
SMALLEST_STATE, LARGEST_STATE = 2.0**-30, 2.0**30

Point = dict[Term, Any]
"""The values within one step, on which its derivative depends."""


class Step:
    """The map from one state to the next. A state is [..., number], part after part.

    If `silent`, the input vector is 0 whatever the symbol. `with_output` counts a layer's output that is no
    part of its state as one more.
    """

    rounding = error = 0.0
    """Of a state and of a derivative. In float64 neither counts."""
    usual = np.inf
    """The size of a state up to which those two hold."""
    spacing = 1e-7
    """The size of a small perturbation."""

    def __init__(
        self,
        structure: Structure,
        weights: Mapping[str, Any],
        silent: bool = False,
        with_output: bool = False,
    ) -> None:
        wiring = self._wiring = structure.wiring
        names = [name for name in wiring.state if with_output or name != OUTPUT]
        self._state = [wiring.state[name] for name in names]
        self._parts = [wiring.parts[name] for name in names]
        self.size = self._parts[-1].stop
        quiet = {wiring.input: number(0, wiring.input.shape)} if silent else {}
        terms = evaluate(wiring.next.values(), quiet, rebuilt)
        self._next, self._shown = (
            [terms[wiring.next[name]] for name in names],
            terms[wiring.next[wiring.read]],
        )
        self._errors = [Term("error", term.shape) for term in self._next]
        self._margins = Term("error", wiring.scores.shape)
        self._pulled = self._each(
            derivatives.errors([*zip(self._next, self._errors, strict=True)], self._state)
        )
        self._lead = self._each(derivatives.errors([(wiring.scores, self._margins)], self._state))
        found = derivatives.slopes(self._next, self._state)
        self._slopes = [found.get(term, number(0, term.shape)) for term in self._next]
        every = ordered([*self._next, self._shown, *self._pulled, *self._slopes, wiring.scores])
        given = {term: np.asarray(weights[name], np.float64) for name, term in wiring.weights.items()}
        self._fixed = evaluate([term for term in every if term.is_static], given, compute)
        self._recorded = sum(term.size + 16 for term in ordered(self._next) if not term.is_static)
        self._orders: dict[int, list[tuple[Term, Any]]] = {}
        self._indices = np.arange(wiring.input.size)
        self.unbounded = False
        """Whether a state in `backwards` has outgrown `LARGEST_STATE`."""

    def _each(self, found: dict[Term, Term]) -> list[Term]:
        return [found.get(term, number(0, term.shape)) for term in self._state]

    def _split(self, terms: Iterable[Term], array: Doubles) -> Point:
        parts = zip(terms, (array[..., part] for part in self._parts), strict=True)
        return {x: part if x.ndim == 1 else part.reshape(array.shape[:-1] + x.shape) for x, part in parts}

    def _joined(self, roots: list[Term], values: Point, lead: tuple[int, ...]) -> Doubles:
        """The values of `roots` end to end. All that they need is added to `values`."""
        if id(roots) not in self._orders:
            missing = (term for term in ordered(roots, values) if term not in values)
            self._orders[id(roots)] = [(x, FUNCTIONS.get(x.op) or partial(compute, x)) for x in missing]
        for term, function in self._orders[id(roots)]:
            values[term] = function(*map(values.__getitem__, term.args))
        result = np.empty((*lead, self.size))
        for term, part in zip(roots, self._parts, strict=True):
            value = values[term]
            result[..., part] = (
                value if term.ndim == 1 else value.reshape((*value.shape[: value.ndim - term.ndim], -1))
            )
        return result

    def forward(self, states: Doubles, symbols: Any) -> tuple[Doubles, Point]:
        """The states after `symbols`, which is one index or one for each state."""
        point = self._fixed | self._split(self._state, states)
        point[self._wiring.input] = (np.asarray(symbols)[..., None] == self._indices).astype(float)
        return self._joined(self._next, point, states.shape[:-1]), point

    def point(self, states: Doubles, symbols: Any) -> Point:
        return self.forward(states, symbols)[1]

    def scores(self, states: Doubles, symbols: Any) -> Doubles:
        """Those after the step."""
        wiring, shown = (
            self._wiring,
            evaluate([self._shown], self.point(states, symbols), compute)[self._shown],
        )
        given = {wiring.state[wiring.read]: np.broadcast_to(shown, states.shape[:-1] + self._shown.shape)}
        return evaluate([wiring.scores], self._fixed | given, compute)[wiring.scores]

    def backward(self, point: Point, errors: Doubles) -> Doubles:
        """errors · J, where J is the Jacobian of the step at `point`."""
        return self._joined(self._pulled, point | self._split(self._errors, errors), errors.shape[:-1])

    def read_back(self, point: Point, margins: Doubles) -> Doubles:
        """margins · J, where J is the Jacobian of the scores by the state after the step at `point`."""
        after = {old: point[new] for old, new in zip(self._state, self._next, strict=True)}
        return self._joined(self._lead, self._fixed | after | {self._margins: margins}, margins.shape[:-1])

    def slopes(self, point: Point) -> Doubles:
        """As `derivatives.slopes`, for each number of the state after the step."""
        lead = point[self._state[0]].shape[: -self._state[0].ndim or None]
        return self._joined(self._slopes, dict(point), lead)

    def on_kink(self, states: Doubles, symbol: int, direction: Doubles) -> bool:
        """Whether the slope jumps at one of `states`."""
        here, near = (
            self.slopes(self.point(one, symbol)) for one in (states, states + self.spacing * direction)
        )
        return bool((np.abs(here - near) > 1e-3 * (1 + np.abs(here))).any())

    def backwards(self, start: Doubles, symbols: Integers) -> Iterator[tuple[int, Point]]:
        """Each step of the trajectory under `symbols` [step, ...], last first; −1 skips a step."""

        def run(states: Doubles, stretch: slice) -> tuple[Doubles, list[Point]]:
            points = []
            for symbol in symbols[stretch]:
                after, point = self.forward(states, np.maximum(symbol, 0))
                norms = np.linalg.norm(after, axis=-1, keepdims=True)
                self.unbounded |= bool(norms.max() > LARGEST_STATE)
                after *= np.clip(norms, SMALLEST_STATE, LARGEST_STATE) / np.where(norms > 0, norms, 1)
                states = np.where(symbol[..., None] < 0, states, after)
                points.append(point)
            return states, points

        span = span_for(len(symbols), start.size // self.size * self._recorded + 100)
        for stretch, points in rewind(run, start, len(symbols), span):
            yield from zip(range(stretch.stop - 1, -1, -1), reversed(points), strict=False)


def log_growth(step: Step, start: Doubles, vectors: Doubles, symbols: Integers, batches: Integers) -> Doubles:
    """Σ log |R_ii| [batch, vector], with a Householder QR at every step. An erased direction has −∞.

    The vectors go backwards (the transposed product has the same exponents) and settle in the last batch.
    """
    logs = np.zeros((batches.max() + 1, len(vectors)))
    for time, point in step.backwards(start, symbols):
        if batches[time] < 0:
            break
        # Past the rank, QR would report its own rounding errors.
        vectors = vectors[: np.count_nonzero(step.slopes(point))]
        if not len(vectors):
            break
        basis, triangle = np.linalg.qr(step.backward(point, vectors).T)
        with np.errstate(divide="ignore"):
            logs[batches[time], : len(vectors)] += np.log(np.abs(triangle.diagonal()))
        vectors = basis.T
    logs[:, len(vectors) :] = -np.inf
    return logs
