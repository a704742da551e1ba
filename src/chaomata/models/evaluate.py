"""How often a network is right."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Floats, Integers
from chaomata.errors import SettingError
from chaomata.models.load import ModelLike, load_model
from chaomata.models.model import Model, answer
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.load import TaskLike, load_task
from chaomata.tasks.trials import Sampling, Task, Words, dataset_blocks, word_blocks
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
    if not isinstance(task, Dataset):
        if length is None:
            raise SettingError("Give the length of the words to draw from the machine.")
        return score_words(network, task, word_blocks(task, count, length, seed, sampling), correct)
    if length is not None:
        if not (chosen := task.lengths == length).any():
            raise SettingError(f"length is {length}, but the test words of {task.name} have no such length.")
        task = task.select(chosen)
    if network.is_finite and not task.lengths.all() and answer(network._exact, network.encode(())) is None:
        if not task.lengths.any():
            raise SettingError(
                f"The model has no answer to the empty word, and {task.name} has no other here."
            )
        logging.getLogger("chaomata").warning(
            "The model has no answer to the empty word, so that is left out."
        )
        task = task.select(task.lengths > 0)
    return score_words(network, task, dataset_blocks(task), correct)
