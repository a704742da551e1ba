"""Go through the network's own hidden states, breadth first, and leave each only once.

A saturated network has few that differ, so this sees a fault that only one rare history leads to.
"""

from typing import NamedTuple

import numpy as np

from chaomata.arrays import Integers
from chaomata.verification.refute.joint import Joint, WrongAnswer, join
from chaomata.verification.work import WORD_WORK

GRAIN = 1.0  # Hidden states count as one if they round to the same multiples of this.
BATCH_ITEMS = 2**19  # in the hidden states that step together
MOST_ITEMS = 2**24  # in those of one length
DEEPEST = 256


class Explored(NamedTuple):
    states: int
    """How many differed."""
    wrong: list[Integers]
    """The words that were answered wrongly, if the `Joint` tolerates them."""


def explore(joint: Joint, work: float, most_wrong: int = 1) -> Explored:
    end, level, seen, wrong = joint.work + work, joint.start(), set[float](), list[Integers]()
    items = level.hidden.size
    for _ in range(DEEPEST):
        affordable = 1 + int((end - joint.work) / (WORD_WORK * joint.n_symbols))
        sources, symbols = np.nonzero(joint.next_state[level.state[: max(1, 2 * affordable)]] >= 0)
        if not len(sources):
            break
        found, size = [], max(1, BATCH_ITEMS // max(items, len(joint.network.outputs)))
        for first in range(0, len(sources), size):
            if joint.work > end or len(wrong) >= most_wrong:
                return Explored(len(seen), wrong)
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
                break
        level = join(found)
    return Explored(len(seen), wrong)
