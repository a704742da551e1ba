"""The search for a model of whole words, which cannot go on from a state: ever longer words, in batches.

Each length has the same work, so there are many short words and few long ones. The words of a batch have one
length, which lets them run in one call.
"""

import numpy as np

from chaomata import limits
from chaomata.arrays import Integers
from chaomata.backends.cpu.inference import ROWS
from chaomata.models.model import word_work
from chaomata.verification.refute.broad import balanced_words
from chaomata.verification.refute.joint import Joint
from chaomata.verification.refute.words import padded, random_walks, short_loops
from chaomata.verification.work import HELD_OUTPUTS, WORD_WORK

EVERY_LENGTH = 40  # up to this, where only a word's last answer is seen
GROWTH = 1.5
FEWEST_WORDS = 6
LONGEST_LOOP, LONGEST_END = 8, 6


def _lengths(joint: Joint, first: int, work: float) -> list[int]:
    """From `first` up to the length at which a share of `work` still buys a few words."""
    lengths = [first]
    while (length := int(lengths[-1] * GROWTH) + 1) <= limits.LENGTH:
        cost = FEWEST_WORDS * word_work(joint.network, length) + ROWS * length
        if cost > work / (len(lengths) + 1) or (length := joint.network.longest(length)) == lengths[-1]:
            break
        lengths.append(length)
    return lengths


def _repeats(
    joint: Joint, count: int, length: int, suffixes: Integers, random: np.random.Generator
) -> Integers:
    """A loop repeated: bare, the shortest first; then between random ends, with a distinguishing suffix."""
    listed = padded(short_loops(joint.n_symbols, max(joint.n_symbols, count // 8)))[:LONGEST_LOOP]
    loops = random.integers(joint.n_symbols, size=(LONGEST_LOOP, count), dtype=np.int32)
    sizes, known = random.integers(1, LONGEST_LOOP + 1, count), np.arange(count * 3 // 4 + 1)[:count]
    loops[: len(listed), known] = listed[:, known % listed.shape[1]]
    sizes[known] = (listed >= 0).sum(axis=0)[known % listed.shape[1]]
    steps, columns = np.arange(length)[:, None], np.arange(count)
    words = loops[steps % sizes, columns]
    # Some go on with another word's loop, as in aⁿ bᵐ.
    switched = (
        (columns % 3 == 2) & (columns >= listed.shape[1]) & (steps >= random.integers(length, size=count))
    )
    words = np.where(switched, words[:, random.permutation(count)], words)
    heads, tails = random.integers(min(LONGEST_END, length // 3) + 1, size=(2, count)) * (
        columns >= listed.shape[1]
    )
    ends = (steps < heads) | (steps >= length - tails)
    words[ends] = random.integers(joint.n_symbols, size=ends.sum())
    for column in columns[listed.shape[1] :: 4]:
        suffix = suffixes[:, random.integers(suffixes.shape[1])]
        if len(suffix := suffix[suffix >= 0]) < length:
            words[-len(suffix) :, column] = suffix
    return words


def _stretched(words: Integers, count: int, length: int, random: np.random.Generator) -> Integers:
    """Longer words, in each of which a short stretch of one of `words` repeats."""
    steps, added = np.arange(length)[:, None], length - len(words)
    sizes = random.integers(1, min(LONGEST_LOOP, len(words)) + 1, count)
    firsts = random.integers(len(words) - sizes + 1)
    inside = firsts + (steps - firsts) % sizes
    places = np.select([steps < firsts, steps < firsts + sizes + added], [steps, inside], steps - added)
    return words[places, np.arange(count) % words.shape[1]]


def _evened(joint: Joint, words: Integers, lengths: list[int]) -> Integers:
    """The defined symbols of `words`, cut to one of `lengths`, since each length is a call of its own."""
    words = joint.walk(np.full(words.shape[1], joint.machine.table.start), words)[0]
    if not joint.every_step and words.min() < 0:
        read, allowed = (words >= 0).cumsum(axis=0), np.array([0, *lengths])
        words[read > allowed[np.searchsorted(allowed, read[-1], "right") - 1]] = -1
    return words


def ladder(
    joint: Joint, depth: int, suffixes: Integers, work: float, random: np.random.Generator
) -> tuple[int, int]:
    """Try words longer than `depth`. Returns their number and the greatest length."""
    first = joint.network.longest(max(EVERY_LENGTH if not joint.every_step else 16, depth + 1))
    if first <= depth:
        return 0, 0
    short = [] if joint.every_step else list(range(depth + 1, first))
    long = _lengths(joint, first, work * (0.7 if short else 1))
    shares = [0.3 * work / max(len(short), 1)] * len(short) + [
        work * (0.7 if short else 1) / len(long)
    ] * len(long)
    doubtful, total = None, 0
    for length, share in zip(short + long, shares, strict=True):
        left = max(FEWEST_WORDS, int(share / (word_work(joint.network, length) + WORD_WORK)))
        nearest = []
        while left > 0:
            count = min(left, max(FEWEST_WORDS, HELD_OUTPUTS // (length * len(joint.network.outputs))))
            left, total, part = left - count, total + count, count // 6
            families = [random_walks(joint, np.full(part, joint.machine.table.start), length, random)]
            if doubtful is not None:
                families.append(_stretched(doubtful, part, length, random))
            families += [x for x in balanced_words(joint, max(part, 1), length, random) if len(x) == length]
            rest = max(1, count - sum(family.shape[1] for family in families))
            words = _evened(
                joint, np.hstack([_repeats(joint, rest, length, suffixes, random), *families]), short + long
            )
            margins = joint.advance(joint.start(words.shape[1]), words).margin
            nearest.append(words[:, np.argsort(margins)[: max(1, part // 8)]])
        doubtful = np.hstack(nearest)
    return total, long[-1]
