"""Find the box that holds another."""

from chaomata.arrays import Doubles, Integers
from chaomata.compiler.jit import entry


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
