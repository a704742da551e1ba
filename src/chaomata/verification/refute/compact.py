"""Long words as short text."""

from collections.abc import Sequence

import numpy as np

LONGEST_LOOP = 16
SHORTEST_RUN = 6  # symbols


def compact(word: Sequence[str], most: int | None = None) -> str:
    """`word` with its repeats as powers, as in "(ab)^4000 b". Past `most` characters, it loses its middle."""
    gap = "" if all(len(symbol) == 1 and symbol not in " ()^" for symbol in set(word)) else " "
    numbers = {symbol: number for number, symbol in enumerate(set(word))}
    codes, places = np.array([numbers[symbol] for symbol in word]), np.arange(len(word))
    covered, periods = np.zeros_like(places), np.zeros_like(places)
    for period in range(1, min(LONGEST_LOOP, len(word) // 2) + 1):
        breaks = np.append(np.flatnonzero(codes[period:] != codes[:-period]), len(word) - period)
        matching = breaks[np.searchsorted(breaks[:-1], places)] - places
        length = np.where(matching >= 2 * period, (matching // period + 1) * period, 0)
        periods[length > covered], covered = period, np.maximum(length, covered)

    parts, done = [], 0
    for place in np.flatnonzero(covered >= SHORTEST_RUN).tolist():
        if place >= done:
            loop = word[place : place + periods[place]]
            base = loop[0] if len(loop) == 1 and not gap else f"({gap.join(loop)})"
            parts += [gap.join(word[done:place]), f"{base}^{covered[place] // len(loop)}"]
            done = place + covered[place]
    text = " ".join(filter(None, [*parts, gap.join(word[done:])]))
    return text if most is None or len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"
