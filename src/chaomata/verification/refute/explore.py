"""Go through the network's own hidden states, breadth first, and leave each only once.

A saturated network has few that differ, so this sees a fault that only one rare history leads to.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from chaomata.arrays import Integers
from chaomata.verification.refute.joint import Joint, WrongAnswer, join

GRAIN = 1.0  # Hidden states count as one if they round to the same multiples of this.
BATCH_ITEMS = 2**19  # in the hidden states that step together
MOST_ITEMS = 2**24  # in those of one length
DEEPEST = 256


class Explored(NamedTuple):
    states: int
    """How many differed."""
    whole: bool
    """Whether every step from them was taken."""
    wrong: list[Integers]
    """The words that were answered wrongly, if the `Joint` tolerates them."""


def explore(joint: Joint, work: float, most_wrong: int = 1) -> Explored:
    end, level, seen, wrong = joint.work + work, joint.start(), set[float](), list[Integers]()
    items, whole = level.hidden.size, True
    for depth in count():
        sources, symbols = np.nonzero(joint.next_state[level.state] >= 0)
        if not len(sources) or depth == DEEPEST:
            break
        found, size = [], max(1, BATCH_ITEMS // items)
        for first in range(0, len(sources), size):
            if joint.work > end or len(wrong) >= most_wrong:
                return Explored(len(seen), False, wrong)
            points = joint.advance(
                level.take(sources[first : first + size]), symbols[None, first : first + size]
            )
            keys = points.keys(GRAIN)
            fresh = [
                place for place in np.unique(keys, return_index=True)[1].tolist() if keys[place] not in seen
            ]
            seen.update(keys[fresh].tolist())
            doubtful = ~(points.margin > 0) & joint.tolerant
            wrong += [WrongAnswer(trail).word for trail in points.trail[doubtful][: most_wrong - len(wrong)]]
            found.append(points.take([place for place in fresh if not doubtful[place]]))
            if sum(group.size for group in found) * items > MOST_ITEMS:
                whole = False
                break
        level = join(found)
    return Explored(len(seen), whole and not len(sources), wrong)
