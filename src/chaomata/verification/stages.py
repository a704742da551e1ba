"""Which terms of a step are worth enclosing early: once for all steps, or once for all symbols."""

from typing import NamedTuple

from chaomata.graph.structure import OUTPUT, Wiring
from chaomata.graph.terms import Term, ordered


class Stages(NamedTuple):
    """Each list holds only the terms that a later stage reads."""

    fixed: list[Term]
    """Those of the weights alone."""
    early: list[Term]
    """Those of the state that do not depend on the symbol."""
    parts: dict[str, slice]
    """Where each part lies among the state's items."""


def stages_of(wiring: Wiring) -> Stages:
    roots = [*wiring.next.values(), wiring.scores]
    fixed: dict[Term, None] = {}
    early: dict[Term, None] = {}
    late = {wiring.input}
    for term in ordered(roots):
        fixed |= {arg: None for arg in term.args if arg.is_static and not term.is_static}
        if late.intersection(term.args):
            late.add(term)
            early |= {arg: None for arg in term.args if not arg.is_static and arg not in late}
    fixed |= {term: None for term in roots if term.is_static}
    early |= {term: None for term in wiring.next.values() if not term.is_static and term not in late}
    parts = {name: part for name, part in wiring.parts.items() if name != OUTPUT}
    return Stages(list(fixed), list(early), parts)
