"""One box for each transition, grown by interval arithmetic until a step leaves them all in place."""

from functools import partial

import numpy as np

from chaomata import limits
from chaomata.verification.certificate import Certificate
from chaomata.verification.prove.forms import Form
from chaomata.verification.prove.interpreter import Interpreter
from chaomata.verification.prove.system import System

ROUNDS = 200  # after every box has been reached
MOST_ITEMS = 2**24  # in all boxes together
SLACK = 0.02  # of a box's width, added whenever it grows, so that the growth ends


def transition_boxes(system: System) -> tuple[Certificate | None, str]:
    """A certificate or None, and a sentence on what happened."""
    defined = system.next_state >= 0
    count = int(defined.sum())
    if count >= limits.PROOF_REGIONS or count * system.widest > MOST_ITEMS:
        return None, f"The machine has too many transitions ({count:,}) to give each a box."
    box_of = np.where(defined, np.cumsum(defined).reshape(defined.shape), -1)
    states = np.append(system.start, system.next_state[defined])
    low, high = (np.full((count + 1, system.items), bound) for bound in (np.inf, -np.inf))
    low[0], high[0] = system.start_box
    reached, grown, rounds = np.arange(count + 1) == 0, np.array([0]), 0
    while len(grown):
        # A step depends on a box only through its state, so the boxes of a state are joined.
        chosen = np.flatnonzero(reached & np.isin(states, states[grown]))
        chosen = chosen[np.argsort(states[chosen], kind="stable")]
        sources, firsts = np.unique(states[chosen], return_index=True)
        rows, symbols = np.nonzero(defined[sources])
        if not len(rows):
            break
        boxes = system.boxes(low[chosen], high[chosen])
        parts = system.step(Interpreter(), boxes, partial(Form.hulls, firsts=firsts, rows=rows), symbols)
        least, most = system.hull(parts)
        targets, shown = box_of[sources[rows], symbols], parts[system.wiring.read]
        if not system.box_is_right(shown.low, shown.high, system.label[sources[rows], symbols]).all():
            return None, "With one box for each transition, the boxes grew until an output was in doubt."
        rounds += reached[targets].all()
        if rounds > ROUNDS:
            return None, f"With one box for each transition, the boxes still grew after {ROUNDS} rounds."
        below, above, slack = least < low[targets], most > high[targets], SLACK * (most - least)
        low[targets] = np.where(below, least - slack, low[targets])
        high[targets] = np.where(above, most + slack, high[targets])
        reached[targets], grown = True, targets[(below | above).any(axis=1)]
    number = np.append(np.cumsum(reached) - 1, -1)
    successors = number[box_of[states[reached]]]
    sentence = "One box for each transition was closed under every symbol, by interval arithmetic."
    return system.certificate(low[reached], high[reached], states[reached], successors), sentence
