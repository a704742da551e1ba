"""Run fixed weights over words."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from chaomata.arrays import Floats, Integers
from chaomata.backends.cpu import passes
from chaomata.backends.cpu.layout import Shape, zeros
from chaomata.compiler.routines import compiled

Keep = Literal["last", "outputs", "states"]

ROWS = 16
CHUNK = 256  # steps in one call, which bounds both the scratch memory and the wait for Ctrl-C


class Activity(NamedTuple):
    outputs: Floats
    """[word, output] after the last step, or [step, word, output] if more than the last is kept."""
    states: Floats
    """[word, part, unit] after the last step, or [step, word, part, unit] if states are kept."""


class Engine:
    """Weights packed once. A word's result is the same to the last bit whatever runs beside it."""

    every_step, work = True, 0.0  # as for the engines of `networks/foreign`

    def __init__(self, cell: str, parameters: Mapping[str, Floats]) -> None:
        n_outputs, hidden_size = parameters["readout_weights"].shape
        n_symbols = parameters["input_weights"].shape[1]
        self._shape = Shape(cell, hidden_size, n_symbols, n_outputs, ROWS, ragged=True, ordered=True)
        self._parameters, self.state_shape = parameters, (self._shape.cell.PARTS, hidden_size)
        self._packed: dict[int, tuple[Shape, Floats]] = {}

    def word_work(self, length: int) -> float:
        return length

    def _for_rows(self, rows: int) -> tuple[Shape, Floats]:
        if rows not in self._packed:
            shape = replace(self._shape, rows=rows)
            self._packed[rows] = shape, shape.pack(self._parameters)
        return self._packed[rows]

    def run(self, symbols: Integers, start: Floats | None, keep: Keep) -> Activity:
        """Run valid `symbols` [step, word] (−1 skips a step) from `start` [word, part, unit] or zeros."""
        length, count = symbols.shape
        shape, weights = self._for_rows(ROWS if count > 3 else 1)
        forward, read_out = compiled(passes.forward, shape), compiled(passes.read_out, shape)
        record = keep != "last"
        slots = min(length, CHUNK) if record else 0
        states = zeros(slots + 1, shape.rows, shape.state_stride)
        saved, outputs = (
            zeros(max(slots, 1), shape.rows, size) for size in (shape.saved_stride, shape.output_stride)
        )
        view = shape.state_view(states)
        result = Activity(
            np.empty((length,) * record + (count, shape.n_outputs), np.float32),
            np.empty((length,) * (keep == "states") + (count, *view.shape[2:]), np.float32),
        )
        chunk = np.empty((min(length, CHUNK), shape.rows), np.int32)
        # Taking an array's address costs as much as a step of a small network, so it is done once.
        arrays = weights, chunk, states, saved, states[min(slots, 1)], outputs
        weights_at, chunk_at, states_at, saved_at, results_at, outputs_at = (
            item.ctypes.data for item in arrays
        )
        for first in range(0, count, shape.rows):
            used = min(shape.rows, count - first)
            words = slice(first, first + used)
            view[0, :used] = 0 if start is None else start[words]
            chunk[:, used:] = -1
            for step in range(0, length, CHUNK):
                steps = min(CHUNK, length - step)
                chunk[:steps, :used] = symbols[step : step + steps, words]
                forward(weights_at, chunk_at, states_at, saved_at, steps, record)
                if record:
                    read_out(weights_at, results_at, outputs_at, steps)
                    result.outputs[step : step + steps, words] = outputs[:steps, :used, : shape.n_outputs]
                    if keep == "states":
                        result.states[step : step + steps, words] = view[1 : steps + 1, :used]
                    states[0] = states[steps]
            if not record:
                read_out(weights_at, results_at, outputs_at, 1)
                result.outputs[words] = outputs[0, :used, : shape.n_outputs]
            if keep != "states":
                result.states[words] = view[0, :used]
        return result
