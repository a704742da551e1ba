"""Notation that would pass for the name of a symbol, although it stands for something else.

Every machine format is checked against these tables. A row has the cause, a pattern to search a label for,
and what else must hold of the file, since `*`, `other` or `0.5` are often plain names.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple


@dataclass
class Labels:
    """The labels of a file's transitions."""

    uses: list[tuple[str, str, int]]
    """(state, label, line) for each transition."""
    accepts: bool = False
    """Whether the file marks an accepting state."""

    @cached_property
    def lines(self) -> dict[str, int]:
        """The line on which each label first stands."""
        found: dict[str, int] = {}
        for _, label, line in self.uses:
            found.setdefault(label, line)
        return found

    @cached_property
    def of_states(self) -> Collection[list[str]]:
        """The labels of each state that has any."""
        found = defaultdict(list)
        for state, label, _ in self.uses:
            found[state].append(label)
        return found.values()

    @cached_property
    def uniform(self) -> bool:
        """Whether each of those states has every label, as with the symbols of a complete machine."""
        return all(len(set(own)) == len(self.lines) for own in self.of_states)

    def every(self, pattern: str) -> bool:
        return all(re.fullmatch(pattern, label[:_LONGEST]) for label in self.lines)

    def some(self, pattern: str) -> bool:
        return any(re.search(pattern, label[:_LONGEST]) for label in self.lines)


class Notation(NamedTuple):
    cause: str
    pattern: str
    file: Callable[[Labels], object] = lambda _: True
    label: Callable[[str, Labels], object] = lambda *_: True


def find(table: Iterable[Notation], labels: Labels, names: Collection[str]) -> tuple[str, int] | None:
    """The cause and the line of the first label in a notation of `table`. `names` are known to be plain."""
    suspects = [label for label in labels.lines if label not in names]
    for notation in table:
        search = re.compile(notation.pattern).search
        matches = [label for label in suspects if search(label[:_LONGEST])]
        if matches and notation.file(labels):
            for label in matches:
                if notation.label(label, labels):
                    return notation.cause.replace("{}", repr(label[:60])), labels.lines[label]
    return None


def _add_up(labels: Labels) -> bool:
    """Whether the labels end in numbers that add up to 1 for each state, or for each state and input."""
    by_state: dict[object, float] = defaultdict(float)
    by_input: dict[object, float] = defaultdict(float)
    for state, label, _ in labels.uses:
        if match := re.fullmatch(r"([1-9]\d{0,5})/([1-9]\d{0,5})", label):
            share, symbol = int(match[1]) / int(match[2]), ""
        elif match := re.fullmatch(rf"(?:([^/:]*)(?:/.*)?[:/]\s?)?({_SHARE})", label[:_LONGEST]):
            share, symbol = float(match[2]), match[1]
        else:
            return False
        by_state[state] += share
        by_input[state, symbol] += share
    return any(
        all(math.isclose(total, 1, abs_tol=0.05) for total in totals.values())
        for totals in (by_state, by_input)
    )


def _fills_a_gap(label: str, labels: Labels) -> bool:
    """Whether a state with this label lacks another, which it might then stand for."""
    gaps = (own for own in labels.of_states if len(set(own)) < len(labels.lines))
    return not labels.uniform and any(label in own for own in gaps)


def _stands_alone(label: str, labels: Labels) -> bool:
    return all(len(own) == 1 for own in labels.of_states if label in own)


def _joins_symbols(label: str, labels: Labels) -> bool:
    """Whether the label's words are single characters, or are labels themselves."""
    words = set(re.findall(r"\w+", label)) - {"and", "or", "not"}
    return all(len(word) == 1 for word in words) or words <= labels.lines.keys()


def _has_a_symbol(label: str, labels: Labels) -> bool:
    return not labels.lines.keys().isdisjoint(re.findall(r"\w+", label))


def _ascends(label: str, _: Labels) -> bool:
    """Whether every range in the label runs upwards, or else all the characters between its brackets do."""
    ends = re.findall(r"(.)'?[-–]'?(.)", label)
    return all(low < high for low, high in ends) if ends else list(label[1:-1]) == sorted(set(label[1:-1]))


