"""Which length to train on, and when to move on."""

from typing import Any

from chaomata.backends.cpu.plan import Curriculum, Memory, Plan
from chaomata.backends.cpu.sampling import below, random_bits
from chaomata.compiler.jit import inner

EASING, RECOVERY, LEAST_VIGOUR = 0.85, 1.1, 0.05


@inner
def next_length(plan: Plan, memory: Memory) -> int:
    """Of the next batch's words or windows. Windows with one label vary, so that any step can have it."""
    progress, endless = memory.progress[0], memory.course[0].endless
    length = plan.window if endless else plan.curriculum.lengths[progress.stage]
    if not plan.every_step if endless else plan.curriculum.mixed:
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
def end_batch(plan: Plan, memory: Memory) -> bool:
    """Move on if the stage is over; return whether the network is to be judged, or a round to begin."""
    curriculum, progress, course = plan.curriculum, memory.progress[0], memory.course[0]
    passed = False
    if progress.seen >= curriculum.window:
        passed = curriculum.streak or progress.right >= curriculum.accuracy * progress.seen
        progress.seen = progress.right = 0
        course.vigour = min(1.0, max(LEAST_VIGOUR, course.vigour * (RECOVERY if passed else EASING)))
    if course.endless:
        return progress.trial >= course.stop or (passed and not course.peak)
    is_over = progress.trial - memory.reached[progress.stage] >= curriculum.patience
    if progress.stage == len(curriculum.lengths) - 1:
        if not plan.window:
            return passed and progress.trial >= progress.next_check
        course.endless = passed or is_over
    elif (passed and curriculum.gated) or is_over:
        progress.stage += 1
        progress.seen = progress.right = 0
        memory.reached[progress.stage] = progress.trial
    return False
