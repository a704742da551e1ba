"""A recurrent network of our own: a structure, and its weights."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chaomata import limits
from chaomata.arrays import Floats
from chaomata.backends.cpu.inference import Engine
from chaomata.cells import CELLS, make_structure
from chaomata.errors import LimitError, SettingError
from chaomata.files import PathLike
from chaomata.graph.structure import Structure
from chaomata.machines import checks
from chaomata.models.model import Model
from chaomata.models.storage import FORMAT_VERSIONS, require_version, stored_names, write_safetensors

HARDENED = "The network is hardened: it was fitted to a machine's states, not learned from examples alone."

TORCH_NAMES = {
    "input_weights": "rnn.weight_ih_l0",
    "feedback_weights": "rnn.weight_hh_l0",
    "input_bias": "rnn.bias_ih_l0",
    "feedback_bias": "rnn.bias_hh_l0",
    "readout_weights": "readout.weight",
    "readout_bias": "readout.bias",
}
FIELDS = {name: short for short, name in TORCH_NAMES.items()}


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


def _frozen(values: Any) -> Floats:
    array = np.array(values, np.float32, order="C")
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False, repr=False)
class Network(Model):
    """A `Model` of read-only float32 weights in PyTorch's layout. `dataclasses.replace` makes a changed copy.

    Inputs are one-hot in the order of `symbols`, and the answer is the largest output. With G gates and H
    units, a built-in cell's first layer has the weights [G·H, symbols] and [G·H, H], and the readout
    [outputs, H]. For another cell the first four arrays are None, and `state_dict` has its own.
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
    structure: Structure = None  # type: ignore[assignment]
    """Its layers' graphs and its sizes. By default, one layer of a built-in cell."""
    other_weights: Mapping[str, Floats] = field(default_factory=dict)
    """Those that have no field, by their names in `state_dict`."""
    coverage = Coverage()

    def __post_init__(self) -> None:
        for name in ("symbols", "outputs"):
            vars(self)[name] = checks.names(name, getattr(self, name), "network")
        for name in TORCH_NAMES:
            vars(self)[name] = (
                None if (given := getattr(self, name)) is None else _frozen(np.atleast_1d(given))
            )
        vars(self)["other_weights"] = {name: _frozen(array) for name, array in self.other_weights.items()}
        structure, sizes = self.structure, (len(self.symbols), len(self.outputs))
        if structure is None or structure.cell in CELLS:
            units = 1 if self.feedback_weights is None else self.feedback_weights.shape[-1]
            if not 1 <= units <= limits.HIDDEN_SIZE:
                raise LimitError(
                    f"The network has {units:,} units; it must have 1 to {limits.HIDDEN_SIZE:,}."
                )
            options = structure.options if structure else {}
            structure = vars(self)["structure"] = make_structure(
                self.cell, sizes[0], units, sizes[1], **options
            )
        wanted = f"a {structure.cell} network of {structure.units} units, {sizes[0]} symbols and {sizes[1]} outputs"
        if (structure.cell, structure.n_symbols, structure.n_outputs) != (self.cell, *sizes):
            raise SettingError(f"The graph is not that of {wanted}, with the cell {self.cell!r}.")
        given = {TORCH_NAMES[name]: getattr(self, name) for name in TORCH_NAMES} | dict(self.other_weights)
        needed = structure.wiring.weights
        for name in {**needed, **given}:
            shape, needs = (getattr(arrays.get(name), "shape", None) for arrays in (given, needed))
            if shape != needs:
                shown = f"{FIELDS[name]} ({name})" if name in FIELDS else name
                found = "is missing" if shape is None else f"has the shape {shape}"
                raise SettingError(
                    f"{shown} {found}, but {wanted} needs {'none' if needs is None else needs}."
                )
        vars(self)["_weights_by_name"] = {name: given[name] for name in needed}

    @property
    def hidden_size(self) -> int:
        return self.structure.units

    @property
    def layers(self) -> int:
        return len(self.structure.layers)

    @property
    def weights(self) -> dict[str, Floats]:
        """The read-only arrays, by their names in `state_dict`."""
        return dict(vars(self)["_weights_by_name"])

    @property
    def parameters(self) -> dict[str, Floats]:
        """The same, by the names of their fields where they have one."""
        return {FIELDS.get(name, name): array for name, array in self.weights.items()}

    @property
    def weight_count(self) -> int:
        return self.structure.wiring.work

    @cached_property
    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.weights.values())

    def state_dict(self) -> dict[str, Floats]:
        """Copies of the weights under PyTorch's names, for a module with the parts `rnn` and `readout`."""
        return {name: array.copy() for name, array in self.weights.items()}

    def with_weights(self, weights: Mapping[str, Any]) -> Network:
        """A copy in which some or all of the arrays of `state_dict` are replaced."""
        return replace(self, **_as_fields(self.weights | dict(weights)))

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write a safetensors file that `load_network` and PyTorch read."""
        if self.origin.unnamed:
            raise SettingError(f"Give load_network the {' and '.join(self.origin.unnamed)} before saving.")
        write_safetensors(path, self.weights, network_metadata(self), overwrite, digest=True)

    @property
    def _exact(self) -> Model:
        return self

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.structure, self.weights)

    def __repr__(self) -> str:
        sizes = f"units={self.hidden_size}, symbols={len(self.symbols)}, outputs={len(self.outputs)}"
        depth = f"layers={self.layers}, " * (self.layers > 1)
        return f"<{'hardened ' * self.hardened}{self.cell} Network: {depth}{sizes}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # The user's own model stays behind, since few can be pickled.
        known = {"origin": replace(self.origin, own=None, is_stale=None), "coverage": self.coverage}
        return type(self), tuple(getattr(self, item.name) for item in fields(self)), known


def _as_fields(weights: Mapping[str, Any]) -> dict[str, Any]:
    others = {name: array for name, array in weights.items() if name not in FIELDS}
    return {short: weights.get(name) for short, name in TORCH_NAMES.items()} | {"other_weights": others}


def assemble(
    structure: Structure,
    symbols: Sequence[str],
    outputs: Sequence[str],
    weights: Mapping[str, Any],
    **marks: Any,
) -> Network:
    """The network with this `state_dict`. `marks` are `hardened` and `held_out`."""
    return Network(
        structure.cell, tuple(symbols), tuple(outputs), **_as_fields(weights), **marks, structure=structure
    )


def network_metadata(network: Network) -> dict[str, str]:
    return {
        "format_version": FORMAT_VERSIONS[-1],
        "cell": network.cell,
        "symbols": json.dumps(network.symbols),
        "outputs": json.dumps(network.outputs),
        "hardened": json.dumps(network.hardened),
        "structure": network.structure.to_text(),
    } | ({"held_out": repr(network.held_out)} if network.held_out else {})


def network_from_tensors(tensors: Mapping[str, Any], metadata: dict[str, str]) -> Network:
    """The inverse of `Network.state_dict` and `network_metadata`. Version 1 has no `structure`."""
    require_version(metadata)
    structure: Any = Structure.from_text(metadata["structure"]) if "structure" in metadata else None
    if structure and structure.cell in CELLS:
        sizes = structure.n_symbols, structure.units, structure.n_outputs
        if structure != make_structure(structure.cell, *sizes, **structure.options):
            raise SettingError(f"Its cell is named {structure.cell}, but has another graph.")
    return Network(
        metadata.get("cell", ""),
        tuple(stored_names(metadata, "symbols")),
        tuple(stored_names(metadata, "outputs")),
        **_as_fields(tensors),
        hardened=metadata.get("hardened") == "true",
        held_out=float(share) if re.fullmatch(r"0\.\d+", share := metadata.get("held_out", "")) else 0.0,
        structure=structure,
    )


def provable(model: Model) -> Network | None:
    """The network whose proof is a proof of `model`. If there is none, `model.origin.obstacle` says why."""
    return model if isinstance(model, Network) and not model.origin.obstacle else model.origin.network