_LONGEST = 300  # Characters of a label that a pattern sees, which bounds backtracking.
_FRACTION = r"(?:[01]?\.\d+|\d(?:\.\d+)?e-\d+)"
_SHARE = rf"(?:{_FRACTION}|[01])"
_AFTER_A_NAME = r"(?:[:,;|=@]\s?|\s|\s?[(\[])"
_CODE = r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})"
_STACK = "pushdown automaton: the label {} works a stack."
_CHANCE = "probabilistic machine (MDP or Markov chain): {} gives a probability."
_BITS = "the label {} is a column of bits, one for each track, with X or - for either value."
_GUARD = "the label {} is a Boolean guard or a condition, and not one symbol."
_RANGE = "the label {} is a range or class of characters. Give each symbol a transition."
_REGEX = "the label {} is a regular expression. Give each step one symbol."
_WILDCARD = "the label {} seems to stand for any other symbol. Give each symbol a transition."
_PAIR = "the label {} may be an input and an output. If so, write the file as a Mealy machine."
_LIST = "the label {} may be one symbol or several. Give each symbol a transition."

OTHER_MODELS = (
    # AALpy's "a / push(X)" and "a / ('q0', 'b')", and LearnLib's "a/(q0,b)".
    Notation(_STACK, r" / (?:push\(|pop\(|\('\S+', )"),
    Notation(_STACK, r"/ ?\([^,]+,[^,]+\)$", lambda labels: not labels.every(r".*/.*")),
    Notation(_STACK, r"(?i)\S ?[/,;:\[] ?push[( ]", lambda labels: labels.some(r"(?i)[/,;:\[] ?pop\b")),
    Notation(_STACK, r"(?i)^push\(\w+\)$", lambda labels: labels.some(r"(?i)^pop\(\w+\)$"), _fills_a_gap),
    # The textbooks' "a, X → Y" and "a, Z/XZ".
    Notation(
        _STACK, r"^[^\s,(/]+ ?[,;] ?[^\s,]+ ?(?:→|->|;) ?\S+$", label=lambda label, _: "&#" not in label
    ),
    Notation(_STACK, r"[,;] ?(?:[Zz][0₀]?|[$⊥#ελ]) ?/", lambda labels: labels.every(r"[^,;]+[,;][^,;]+/.*")),
    Notation(
        "Turing machine: the label {} moves a head.",
        r"(?:/|→|->|;).*, ?[LR]$",
        lambda labels: labels.every(r".+(?:/|→|->|;).*, ?[LRSN]|.+(?:→|->) ?[LRSN]"),
    ),
    Notation(_CHANCE, rf":\s?{_FRACTION}$", lambda labels: labels.every(r"[^:]+:\s?[\d.e-]+|[^:/]+")),
    # The labels 0 and 1 of a DFA, and 0/1 and 1/1 of a Mealy machine, add up to 1 as well.
    Notation(_CHANCE, r"\.\d|e-\d|:\s?[01]$|^1/[2-9]", _add_up),
    Notation(
        _CHANCE,
        rf"(?:^|{_AFTER_A_NAME})(?:{_FRACTION}|[\d.]+ ?%)[)\]]?$",
        lambda labels: (
            not labels.uniform
            and labels.every(rf"(?:[^/]+{_AFTER_A_NAME})?(?:{_SHARE}|[\d.]+ ?%)[)\]]?")
            and not (labels.accepts and labels.every(_SHARE))
        ),
    ),
    Notation("weighted automaton: the label {} has a weight.", r"/ ?-?\d*\.\d+$", lambda file: file.accepts),
    Notation(_BITS, r"^[01X](?: [01X])+$", lambda labels: labels.every("[01X ,]+") and labels.some("[X,]")),
    Notation(_BITS, r"^X$", lambda labels: labels.every("[01X]") and labels.some("[01]"), _stands_alone),
)
"""Checked on whole labels, before they are divided into inputs and outputs."""

