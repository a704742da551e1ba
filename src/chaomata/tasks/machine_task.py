"""A machine as a task: fresh words of any length, with a label after each symbol."""

from collections.abc import Callable, Iterator

import numpy as np

from chaomata import limits
from chaomata.arrays import Integers
from chaomata.backends.cpu.sampling import Policy
from chaomata.errors import SettingError
from chaomata.machines.machine import Machine
from chaomata.tasks.data_task import DataTask
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.policy import covering_policy
from chaomata.tasks.task import Parts, Task
from chaomata.tasks.trials import Sampling, Words, draw_words, trial_source, word_blocks
from chaomata.tasks.walks import Walks


class MachineTask(Task):
    machine: Machine
    listed, longest, nbytes = False, limits.LENGTH, 0

    def __init__(self, machine: Machine, length: int | None = None) -> None:
        self.given = self.machine = machine
        self.name, self.symbols, self.outputs = machine.name, machine.symbols, machine.outputs
        self.kind, self.settings, self._length = machine.kind, {}, length

    def source(self, sampling: Sampling, length: int, explore: bool = False) -> Walks:
        return trial_source(self.machine, sampling, length, explore)

    def policy(self, window: int) -> Policy:
        return covering_policy(self.machine, window)

    def drawn_length(self, length: int, sampling: Sampling) -> int:
        return self.source(sampling, length).longest

    def usual_lengths(self, longest: int, sampling: Sampling, empty: Callable[[], bool]) -> list[int]:
        longest = self.drawn_length(longest, sampling)
        steps = (factor * 10**power for power in range(len(str(longest))) for factor in (1, 3))
        return [length for length in steps if length < longest] + [longest]

    def split(self, test: Dataset | None, held_out: float, checked: bool) -> Parts:
        return Parts(self, self, self if test is None else DataTask(test.recode(self.symbols, self.outputs)))

    def band(self, shorter: int, length: int, most: int | None, random: np.random.Generator) -> Task:
        return MachineTask(self.machine, length)

    def sample(self, count: int, length: int, seed: int, sampling: Sampling, purpose: str) -> Words:
        return draw_words(self.machine, count, self.drawn_length(length, sampling), seed, sampling, purpose)

    def stream(self, steps: int, seed: int, sampling: Sampling) -> Integers:
        length = self.drawn_length(min(steps, limits.LENGTH), sampling)
        return self.sample(-(-steps // length), length, seed, sampling, "stream").symbols.T.flatten()[:steps]

    def exam(
        self, length: int | None, count: int, seed: int, sampling: Sampling, empty: Callable[[], bool]
    ) -> Iterator[Words]:
        if (length := self._length if length is None else length) is None:
            raise SettingError("Give the length of the words to draw from the machine.")
        return word_blocks(self.machine, count, length, seed, sampling)

    def checks(
        self, count: int, length: int | None, seed: int, sampling: Sampling, purpose: str
    ) -> Iterator[tuple[int, int, Words]]:
        assert length is not None
        # Small samples first, since most checks fail and one wrong word is usually enough to tell.
        # Their lengths differ a little, or a machine with one word of each length would pass by luck.
        groups = sorted({length // 3**power for power in range(20) if 3**power <= length})
        left, size, shorter = count, 16, 0
        while size := min(size, left):
            for group in groups:
                drawn = max(1, group - shorter)
                for words in word_blocks(self.machine, size, drawn, seed, sampling, f"{purpose}/{left}"):
                    yield group, count, words
            left, size, shorter = left - size, 4 * size, shorter + 1
