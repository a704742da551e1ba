"""Budgets in steps of a network, which make a search reproducible where a time limit would not."""

from typing import Any

from chaomata.arrays import Integers
from chaomata.backends.cpu.inference import ROWS, Activity, Keep
from chaomata.models.model import Model

# The Python around a run is charged as so many steps, for the call and for each word.
CALL_WORK = 3_000
WORD_WORK = 24
HELD_OUTPUTS = 2**21  # in memory at once
FULL_BUDGET_WEIGHTS = 20_000  # about 128 tanh units


def metered(model: Model, words: Integers, start: Any, keep: Keep = "outputs") -> tuple[Activity, float]:
    """`model.run`, and its work. A model of whole words is charged for every symbol that it is given."""
    (steps, count), before = words.shape, model._engine.work
    activity = model.run(words, start, keep)
    work = (steps * model.has_step + WORD_WORK) * (-(-count // ROWS) * ROWS)
    return activity, CALL_WORK + work + model._engine.work - before


def answers_every_step(model: Model) -> bool:
    """Whether a word's prefixes are answered at no further cost."""
    return bool(model._engine.every_step)


def affordable(model: Model, steps: int, full_weights: int = FULL_BUDGET_WEIGHTS) -> float:
    """`steps`, or fewer past `full_weights`, so that the time stops growing with the network's size."""
    return steps * min(1, full_weights / model.weight_count)
