"""Families of words to try. All are [step, word] arrays of symbol indices, padded with −1."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice, product

import numpy as np

from chaomata.arrays import Integers
from chaomata.machines.machine import Machine
from chaomata.verification.refute.joint import Joint

SUFFIXES = 16
SUFFIX_TRANSITIONS = 5_000  # Past this, finding distinguishing words would cost more than the search.


def padded(words: Sequence[Sequence[int] | Integers]) -> Integers:
    block = np.full((max(map(len, words), default=0), len(words)), -1, np.int32)
    for column, word in enumerate(words):
        block[: len(word), column] = word
    return block


def repeated(loops: Sequence[Sequence[int]], length: int) -> Integers:
    return padded([np.resize(loop, length) for loop in loops])


def short_loops(n_symbols: int, most: int) -> list[tuple[int, ...]]:
    """The first `most` words, by length, that are not a shorter word repeated."""

    def primitive() -> Iterator[tuple[int, ...]]:
        for length in count(1) if n_symbols > 1 else [1]:
            for word in product(range(n_symbols), repeat=length):
                if not any(word == word[shift:] + word[:shift] for shift in range(1, length // 2 + 1)):
                    yield word

    return list(islice(primitive(), most))


def random_walks(joint: Joint, states: Integers, length: int, random: np.random.Generator) -> Integers:
    """A word from each state. Half keep out of sinks, and half favour a few symbols."""
    size = len(states)
    menus = random.integers(joint.n_symbols, size=(size, 8), dtype=np.int32)
    words = random.integers(joint.n_symbols, size=(length, size), dtype=np.int32)
    favoured = menus[np.arange(size), random.integers(8, size=words.shape, dtype=np.uint8)]
    words = np.where(random.random(size) < 0.5, favoured, words)
    return np.where(random.random(size) < 0.5, joint.walk(states, words, live=True)[0], words)


def distinguishing_suffixes(joint: Joint) -> Integers:
    """Words whose labels tell the machine's states apart, and so expose a network that lost its state."""
    table = joint.machine.table
    words: list[list[int]] = []
    if table.next_state.size <= SUFFIX_TRANSITIONS:
        names = tuple(map(str, range(len(table.next_state))))
        mealy = Machine(
            "mealy", names, joint.machine.symbols, joint.machine.outputs, *table[:2], start=table.start
        ).minimize(complete=False)
        states = np.array(mealy.states, np.int32)
        labels = table.label[states].T
        while len(words) < SUFFIXES:
            _, first, group = np.unique(labels, axis=1, return_index=True, return_inverse=True)
            if not len(alike := np.flatnonzero(first[group] != np.arange(len(states)))):
                break
            one, other = (replace(mealy, start=state) for state in (alike[0], first[group[alike[0]]]))
            words.append(mealy.encode(one.distinguishing_word(other) or ()))
            block = np.repeat(padded(words[-1:]), len(states), axis=1)
            labels = np.concatenate([labels, joint.walk(states, block)[1]])
    return padded([*([symbol] for symbol in range(min(joint.n_symbols, 4 * SUFFIXES))), *words])
