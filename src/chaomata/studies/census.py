"""Every strongly connected machine of a size, up to renaming its states and its actions."""

import re
from collections.abc import Iterator
from itertools import permutations, product
from string import ascii_lowercase

import numpy as np

from chaomata import limits
from chaomata.errors import LimitError, SettingError
from chaomata.machines.machine import Machine

PREFIX = "census:"

Actions = tuple[tuple[int, ...], ...]
"""`actions[a][s]` is the state that action a leads to from state s."""


def _strongly_connected(actions: Actions) -> bool:
    states = len(actions[0])
    reaches = np.eye(states, dtype=np.int64)
    reaches[np.arange(states), actions] = 1
    return bool(np.linalg.matrix_power(reaches, states).all())


def _renamings(actions: Actions) -> Iterator[Actions]:
    for order in permutations(range(len(actions[0]))):
        yield from permutations(tuple(order.index(action[old]) for old in order) for action in actions)


def _machine(actions: Actions) -> Machine:
    symbols = ascii_lowercase[: len(actions)]
    parts = (symbol + "".join(map(str, action)) for symbol, action in zip(symbols, actions, strict=True))
    return Machine.from_table(np.transpose(actions), symbols=symbols, name=PREFIX + "-".join(parts))


def census(states: int = 3, symbols: int = 2) -> list[Machine]:
    """One machine for each class. The output is the state, and the start state is 0.

    The start state is no part of a class: in a strongly connected machine, another start is the same task
    after a fixed prefix. A class is represented by the naming with the lexicographically smallest
    (next state − state − 1) mod `states`, which makes `cerny:3` and `ring:3` their own representatives.
    """
    if states < 2 or symbols < 1:
        raise SettingError("A census needs at least 2 states and 1 action.")
    if states * symbols > 64 or states ** (states * symbols) > limits.CENSUS_TABLES:
        raise LimitError(
            f"{PREFIX}{states},{symbols} would search more than the limit of {limits.CENSUS_TABLES:,} tables."
        )
    maps = [
        tuple((state + 1 + shift) % states for state, shift in enumerate(shifts))
        for shifts in product(range(states), repeat=states)
    ]
    seen: set[Actions] = set()
    found = []
    for actions in product(maps, repeat=symbols):
        if actions not in seen:
            seen.update(_renamings(actions))
            if _strongly_connected(actions):
                found.append(_machine(actions))
    return found


def census_machines(name: str) -> list[Machine]:
    """The family that `census:STATES,ACTIONS` stands for, or the one machine of `census:a120-b112`."""
    text = name.removeprefix(PREFIX)
    if size := re.fullmatch(r"([0-9]{1,9}), *([0-9]{1,9})", text):
        return census(int(size[1]), int(size[2]))
    if re.fullmatch(r"[a-z][0-9]+(-[a-z][0-9]+){0,25}", text):
        actions = tuple(tuple(map(int, part[1:])) for part in text.split("-"))
        square = all(max(action) < len(action) == len(actions[0]) for action in actions)
        if square and (machine := _machine(actions)).name == name:
            return [machine]
    raise SettingError(
        f"{name!r} should be a family such as census:3,2, or a member such as census:a120-b112."
    )
