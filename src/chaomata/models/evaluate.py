"""How often a network is right."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Floats, Integers
from chaomata.models.load import ModelLike, load_model
from chaomata.models.model import Model, answer
from chaomata.tasks.load import TaskLike, load_task
from chaomata.tasks.task import Task
from chaomata.tasks.trials import Sampling, Words
from chaomata.validation import choice

Rule = Literal["sign", "largest"]

HELD_SCORES = 2**22  # in memory at once


@dataclass(frozen=True)
class Evaluation:
    accuracy: float
    baseline: float
    """The accuracy of the best constant answer on the same words."""
    count: int

    def __str__(self) -> str:
        baseline = f"the best constant answer scores {self.baseline:.1%}"
        return f"{self.accuracy:.1%} of {self.count:,} words ({baseline})"


def right_answers(outputs: Floats, labels: Integers, rule: Rule) -> NDArray[np.bool_]:
    """Which of `outputs` [..., output] give `labels` [...]. An output of NaN is never right."""
    own = np.take_along_axis(outputs, labels[..., None], -1)[..., 0]
    if rule == "sign":
        return (own > 0) & ((outputs < 0).sum(-1) == outputs.shape[-1] - 1)
    return (outputs.argmax(-1) == labels) & ~np.isnan(own)


def answers_empty(model: Model) -> bool:
    return answer(model, model.encode(())) is not None


def score_words(network: Model, task: Task, blocks: Iterable[Words], rule: Rule) -> Evaluation:
    """The accuracy at the last step of the task's words."""
    symbols, outputs = network.indices_for(task.symbols, task.outputs)
    padded = np.append(symbols, np.int32(-1))
    right, seen = 0, np.zeros(len(task.outputs), np.int64)
    block = max(16, HELD_SCORES // len(network.outputs))
    for words in blocks:
        for first in range(0, words.labels.shape[1], block):
            answers = network._exact.run(padded[words.symbols[:, first : first + block]]).outputs
            right += int(right_answers(answers, outputs[words.labels[-1, first : first + block]], rule).sum())
        seen += np.bincount(words.labels[-1], minlength=len(seen))
    count = int(seen.sum())
    return Evaluation(right / count, int(seen.max()) / count, count)


def evaluate(
    network: ModelLike,
    task: TaskLike,
    length: int | None = None,
    *,
    count: int = 1000,
    seed: int = 0,
    sampling: Sampling = "balanced",
    correct: Rule = "largest",
) -> Evaluation:
    """The accuracy on `count` fresh words of a machine, or on a data set (its words of `length`, if set)."""
    network, task = load_model(network), load_task(task)
    choice("correct", correct, ("sign", "largest"))
    words = task.exam(
        length, count, seed, sampling, lambda: not network.is_finite or answers_empty(network._exact)
    )
    return score_words(network, task, words, correct)
