"""Minimisation by Hopcroft's partition refinement, in O(symbols × states × log states)."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from chaomata.machines.automaton import AnyAutomaton, Automaton


def minimize(machine: AnyAutomaton, complete: bool = True) -> AnyAutomaton:
    """Drop unreachable states and merge those that behave alike; each keeps its first member's name."""
    machine = _keep(machine, reachable(machine))
    if complete or machine.is_complete:
        return _merge(machine.complete())
    if machine.kind != "dfa":
        return _merge(machine)
    # In a DFA a missing transition and a state that never accepts mean the same, so they must merge first.
    machine = _merge(machine.complete())
    dead = is_sink(machine.transitions) & (machine.emissions == 0)
    dead[machine.start] = False
    return _keep(machine, np.flatnonzero(~dead))


def reachable(machine: Automaton) -> NDArray[np.intp]:
    """The sorted indices of the states that some word reaches."""
    rows = machine.transitions.tolist()
    seen, waiting = {-1, machine.start}, [machine.start]
    while waiting:
        for target in rows[waiting.pop()]:
            if target not in seen:
                seen.add(target)
                waiting.append(target)
    return np.array(sorted(seen)[1:])


def is_sink(transitions: NDArray[np.int32]) -> NDArray[np.bool_]:
    """For each state, whether every symbol leaves it in place."""
    return np.asarray((transitions == np.arange(len(transitions))[:, None]).all(axis=1))


def _keep(
    machine: AnyAutomaton, kept: NDArray[np.intp], stand_in: NDArray[np.intp] | None = None
) -> AnyAutomaton:
    """The machine on the `kept` states. Transitions to others go to their `stand_in`, or are dropped."""
    if len(kept) == machine.n_states:
        return machine
    number = np.full(machine.n_states + 1, -1, np.int32)  # The extra entry maps -1 to itself.
    number[kept] = np.arange(len(kept))
    if stand_in is not None:
        number[:-1] = number[stand_in]
    return replace(
        machine,
        states=tuple(machine.states[state] for state in kept),
        transitions=number[machine.transitions[kept]],
        emissions=machine.emissions[kept],
        start=int(number[machine.start]),
    )


def _merge(machine: AnyAutomaton) -> AnyAutomaton:
    # States that differ in what they leave undefined start apart, so refinement needs no sink.
    signatures = np.column_stack([machine.emissions, machine.transitions < 0])
    numbers: dict[bytes, int] = {}
    blocks = [numbers.setdefault(row.tobytes(), len(numbers)) for row in signatures]
    _refine(machine.transitions, blocks)
    _, first, block = np.unique(blocks, return_index=True, return_inverse=True)
    return _keep(machine, np.sort(first), first[block])


def _refine(transitions: NDArray[np.int32], block_of: list[int]) -> None:
    """Split blocks, in place, until each symbol takes all the states of a block into one block."""
    n_states, n_symbols = transitions.shape
    members: list[set[int]] = [set() for _ in range(max(block_of) + 1)]
    for state, block in enumerate(block_of):
        members[block].add(state)

    order = np.argsort(transitions, axis=None, kind="stable")
    bounds = np.searchsorted(transitions.ravel()[order], np.arange(n_states + 1)).tolist()
    sources, symbols = (part.tolist() for part in np.divmod(order, n_symbols))

    waiting = list(range(len(members)))
    while waiting and len(members) < n_states:
        entering = defaultdict(list)
        for state in members[waiting.pop()]:
            for arrow in range(bounds[state], bounds[state + 1]):
                entering[symbols[arrow]].append(sources[arrow])
        for states in entering.values():
            touched = defaultdict(list)
            for state in states:
                touched[block_of[state]].append(state)
            for block, inside in touched.items():
                if len(inside) == len(members[block]):
                    continue
                # The smaller half gets the new number and is queued: that is what makes it n log n.
                smaller = set(inside)
                members[block] -= smaller
                if len(smaller) > len(members[block]):
                    smaller, members[block] = set(members[block]), smaller
                for state in smaller:
                    block_of[state] = len(members)
                waiting.append(len(members))
                members.append(smaller)
