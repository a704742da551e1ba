"""A code for each transition: the sign that every unit has after it.

A tanh unit adds a term for the state to a term for the symbol, so it cannot realise just any signs. All codes
here have the form sign(F[state] + G[symbol]), which it can.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg

from chaomata.arrays import Doubles
from chaomata.machines.machine import Machine
from chaomata.models.network import Network
from chaomata.seeds import generator

WALKERS, STEPS = 512, 12
TOLERANCE = 0.1  # of the margin: the shortfall that still counts as a fit
GAP = 3.0  # margins between the drives of two symbols that some state must tell apart; 2 would leave no room


class Codes:
    """The transitions of a machine whose states are all reachable, and a design for every unit."""

    def __init__(self, network: Network, machine: Machine) -> None:
        self.columns, outputs = network.indices_for(machine.symbols, machine.outputs)
        self.table = table = machine.table
        self.sources, self.symbols = np.nonzero(table.next_state >= 0)
        self.targets = table.next_state[self.sources, self.symbols]
        self.labels = outputs[table.label[self.sources, self.symbols]]
        self.drive = (network.input_weights.T[self.columns] + network.input_bias).astype(np.float64)
        """G, as [symbol, unit]."""
        feedback = self._typical_states(network) @ network.feedback_weights.T + network.feedback_bias
        self.signs = np.where(feedback[self.sources] + self.drive[self.symbols] > 0, 1.0, -1.0)
        """[transition, unit]"""
        self.own = np.ones(network.hidden_size, bool)
        """Which units still have the signs that the network gave them."""
        self._outgoing = np.linalg.norm(
            np.vstack([network.feedback_weights, network.readout_weights]), axis=0
        )
        # A detector is on for the transitions that share a symbol, a target and a label. With all of
        # them, and a unit that is always on, every state and label is a linear function of the code.
        kinds = np.unique(
            np.column_stack([self.symbols, self.targets, self.labels]), axis=0, return_inverse=True
        )
        fires = kinds[1].reshape(-1, 1) == np.arange(len(kinds[0]))
        self.detectors = np.column_stack([np.where(fires, 1.0, -1.0), np.ones(len(fires))])
        """[transition, detector]: those not in use yet."""

    def _typical_states(self, network: Network) -> Doubles:
        """[state, unit]: the mean hidden state on short walks that follow a shortest word to each state."""
        table, random = self.table, generator(0, "harden")
        hidden = np.zeros((len(table.next_state), 1, network.hidden_size), np.float32)
        seen = np.arange(len(hidden)) == table.start
        while len(leaving := np.flatnonzero(seen[self.sources] & ~seen[self.targets])):
            reached, first = np.unique(self.targets[leaving], return_index=True)
            words = self.columns[self.symbols[leaving[first]]][None]
            hidden[reached], seen[reached] = (
                network.run(words, hidden[self.sources[leaving[first]]]).states,
                True,
            )
        totals, counts = hidden[:, 0].astype(np.float64), np.ones(len(hidden))
        states = np.resize(np.arange(len(hidden)), max(WALKERS, 4 * len(hidden)))
        hidden = hidden[states]
        for symbols in random.integers(len(self.columns), size=(STEPS, len(states))):
            moves = table.next_state[states, symbols] >= 0
            hidden = network.run(np.where(moves, self.columns[symbols], -1)[None], hidden).states
            states = np.where(moves, table.next_state[states, symbols], states)
            np.add.at(totals, states, hidden[:, 0])
            np.add.at(counts, states, 1)
        return totals / counts[:, None]

    def _extremes(self, drive: Doubles) -> tuple[Doubles, Doubles]:
        """[state, unit] twice: the least drive that must turn the unit on, and the greatest that must not."""
        on, off = (
            np.full((len(self.table.next_state), drive.shape[1]), bound) for bound in (np.inf, -np.inf)
        )
        np.minimum.at(on, self.sources, np.where(self.signs > 0, drive[self.symbols], np.inf))
        np.maximum.at(off, self.sources, np.where(self.signs < 0, drive[self.symbols], -np.inf))
        return on, off

    def requirements(self, margin: float) -> tuple[Doubles, Doubles, Doubles]:
        """Drives [symbol, unit], and bounds [state, unit] on the feedback, that give each sign `margin`."""
        order = np.argsort(self.drive, axis=0, kind="stable")
        ranks, units = np.argsort(order, axis=0), np.arange(len(self.own))
        gaps = np.diff(np.take_along_axis(self.drive, order, axis=0), axis=0, prepend=0)
        on, off = self._extremes(ranks.astype(np.float64))
        for lowest_on, split in zip(on, np.isfinite(on - off), strict=True):
            place = lowest_on[split].astype(int), units[split]
            gaps[place] = np.maximum(gaps[place], GAP * margin)
        drive = np.take_along_axis(np.cumsum(gaps, axis=0), ranks, axis=0)
        drive += (self.drive - drive).mean(axis=0)
        on, off = self._extremes(drive)
        return drive, margin - on, -margin - off

    def recruit(self, shortfall: Doubles, count: int) -> None:
        """Use the `count` detectors that best make up for `shortfall` [transition, unit or output].

        They replace the units whose signs follow linearly from the others', then those that fall furthest
        short, and are new units only once there are no such.
        """
        order = np.argsort(-np.linalg.norm((self.detectors.T + 1) @ shortfall, axis=1), kind="stable")
        new, self.detectors = self.detectors[:, order[:count]], self.detectors[:, order[count:]]
        misses = abs(shortfall[:, : len(self.own)]).max(axis=0) * self.own
        failing = np.argsort(-misses, kind="stable")[: np.count_nonzero(misses > TOLERANCE)]
        places = np.array(list(dict.fromkeys([*self._redundant(), *failing])), int)[: new.shape[1]]
        added = new.shape[1] - len(places)
        places = np.append(places, len(self.own) + np.arange(added))
        self.signs, self.drive = (np.pad(array, ((0, 0), (0, added))) for array in (self.signs, self.drive))
        self.own, self._outgoing = np.pad(self.own, (0, added)), np.pad(self._outgoing, (0, added))
        self.signs[:, places], self.own[places], self.drive[:, places] = new, False, 0
        self.drive[self.symbols[new.argmax(axis=0)], places] = 1

    def _redundant(self) -> Any:
        # Pivoting keeps the longest columns, so lengths rank the units by how much they should stay.
        worth = np.where(self.own, 1 + self._outgoing / (self._outgoing.max() + 1e-30), 1e3)
        triangle, pivots = scipy.linalg.qr(
            (self.signs - self.signs.mean(axis=0)) * worth, mode="r", pivoting=True
        )
        spare = pivots[np.count_nonzero(abs(np.diag(triangle)) > 1e-6) :]
        spare = spare[self.own[spare]]
        return spare[np.argsort(self._outgoing[spare], kind="stable")]
