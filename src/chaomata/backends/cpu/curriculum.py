"""Which length to train on, and when to move on."""

from typing import Any

from chaomata.backends.cpu.plan import Curriculum, Memory, Plan
from chaomata.backends.cpu.sampling import below, random_bits
from chaomata.compiler.jit import inner


@inner
def next_length(plan: Plan, progress: Any) -> int:
    length = plan.curriculum.lengths[progress.stage]
    if plan.curriculum.mixed:
        return 1 + below(random_bits(plan.length_key, progress.updates), length)
    return length


@inner
def count_trial(curriculum: Curriculum, progress: Any, correct: bool) -> None:
    progress.seen += 1
    progress.right += correct
    # A streak that is complete stands until the end of its batch.
    if curriculum.streak and progress.seen <= curriculum.window:
        progress.seen = progress.right = progress.seen * correct


@inner
def end_batch(curriculum: Curriculum, memory: Memory) -> bool:
    """Move on if the stage is over; return whether the last stage was passed just now."""
    progress = memory.progress[0]
    passed = False
    if progress.seen >= curriculum.window:
        passed = curriculum.streak or progress.right >= curriculum.accuracy * progress.seen
        progress.seen = progress.right = 0
    if progress.stage == len(curriculum.lengths) - 1:
        return passed
    if (passed and curriculum.gated) or progress.trial - memory.reached[
        progress.stage
    ] >= curriculum.patience:
        progress.stage += 1
        progress.seen = progress.right = 0
        memory.reached[progress.stage] = progress.trial
    return False
