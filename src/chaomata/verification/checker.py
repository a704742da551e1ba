"""Check a certificate. A proof is as good as this file, which shares no arithmetic with the prover.

It encloses every value that float32 inference can compute, in float64. `docs/verification.md` derives the
allowances; each is at least twice what float32 needs, and the spare half covers float64's own rounding.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from chaomata.files import PathLike
from chaomata.machines.load import load_machine
from chaomata.machines.machine import Machine
from chaomata.models.load import ModelLike, load_model
from chaomata.models.network import Network, provable
from chaomata.verification.certificate import Certificate, load_certificate, network_fingerprint
from chaomata.verification.scope import claim, over_alphabet, remarks

ROUNDING = 2.0**-24  # of one float32 operation, relative to its result
ELEMENTWISE = 8 * ROUNDING  # for a sum or a product in a cell, relative to its operands
TANH_ERROR = 2.0**-18
LARGEST = 2.0**30  # weight or state, so that nothing overflows
UNDERFLOW = 2.0**-40
DEEPEST = 64
BATCH = 2**18  # numbers in the generators of the nodes that are checked together


@dataclass(frozen=True, repr=False)
class Check:
    """True if the certificate is accepted."""

    accepted: bool
    reason: str
    notes: tuple[str, ...] = ()
    """What was assumed, and what the proof leaves out."""

    def __bool__(self) -> bool:
        return self.accepted

    def __repr__(self) -> str:
        return "\n".join([f"{'Accepted' if self.accepted else 'Rejected'}: {self.reason}", *self.notes])


class _Rejected(Exception):
    pass


def _require(condition: Any, reason: str) -> None:
    if not np.all(condition):  # A comparison with NaN is false, so NaN is rejected.
        raise _Rejected(reason)


class _Values:
    """Values in [low, high] that equal middle + Σ slopes[k] · δ_k ± loose, where |δ_k| ≤ k.reach."""

    def __init__(
        self, middle: Any, slopes: dict[_Deviation, Any], loose: Any, low: Any = -np.inf, high: Any = np.inf
    ) -> None:
        self.middle, self.slopes, self.loose = middle, slopes, loose
        self.reach = loose + sum(abs(slope) * deviation.reach for deviation, slope in slopes.items())
        self.magnitude = abs(middle) + self.reach
        pad = self.reach + 2.0**-48 * self.magnitude
        self.low, self.high = np.maximum(low, middle - pad), np.minimum(high, middle + pad)


@dataclass(eq=False)
class _Deviation:
    """An unknown of at most `reach` for each unit. With `generators` [node, k, unit], ε @ generators."""

    reach: Any
    generators: Any = None


def _mixed(x: _Values, a: Any, y: _Values, b: Any) -> dict[_Deviation, Any]:
    return {key: a * x.slopes.get(key, 0) + b * y.slopes.get(key, 0) for key in x.slopes | y.slopes}


def _plus(x: _Values, y: _Values, sign: int = 1) -> _Values:
    slip = ELEMENTWISE * (x.magnitude + y.magnitude)
    low, high = (x.low + y.low, x.high + y.high) if sign > 0 else (x.low - y.high, x.high - y.low)
    loose = x.loose + y.loose + slip
    return _Values(x.middle + sign * y.middle, _mixed(x, 1, y, sign), loose, low - slip, high + slip)


def _times(x: _Values, y: _Values) -> _Values:
    slip = ELEMENTWISE * x.magnitude * y.magnitude
    ends = np.array([x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high])
    loose = x.loose * abs(y.middle) + y.loose * abs(x.middle) + x.reach * y.reach + slip
    slopes = _mixed(x, y.middle, y, x.middle)
    return _Values(x.middle * y.middle, slopes, loose, ends.min(axis=0) - slip, ends.max(axis=0) + slip)


def _rising(x: _Values, function: Any, turns: Any, error: float) -> _Values:
    """f(x) ± error for a rising f. f(x) − slope · x is extreme at an end or at one of `turns(slope)`."""
    low, high = function(x.low), function(x.high)
    slope = np.clip((high - low) / (x.high - x.low + 1e-30), 1e-9, 1)
    points = np.array([x.low, x.high, *(np.clip(turn, x.low, x.high) for turn in turns(slope))])
    gaps = function(points) - slope * points
    least, most = gaps.min(axis=0), gaps.max(axis=0)
    slopes = {key: slope * value for key, value in x.slopes.items()}
    slopes[_Deviation((most - least) / 2 + error)] = 1
    loose = slope * (x.loose + ELEMENTWISE * x.magnitude)
    return _Values(slope * x.middle + (most + least) / 2, slopes, loose, low - error, high + error)


def _tanh(x: _Values) -> _Values:
    return _rising(x, np.tanh, lambda slope: np.multiply.outer([-1, 1], np.arccosh(slope**-0.5)), TANH_ERROR)


def _sigmoid(x: _Values) -> _Values:
    half = _Values(0.5, {}, 0)
    return _plus(_times(half, _tanh(_times(half, x))), half)


def _cell(name: str, drive: list[_Values], fed: list[_Values], state: list[_Values]) -> list[_Values]:
    """PyTorch's equations, from W_ih x + b_ih and W_hh h + b_hh for each gate."""
    totals = list(map(_plus, drive, fed))
    if name == "tanh":
        return [_tanh(totals[0])]
    if name == "relu":
        return [_rising(totals[0], lambda x: np.maximum(x, 0), lambda slope: [0], UNDERFLOW)]
    if name == "gru":
        new = _tanh(_plus(drive[2], _times(_sigmoid(totals[0]), fed[2])))
        return [_plus(new, _times(_sigmoid(totals[1]), _plus(state[0], new, -1)))]
    _require(name == "lstm", f"the checker does not know the cell {name!r}.")
    memory = _plus(_times(_sigmoid(totals[1]), state[1]), _times(_sigmoid(totals[0]), _tanh(totals[2])))
    return [_times(_sigmoid(totals[3]), _tanh(memory)), memory]


