"""Fold away states that a network's slips have split off from others."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from chaomata.machines.machine import Machine
from chaomata.verification.extract.judging import GOOD_ENOUGH, Judge

MOST_STATES = 100
FOLDS = 60  # tried at a time
DEPTH = 4


def _folds(machine: Machine) -> Iterator[Machine]:
    """The machine with one state replaced by another, for the pairs that answer short words most alike."""
    table, labels = machine.transitions, machine.emissions
    differing = np.zeros((machine.n_states,) * 2)
    for _ in range(DEPTH):
        differing = ((labels[:, None] != labels) + differing[table[:, None], table]).mean(axis=2)
    np.fill_diagonal(differing, np.inf)
    for pair in np.argsort(differing, axis=None, kind="stable")[: min(FOLDS, differing.size - len(table))]:
        gone, kept = divmod(int(pair), machine.n_states)
        start = kept if machine.start == gone else machine.start
        yield replace(machine, transitions=np.where(table == gone, kept, table), start=start)


def folded(machine: Machine, judge: Judge) -> Machine:
    """The machine after every fold that the judge prefers and that spares short words, the mildest first."""
    allowed = judge.early_error(machine) + GOOD_ENOUGH
    while 1 < machine.n_states <= MOST_STATES:
        smaller = judge.best_of(_folds(machine), machine).minimize()
        if judge.early_error(smaller) > allowed or not judge.prefers(smaller, machine):
            break
        machine = smaller
    return machine
