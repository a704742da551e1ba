"""Which length to train on, and when to move on, and the rates and the saturation on the way."""

from typing import Any

from chaomata.backends.cpu.plan import Curriculum, Memory, Plan
from chaomata.backends.cpu.sampling import below, random_bits
from chaomata.compiler.jit import inner

EASING, RECOVERY, LEAST = 0.85, 1.1, 0.05
STRICTEST, STRICT_FROM = 0.1, 3.0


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
def _left(memory: Memory) -> float:
    """The share of the round that is still to come."""
    course = memory.course[0]
    return float((course.stop - memory.progress[0].trial) / (course.stop - course.start))


@inner
def schedule(plan: Plan, memory: Memory) -> tuple[float, float]:
    """The factor on the rates, and the weight of the saturation.

    In a round the rates fall to 0 over the second half. The saturation of a full one rises from a fifth of
    the way to seven tenths.
    """
    pace, course = 1 - plan.rate_decay * memory.progress[0].trial / plan.trials, memory.course[0]
    if not course.peak:
        return pace, 0.0
    left, peak = _left(memory), max(min(1.0, course.peak), course.peak * course.vigour)
    rise = 1.0 if course.repairs else min(1.0, max(0.0, 1.6 - 2 * left))
    return pace * peak * min(1.0, 2 * left), plan.saturation * course.strength * course.grip * rise


@inner
def _eased(share: float, is_well: bool, power: int) -> float:
    return float(min(1.0, max(LEAST**power, share * (RECOVERY if is_well else EASING) ** power)))


@inner
def _adapt(plan: Plan, memory: Memory, accuracy: float) -> None:
    """Ease the rates and the saturation while too many windows are wrong.

    High rates cause mistakes that go as they fall. So the saturation is allowed ever fewer.
    """
    course, allowed = memory.course[0], 1 - plan.curriculum.accuracy
    course.accuracy, course.vigour = accuracy, _eased(course.vigour, 1 - accuracy <= allowed, 1)
    allowed *= min(1.0, max(STRICTEST, STRICT_FROM * _left(memory) - 0.5))
    course.grip = _eased(course.grip, 1 - accuracy <= allowed, 2)


@inner
def end_batch(plan: Plan, memory: Memory) -> bool:
    """Move on if the stage is over; return whether the network is to be judged, or a round to begin."""
    curriculum, progress, course = plan.curriculum, memory.progress[0], memory.course[0]
    passed = False
    if progress.seen >= curriculum.window:
        passed = curriculum.streak or progress.right >= curriculum.accuracy * progress.seen
        if course.peak:
            _adapt(plan, memory, progress.right / progress.seen)
        elif course.endless:  # The rates have yet to fall, so twice the mistakes are allowed.
            passed = progress.right >= (2 * curriculum.accuracy - 1) * progress.seen
        progress.seen = progress.right = 0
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
