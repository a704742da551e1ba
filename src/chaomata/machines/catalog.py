"""Machines by name: `family` or `family:ARGUMENT,...`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from chaomata.errors import LimitError, SettingError
from chaomata.machines import families, groups
from chaomata.machines.machine import Machine


@dataclass(frozen=True)
class Family:
    """An entry of the catalog. `least` gives each argument's name and smallest value."""

    build: Callable[..., Machine]
    description: str
    least: dict[str, int] = field(default_factory=dict)
    example_arguments: str = ""
    is_group: bool = False

    @property
    def name(self) -> str:
        return self.build.__name__

    @property
    def usage(self) -> str:
        return f"{self.name}:{','.join(self.least)}{'[,all]' * self.is_group}".rstrip(":")

    @property
    def example(self) -> str:
        return f"{self.name}:{self.example_arguments}".rstrip(":")


CATALOG = {
    family.name: family
    for family in [
        Family(families.cerny, "Černý machine: a turns a ring of N states, b moves 0 to 1", {"N": 2}, "3"),
        Family(families.ring, "a steps forward and b steps back on a ring of N states", {"N": 2}, "3"),
        Family(families.clock, "Counts steps modulo N; its one symbol carries no information", {"N": 1}, "4"),
        Family(families.parity_check, "The number of 1s modulo 2"),
        Family(families.even_pairs, "The number of 01s and 10s modulo 2"),
        Family(families.cycle_navigation, "The position on a cycle of 5 after moves of -1, 0 and 1"),
        Family(families.modular_arithmetic, "The value modulo 5 of an expression in 0-4, +, - and *"),
        Family(families.tomita, "Tomita's grammars 1 to 7", {"N": 1}, "4"),
        Family(families.flip_flop, "A memory of N bits, each set or reset by its own symbols", {"N": 1}, "3"),
        Family(families.dyck, "Balanced brackets of K kinds, up to a depth", {"K": 1, "DEPTH": 1}, "2,3"),
        Family(
            families.random,
            "Random transitions; every state is reachable and is its own output",
            {"STATES": 1, "SYMBOLS": 1, "SEED": 0},
            "8,2,0",
        ),
        Family(groups.cyclic, "Addition modulo N", {"N": 2}, "5", is_group=True),
        Family(groups.dihedral, "Products of the 2N symmetries of an N-gon", {"N": 2}, "4", is_group=True),
        Family(groups.symmetric, "Products of permutations of N items", {"N": 2}, "3", is_group=True),
        Family(groups.alternating, "Products of even permutations of N items", {"N": 3}, "5", is_group=True),
    ]
}


def from_catalog(text: str) -> Machine:
    """The machine that a catalog name stands for."""
    name, colon, rest = text.partition(":")
    family = CATALOG[name]
    arguments = [argument.strip() for argument in rest.split(",")] if colon else []
    options = {}
    if family.is_group and arguments[-1:] == ["all"]:
        arguments, options = arguments[:-1], {"every_element": True}
    if len(arguments) != len(family.least):
        example = f", such as {family.example}" if family.least else ", with no arguments"
        raise SettingError(f"{text!r} should have the form {family.usage}{example}.")
    for argument, (parameter, least) in zip(arguments, family.least.items(), strict=True):
        if re.fullmatch(r"[0-9]{41,}", argument):
            raise LimitError(f"{family.usage}: {parameter} has more digits than the limit of 40.")
        if not re.fullmatch(r"[0-9]+", argument) or int(argument) < least:
            raise SettingError(
                f"In {text!r}, {parameter} is {argument!r}; it must be a whole number of at least {least}."
            )
    try:
        return replace(family.build(*map(int, arguments), **options), name=text)
    except LimitError as error:
        raise LimitError(f"{text} is too large. {error}") from None
