"""The text of a state diagram. Long names give way to short codes, which a key explains."""

import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chaomata.machines.automaton import Automaton

LINE = 18  # Characters in a line of an arrow's label.
MOST_LINES = 5
KEY_ENTRIES = 60
KEY_LINE = 70


class Captions(NamedTuple):
    states: list[str]
    arrows: dict[tuple[int, int], str]
    key: str


def captions(machine: Automaton) -> Captions:
    """A label for each state, and for each pair of states that some symbols join."""
    key: list[str] = []
    longest = 12 if (machine.transitions >= 0).sum() <= 30 else 5
    states = _shorten(machine.states, 8, "q", "States", key)
    symbols = _shorten(machine.symbols, longest, "i", "Symbols", key)
    own_output = all(
        machine.outputs[output] == state
        for state, output in zip(machine.states, machine.emissions.flat, strict=False)
    )
    if machine.kind == "moore" and not own_output:
        outputs = _shorten(machine.outputs, 8, "o", "Outputs", key)
        states = [f"{state}\n/ {outputs[i]}" for state, i in zip(states, machine.emissions, strict=True)]
    elif machine.kind == "mealy":
        outputs = _shorten(machine.outputs, longest, "o", "Outputs", key)

    joined: dict[tuple[int, int], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for state, symbol in np.argwhere(machine.transitions >= 0).tolist():
        suffix = f" / {outputs[machine.emissions[state, symbol]]}" if machine.kind == "mealy" else ""
        joined[state, int(machine.transitions[state, symbol])][suffix].append(symbols[symbol])
    return Captions(states, {pair: _label(groups) for pair, groups in joined.items()}, "\n".join(key).strip())


def text_size(text: str, font_size: float) -> tuple[float, float]:
    """Roughly the width and height of `text`, in the unit of the font size."""
    lines = text.split("\n")
    widths = [
        sum(1.0 if unicodedata.east_asian_width(c) in "WF" else 0.35 if c in " ,/il" else 0.66 for c in line)
        for line in lines
    ]
    return font_size * max(widths), font_size * 1.2 * len(lines)


def _label(groups: dict[str, list[str]]) -> str:
    lines = []
    for suffix, symbols in groups.items():
        wrapped = textwrap.wrap(", ".join(symbols[:100]), LINE, break_on_hyphens=False)
        lines += [*wrapped[:-1], wrapped[-1] + suffix]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 1 :] = [f"… ({sum(map(len, groups.values())):,} symbols)"]
    return "\n".join(lines)


def _shorten(names: Sequence[str], longest: int, prefix: str, heading: str, key: list[str]) -> list[str]:
    # Control characters are not legal in SVG, and a blank name would vanish.
    visible = [name if name.isprintable() and name.strip() else repr(name) for name in names]
    if max(map(len, visible)) <= longest:
        return visible
    codes = [f"{prefix}{index}" for index in range(len(names))]
    key += ["", heading]
    for code, name in zip(codes[:KEY_ENTRIES], visible, strict=False):
        key.append(f"{code} = {name[:KEY_LINE]}{'…' * (len(name) > KEY_LINE)}")
    if len(names) > KEY_ENTRIES:
        key.append(f"… and {len(names) - KEY_ENTRIES:,} more")
    return codes
