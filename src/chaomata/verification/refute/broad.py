"""The searches that do not look at the hidden state: every short word, and random ones."""

import itertools
from collections.abc import Iterator

import numpy as np

from chaomata.arrays import Integers
from chaomata.backends.cpu.inference import ROWS
from chaomata.tasks.trials import trial_source, word_blocks
from chaomata.verification.refute.joint import Joint, Points, join
from chaomata.verification.refute.words import random_walks
from chaomata.verification.work import WORD_WORK

LENGTHS = (32, 256, 2_048)
BALANCED_TRANSITIONS = 5_000  # Past this, the tables for balanced words would cost more than the search.


def _children(joint: Joint, points: Points) -> Points:
    sources, symbols = np.nonzero(joint.next_state[points.state] >= 0)
    return joint.advance(points.take(sources), symbols[None])


def short_words(joint: Joint, work: float) -> tuple[int, Points]:
    """Try every defined word up to some length, then the transitions that those miss.

    Returns that length, and the end of a shortest word to each state that was reached.
    """
    half, end = joint.work + work / 2, joint.work + work
    level, depth, whole = joint.start(), 0, True
    seen, firsts = np.zeros(len(joint.next_state), bool), []
    for length in itertools.count(1):
        if not level.size:
            break
        states, first = np.unique(level.state, return_index=True)
        firsts.append(level.take(first[~seen[states]]))
        seen[states] = True
        if joint.network.longest(length) < length:
            break
        if depth and not (whole and joint.work + level.size * joint.n_symbols * WORD_WORK < half):
            level, whole = firsts[-1], False
            if joint.work + level.size * joint.n_symbols * WORD_WORK > end:
                break
        level = _children(joint, level)
        depth += whole and level.size > 0
    return depth, join(firsts)


def random_words(joint: Joint, starts: Points, work: float, random: np.random.Generator) -> None:
    """Try words of several lengths: some with equally likely outputs, and walks from every state."""
    share = work / (2 * len(LENGTHS))
    for length in LENGTHS:
        if (count := ROWS * int(share / (ROWS * (length + WORD_WORK)))) <= 0:
            continue
        points = starts.take(random.integers(starts.size, size=count))
        joint.advance(points, random_walks(joint, points.state, length, random))
        for words in balanced_words(joint, count, length, random):
            joint.advance(joint.start(words.shape[1]), words)


def balanced_words(joint: Joint, count: int, length: int, random: np.random.Generator) -> Iterator[Integers]:
    """Blocks of words from the start whose outputs are equally likely; none for a large machine."""
    if joint.next_state.size <= BALANCED_TRANSITIONS:
        longest = trial_source(joint.machine, "balanced", length).longest
        seed = int(random.integers(2**32))
        for words in word_blocks(joint.machine, count, longest, seed, purpose="refute"):
            yield words.symbols
