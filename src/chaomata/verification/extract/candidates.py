"""Candidate machines, from the strictest reading of a network to the most forgiving."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from chaomata.machines.machine import Machine
from chaomata.models.network import Network
from chaomata.verification.extract.judging import GOOD_ENOUGH, PRICE, WARM_UP, Judge
from chaomata.verification.extract.merging import Merged, Rule, merge
from chaomata.verification.extract.oracle import Oracle
from chaomata.verification.refute import search
from chaomata.verification.refute.words import padded, repeated, short_loops

STRICT = (Rule(0.25, 0, 0), Rule(0.0, 0, 0))
FORGIVING = tuple(Rule(0.1, tolerance, WARM_UP) for tolerance in (0.08, 0.03, 0.01))
SHORT_SUFFIXES = 100  # All words of the greatest length at which there are no more than this.
LONG_SUFFIXES = (WARM_UP + 6, 128)  # steps and words
ADDED_SUFFIXES = 192  # in one round
LONGEST_SUFFIX = 64
ROUNDS = 12


def _gives_every_output(machine: Machine) -> bool:
    return len(np.unique(machine.emissions)) == len(machine.outputs)


class Candidates:
    def __init__(self, oracle: Oracle, judge: Judge, most_states: int, random: np.random.Generator) -> None:
        self.oracle, self.judge, self.most_states, self.random = oracle, judge, most_states, random

    def _machine(self, merged: Merged) -> Machine:
        oracle, names = self.oracle, tuple(map(str, range(len(merged.label))))
        return Machine("mealy", names, oracle.symbols, oracle.network.outputs, *merged[:2]).minimize()

    def strict(self, rule: Rule, budget: float) -> Iterator[Machine]:
        """Machines for ever more suffixes, until more of them change nothing.

        A suffix that separates two states, with one more symbol in front, may separate the states before
        them. If that finds nothing and the machine is still poor, or lacks an output, the suffixes of a
        counterexample are added.
        """
        n_symbols = self.oracle.n_symbols
        depth = max(1, int(np.log(SHORT_SUFFIXES) / np.log(max(n_symbols, 2))))
        suffixes, last = list(product(range(n_symbols), repeat=depth)), None
        for _ in range(ROUNDS):
            if (merged := merge(self.oracle, padded(suffixes), rule, self.most_states, budget)) is None:
                return
            machine = self._machine(merged)
            covered = {suffix[: stop + 1] for suffix in suffixes for stop in range(len(suffix))}
            added = []
            if last is None or machine.n_states > last.n_states:
                yield machine
                longer = ((symbol, *word) for word in merged.separators for symbol in range(n_symbols))
                added = [word for word in longer if word not in covered]
                added = [added[index] for index in self.random.permutation(len(added))[:ADDED_SUFFIXES]]
            if not added:
                word = self._counterexample(machine)
                added = [word[first:] for first in range(len(word)) if word[first:] not in covered]
            if not added:
                return
            suffixes, last = suffixes + added, machine

    def narrow(self, best: Machine, effort: float) -> None:
        """Stop looking at machines so much larger than `best` that its errors could hardly pay for them."""
        if _gives_every_output(best):
            factor = 2 * max(effort, 1) * np.exp(2 * self.judge.error(best) / PRICE)
            self.most_states = int(min(self.most_states, factor * best.n_states))

    def _counterexample(self, machine: Machine) -> tuple[int, ...]:
        if _gives_every_output(machine) and self.judge.error(machine) < GOOD_ENOUGH:
            return ()
        effort = 0.1 if isinstance(self.oracle.network, Network) else 0.02
        word = search(self.oracle.network, machine, effort, 0).counterexample or ()
        return tuple(machine.encode(word[-LONGEST_SUFFIX:]))

    def forgiving(self, rule: Rule, budget: float) -> Iterator[Machine]:
        """The machine that most long suffixes agree on, whatever the network says of short words."""
        n_symbols, (steps, _) = self.oracle.n_symbols, LONG_SUFFIXES
        uniform = self.random.integers(n_symbols, size=LONG_SUFFIXES, dtype=np.int32)
        suffixes = np.hstack([uniform, repeated(short_loops(n_symbols, 16), steps)])
        if (merged := merge(self.oracle, suffixes, rule, self.most_states, budget)) is not None:
            yield self.judge.relabelled(self._machine(merged)).minimize()
