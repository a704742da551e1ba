"""Boolean guards, as LTLf2DFA writes them, over an alphabet with a symbol for each assignment."""

import re
from collections.abc import Collection
from itertools import product

import numpy as np

from chaomata.label_text import natural_order
from chaomata.machines import checks

_ATOM = r"[^\W\d]\w*"
_NOT, _AND, _OR = "[!~¬]", "&&?|∧", r"\|\|?|∨"
_OPERAND = rf"(?:\s*(?:{_NOT}|\())*+\s*(?:{_ATOM}|[01⊤⊥])(?:\s*\))*+\s*"
_GUARD = re.compile(rf"{_OPERAND}(?:(?:{_AND}|{_OR}){_OPERAND})*+")
_CONSTANTS = {"true": True, "1": True, "⊤": True, "false": False, "0": False, "⊥": False}


def recognises(labels: Collection[str]) -> bool:
    """Whether all labels are formulas, and more than lists such as "a | b" or names like "!ack"."""
    if not all(_GUARD.fullmatch(label) and _is_balanced(label) for label in labels):
        return False
    text = "\n".join(labels)
    negated = set(re.findall(rf"{_NOT}\s*({_ATOM})", text))
    asserted = set(re.findall(_ATOM, re.sub(rf"{_NOT}\s*{_ATOM}", "", text)))
    joined = re.search(_AND, text) and re.search(rf"{_NOT}|(?i:\btrue\b)", text)
    return bool(negated & asserted or joined or re.search(rf"{_NOT}\([^()]*(?:{_OR})", text))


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
