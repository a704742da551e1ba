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
    for state, own in enumerate(labels.of_states):
        unlike = len({label.partition("/")[2] for label in own}) > 1
        for label in own:
            if match := re.fullmatch(r"([1-9]\d{0,5})/([1-9]\d{0,5})", label):
                if unlike and math.gcd(*map(int, match.groups())) > 1:  # Nobody writes 2/4 beside 1/2.
                    return False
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


def _has_only_its_opposite(label: str, labels: Labels) -> bool:
    """Whether a state has just "!a" and "a", as a test does, and not a protocol that sends and receives."""
    return len(labels.lines) > 2 and any({label, label[1:]} == set(own) for own in labels.of_states)


def _pair_up(labels: Labels) -> bool:
    """Whether the labels are like "a:x", with first halves that would do as a Mealy machine's inputs."""
    if labels.uniform or not labels.every(r"\w+ ?(?::|→|->) ?\w+"):
        return False
    first = {label: re.split(r"\W", label)[0] for label in labels.lines}
    inputs = set(first.values())
    deterministic = all(len(set(map(first.get, own))) == len(set(own)) for own in labels.of_states)
    return deterministic and (len(inputs) > 1 or len(inputs.pop()) == 1)


def _joins_symbols(label: str, labels: Labels) -> bool:
    """Whether the label's words are single characters, or are labels themselves."""
    words = set(re.findall(r"\w+", label)) - {"and", "or", "xor", "not"}
    return all(len(word) == 1 for word in words) or words <= labels.lines.keys()


def _has_a_symbol(label: str, labels: Labels) -> bool:
    return not labels.lines.keys().isdisjoint(re.findall(r"\w+", label))


def _ascends(label: str, labels: Labels) -> bool:
    """Whether every range in the label runs upwards, or else all the characters between its brackets do."""
    if ends := re.findall(r"(.)'?[-–]'?([^])])", label):
        # A range of just two letters, such as "a-b", is likelier a name if every state has it.
        gap = labels.uniform and len(label) == 3 and label[0].isalpha()
        return all(ord(low) + gap < ord(high) for low, high in ends)
    inner = list(label[1:-1])
    both_cases = label[1:-1:2].swapcase() == label[2:-1:2] != label[1:-1:2]
    return both_cases or (inner == sorted(set(inner)) and not re.fullmatch(_TOKEN, label))


