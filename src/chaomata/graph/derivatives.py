"""Derivatives of terms, as more terms.

An elementwise operation's Jacobian is diagonal, so one rule serves both directions. `view` and `place` are
each other's transposes, as are `linear` and `back` (W [m, k], e [..., m] → e W).
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce
from operator import add

import numpy as np

from chaomata.graph.access import Access, Shape
from chaomata.graph.terms import Term, as_term, elementwise, linear, ordered, pieces_of, place, view


def _select(*args: Term | float) -> Term:
    return elementwise("select", *args)


def _larger(one: Term, other: Term) -> Term:
    """A tie shares the slope, as in PyTorch."""
    return _select(one, other, 1, _select(other, one, 0, 0.5))


# For each argument: from a change d, the result y and the arguments, d times the slope. None is a slope of 0.
RULES: dict[str, Sequence[Callable[..., Term] | None]] = {
    "add": [lambda d, *_: d] * 2,
    "subtract": [lambda d, *_: d, lambda d, *_: -d],
    "multiply": [lambda d, y, a, b: d * b, lambda d, y, a, b: d * a],
    "divide": [lambda d, y, a, b: d / b, lambda d, y, a, b: -(d / b) * y],
    "maximum": [lambda d, y, a, b: d * _larger(a, b), lambda d, y, a, b: d * _larger(b, a)],
    "select": [
        None,
        None,
        lambda d, y, a, b, *_: _select(a, b, d, 0),
        lambda d, y, a, b, *_: _select(a, b, 0, d),
    ],
    "tanh": [lambda d, y, x: d * (1 - y * y)],
    "sigmoid": [lambda d, y, x: d * (y * (1 - y))],
    "relu": [lambda d, y, x: _select(y, 0, d, 0)],
    "exp": [lambda d, y, x: d * y],
    "log": [lambda d, y, x: d / x],
    "softplus": [lambda d, y, x: d * elementwise("sigmoid", x)],
    "sqrt": [lambda d, y, x: d / (2 * y)],
    "abs": [lambda d, y, x: d * _select(x, 0, 1, _select(0, x, -1, 0))],
    "sin": [lambda d, y, x: d * elementwise("cos", x)],
    "cos": [lambda d, y, x: d * -elementwise("sin", x)],
}


def tangents(
    roots: Collection[Term], seeds: Mapping[Term, Term], product: Callable[[Term, Term], Term] = linear
) -> dict[Term, Term]:
    """The change of each term that has one, given those of the leaves in `seeds`. Weights stay fixed."""
    found = dict(seeds)
    for term in ordered(roots):
        moved = [index for index, arg in enumerate(term.args) if arg in found]
        if not moved:
            continue
        if term.op == "view":
            found[term] = view(found[term.args[0]], term.shape, term.data)
        elif term.op == "place":
            found[term] = place(term.shape, [(found[term.args[index]], term.data[index]) for index in moved])
        elif term.op == "linear":
            found[term] = product(term.args[0], found[term.args[1]])
        else:
            rules = [(RULES[term.op][index], found[term.args[index]]) for index in moved]
            if parts := [rule(change, term, *term.args) for rule, change in rules if rule]:
                found[term] = reduce(add, parts)
    return found


def slopes(roots: Collection[Term], state: Collection[Term]) -> dict[Term, Term]:
    """The change of each term when the state and every product that it moves change by between 1 and 2.

    A number of the next state for which this is 0 has forgotten the past, so the count of the others bounds
    the rank of the Jacobian. It costs no product.
    """
    random = np.random.default_rng(0)

    def nudge(shape: Shape) -> Term:
        return as_term(random.uniform(1, 2, shape))

    seeds = {term: nudge(term.shape) for term in state}
    return tangents(roots, seeds, lambda matrix, operand: nudge(linear(matrix, operand).shape))


def _total(shape: Shape, parts: Sequence[Term]) -> Term:
    """Errors that are placed in one array stay one `place`, so that each piece is written once."""
    if len(parts) == 1:
        return parts[0]
    pieces: dict[tuple[Shape, Access], list[Term]] = defaultdict(list)
    for part in parts:
        for term, access in pieces_of(part):
            pieces[term.shape, access].append(term)
    return place(shape, [(reduce(add, terms), access) for (_, access), terms in pieces.items()])


def errors(seeds: Sequence[tuple[Term, Term]], wanted: Collection[Term]) -> dict[Term, Term]:
    """The loss's gradient at each of `wanted` that has one, given its gradient at some results.

    The search ends at static terms that are wanted. For a matrix's gradient, ask for its products'.
    """
    ends = {term for term in wanted if term.is_static}
    terms, active = ordered([term for term, _ in seeds], ends), set(wanted)
    for term in terms:
        if not active.isdisjoint(term.args):
            active.add(term)
    parts: dict[Term, list[Term]] = defaultdict(list)
    for term, error in seeds:
        parts[term].append(error)
    found = {}
    for term in reversed(terms):
        if term not in active or term not in parts:
            continue
        found[term] = error = _total(term.shape, parts[term])
        for index, arg in enumerate(() if term in ends else term.args):
            if arg not in active or (term.op == "linear" and not index):
                continue
            if term.op == "view":
                parts[arg].append(place(arg.shape, [(error, term.data)]))
            elif term.op == "place":
                parts[arg].append(view(error, arg.shape, term.data[index]))
            elif term.op == "linear":
                parts[arg].append(Term("back", arg.shape, (term.args[0], error)))
            elif rule := RULES[term.op][index]:
                parts[arg].append(rule(error, term, *term.args))
    return {term: found[term] for term in wanted if term in found}
