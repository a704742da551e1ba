"""What training, evaluation and the measurements may ask of a task. `load_task` makes one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from chaomata.arrays import Integers
from chaomata.backends.cpu.sampling import Policy
from chaomata.machines.machine import Machine
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.trials import Sampling, Words
from chaomata.tasks.walks import Walks

Given = Machine | Dataset
"""A task as users give it and get it back."""


class Parts(NamedTuple):
    """What is trained on, what decides "solved", and what is scored."""

    train: Task
    check: Task
    test: Task
    overlap: int | None = None
    """How many test words are in `check` too; None if that cannot be known."""


class Task(Protocol):
    given: Given
    name: str
    symbols: tuple[str, ...]
    outputs: tuple[str, ...]
    kind: str
    machine: Machine | None
    """The true machine, if it is known."""
    listed: ClassVar[bool]
    """Whether its words are a list, of unequal lengths and labelled at their ends only."""
    longest: int
    """No word is longer."""
    nbytes: int
    """The memory of its listed words."""
    settings: dict[str, Any]
    """The settings of training that it decides."""

    def __hash__(self) -> int:
        return id(self)

    def source(self, sampling: Sampling, length: int, explore: bool = False) -> Walks:
        """Trials for the compiled loop, up to `length` where they are drawn."""

    def policy(self, window: int) -> Policy:
        """Endless words for the compiled loop, which reads them `window` symbols at a time."""

    def drawn_length(self, length: int, sampling: Sampling) -> int | None:
        """The length nearest to `length` at which words can be drawn; None if they are listed."""

    def usual_lengths(self, longest: int, sampling: Sampling, empty: Callable[[], bool]) -> list[int]:
        """A spread of its lengths up to `longest`. `empty()` says if the model answers the empty word."""

    def split(self, test: Dataset | None, held_out: float, checked: bool) -> Parts:
        """The parts for a run. Without `test`, the share `held_out` of a list is set aside for it."""

    def band(self, shorter: int, length: int, most: int | None, random: np.random.Generator) -> Task | None:
        """The words that stand for `length` when the one before is `shorter`; None if there are none."""

    def sample(self, count: int, length: int, seed: int, sampling: Sampling, purpose: str) -> Words:
        """`count` words of `length` symbols, or as near to it as the task has."""

    def stream(self, steps: int, seed: int, sampling: Sampling) -> Integers:
        """`steps` symbols: one long word or, where words end sooner, random words end to end."""

    def exam(
        self, length: int | None, count: int, seed: int, sampling: Sampling, empty: Callable[[], bool]
    ) -> Iterator[Words]:
        """The words to score: `count` fresh ones, or all that are listed, and of `length` if it is set."""

    def checks(
        self, count: int, length: int | None, seed: int, sampling: Sampling, purpose: str
    ) -> Iterator[tuple[int, int, Words]]:
        """The words that confirm a solution, as (group, the group's size, block), likely failures first."""
