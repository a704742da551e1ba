"""What training towards a proof adds to a step's gradient. It is read from the graph, for any cell.

The penalty is the mean over a layer's units of max(0, 3 − |x|) for each tanh(x), and of max(0, 6 − |x|) for
each sigmoid(x), which is the same curve at half the scale. A gate that multiplies the state on its way to
the next one has max(0, 6 + x) instead: one that stays open leaks, and no leak lasts for every length.
Each relu(x) has max(0, x − 3), which keeps the state bounded.
"""

import math
from collections.abc import Sequence

from chaomata.graph.terms import Term, elementwise

MARGIN = 3.0
STEEPEST = {"tanh": 1.0, "sigmoid": 0.25}


def _keeping_gates(terms: Sequence[Term]) -> set[Term]:
    carried, factors = {term for term in terms if term.op == "state"}, set[Term]()
    for term in terms:
        if term.op in ("add", "subtract", "multiply", "view") and not carried.isdisjoint(term.args):
            carried.add(term)
            factors.update(term.args if term.op == "multiply" else ())
    return {term for term in factors if term.op == "sigmoid"}


def penalty_slopes(terms: Sequence[Term], weight: Term) -> list[tuple[Term, Term]]:
    """The argument of each tanh and sigmoid among a step's `terms`, with `weight` × the penalty's slope."""
    slopes, edge, keeping = [], math.tanh(MARGIN), _keeping_gates(terms)
    for term in terms:
        if term.op in STEEPEST and not term.is_static:
            y, push = term if term.op == "tanh" else 2 * term - 1, weight / term.size
            if term in keeping:
                slope = elementwise("select", y, -edge, push, 0)
            else:
                slope = elementwise("select", abs(y), edge, 0, elementwise("select", y, 0, -push, push))
            slopes.append((term.args[0], slope))
        elif term.op == "relu" and not term.is_static:
            slopes.append((term.args[0], elementwise("select", term, MARGIN, weight / term.size, 0)))
    return slopes


def leaks(terms: Sequence[Term], share: Term) -> dict[Term, Term]:
    """What each tanh and sigmoid adds to its slope, so that an error still passes it once it is saturated."""
    return {term: share * STEEPEST[term.op] for term in terms if term.op in STEEPEST and not term.is_static}
