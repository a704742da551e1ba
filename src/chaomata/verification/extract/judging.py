"""Choose between candidate machines by how well they predict the network, and by their size."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Floats, Integers
from chaomata.machines.machine import Machine
from chaomata.tasks.trials import draw_words
from chaomata.verification.compare import follow
from chaomata.verification.extract.oracle import Oracle
from chaomata.verification.refute.words import repeated, short_loops
from chaomata.verification.work import answers_every_step

LENGTH = 24
WORDS = 1_024
LONG_LENGTH = 128
WARM_UP = 8
EARLY_WEIGHT = 0.02
"""Of an answer within `WARM_UP` symbols. A network that never saw short words answers them arbitrarily."""
GOOD_ENOUGH = 0.003
PRICE = 0.02
"""A machine e times as large must cut the error by this much."""
MODEST_PRICE, MODEST_GROWTH = 0.005, 1.3
"""The price of a few more states that hold up on long words: rare states, where a fault would need many."""


class Exam(NamedTuple):
    words: Integers
    """[step, word]"""
    answers: Integers
    """The network's, after each step."""
    totals: Floats
    """[output]: the `_totals` of those answers."""


def _along(machine: Machine, table: Integers, words: Integers) -> Integers:
    """The item of `table` [state, symbol] for each transition that `words` take."""
    found, states = np.empty_like(words), np.full(words.shape[1], machine.start, np.int32)
    follow(np.array(machine.transitions), np.array(table, np.int32), words, states, found)
    return found


def _totals(keys: Integers, count: int, chosen: NDArray[np.bool_] | None = None) -> Floats:
    """How often each of `count` keys is among the `chosen` of `keys` [step, word]; early ones count less."""
    early, late = (
        np.bincount(keys[part].ravel() if chosen is None else keys[part][chosen[part]], None, count)
        for part in (slice(WARM_UP), slice(WARM_UP, None))
    )
    return np.asarray(EARLY_WEIGHT * early + late)


def _wrong(machine: Machine, exam: Exam) -> NDArray[np.bool_]:
    return np.asarray(_along(machine, machine.emissions, exam.words) != exam.answers)


def _missed(machine: Machine, exam: Exam) -> float:
    """The share of the answers, where every output that is not very rare has about the same weight."""
    misses = _totals(exam.answers, len(exam.totals), _wrong(machine, exam))
    weights = 1 / (exam.totals + 0.002 * exam.totals.sum())
    return float(misses @ weights / (exam.totals @ weights))


class Judge:
    """Its machines are complete Mealy machines with the network's own symbols and outputs."""

    def __init__(self, oracle: Oracle, random: np.random.Generator) -> None:
        self._oracle, self._random = oracle, random
        long = LONG_LENGTH if answers_every_step(oracle.network) else 2 * LENGTH
        self._short, self._long = map(oracle.network.longest, (LENGTH, long))
        uniform = random.integers(oracle.n_symbols, size=(self._short, WORDS), dtype=np.int32)
        loops = repeated(short_loops(oracle.n_symbols, max(oracle.n_symbols, 16)), self._short)
        self._neutral = self._exam(np.hstack([uniform, loops]))
        self._own: dict[str, tuple[Exam, Exam]] = {}

    def _exam(self, words: Integers) -> Exam:
        answers = self._oracle.ask(words).answer
        return Exam(words, answers, _totals(answers, self._oracle.n_outputs))

    def _balanced(self, machines: Sequence[Machine], length: int, count: int) -> Exam:
        """`count` words each, with balanced outputs at one of the last four steps: some have a period."""
        words = self._random.integers(
            self._oracle.n_symbols, size=(length, len(machines), count), dtype=np.int32
        )
        for group, machine in enumerate(machines):
            stop, seed = max(length - group % 4, 1), int(self._random.integers(2**32))
            words[:stop, group] = draw_words(machine, count, stop, seed).symbols
        return self._exam(words.reshape(length, -1))

    def _own_exams(self, machine: Machine) -> tuple[Exam, Exam]:
        """Short words that make the machine's outputs or states equally likely, and long ones."""
        if machine.fingerprint not in self._own:
            by_state = replace(machine, outputs=machine.states, emissions=machine.transitions)
            self._own[machine.fingerprint] = (
                self._balanced([machine] * 4 + [by_state] * 2, self._short, WORDS // 8),
                self._balanced([machine] * 2, self._long, WORDS // 16),
            )
        return self._own[machine.fingerprint]

    def _short_exam(self, *machines: Machine) -> Exam:
        exams = self._neutral, *(self._own_exams(machine)[0] for machine in machines)
        words, answers, totals = zip(*exams, strict=True)
        return Exam(np.hstack(words), np.hstack(answers), np.sum(totals, axis=0))

    def error(self, machine: Machine) -> float:
        """The weighted share of the network's answers to short words that `machine` misses."""
        return _missed(machine, self._short_exam(machine))

    def early_error(self, machine: Machine) -> float:
        """The plain share that it misses within `WARM_UP` symbols, which `error` hardly counts."""
        return float(_wrong(machine, self._neutral)[:WARM_UP].mean())

    def prefers(self, challenger: Machine, champion: Machine) -> bool:
        """Whether the challenger is better, once size is paid for.

        A machine that has states for the network's faults draws words that are full of them, however rare
        they are otherwise. So the larger machine's words count only if it does as well on them as the
        smaller on its own, long ones included, which an imitation of drift does not.
        """
        smaller, larger = sorted([champion, challenger], key=lambda machine: machine.n_states)
        trusted = all(
            _missed(larger, own) < _missed(smaller, other) + GOOD_ENOUGH
            for own, other in zip(self._own_exams(larger), self._own_exams(smaller), strict=True)
        )
        exam = self._short_exam(smaller, larger) if trusted else self._short_exam(smaller)
        modest = trusted and larger.n_states <= MODEST_GROWTH * smaller.n_states
        price = MODEST_PRICE if modest else PRICE
        gain = _missed(champion, exam) - _missed(challenger, exam)
        return bool(gain > price * np.log(challenger.n_states / champion.n_states))

    def best_of(self, variants: Iterable[Machine], original: Machine) -> Machine:
        """The variant that misses least on the words of the machine that they were made from."""
        exam = self._short_exam(original)
        return min(variants, key=lambda variant: _missed(variant, exam))

    def relabelled(self, machine: Machine) -> Machine:
        """The machine with each transition's output replaced by the network's usual answer there."""
        exam, shape = self._short_exam(machine), machine.transitions.shape
        taken = _along(
            machine, np.arange(machine.transitions.size, dtype=np.int32).reshape(shape), exam.words
        )
        keys, pairs = taken.astype(np.int64) * len(machine.outputs) + exam.answers, None
        if (count := machine.transitions.size * len(machine.outputs)) > keys.size:
            pairs, keys = np.unique(keys, return_inverse=True)
            count, keys = len(pairs), keys.reshape(taken.shape)
        totals = _totals(keys, count)
        order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        transitions, answers = np.divmod(order if pairs is None else pairs[order], len(machine.outputs))
        transitions, commonest = np.unique(transitions, return_index=True)
        labels = machine.emissions.flatten()
        labels[transitions] = answers[commonest]
        return replace(machine, emissions=labels.reshape(shape))
