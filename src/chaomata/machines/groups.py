"""Word problems of groups: the state and the output are the product of the symbols so far.

The symbols are two generators, or with `every_element` the whole group. Products read left to right.
"""

import math
from collections.abc import Sequence

import numpy as np

from chaomata.machines import checks
from chaomata.machines.build import explore
from chaomata.machines.machine import Machine

Permutation = tuple[int, ...]


def cyclic(n: int, every_element: bool = False) -> Machine:
    """Addition modulo n."""
    addends = n if every_element else 2
    checks.size(n, addends)
    return Machine.from_table(np.add.outer(np.arange(n), np.arange(addends)) % n)


def dihedral(n: int, every_element: bool = False) -> Machine:
    """The 2n symmetries of an n-gon: `rK` is r^K and `rKs` is r^K s, where s r = r^-1 s."""
    checks.size(2 * n, 2 * n if every_element else 2)
    flip, turn = np.divmod(np.arange(2 * n), n)
    names = [f"r{k}{suffix}" for suffix in ("", "s") for k in range(n)]
    factors = np.arange(2 * n) if every_element else np.array([1, n])
    turns = (turn[:, None] + (1 - 2 * flip[:, None]) * turn[factors]) % n
    table = turns + n * (flip[:, None] ^ flip[factors])
    return Machine.from_table(table, states=names, symbols=names if every_element else "rs")


def symmetric(n: int, every_element: bool = False) -> Machine:
    """All permutations of n items; `a` swaps the first two and `b` cycles all."""
    _check_order(n, 1, every_element)
    return _permutation_group([_cycle(n, 0, 2), _cycle(n, 0, n)], every_element)


def alternating(n: int, every_element: bool = False) -> Machine:
    """The even permutations; `a` cycles the first three, and `b` all (odd n) or all but the first."""
    _check_order(n, 2, every_element)
    return _permutation_group([_cycle(n, 0, 3), _cycle(n, 1 - n % 2, n)], every_element)


def _check_order(n: int, index: int, every_element: bool) -> None:
    order = math.factorial(min(n, 20)) // index  # 20! is past any limit, and cheap.
    checks.size(order, order if every_element else 2)


def _cycle(n: int, first: int, stop: int) -> Permutation:
    """The permutation of range(n) that takes first → first + 1 → ... → stop - 1 → first."""
    return (*range(first), *range(first + 1, stop), first, *range(stop, n))


def _product(first: Permutation, second: Permutation) -> Permutation:
    return tuple([second[image] for image in first])


def _permutation_group(generators: Sequence[Permutation], every_element: bool) -> Machine:
    """Elements are named by their images: `120` takes 0 to 1, 1 to 2 and 2 to 0."""
    identity = tuple(range(len(generators[0])))
    elements, table = explore(_product, identity, generators)
    if every_element:
        elements, table = explore(_product, identity, sorted(elements))
    names = ["".join(map(str, element)) for element in elements]
    return Machine.from_table(table, states=names, symbols=names if every_element else "ab")
