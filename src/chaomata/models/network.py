"""A one-layer recurrent network with a linear readout."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chaomata import limits
from chaomata.arrays import Floats
from chaomata.backends.cpu.inference import Engine
from chaomata.cells import CELLS
from chaomata.errors import LimitError, SettingError, suggestion
from chaomata.files import PathLike
from chaomata.machines import checks
from chaomata.models.model import Model

HARDENED = "The network is hardened: it was fitted to a machine's states, not learned from examples alone."

TORCH_NAMES = {
    "input_weights": "rnn.weight_ih_l0",
    "feedback_weights": "rnn.weight_hh_l0",
    "input_bias": "rnn.bias_ih_l0",
    "feedback_bias": "rnn.bias_hh_l0",
    "readout_weights": "readout.weight",
    "readout_bias": "readout.bias",
}


class Coverage(NamedTuple):
    """How the user's model differs from the `Network` that was made of it. A proof must cover both."""

    input_error: Any = 0.0
    """[G·H, symbols]: a bound on the rounding of the layers that were folded into the input weights."""
    input_terms: int = 0
    """The further terms of each weighted sum, which an embedding's product may share."""
    lead: float = 0.0
    """By which the right output must win, so that a softmax or a sigmoid cannot round it to a tie."""
    start: Any = 0.0
    """[parts × H]: the state before the prefix."""
    prefix: tuple[int, ...] = ()
    """Symbols that are read before every word."""


@dataclass(frozen=True, eq=False, repr=False)
class Network(Model):
    """A `Model` of read-only float32 weights in PyTorch's layout. `dataclasses.replace` makes a changed copy.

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
    held_out: float = 0.0
    """The share of all words that its training has kept aside throughout; 0 if none is known to be."""
    coverage = Coverage()

    def __post_init__(self) -> None:
        if self.cell not in CELLS:
            raise SettingError(
                f"cell is {self.cell!r}; choose from {', '.join(CELLS)}.{suggestion(self.cell, CELLS)}"
            )
        for field in ("symbols", "outputs"):
            object.__setattr__(self, field, checks.names(field, getattr(self, field), "network"))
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
    def weight_count(self) -> int:
        return self.feedback_weights.size + self.readout_weights.size

    @cached_property
    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.parameters.values())

    def state_dict(self) -> dict[str, Floats]:
        """Copies of the weights under PyTorch's names, for a module with the parts `rnn` and `readout`."""
        return {TORCH_NAMES[field]: array.copy() for field, array in self.parameters.items()}

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write a safetensors file that `load_network` and PyTorch read."""
        from chaomata.models.storage import save_network

        save_network(self, path, overwrite)

    @property
    def _exact(self) -> Model:
        return self

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.cell, self.parameters)

    def __repr__(self) -> str:
        sizes = f"units={self.hidden_size}, symbols={len(self.symbols)}, outputs={len(self.outputs)}"
        return f"<{'hardened ' * self.hardened}{self.cell} Network: {sizes}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The user's own model stays behind, since few can be pickled.
        known = {"origin": replace(self.origin, own=None, is_stale=None), "coverage": self.coverage}
        return type(self), tuple(getattr(self, field.name) for field in fields(self)), known


def provable(model: Model) -> Network | None:
    """The network whose proof is a proof of `model`. If there is none, `model.origin.obstacle` says why."""
    return model if isinstance(model, Network) and not model.origin.obstacle else model.origin.network
