"""A network's step and readout on sets of states, in the terms of one machine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Doubles, Integers
from chaomata.cells import CELLS
from chaomata.machines.machine import Machine
from chaomata.models.network import Network
from chaomata.verification.certificate import Certificate, network_fingerprint
from chaomata.verification.prove.forms import Form

FLOOR = 2.0**-30  # for underflow


class System:
    """Symbols are the machine's, labels are the network's, and a state's items are its parts in a row."""

    def __init__(self, network: Network, machine: Machine) -> None:
        symbols, outputs = network.indices_for(machine.symbols, machine.outputs)
        self.network, self.machine = network, machine
        self.next_state, self.start = machine.table.next_state, machine.table.start
        self.label = outputs[machine.table.label]
        self.cell, self.units = CELLS[network.cell], network.hidden_size
        self.items = self.cell.PARTS * self.units
        self.feedback = network.feedback_weights.T.astype(np.float64)
        self.readout = network.readout_weights.T.astype(np.float64)
        self._feedback_size, self._readout_size = abs(self.feedback), abs(self.readout)
        coverage = network.coverage
        self._sum_error = (self.units + 4 + coverage.input_terms) * 2.0**-22  # twice the checker's
        self._lead, columns = 2 * coverage.lead, [*symbols, *coverage.prefix]
        inputs, bias = network.input_weights.T[columns].astype(np.float64), network.input_bias
        folded = np.broadcast_to(coverage.input_error, network.input_weights.shape).T[columns]
        self._drive = inputs + bias
        self._drive_error = self._sum_error * (abs(inputs) + abs(bias)) + 2 * folded + FLOOR
        low = high = np.zeros((1, self.items)) + coverage.start
        for symbol in range(len(symbols), len(columns)):
            state = (high + low) / 2, (high - low) / 2
            parts = self.step(np.array([symbol]), self.feed(*state), state)
            low, high = joined(parts, "low"), joined(parts, "high")
        self.start_box = low[0], high[0]
        """Holds the state before a word's first symbol."""

    def feed(self, centre: Doubles, radius: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """W_hh h + b_hh for boxes of states [..., item]: its centre, its radius and its float32 error."""
        centre, radius, bias = (
            centre[..., : self.units],
            radius[..., : self.units],
            self.network.feedback_bias,
        )
        size = (abs(centre) + radius) @ self._feedback_size + abs(bias)
        return centre @ self.feedback + bias, radius @ self._feedback_size, self._sum_error * size

    def step(
        self, symbols: NDArray[np.intp], feedback: Sequence[Doubles], state: Sequence[Doubles]
    ) -> list[Form]:
        """The parts of the next state, one row for each symbol.

        `feedback` is (centre, radius, error) and `state` is (centre, radius), with a row for each symbol too.
        The terms 0, 1, ... of the result stand for the deviation of each gate's feedback, then of each part.
        """
        gates, parts = self.cell.GATES, self.cell.PARTS

        def blocks(count: int, *arrays: Doubles) -> Any:
            cuts = (slice(block * self.units, (block + 1) * self.units) for block in range(count))
            return enumerate([array[:, cut] for array in arrays] for cut in cuts)

        return self.cell.forward(
            [Form(*drive) for _, drive in blocks(gates, self._drive[symbols], self._drive_error[symbols])],
            [Form(centre, error, {key: radius}) for key, (centre, radius, error) in blocks(gates, *feedback)],
            [Form(centre, 0.0, {gates + key: radius}) for key, (centre, radius) in blocks(parts, *state)],
        )[0]

    def box_is_right(self, low: Doubles, high: Doubles, labels: Integers) -> NDArray[np.bool_]:
        """Whether the label is the one largest output throughout each box [box, item]."""
        centre, radius = ((high + sign * low)[:, : self.units] / 2 for sign in (1, -1))
        spread = radius @ self._readout_size
        return self._leads(centre, radius, labels, spread + spread[np.arange(len(labels)), labels, None])

    def zonotope_is_right(self, centre: Doubles, generators: Any, labels: Integers) -> NDArray[np.bool_]:
        """The same for zonotopes, with `generators` [zonotope, generator, item]."""
        centre, generators = centre[:, : self.units], generators[..., : self.units]
        moves = generators @ self.network.readout_weights.T
        spread = abs(moves - moves[np.arange(len(labels)), :, labels, None]).sum(axis=1)
        return self._leads(centre, abs(generators).sum(axis=1), labels, 1.01 * spread)

    def _leads(
        self, centre: Doubles, radius: Doubles, labels: Integers, spread: Doubles
    ) -> NDArray[np.bool_]:
        bias, own = self.network.readout_bias, (np.arange(len(labels)), labels)
        values = centre @ self.readout + bias
        error = self._sum_error * ((abs(centre) + radius) @ self._readout_size + abs(bias)) + FLOOR
        rivals = values + error + spread + self._lead
        rivals[own] = -np.inf
        return np.asarray((values - error)[own] > rivals.max(axis=1))

    def certificate(self, low: Doubles, high: Doubles, states: Any, successors: Any) -> Certificate:
        fingerprints = network_fingerprint(self.network), self.machine.fingerprint
        return Certificate(*fingerprints, low, high, states, successors)


def joined(parts: Sequence[Form], name: str) -> Doubles:
    """One attribute of every part, as [row, item]."""
    return np.concatenate([getattr(part, name) for part in parts], axis=1)
