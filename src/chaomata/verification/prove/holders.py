"""Find the box that holds another."""

from typing import Any

from chaomata.arrays import Doubles, Integers
from chaomata.compiler.jit import entry, inner


@entry
def find_holders(
    lows: Doubles,
    highs: Doubles,
    owners: Integers,
    low: Doubles,
    high: Doubles,
    states: Integers,
    found: Integers,
) -> None:
    """For each box (`low`, `high`) [box, item], write the last of (`lows`, `highs`) that holds it, or −1.

    Only those count whose entry in `owners` is the box's entry in `states`.
    """
    for box in range(len(states)):
        found[box] = -1
        for holder in range(len(owners) - 1, -1, -1):
            if owners[holder] != states[box]:
                continue
            for item in range(low.shape[1]):
                if not (lows[holder, item] <= low[box, item] and high[box, item] <= highs[holder, item]):
                    break
            else:
                found[box] = holder
                break


@inner
def _excess(box: Doubles, image: Doubles) -> float:
    total = 0.0
    for item in range(box.shape[1]):
        total += max(box[0, item] - image[0, item], 0.0) + max(image[1, item] - box[1, item], 0.0)
    return total


@inner
def _grow(box: Doubles, image: Doubles, slack: float) -> None:
    for item in range(box.shape[1]):
        room = slack * (max(box[1, item], image[1, item]) - min(box[0, item], image[0, item]))
        if image[0, item] < box[0, item]:
            box[0, item] = image[0, item] - room
        if image[1, item] > box[1, item]:
            box[1, item] = image[1, item] + room


@entry
def join_nearest(
    boxes: Doubles,
    owners: Integers,
    grown: Any,
    images: Doubles,
    targets: Integers,
    arrows: Any,
    states: Integers,
    slack: float,
) -> None:
    """Give each arrow's image [low or high, item] the box of its state that must grow least, and grow it."""
    for place in range(len(arrows)):
        image, best = images[arrows[place]], targets[arrows[place]]
        if best < 0:
            best = states[place]  # The first boxes are one for each state.
        least = _excess(boxes[best], image)
        for other in range(len(owners)):
            if least > 0 and owners[other] == states[place]:
                excess = _excess(boxes[other], image)
                if excess < least:
                    best, least = other, excess
        targets[arrows[place]] = best
        if least > 0:
            grown[best] = True
            _grow(boxes[best], image, slack)
