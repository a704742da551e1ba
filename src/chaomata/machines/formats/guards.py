"""Boolean guards, as LTLf2DFA writes them, over an alphabet with a symbol for each assignment."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import product

import numpy as np

from chaomata.label_text import natural_order
from chaomata.machines import checks

_ATOM = r"[^\W\d]\w*"
_NOT, _AND, _OR = "[!~¬]", "&&?|∧", r"\|\|?|∨"
_OPERAND = rf"(?:\s*(?:{_NOT}|\())*+\s*(?:{_ATOM}|[01⊤⊥])(?:\s*\))*+\s*"
_GUARD = re.compile(rf"{_OPERAND}(?:(?:{_AND}|{_OR}){_OPERAND})*+")
_CONSTANTS = {"true": True, "1": True, "⊤": True, "false": False, "0": False, "⊥": False}


def recognises(labels: Collection[str], uses: Iterable[tuple[str, str]], learned: bool = False) -> bool:
    """Whether all labels are formulas, and more than lists such as "a | b" or names like "!ack".

    `uses` are the pairs of a state and a label. A `learned` machine keeps its own names for assignments.
    """
    text = "\n".join(labels)
    negation, truth = re.search(_NOT, text), re.search(r"(?i)\btrue\b", text)
    if not (negation or truth) or not all(_GUARD.fullmatch(one) and _is_balanced(one) for one in labels):
        return False
    same_atoms = len({frozenset(re.findall(_ATOM, label)) for label in labels}) == 1
    if learned and same_atoms and not re.search(rf"{_OR}|{_NOT}\s*\(", text):
        return False
    joined = set(re.findall(_ATOM, " ".join(label for label in labels if re.search(_AND, label))))
    if (
        not joined.isdisjoint(re.findall(rf"{_NOT}\s*({_ATOM})", text))
        or re.search(rf"{_NOT}\s*\([^()]*(?:{_AND}|{_OR}|\()", text)
        or (truth and (joined or negation) and not re.search(r"(?im)^false$", text))
    ):
        return True
    # Messages such as "!req" and "req" are guards only if those of each state divide up the assignments.
    bare = {label: re.sub(r"[\s()]", "", re.sub(_NOT, "!", label)) for label in labels}
    of_states = defaultdict(set)
    for state, label in uses:
        of_states[state].add(bare[label])
    rest = [own for own in of_states.values() if own != {max(own), f"!{max(own)}"}]
    return len(rest) < len(of_states) and all(own in ({"1"}, {"⊤"}) for own in rest)


def expand(guards: Collection[str], n_states: int) -> tuple[list[str], dict[str, list[str]]]:
    """The symbols, such as "a&~b", and those that satisfy each guard."""
    words = re.findall(_ATOM, " ".join(guards))
    atoms = natural_order(word for word in words if word.lower() not in _CONSTANTS)
    checks.size(n_states + 1, count := 2 ** min(len(atoms), 62))
    symbols = ["&".join(signs) or "true" for signs in product(*((f"~{atom}", atom) for atom in atoms))]
    values = {atom: (np.arange(count) >> place) % 2 == 1 for place, atom in enumerate(reversed(atoms))}
    names = np.array(symbols, dtype=object)
    return symbols, {guard: names[_holds(guard, values, count)].tolist() for guard in guards}


def _is_balanced(label: str) -> bool:
    depth = 0
    return all((depth := depth + (mark == "(") - (mark == ")")) >= 0 for mark in label) and depth == 0


def _holds(guard: str, values: dict[str, np.ndarray], count: int) -> np.ndarray:
    """The guard's value under each assignment. It is `earlier | term`, and each bracket stacks another."""
    never, always = np.zeros(count, bool), np.ones(count, bool)
    earlier, term, negate = never, always, False
    outer = []
    for token in re.findall(rf"\w+|{_AND}|{_OR}|\S", guard):
        if token in "!~¬":
            negate = not negate
        elif token == "(":
            outer.append((earlier, term, negate))
            earlier, term, negate = never, always, False
        elif token in "||∨":
            earlier, term = earlier | term, always
        elif token not in "&&∧":
            if token == ")":
                value = earlier | term
                earlier, term, negate = outer.pop()
            else:
                value = values.get(token, always if _CONSTANTS.get(token.lower()) else never)
            term, negate = term & (value ^ negate), False
    return earlier | term
