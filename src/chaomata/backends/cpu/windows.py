"""Endless words. Each row of a batch reads one, a window at a time, and carries its hidden state on.

A word follows a counterexample if it began as one, and otherwise the `Policy`. Its mood, which changes now
and then, bends the policy. A word that is answered wrongly ends, and leaves a counterexample behind.
"""

from typing import Any

import numpy as np

from chaomata.backends.cpu.plan import LONG_WORDS, WHOLE_WORD, Memory, Plan
from chaomata.backends.cpu.sampling import Policy, below, first_above, random_bits, uniform
from chaomata.compiler.jit import inner

MOOD_CHANGE = 0.4  # the chance, at each window
PERIODIC, SKEWED, EVEN = 0.12, 0.4, 0.65  # A mood is a uniform number, and these are the ends of three kinds.
FAVOURITES, LONGEST_PERIOD = 3, 6
MOODY_PROBING = 0.3  # the factor on `Policy.probing` in the first two
RUNAWAY = 1e3  # A word ends once the mean size of its state passes this, before it can overflow.
SHORTEST_TAIL, LONGEST_TAIL = 4, 16
REPLAY_ENDING = 0.7  # the chance that a word ends with the window in which its counterexample does


@inner
def _chance(key: np.uint64, counter: int, probability: Any) -> bool:
    return bool(uniform(random_bits(key, counter)) < probability)


@inner
def _by_policy(policy: Policy, state: int, mood: np.uint64, age: int, bits: np.uint64) -> int:
    """A periodic mood repeats its random numbers, a skewed one favours some symbols, an even one none."""
    shares, kind, own = policy.shares[state], uniform(mood), random_bits(mood, 0)
    if kind < PERIODIC:
        bits = random_bits(own, age % (1 + below(own, LONGEST_PERIOD)))
    elif kind < SKEWED:
        symbol = below(random_bits(own, below(random_bits(bits, 0), 1 + below(own, FAVOURITES))), len(shares))
        share = shares[symbol] - (shares[symbol - 1] if symbol else 0)
        if _chance(bits, 1, min(0.95, 4 * len(shares) * share)):
            return symbol
    elif kind < EVEN:
        symbol = below(random_bits(bits, 0), len(shares))
        if policy.next_state[state, symbol] >= 0:
            return symbol
    return first_above(shares, 0, len(shares), bits)


@inner
def _next_symbol(policy: Policy, memory: Memory, reader: Any, window: int, bits: np.uint64) -> int:
    state, mood = reader.state, np.uint64(reader.mood)
    # Most moods put about one other symbol into each window of a counterexample.
    if reader.place < reader.stop and not (reader.mood % 3 and _chance(bits, 2, 1 / window)):
        reader.place += 1
        if policy.next_state[state, memory.replay[reader.place - 1]] >= 0:
            return memory.replay[reader.place - 1]
    probing = policy.probing[state] if len(policy.probing) else 0
    if reader.rival < 0 and _chance(bits, 3, probing * (MOODY_PROBING if uniform(mood) < SKEWED else 1)):
        reader.rival = first_above(policy.rivals[state], 0, len(policy.rivals), random_bits(bits, 4))
    rival, reader.rival = reader.rival, -1
    if rival < 0 or policy.separating[state, rival] < 0:
        return _by_policy(policy, state, mood, reader.age, bits)
    symbol = policy.separating[state, rival]
    if policy.label[state, symbol] == policy.label[rival, symbol]:
        reader.rival = policy.next_state[rival, symbol]
    return symbol


@inner
def _start_word(policy: Policy, memory: Memory, row: int, key: np.uint64) -> None:
    reader, course, spans = memory.readers[row], memory.course[0], memory.spans
    reader.state, reader.rival, reader.place, reader.stop = policy.start, -1, 0, 0
    room = len(spans) - LONG_WORDS
    if row < min(LONG_WORDS, course.long_words) and _chance(key, -1, 0.5):
        reader.place, reader.stop = spans[room + row, 0], spans[room + row, 1]
    elif course.short_words > 0 and _chance(key, -2, course.replaying):
        back = int(min(course.short_words, room) * uniform(random_bits(key, -3)) ** 2)  # mostly the latest
        word = (course.short_words - 1 - back) % room
        reader.place, reader.stop = spans[word, 0], spans[word, 1]


