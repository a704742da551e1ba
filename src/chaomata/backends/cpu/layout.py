"""Where everything lies in memory: padded, aligned arrays for one shape of network."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, prod
from types import ModuleType
from typing import NamedTuple

import numpy as np

from chaomata.arrays import Floats
from chaomata.cells import CELLS
from chaomata.compiler.target import host

LINE = 16  # float32 items in a cache line
FEW_ROWS = 3  # up to here, dot products beat keeping a transposed copy of the weights
SMALL_MATRIX = 6_000  # items that stay in any first-level cache


def zeros(*shape: int) -> Floats:
    """A float32 array that starts on a cache line."""
    memory = np.zeros(prod(shape) + LINE, np.float32)
    skip = -memory.ctypes.data % (4 * LINE) // 4
    return memory[skip : skip + prod(shape)].reshape(shape)


class Block(NamedTuple):
    """One parameter within the flat array of all of them: `rows` rows of `stride` items."""

    start: int
    rows: int
    stride: int

    @property
    def stop(self) -> int:
        return self.start + self.rows * self.stride

    def view(self, flat: Floats) -> Floats:
        return flat[self.start : self.stop].reshape(self.rows, self.stride)


@dataclass(frozen=True)
class Shape:
    """All that a compiled pass is specialised for.

    Matrices are stored transposed from PyTorch's layout (a row for each *source* unit or symbol), with each
    gate padded with zeros to whole vectors. Padding stays zero through training, since its error is zero.
    """

    cell_name: str
    hidden_size: int
    n_symbols: int
    n_outputs: int
    rows: int
    """Words that run side by side."""
    bias: bool = True
    noisy: bool = False
    """Whether a step adds what its slot in `states` already holds to the hidden output."""
    ragged: bool = False
    """Whether words may start with symbols of −1, which leave the state alone."""
    ordered: bool = False
    """Whether the forward pass must round in the same way for any number of rows."""
    loss: str = "squared"
    correct: str = "sign"
    lanes: int = field(default_factory=lambda: host().lanes)

    @property
    def cell(self) -> ModuleType:
        return CELLS[self.cell_name]

    def _padded(self, size: int) -> int:
        return ceil(size / self.lanes) * self.lanes

    def _stride(self, size: int) -> int:
        # Tiles walk down columns, and rows a multiple of four lines apart would share too few cache sets.
        return size + LINE if size > 4 * LINE and size % (4 * LINE) == 0 else size

    @cached_property
    def width(self) -> int:
        """Items in one gate or one part of the state."""
        return self._padded(self.hidden_size)

    @cached_property
    def gates_width(self) -> int:
        return self.cell.GATES * self.width

    @cached_property
    def state_stride(self) -> int:
        return self._stride(self.cell.PARTS * self.width)

    @cached_property
    def saved_stride(self) -> int:
        return self._stride(self.cell.SAVED * self.width)

    @cached_property
    def output_stride(self) -> int:
        return self._padded(self.n_outputs)

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """The parameters in the order of the flat array, by their names in `Network`."""
        sizes = {
            "feedback_weights": (
                self.hidden_size,
                self._stride(self.gates_width) if self.rows > FEW_ROWS else self.gates_width,
            ),
            "readout_weights": (self.hidden_size, self.output_stride),
            "readout_bias": (1, self.output_stride),
            "feedback_bias": (1, self.gates_width),
            "input_bias": (1, self.gates_width),
            "input_weights": (self.n_symbols, self.gates_width),
        }
        blocks, start = {}, 0
        for name, (rows, stride) in sizes.items():
            blocks[name] = Block(start, rows, stride)
            start = blocks[name].stop
        return blocks

    @property
    def zigzag(self) -> bool:
        """Whether steps walk through the feedback matrix forwards and backwards in turn."""
        return (
            self.rows <= FEW_ROWS and not self.ordered and self.blocks["feedback_weights"].stop > SMALL_MATRIX
        )

    @property
    def size(self) -> int:
        return self.blocks["input_weights"].stop

    @cached_property
    def mirror(self) -> dict[str, Block]:
        """The transposed copies that the backward pass of many rows reads; none for a few rows."""
        if self.rows <= FEW_ROWS:
            return {}
        feedback = Block(0, self.gates_width, self._stride(self.width))
        return {
            "feedback_weights": feedback,
            "readout_weights": Block(feedback.stop, self.output_stride, self.width),
        }

    @property
    def mirror_size(self) -> int:
        return max((block.stop for block in self.mirror.values()), default=0)

    def _unpadded(self, flat: Floats, name: str) -> Floats:
        """A view of one parameter as [gate, target unit, source]."""
        block = self.blocks[name].view(flat)
        if name.startswith("readout"):
            return block[:, : self.n_outputs].T[None]
        gates = block[:, : self.gates_width].reshape(len(block), self.cell.GATES, self.width)
        return gates[:, :, : self.hidden_size].transpose(1, 2, 0)

    def pack(self, parameters: Mapping[str, Floats]) -> Floats:
        """The flat array for parameters in PyTorch's layout."""
        flat = zeros(self.size)
        for name in self.blocks:
            view = self._unpadded(flat, name)
            view[...] = parameters[name].reshape(view.shape)
        return flat

    def unpack(self, flat: Floats) -> dict[str, Floats]:
        """Copies of the parameters in PyTorch's layout."""
        return {
            name: self._unpadded(flat, name)
            .copy()
            .reshape((-1,) if name.endswith("bias") else (-1, block.rows))
            for name, block in self.blocks.items()
        }

    def state_view(self, states: Floats) -> Floats:
        """A view of padded states [..., state_stride] as [..., part, unit]."""
        parts = states[..., : self.cell.PARTS * self.width]
        return parts.reshape(*states.shape[:-1], self.cell.PARTS, self.width)[..., : self.hidden_size]