SETS_OF_SYMBOLS = (
    Notation(
        _BITS,
        r"^(?=.*[01])(?=.*[-Xx])[-01Xx]{2,}$",
        lambda labels: labels.every("[-01Xx]+") and len(set(map(len, labels.lines))) == 1,
    ),
    Notation(_GUARD, r"\S (?:&|and not) \S|\S ?(?:&&|\|\||<[-=]>|[∧∨↔]) ?\S|^¬.|^[!~]\(|\w&[!~]"),
    Notation(_GUARD, r"(?:^|[\w)] ?)(?:[<>!=]=|[≤≥≠]) ?[-\w']|^\[?\w* ?[<>] ?-?\d+\]?$|^\w+ [<>] \w+$"),
    Notation(_GUARD, r"^[!~^]\w", lambda labels: not labels.some(r"^\?"), _fills_a_gap),
    Notation(_GUARD, r"^\w+ \[[^\]\d][^\]]*\]$"),
    Notation(_GUARD, r"^not \w$|^\w+(?:&| and )\w+$", label=_joins_symbols),
    Notation(_RANGE, r"^(?:\S[-–]\S)+$|^'.'[-–]'.'$|^\[\S{2,}\]$", label=_ascends),
    Notation(_RANGE, rf"^\[\^.+\]$|^\[.*\w-\w.*\]\S?$|{_CODE}-.|.-{_CODE}|^\\[dwsDWS][*+]?$|^\w [-–] \w$"),
    Notation(_RANGE, r"^[\[{]?\w{0,3}[, ]{0,2}(?:\.\.\.?|…)[, ]{0,2}\w{1,3}[\]}]?$|^(?:\.\.\.|…)$"),
    Notation(_RANGE, r"^\d+[-–]\d+$", lambda labels: not labels.uniform and labels.some(r"^\d+$")),
    Notation(_REGEX, r"[\w)\].]\*(?:$|[\w()+|])|\)[+?]$|^\(?\w(?: ?[+∪] ?\w)+\)?$|\(\w+[+|]\w+\)\w|^\.\+$"),
    Notation(_REGEX, r"^\w+[+?]$|^\(\w+(?:\+\w+)+\)$", label=_has_a_symbol),
    Notation(_LIST, r"^\(?[^|()]+\|[^|()][^()]*\)?$|^[^,(\[{<]+,."),
    Notation(_LIST, r"^\w+(?:(?:; ?| or )\w+)+$|^\w(?: \w)+$", label=_joins_symbols),
    Notation(_LIST, r"^[{\[]\w+(?:, ?\w+)+[}\]]$", label=_has_a_symbol),
    Notation(_LIST, r"^\{\w+(?:, ?\w+)+\}$", lambda labels: not labels.uniform),
    Notation(_WILDCARD, r"^(?:Σ|∑|\\Sigma) ?[-−\\∖]."),
    Notation(_WILDCARD, r"(?i)^(?:else|others?|otherwise|any|anything|default|[Σ∑⊤])$", label=_fills_a_gap),
    Notation(_WILDCARD, r"(?i)^true$", lambda labels: not labels.some("(?i)^false$"), _fills_a_gap),
    # Beside other punctuation, or a point beside digits, these are the symbols of some syntax.
    Notation(_WILDCARD, r"^\*$", lambda labels: labels.every(r"\*|\w.*"), _fills_a_gap),
    Notation(_WILDCARD, r"^\.$", lambda labels: labels.every(r"\.|[^\W\d]"), _fills_a_gap),
    Notation(
        "non-deterministic: the label {} seems to mean a move that reads no input (epsilon).",
        r"(?i)^\\?(?:eps|(?:var)?epsilon|lambda|[ɛ𝜀𝜖єλτ])$",
        lambda labels: not labels.uniform,
    ),
    Notation(_PAIR, r"^[^/]*[^/\s](?:/| / )[^/\s][^/]*$"),
    Notation(_PAIR, "[:→>]", lambda labels: not labels.uniform and labels.every(r"\w+ ?(?::|→|->) ?\w+")),
)
"""Checked on each input."""