def _generators(parts: list[_Values], rows: Any, sources: Any) -> Any:
    """[row, k, item] for some images: the old unknowns, and then a new one for the rest of each item."""
    linked = next(key.generators for key in parts[0].slopes if key.generators is not None)
    _, old, units = linked.shape
    result = np.zeros((len(rows), old + len(parts) * units, len(parts) * units))
    for first, part in zip(range(0, len(parts) * units, units), parts, strict=True):
        items, rest = np.arange(first, first + units), part.loose
        for key, slope in part.slopes.items():
            if key.generators is None:
                rest = rest + abs(slope) * key.reach
            else:
                result[:, :old, first : first + units] += slope[rows, None] * key.generators[sources[rows]]
        result[:, old + items, items] = rest[rows]
    return result


def _zonotopes(low: Any, high: Any) -> tuple[Any, Any]:
    """The middles and generators of boxes [box, item]."""
    middle = (low + high) / 2
    reach = np.maximum(high - middle, middle - low) * (1 + ROUNDING)
    return middle, reach[:, None] * np.eye(low.shape[1])


def _joined(parts: list[_Values]) -> list[Any]:
    return [np.hstack([getattr(part, name) for part in parts]) for name in ("low", "high", "middle")]


def _batches(count: int, size: int) -> list[Any]:
    step = max(1, BATCH // size)
    return [np.arange(first, min(first + step, count)) for first in range(0, count, step)]


class _Checker:
    def __init__(self, certificate: Certificate, network: Network, machine: Machine) -> None:
        self.certificate, self.table, self.cell = certificate, machine.table, network.cell
        self.units = network.hidden_size
        self.weights = {name: array.astype(np.float64) for name, array in network.parameters.items()}
        self.sizes = {name: abs(array) for name, array in self.weights.items()}
        self.columns, self.outputs = network.indices_for(machine.symbols, machine.outputs)
        self.coverage = network.coverage
        self.sum_error = 2 * (self.units + 4 + self.coverage.input_terms) * ROUNDING
        self.input_error = np.broadcast_to(self.coverage.input_error, network.input_weights.shape)

    def check(self) -> None:
        proof = self.certificate
        _require([(size <= LARGEST).all() for size in self.sizes.values()], "a weight is too large.")
        _require(self.input_error <= LARGEST, "the embedding's rounding is too large.")
        shape = self.units * (2 if self.cell == "lstm" else 1), len(self.columns)
        _require((proof.low.shape[1], proof.successors.shape[1]) == shape, "its arrays have the wrong width.")
        _require((proof.states >= 0) & (proof.states < len(self.table.next_state)), "it names no such state.")
        _require((proof.successors >= -1) & (proof.successors < proof.n_nodes), "it names no such node.")
        inner = proof.successors[proof.successors >= proof.n_boxes]
        _require(len(np.unique(inner)) == len(inner), "two words share an inner node.")
        _require(proof.low <= proof.high, "a box is empty.")
        _require(proof.states[0] == self.table.start, "box 0 is not for the machine's start state.")
        low = high = np.zeros((1, shape[0])) + self.coverage.start
        for column in self.coverage.prefix:
            low, high, _ = _joined(self.step(*_zonotopes(low, high), [0], [column], boxes=True))
        _require((proof.low[0] <= low) & (high <= proof.high[0]), "box 0 does not hold the network's start.")
        for boxes in _batches(proof.n_boxes, shape[0] ** 2):
            self.follow(boxes, proof.states[boxes], *_zonotopes(proof.low[boxes], proof.high[boxes]), 1)

    def follow(self, nodes: Any, states: Any, middle: Any, generators: Any, depth: int) -> None:
        """Check every step from the nodes' sets middle + ε @ generators, where each |ε_k| ≤ 1."""
        proof, units = self.certificate, self.units
        sources, symbols = np.nonzero(self.table.next_state[states] >= 0)
        targets = proof.successors[nodes[sources], symbols]
        after = self.table.next_state[states[sources], symbols]
        labels = self.outputs[self.table.label[states[sources], symbols]]
        parts = self.step(middle, generators, sources, self.columns[symbols], boxes=depth == 1)
        low, high, middle = _joined(parts)

        # An output must lead throughout the image's interval hull or, failing that, throughout its zonotope.
        centre, reach = (high + low)[:, :units] / 2, (high - low)[:, :units] / 2
        spread = reach @ self.sizes["readout_weights"].T
        loss = spread + np.take_along_axis(spread, labels[:, None], axis=1)
        for row in np.flatnonzero(~self.leads(labels, centre, reach, loss))[:, None]:
            image, matrix = _generators(parts, row, sources)[..., :units], self.weights["readout_weights"]
            loss = abs(image @ (matrix - matrix[labels[row]]).T).sum(axis=1)
            sure = self.leads(labels[row], middle[row, :units], abs(image).sum(axis=1), loss)
            _require(sure, "the right output is not sure to be the largest.")

        _require(targets >= 0, "a symbol is not followed.")
        ends = targets < proof.n_boxes
        boxes, inner = targets[ends], np.flatnonzero(~ends)
        _require(proof.states[boxes] == after[ends], "a word leads to a box of another state.")
        inside = (proof.low[boxes] <= low[ends]) & (high[ends] <= proof.high[boxes])
        _require(inside, "an image is not inside its box.")
        for batch in _batches(len(inner), generators[0].size):
            _require(depth < DEEPEST, f"a word is longer than {DEEPEST}.")
            rows = inner[batch]
            self.follow(
                targets[rows], after[rows], middle[rows], _generators(parts, rows, sources), depth + 1
            )

    def step(self, middle: Any, generators: Any, sources: Any, columns: Any, boxes: bool) -> list[_Values]:
        """The parts of the next state as [row, unit], where each row has a source node and an input."""
        weights, sizes, units = self.weights, self.sizes, self.units
        reach = abs(generators).sum(axis=1)
        magnitude = abs(middle) + reach
        _require(magnitude <= LARGEST, "a state is too large.")

        def blocks(generators: Any, *arrays: Any) -> list[_Values]:
            values = []
            for first in range(0, generators.shape[2], units):
                middle, reach, loose = (array[sources, first : first + units] for array in arrays)
                deviation = _Deviation(reach, generators[..., first : first + units])
                values.append(_Values(middle, {deviation: 1}, loose))
            return values

        if boxes:  # Their generators are diagonal, which spares the matrix product.
            moved = reach[..., None] * np.pad(
                weights["feedback_weights"].T, ((0, reach.shape[1] - units), (0, 0))
            )
        else:
            moved = generators[..., :units] @ weights["feedback_weights"].T
        fed = blocks(
            moved,
            middle[:, :units] @ weights["feedback_weights"].T + weights["feedback_bias"],
            abs(moved).sum(axis=1),
            self.sum_error * (magnitude[:, :units] @ sizes["feedback_weights"].T + sizes["feedback_bias"]),
        )
        inputs, input_sizes = (
            np.hsplit(table["input_weights"].T[columns] + table["input_bias"], len(fed))
            for table in (weights, sizes)
        )
        folded = np.hsplit(self.input_error.T[columns], len(fed))
        drive = [
            _Values(value, {}, self.sum_error * size + error + UNDERFLOW)
            for value, size, error in zip(inputs, input_sizes, folded, strict=True)
        ]
        return _cell(self.cell, drive, fed, blocks(generators, middle, reach, 0 * middle))

    def leads(self, labels: Any, middle: Any, reach: Any, loss: Any) -> Any:
        """Whether each row's label has strictly the largest output, though its leads fall by `loss`."""
        magnitude, own = abs(middle) + reach, (np.arange(len(labels)), labels)
        values = middle @ self.weights["readout_weights"].T + self.weights["readout_bias"]
        size = magnitude @ self.sizes["readout_weights"].T + self.sizes["readout_bias"]
        slip = self.sum_error * size + UNDERFLOW
        ahead = (values - slip)[own][:, None] > values + slip + loss + self.coverage.lead
        ahead[own] = True
        return ahead.all(axis=1) & (magnitude <= LARGEST).all(axis=1)


def fault(certificate: Certificate, network: Network, machine: Machine) -> str | None:
    """Why the certificate is no proof for exactly this network and machine, or None if it is one."""
    try:
        _require(
            certificate.network_fingerprint == network_fingerprint(network), "it is for another network."
        )
        _require(certificate.machine_fingerprint == machine.fingerprint, "it is for another machine.")
        with np.errstate(all="ignore"):
            _Checker(certificate, network, machine).check()
    except _Rejected as error:
        return str(error)
    return None


def check_certificate(
    certificate: Certificate | PathLike, network: ModelLike, machine: Machine | PathLike
) -> Check:
    """Whether `certificate` proves that `network` agrees with `machine` on every non-empty defined word."""
    certificate, model, machine = load_certificate(certificate), load_model(network), load_machine(machine)
    if model.origin.unnamed:
        model.indices_for(machine.symbols, machine.outputs)
    whole = over_alphabet(model, machine)
    if (native := provable(model)) is None:
        return Check(False, f"no proof covers this model, since {model.origin.obstacle}.")
    if whole is not machine and certificate.machine_fingerprint == machine.fingerprint:
        return Check(False, "it leaves out the network's symbols that the DFA lacks. Verify again.")
    if reason := fault(certificate, native, whole):
        return Check(False, reason)
    return Check(
        True, f"the network gives the machine's output on {claim(machine)}.", remarks(model, machine)
    )
