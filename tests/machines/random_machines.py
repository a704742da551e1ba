"""Random machines for property tests, and their counterparts in AALpy."""

import itertools

import numpy as np
from aalpy import Dfa, MealyMachine, MooreMachine
from hypothesis import strategies as st

from chaomata import ChaomataError, Machine

KINDS = ("dfa", "moore", "mealy")


@st.composite
def machines(draw, kinds=KINDS, most_states=7, partial=True, symbols="ab"):
    kind = draw(st.sampled_from(kinds))
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_states = generator.integers(1, most_states + 1)
    low = -1 if partial and draw(st.booleans()) else 0
    table = generator.integers(low, n_states, size=(n_states, len(symbols)))
    table[0, 0] = max(table[0, 0], 0)
    labels = (generator.random(table.shape if kind == "mealy" else n_states) < 0.3).astype(int)
    if kind == "dfa":
        return Machine.from_table(table, accepting=np.flatnonzero(labels), symbols=symbols)
    return Machine.from_table(table, labels, symbols=symbols)


def words(symbols, longest, shortest=0):
    for length in range(shortest, longest + 1):
        yield from itertools.product(symbols, repeat=length)


def answer(machine, word):
    try:
        return machine.output(word)
    except ChaomataError:
        return "(undefined)"


def to_aalpy(machine):
    """AALpy starts in the first state of the dict."""
    setup = {}
    for state in np.roll(np.arange(machine.n_states), -machine.start):
        row = dict(zip(machine.symbols, [f"s{target}" for target in machine.transitions[state]], strict=True))
        emitted = machine.emissions[state]
        if machine.kind == "mealy":
            setup[f"s{state}"] = {a: (machine.outputs[o], row[a]) for a, o in zip(row, emitted, strict=True)}
        else:
            setup[f"s{state}"] = (bool(emitted) if machine.kind == "dfa" else machine.outputs[emitted], row)
    return {"dfa": Dfa, "moore": MooreMachine, "mealy": MealyMachine}[machine.kind].from_state_setup(setup)
