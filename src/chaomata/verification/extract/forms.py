"""Give an extracted Mealy machine its plainest form, and an output for the empty word."""

from dataclasses import replace

import numpy as np

from chaomata.machines.machine import DFA_OUTPUTS, Machine


def plainest(mealy: Machine, own_answer: str | None) -> Machine:
    """A DFA for reject and accept; otherwise a Moore machine, if it needs no more states and no guess.

    Training on a machine never shows the empty word, so the network's `own_answer` to it is a last resort. If
    words lead back to the start, the empty word gets their output, and then costs no state.
    """
    returning = sorted({mealy.outputs[label] for label in mealy.emissions[mealy.transitions == mealy.start]})
    own_answer = mealy.outputs[0] if own_answer is None else own_answer
    empty = own_answer if own_answer in returning or not returning else returning[0]
    is_dfa = set(mealy.outputs) == set(DFA_OUTPUTS)
    outputs = DFA_OUTPUTS if is_dfa else mealy.outputs
    # A Moore state is a Mealy state with the output that was given on the way in.
    arrivals = [
        [(target, mealy.outputs[label]) for target, label in zip(*row, strict=True)]
        for row in zip(mealy.transitions.tolist(), mealy.emissions.tolist(), strict=True)
    ]
    pairs = dict.fromkeys([(mealy.start, empty), *(pair for row in arrivals for pair in row)])
    if not is_dfa and (len(pairs) > mealy.n_states or not returning):
        return replace(mealy, states=_names(mealy.n_states), name="extracted")
    number = {pair: index for index, pair in enumerate(pairs)}
    return Machine(
        "dfa" if is_dfa else "moore",
        _names(len(pairs)),
        mealy.symbols,
        outputs,
        np.array([[number[pair] for pair in arrivals[state]] for state, _ in pairs]),
        np.array([outputs.index(output) for _, output in pairs]),
        name="extracted",
    )


def _names(count: int) -> tuple[str, ...]:
    return tuple(f"q{state}" for state in range(count))
