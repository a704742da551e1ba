"""Run fixed weights over words."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from chaomata.arrays import Floats, Integers
from chaomata.backends.cpu import passes
from chaomata.backends.cpu.layout import Layout, Shape
from chaomata.backends.cpu.memory import zeros
from chaomata.compiler.routines import Routine, compiled
from chaomata.graph.structure import OUTPUT, Structure
from chaomata.resources import require_memory

Keep = Literal["last", "outputs", "states"]

ROWS = 16
CHUNK = 256  # steps in one call, which bounds both the scratch memory and the wait for Ctrl-C
CHUNK_ITEMS = 2**24  # of their states, unless one step has more


class Activity(NamedTuple):
    outputs: Floats
    """[word, output] after the last step, or [step, word, output] if more than the last is kept."""
    states: Floats
    """[word, part, unit] after the last step, or [step, word, part, unit] if states are kept."""


def prepared(layout: Layout, weights: Mapping[str, Floats]) -> Floats:
    require_memory(4 * (layout.weights.record.size + layout.shape.rows * layout.scratch.size), "The network")
    flat = layout.weights.pack(weights)
    if layout.weights.prepare:
        compiled(passes.prepare, layout.shape)(flat)
    return flat


class Engine:
    """Weights packed once. A word's result is the same to the last bit whatever runs beside it."""

    every_step, work = True, 0.0  # as for the engines of `models/foreign`

    def __init__(self, structure: Structure, weights: Mapping[str, Floats]) -> None:
        self._structure, self._weights, self.state_shape = structure, weights, structure.state_shape
        self._start = structure.wiring.start_of(weights)
        self._packed: dict[int, tuple[Layout, Floats, Routine, Routine]] = {}

    def word_work(self, length: int) -> float:
        return length

    def _for_rows(self, rows: int) -> tuple[Layout, Floats, Routine, Routine]:
        if rows not in self._packed:
            shape = Shape(self._structure, rows, ragged=True, ordered=True)
            flat = prepared(shape.layout, self._weights)
            self._packed[rows] = (
                shape.layout,
                flat,
                compiled(passes.forward, shape),
                compiled(passes.read_out, shape),
            )
        return self._packed[rows]

    def run(self, symbols: Integers, start: Floats | None, keep: Keep) -> Activity:
        """Run valid `symbols` [step, word] (−1 skips a step) from `start` [word, part, unit], or its own.

        If the cell's output is no part of its state, a given start has no scores until a symbol is read.
        """
        length, count = symbols.shape
        rows, size, n_outputs = ROWS if count > 3 else 1, len(self._start), self._structure.n_outputs
        layout, weights, forward, read_out = self._for_rows(rows)
        record = keep != "last"
        span = max(1, min(length, CHUNK, CHUNK_ITEMS // (rows * layout.states.stride)))
        states = zeros(span + 1 if record else 2, rows, layout.states.stride)
        outputs, scratch = (
            zeros(len(states) - 1, rows, layout.outputs.stride),
            zeros(rows, layout.scratch.stride),
        )
        parts = [(states[..., inside], outside) for inside, outside in layout.parts]
        scores = np.empty((length,) * record + (count, n_outputs), np.float32)
        found = np.empty((length,) * (keep == "states") + (count, size), np.float32)
        given = np.broadcast_to(self._start, (count, size)) if start is None else start.reshape(count, size)
        chunk = np.empty((span, rows), np.int32)
        # Taking an array's address costs as much as a step of a small network, so it is done once.
        weights_at, chunk_at, states_at, results_at, outputs_at, scratch_at = (
            item.ctypes.data for item in (weights, chunk, states, states[1], outputs, scratch)
        )
        for first in range(0, count, rows):
            used = min(rows, count - first)
            words = slice(first, first + used)
            for view, part in parts:
                view[0, :used] = given[words, part]
            if OUTPUT in layout.slots:
                shown = self._structure.wiring.state[OUTPUT].size
                states[0, :, layout.state_size :][:, :shown] = 0 if start is None else np.nan
            chunk[:, used:], last = -1, 0
            for step in range(0, length, span):
                if last:
                    states[0] = states[last]
                steps = min(span, length - step)
                chunk[:steps, :used], last = (
                    symbols[step : step + steps, words],
                    steps if record else steps & 1,
                )
                forward(weights_at, chunk_at, states_at, 0, scratch_at, steps, -1 if record else 1)
                if record:
                    read_out(weights_at, results_at, outputs_at, scratch_at, steps)
                    scores[step : step + steps, words] = outputs[:steps, :used, :n_outputs]
                for view, part in parts if keep == "states" else ():
                    found[step : step + steps, words, part] = view[1 : steps + 1, :used]
            if not record:
                read_out(weights_at, results_at if last else states_at, outputs_at, scratch_at, 1)
                scores[words] = outputs[0, :used, :n_outputs]
            for view, part in parts if keep != "states" else ():
                found[words, part] = view[last, :used]
        return Activity(scores, found.reshape(*found.shape[:-1], *self.state_shape))