_LONGEST = 300  # Characters of a label that a pattern sees, which bounds backtracking.
_FRACTION = r"(?:0?\.\d+|1\.0+|\d(?:\.\d+)?e-\d+)"
_SHARE = rf"(?:{_FRACTION}|[01])"
_AFTER_A_NAME = r"(?:[:,;|=@]\s?|\s|\s?[(\[])"
_NAME_AND_RATIO = r"[^\W\d]\w*(?:[:,] ?| ?[(\[])(?:[1-9]\d*/(?:[2-9]|\d\d+)|1)[)\]]?"
_CODE = r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})"
_TOKEN = r"\[(?:bos|eos|cls|(?!ABC|XYZ|[ACGTU]+\])[A-Z]{3,})\]"
_STRING = r"[a-dx-z01]++"  # Of the letters that textbooks take for an alphabet.
WIDE_RANGE = (
    r"^(?=.*\]\S{0,2}$)\[(?:\^..|.*\w-\w)|^(?:a-z|A-Z|[01]-9)+[\W_]*$|^\\[dwsDWS][*+]?$|\[:\w+:\]|\\[pP]\{"
)
"""Ranges that are no names even in a file whose other labels are trusted."""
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
    Notation(_STACK, r"(?i)^push \w[0₀]?$", lambda labels: labels.some(r"(?i)^pop \w[0₀]?$"), _fills_a_gap),
    Notation(_STACK, r"\w(?:[,;] ?\+| ?↓)[A-Z]$", lambda labels: labels.some(r"\w(?:[,;] ?-| ?↑)[A-Z]$")),
    # The textbooks' "a, X → Y" and "a, Z/XZ".
    Notation(
        _STACK, r"^[^\s,(/]+ ?[,;] ?[^\s,]+ ?(?:→|->|;) ?\S+$", label=lambda label, _: "&#" not in label
    ),
    Notation(_STACK, r"[,;] ?(?:[Zz][0₀]?|[$⊥#ελ]) ?/", lambda labels: labels.every(r"[^,;]+[,;][^,;]+/.*")),
    Notation(
        _STACK,
        r"^\(?\w[,;: ] ?([A-Z$#ελ][0₀]?) ?[,/] ?(?:\w\1|\1\w|[ελ])\)?$",
        lambda labels: labels.every(r"[^,;: ]+[,;: ] ?[^,/]+[,/][^,/]+"),
    ),
    Notation(
        "Turing machine: the label {} moves a head.",
        r"(?:/|→|->|;).*, ?[LR]$",
        lambda labels: labels.every(r".+(?:/|→|->|;).*, ?[LRSN]|.+(?:→|->) ?[LRSN]"),
    ),
    Notation(_CHANCE, rf":\s?{_FRACTION}$", lambda labels: labels.every(r"[^:]+:\s?[\d.e-]+|[^:/]+")),
    Notation(_CHANCE, r"/(?:[2-9]|\d\d)", lambda labels: labels.every(_NAME_AND_RATIO)),
    Notation(
        _CHANCE,
        rf"^{_FRACTION}[:, ]",
        lambda labels: not labels.uniform and labels.every(rf"{_SHARE}(?:[:,] ?[^\W\d]\w*| [a-d])"),
    ),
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
    Notation(_BITS, r"[01].*[X*]|[X*].*[01]", lambda file: file.every(r"[(\[](?:[01X*][, ]{0,2}){2,}[)\]]")),
    Notation(_GUARD, r"[a-z)] (?:AND|X?OR) [a-z(N]|^NOT [a-z(]|^(?:And|Or|Not)\(|^[a-z] (?:[-=]>|→) [a-z]$"),
    Notation(_GUARD, r"\S (?:&|and not|/\\|\\/) \S|\S ?(?:&&|\|\||<[-=]>|[∧∨↔]) ?\S|^¬.|^[!~]\(|\w&[!~]"),
    Notation(_GUARD, r"(?:^|[\w)] ?)(?:[<>!=]=|[≤≥≠]) ?[-\w']|^\[?\w* ?[<>] ?-?\d+\]?$|^\w+ [<>] \w+$"),
    Notation(_GUARD, r"^[!~]\w", label=_has_only_its_opposite),
    Notation(_GUARD, r"^\^\w", label=_fills_a_gap),
    Notation(_GUARD, r"^\w+ \[[^\]\d][^\]]*\]$"),
    Notation(_GUARD, r"^(?:not|NOT) \w$|^\w (?:AND|X?OR) \w$"),
    Notation(_GUARD, r"^\w+(?:&| and | xor )\w+$", label=_joins_symbols),
    Notation(_RANGE, r"^(?:\S[-–]\S)+$|^'.'[-–]'.'$|^[(_]*+(?:\w[-–]\w[ _.+$]*+)++\)?$", label=_ascends),
    # Beside [00] or [10], the label [01] is a pair of bits.
    Notation(_RANGE, r"^\[\S{2,}\]$", lambda labels: not labels.some(r"^\[(?!01\])[01]{2,}\]$"), _ascends),
    Notation(_RANGE, rf"{WIDE_RANGE}|{_CODE}-.|.-{_CODE}|^\w [-–] \w$|^\[.*\\[a-z].*\]$"),
    Notation(
        _RANGE, r"^[\[{(]?'?\w{0,4}'?[, ]{0,2}(?:\.\.[.=]?|…)[, ]{0,2}'?\w{1,4}'?[\]})]?$|^(?:\.{3}|…)$"
    ),
    Notation(_RANGE, r"(?i)^(0x|U\+)[\da-f]+ ?[-–] ?\1?[\da-f]+$|^[\da-f]0-[\da-f]f$|^\[-\+\]$"),
    Notation(_RANGE, r"(?i)^(?:[01](?: to |~)9|a(?: to |~)[fz])$"),
    Notation(_RANGE, r"^\d+[-–]\d+$", lambda labels: not labels.uniform and labels.some(r"^\d+$")),
    Notation(_REGEX, r"[\w)\].]\^?[*∗⋆](?:$|[\w()+|])|\)[+?]$|\(\w+[+|]\w+\)\w|^\.\+$"),
    Notation(_REGEX, r"^(?![A-Z+]+$)\(?\w(?: ?[+∪] ?\w)+\)?$|(?:^[^\W_]|[)\]])\{\d+,?\d*\}"),
    Notation(_REGEX, rf"^(?:(?:{_STRING})?\()?{_STRING}(?: ?[+∪] ?{_STRING})+\)?$|^{_STRING}\({_STRING}\|"),
    # Beside "a!" or "a-", the labels "a?" and "a+" are messages or signals.
    Notation(_REGEX, rf"^(?:[a-z]|{_STRING})\^?[+?⁺]$", lambda labels: not labels.some(r"\w[-!⁻]$")),
    Notation(_REGEX, r"^(?![A-Z]+\W$)\w+[+?]$|^\(\w+(?:\+\w+)+\)$", label=_has_a_symbol),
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
    Notation(_PAIR, r"^(?!<.*>$)[^/]*[^/\s](?:/| / )[^/\s][^/]*$"),
    Notation(_PAIR, "[:→>]", _pair_up),
)
"""Checked on each input."""