@inner
def draw_windows(plan: Plan, policy: Policy, memory: Memory, first: int, count: int, steps: int) -> None:
    """Write the next `steps` of `count` words into `symbols` and `labels`, and give the rows their states."""
    symbols, labels, course = memory.symbols, memory.labels, memory.course[0]
    symbols[:steps], labels[:steps] = 0, -1
    for row in range(count):
        key, reader = random_bits(plan.trial_key, memory.progress[0].trial + row), memory.readers[first + row]
        reader.first = reader.age
        for item in range(memory.carried.shape[1] if reader.age else 0):
            memory.states[0, row, item] = memory.carried[first + row, item]
        if not reader.age:
            _start_word(policy, memory, first + row, key)
        if not reader.age or _chance(key, -4, MOOD_CHANGE):
            reader.mood = random_bits(key, -5)
        for step in range(steps):
            if policy.shares[reader.state, -1] == 0:
                break
            state, symbol = reader.state, _next_symbol(policy, memory, reader, steps, random_bits(key, step))
            memory.recent[first + row, reader.age % memory.recent.shape[1]] = (
                state * policy.n_symbols + symbol
            )
            symbols[step, row], labels[step, row] = symbol, policy.label[state, symbol]
            reader.state, reader.age = policy.next_state[state, symbol], reader.age + 1
        course.longest = max(course.longest, reader.age)


@inner
def _remember(policy: Policy, memory: Memory, row: int, length: int, key: np.uint64) -> None:
    """Keep a word's first `length` symbols, or the last few of them after a shortest way to their start."""
    course, recent = memory.course[0], memory.recent[row]
    word = course.short_words % (len(memory.spans) - LONG_WORDS)
    course.short_words += 1
    first, place, taken = memory.spans[word - 1, 1] if word else 0, memory.spans[word, 1], -1
    tail = min(length, SHORTEST_TAIL + below(random_bits(key, -6), LONGEST_TAIL - SHORTEST_TAIL))
    if length <= WHOLE_WORD and _chance(key, -8, 0.5):
        tail = length
    for back in range(place - first):
        taken = (
            recent[(length - 1 - back) % len(recent)]
            if back < tail
            else policy.access[taken // policy.n_symbols]
        )
        if taken < 0:
            break
        place -= 1
        memory.replay[place] = taken % policy.n_symbols
    memory.spans[word, 0] = place


@inner
def end_windows(plan: Plan, policy: Policy, memory: Memory, first: int, count: int, steps: int) -> None:
    """Keep the states of the words that go on, once the window has been scored."""
    for row in range(count):
        key = random_bits(plan.trial_key, memory.progress[0].trial - count + row)
        reader, wrong = memory.readers[first + row], memory.tallies[row, 1, 0] > 0
        if wrong:
            read = int(memory.tallies[row, 2, 0]) if plan.every_step else steps
            _remember(policy, memory, first + row, reader.first + read, key)
        ending = REPLAY_ENDING if reader.stop else policy.ending[reader.state]
        ends = reader.place == reader.stop and _chance(key, -7, ending)
        size = np.float32(0)
        for item in range(memory.carried.shape[1]):
            memory.carried[first + row, item] = memory.states[steps, row, item]
            size += abs(memory.states[steps, row, item])
        ends |= policy.shares[reader.state, -1] == 0 or not size < RUNAWAY * memory.carried.shape[1]
        if wrong or ends:
            reader.age = 0
        elif reader.place == reader.stop:
            reader.place = reader.stop = 0


@inner
def cut_carried(memory: Memory, first: int, count: int) -> None:
    """Drop the errors at the states that rows brought with them, which are not the network's start."""
    stride = memory.states.shape[2]
    for row in range(count):
        if memory.readers[first + row].first:
            memory.errors[row * stride : (row + 1) * stride] = 0
