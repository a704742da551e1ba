"""Accuracy against the length of the word."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from chaomata import limits
from chaomata.arrays import Doubles
from chaomata.dynamics.shares import wilson_interval
from chaomata.errors import SettingError
from chaomata.models.evaluate import Evaluation, Rule, answers_empty, evaluate
from chaomata.models.load import ModelLike, load_model
from chaomata.models.model import Model, word_work
from chaomata.models.network import Network
from chaomata.progress import progress_bar
from chaomata.seeds import generator
from chaomata.tasks.load import TaskLike, load_task
from chaomata.tasks.task import Task
from chaomata.tasks.trials import Sampling
from chaomata.validation import whole_number

WORK = 10**10  # multiply-adds at one length, when the number of words is not given
STEP_WORK = 2_000  # what drawing a symbol and the cell's own arithmetic cost, in the same unit
FEWEST_WORDS, MOST_WORDS = 16, 1000


@dataclass(frozen=True, eq=False, repr=False)
class AccuracyByLength:
    lengths: NDArray[np.int64]
    accuracy: Doubles
    baseline: Doubles
    """The accuracy of the best constant answer on the same words."""
    count: NDArray[np.int64]

    @property
    def interval(self) -> tuple[Doubles, Doubles]:
        """The ends of Wilson's 95% interval."""
        return wilson_interval(self.accuracy, self.count)

    def table(self) -> list[list[str]]:
        """A header and a row for each length."""
        rows = zip(self.lengths, self.accuracy, self.baseline, self.count, strict=True)
        return [["Length", "Accuracy", "Best constant", "Words"]] + [
            [f"{length:,}", f"{accuracy:.1%}", f"{baseline:.1%}", f"{count:,}"]
            for length, accuracy, baseline, count in rows
        ]

    def __repr__(self) -> str:
        return "\n".join("".join(cell.rjust(15) for cell in row) for row in self.table())


def usual_longest(model: Model) -> int:
    """Past this, a few words take a model of this kind too long."""
    return 100_000 if isinstance(model, Network) else 10_000 if model.has_step else 1_000


def usual_count(model: Model, length: int, budget: float = WORK) -> int:
    work = (model.weight_count + STEP_WORK) * word_work(model, max(length, 1))
    return min(max(int(budget // work) // 16 * 16, FEWEST_WORDS), MOST_WORDS)


def ample_count(model: Model, length: int) -> int:
    """The words for one measurement on its own: all that are usual, unless the model is a user's slow one."""
    return MOST_WORDS if isinstance(model, Network) else usual_count(model, length, 10 * WORK)


def usual_lengths(model: Model, task: Task, longest: int, sampling: Sampling = "balanced") -> list[int]:
    """1, 3, 10, 30, ... up to `longest` for a machine, and for a data set the lengths that it has."""
    return task.usual_lengths(
        model.longest(min(longest, task.longest)), sampling, lambda: answers_empty(model)
    )


def accuracy_by_length(
    network: ModelLike,
    task: TaskLike,
    lengths: Iterable[int] | None = None,
    *,
    count: int | None = None,
    seed: int = 0,
    sampling: Sampling = "balanced",
    correct: Rule = "largest",
    progress: bool | None = None,
) -> AccuracyByLength:
    """The accuracy at each of `lengths`, by default 1, 3, 10, ... 100,000, in constant memory.

    A user's step goes up to 10,000 by default, and a model of whole words to 1,000 or its greatest length.
    Each length has its own `count` fresh words, so that outputs are balanced at every one. By default there
    are 1,000, and fewer (16 at least) where they are long and the network is large. For a data set, each
    length stands for its words longer than the length before, and lengths with no words are left out.
    """
    network, task = load_model(network), load_task(task)
    listed = task.listed
    if lengths is None:
        lengths = usual_lengths(network, task, limits.LENGTH if listed else usual_longest(network), sampling)
    if not isinstance(lengths, Iterable):
        raise SettingError(f"lengths is {lengths!r}; it must be a list of whole numbers.")
    wanted = sorted(
        {whole_number("lengths", length, 0 if listed else 1, limits.LENGTH) for length in lengths}
    )
    count, seed = None if count is None else whole_number("count", count, 1), whole_number("seed", seed)
    counts = [count or usual_count(network, length) for length in wanted]
    costs = np.cumsum([max(length, 1) * words for length, words in zip(wanted, counts, strict=True)])
    found: dict[int, Evaluation] = {}
    with progress_bar("Accuracy by length", costs.max(initial=1), progress) as report:
        for shorter, length, words, cost in zip([-1, *wanted], wanted, counts, costs, strict=False):
            if band := task.band(shorter, length, words, generator(seed, "lengths")):
                found[length] = evaluate(
                    network, band, count=words, seed=seed, sampling=sampling, correct=correct
                )
            report(cost, f"length {length:,}")
    if not found:
        raise SettingError(f"{task.name} has no words of the lengths asked for.")
    columns = ([getattr(one, name) for one in found.values()] for name in ("accuracy", "baseline", "count"))
    return AccuracyByLength(np.array(list(found)), *map(np.array, columns))
