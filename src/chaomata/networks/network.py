"""A one-layer recurrent network with a linear readout."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chaomata import limits
from chaomata.errors import LimitError, SettingError, suggestion
from chaomata.files import PathLike
from chaomata.kernels.cells import CELLS
from chaomata.kernels.inference import Activity, Engine, Keep
from chaomata.kernels.layout import Floats
from chaomata.kernels.sampling import Integers
from chaomata.machines import checks
from chaomata.machines.words import encode

HARDENED = "The network is hardened: it was fitted to a machine's states, not learned from examples alone."

TORCH_NAMES = {
    "input_weights": "rnn.weight_ih_l0",
    "feedback_weights": "rnn.weight_hh_l0",
    "input_bias": "rnn.bias_ih_l0",
    "feedback_bias": "rnn.bias_hh_l0",
    "readout_weights": "readout.weight",
    "readout_bias": "readout.bias",
}


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Read-only float32 weights in PyTorch's layout. `dataclasses.replace` makes a changed copy.

    Inputs are one-hot in the order of `symbols`, the state starts at 0, and the answer is the largest output.
    With G gates and H units, the weights are [G·H, symbols], [G·H, H] and [outputs, H].
    """

    cell: str
    symbols: tuple[str, ...]
    outputs: tuple[str, ...]
    input_weights: Floats
    feedback_weights: Floats
    input_bias: Floats
    feedback_bias: Floats
    readout_weights: Floats
    readout_bias: Floats
    hardened: bool = False
    """Whether it was fitted to a machine's states, and so was not learned from examples alone."""

    def __post_init__(self) -> None:
        if self.cell not in CELLS:
            raise SettingError(
                f"cell is {self.cell!r}; choose from {', '.join(CELLS)}.{suggestion(self.cell, CELLS)}"
            )
        for field in ("symbols", "outputs"):
            object.__setattr__(self, field, checks.names(field, getattr(self, field)))
        for field in TORCH_NAMES:
            array = np.array(getattr(self, field), np.float32, order="C", ndmin=1)
            array.flags.writeable = False
            object.__setattr__(self, field, array)
        if not 1 <= (size := self.hidden_size) <= limits.HIDDEN_SIZE:
            raise LimitError(f"The network has {size:,} units; it must have 1 to {limits.HIDDEN_SIZE:,}.")
        rows, n_symbols, n_outputs = CELLS[self.cell].GATES * size, len(self.symbols), len(self.outputs)
        shapes = (rows, n_symbols), (rows, size), (rows,), (rows,), (n_outputs, size), (n_outputs,)
        for (field, array), shape in zip(self.parameters.items(), shapes, strict=True):
            if array.shape != shape:
                raise SettingError(
                    f"{field} ({TORCH_NAMES[field]}) has the shape {array.shape}, but a {self.cell} network "
                    f"of {size} units, {n_symbols} symbols and {n_outputs} outputs needs {shape}."
                )

    @property
    def hidden_size(self) -> int:
        return self.feedback_weights.shape[-1]

    @property
    def parameters(self) -> dict[str, Floats]:
        return {field: getattr(self, field) for field in TORCH_NAMES}

    @property
    def is_finite(self) -> bool:
        """False for the weights that a diverged run leaves."""
        return all(np.isfinite(array).all() for array in self.parameters.values())

    def state_dict(self) -> dict[str, Floats]:
        """Copies of the weights under PyTorch's names, for a module with the parts `rnn` and `readout`."""
        return {TORCH_NAMES[field]: array.copy() for field, array in self.parameters.items()}

    def encode(self, word: Iterable[object]) -> Integers:
        """The symbol indices of a word."""
        return np.array(
            encode(word, {symbol: index for index, symbol in enumerate(self.symbols)}, "The network"),
            np.int32,
        )

    def output(self, word: Iterable[object]) -> str:
        """The answer after the last symbol."""
        return self.outputs[self.run(self.encode(word)[:, None]).outputs[0].argmax()]

    def run(self, symbols: ArrayLike, start: ArrayLike | None = None, keep: Keep = "last") -> Activity:
        """Run words given as symbol indices [step, word]; −1 skips a step, so it pads shorter words.

        `start` is [word, part, unit], where the parts are h and, for an LSTM, c. `keep="outputs"` returns the
        readout of every step, and `keep="states"` the states as well.
        """
        indices = np.asarray(symbols)
        if indices.ndim != 2 or (
            indices.size
            and (indices.dtype.kind not in "iu" or indices.min() < -1 or indices.max() >= len(self.symbols))
        ):
            raise SettingError(
                f"symbols must be a [step, word] array of integers from -1 to {len(self.symbols) - 1}."
            )
        wanted = indices.shape[1], CELLS[self.cell].PARTS, self.hidden_size
        if start is not None and np.shape(start) != wanted:
            raise SettingError(
                f"start has the shape {np.shape(start)}; it must be [word, part, unit] = {wanted}."
            )
        if keep not in ("last", "outputs", "states"):
            raise SettingError(f"keep is {keep!r}; choose from last, outputs, states.")
        return self._engine.run(indices, None if start is None else np.asarray(start), keep)

    def indices_for(self, symbols: Sequence[str], outputs: Sequence[str]) -> tuple[Integers, Integers]:
        """Where a task's symbols and outputs stand in this network's lists."""

        def places(what: str, wanted: Sequence[str], own: Sequence[str]) -> Integers:
            place = {name: index for index, name in enumerate(own)}
            if missing := [name for name in wanted if name not in place]:
                raise SettingError(
                    f"The network lacks the task's {what} {checks.listing(missing)}; "
                    f"it has {checks.listing(own)}."
                )
            return np.array([place[name] for name in wanted], np.int32)

        return places("symbols", symbols, self.symbols), places("outputs", outputs, self.outputs)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write a safetensors file that `load_network` and PyTorch read."""
        from chaomata.networks.storage import save_network

        save_network(self, path, overwrite)

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.cell, self.parameters)

    def __repr__(self) -> str:
        sizes = f"units={self.hidden_size}, symbols={len(self.symbols)}, outputs={len(self.outputs)}"
        return f"<{'hardened ' * self.hardened}{self.cell} Network: {sizes}>"

    def __reduce__(self) -> tuple[type[Network], tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))
