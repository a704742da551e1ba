"""Words and labels in a table that probably mean something else than they would be read as.

Each check returns the row and the cause, or None. Some run before the words are split into symbols.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, permutations

_PAIRS = [("false", "true"), ("no", "yes"), ("reject", "accept"), ("rejected", "accepted"), "ft", "ny", "01"]
_ANSWERS = frozenset(chain.from_iterable(_PAIRS))
_PLACEHOLDER = re.compile(
    r"[εϵλ]|\"\"|[<(\[]?(?:eps|epsilon|lambda|empty|blank|nan|none|null)[>)\]]?", re.IGNORECASE
)
FORMULA_ERRORS = frozenset({"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"})
_STEP = re.compile(r"[^\s,;|\[\]()'\"]+")
_THIRD_ANSWERS = ("maybe", "perhaps", "unknown", "undecided", "neutral", "error", "timeout")
_CAPTION = re.compile(
    r"(?i)(?:grand )?(?:total|sum|count|mean|average|source|date|note|string|text|positive|negative)s?|.*\w:"
)
_FEW_LABELS, _FEW_ROWS, _FEW_NOTES = 12, 20, 5
_NOTE = "the row seems to be a note, and not a word with its label. If so, remove it."

Doubt = tuple[int, str] | None


@dataclass
class Columns:
    cells: list[str]
    """The words as the file spells them."""
    labels: list[str]
    headless: bool
    exact: bool
    """Whether we may have written the file, so that labels which look alike are still different."""
    words: Sequence[Sequence[str]] = ()

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.labels)

    @cached_property
    def text(self) -> str:
        """All words in one string, which rules most doubts out at once."""
        return "".join(self.cells)

    def strange_characters(self, row: int) -> set[str]:
        """The characters of a word that no different word has."""
        cell = self.cells[row]
        others = "".join(other for other in self.cells if other != cell)
        return {character for character in cell if character not in others}

    def all_words(self, pattern: str) -> bool:
        return all(map(re.compile(pattern, re.DOTALL).fullmatch, filter(None, self.cells)))

    def first_word(self, pattern: str) -> int | None:
        search = re.compile(pattern, re.DOTALL).search
        return next((row for row, cell in enumerate(self.cells) if search(cell)), None)


def one_case(labels: list[str], exact: bool) -> list[str]:
    """The labels, with `yes`, `Yes` and `YES` in their commonest spelling.

    Letter case is kept where it plainly matters, as with `a` and `A`, or `aB` and `Ab`.
    """
    spellings, counts = defaultdict(list), Counter(labels)
    for label, _ in counts.most_common():
        spellings[label.lower()].append(label)
    mixed = [same for same in spellings.values() if len(same) > 1]

    def is_usual(label: str) -> bool:
        styles = (label.lower(), label.upper(), label.capitalize(), label.title())
        return sum(map(str.isalpha, label)) > 1 and label in styles

    usual = all(
        all(map(is_usual, same)) or (len(same[0]) > 2 and counts[same[0]] > 4 * counts[same[1]])
        for same in mixed
    )
    if not mixed or not ((_pair(spellings) and len(spellings) == 2) or (usual and not exact)):
        return labels
    return [spellings[label.lower()][0] for label in labels]


def _pair(labels: Iterable[str]) -> Sequence[str] | None:
    """The two answers, such as no and yes, that are both among the labels."""
    lower = {label.lower() for label in labels}
    return next((pair for pair in _PAIRS if lower.issuperset(pair)), None)


def _is_slip(typed: str, meant: str) -> bool:
    """Whether one character is added, dropped, changed or swapped with the next."""
    while typed[:1] == meant[:1] != "":
        typed, meant = typed[1:], meant[1:]
    swapped = typed[1::-1] + typed[2:]
    return typed != meant and (meant in (typed[1:], swapped) or meant[1:] in (typed, typed[1:]))


def _is_misspelling(typed: str, meant: str) -> bool:
    """Whether one name is the other mistyped, and not a name that differs from it on purpose."""
    short, long = sorted((typed.lower(), meant.lower()), key=len)
    if (
        re.search(r"[\W_]\w$|[a-z][A-Z]$", meant)  # "type A" and "type B"
        or re.findall(r"\d+", typed) != re.findall(r"\d+", meant)
        or sum(map(str.isalpha, set(short))) < 2
        or long in (f"n{short}", f"!{short}", f"~{short}")  # "NACK" and "ACK"
    ):
        return False
    if len(short) < 3:
        return long in (short[0] + short, short + short[1])
    jumbled = short == long or (len(short) > 5 and (short[0], short[-1]) == (long[0], long[-1]))
    return _is_slip(short, long) or (jumbled and (Counter(long) - Counter(short)).total() < 2)


def _is_annotated(label: str, answers: Sequence[str]) -> bool:
    """As in "true?" or "about 1", but not "not true" or "-1"."""
    words = re.findall(r"[-\w.]*\w", label)
    return (
        "not" not in words
        and not set(words).isdisjoint(answers)
        and not (len(words) > 1 and set(words) <= set(answers))
    )


def _label_first(table: Columns) -> Doubt:
    """Labels are a function of words, so there are no more of them."""
    if not table.headless or _pair(table.counts) not in (None, "01"):
        return None
    firsts = set(table.cells)
    answers = (
        len(firsts) == 2 and _pair(firsts) and len(table.counts) > 1 and table.counts.keys() != {"0", "1"}
    )
    numbered = table.cells[:3] in (["0", "1", "2"], ["1", "2", "3"]) and len(table.counts) == len(table.cells)
    if answers or numbered or len(firsts) < len(table.counts):
        return 0, "it is unclear which column holds the words. Add the header word, label or label, word."
    return None


def _note_row(table: Columns) -> Doubt:
    """A row of descriptions has a label of its own, and characters that no word has."""
    once = [label for label, count in table.counts.items() if count == 1]
    for label in dict.fromkeys([table.labels[0], table.labels[-1], *once[:3]]):
        if table.exact or table.counts[label] > 1 or len(table.labels) < 3 or label.lower() in _ANSWERS:
            continue
        others = table.counts.keys() - {label}
        plain = all(other.lower() in _ANSWERS or other.isdigit() for other in others) and not label.isdigit()
        bracketed = label.startswith(("(", "[", "<")) and not any(other[:1] == label[0] for other in others)
        row = table.labels.index(label)
        first = once == [label] and row == 0 and not (table.headless or label.isdigit())
        odd = plain or bracketed or (first and (" " not in table.text or _CAPTION.fullmatch(table.cells[0])))
        if odd and len(table.strange_characters(row)) > 1:
            return row, _NOTE
    return None


def _notes_below(table: Columns) -> Doubt:
    """Totals and sources come last, with labels of their own and words unlike those above."""
    last = table.labels[-_FEW_NOTES:]
    if table.exact or table.counts[last[-1]] > last.count(last[-1]) or last[-1].lower() in _ANSWERS:
        return None
    for row in range(max(3, len(table.labels) - _FEW_NOTES), len(table.labels)):
        classes, above = set(table.labels[:row]), " ".join(table.cells[:row])
        if 2 * len(classes) <= row + 1 and classes.isdisjoint(table.labels[row:]):
            cell, spaced = table.cells[row], above.count(" ") >= row or "," in above
            foreign = not spaced and len(set(cell) - set(above)) > max(2, len(set(cell)) / 2)
            if foreign or (_CAPTION.fullmatch(cell) and cell not in above):
                return row, _NOTE
    return None


def _mistyped_answer(table: Columns) -> Doubt:
    lower = Counter[str]()
    for label, count in table.counts.items():
        lower[label.lower()] += count
    half = (pair for pair in _PAIRS[:3] if len(lower) == 2 and 1 in lower.values() and lower.keys() & pair)
    if not (pair := _pair(lower) or next(half, None)):
        return None

    def is_mistake(typed: str) -> bool:
        is_stray = lower[typed] == 1 and len(lower) == 3
        if is_stray and _is_annotated(typed, pair):
            return True
        if pair == "01":
            return typed in _ANSWERS or (is_stray and typed in ("o", "l", "i"))
        if len(pair[0]) == 1:  # Single letters, such as n and y, may be any names.
            return typed in _ANSWERS and typed[0] in pair
        return (
            any(_is_slip(typed, answer) for answer in pair)
            or (typed in _ANSWERS and len(lower) > 2)
            or (is_stray and len(table.labels) > _FEW_ROWS and typed not in _THIRD_ANSWERS)
        )

    odd = [label for label in table.counts if label.lower() not in pair]
    mistakes = [label for label in odd[:_FEW_LABELS] if is_mistake(label.lower())]
    # Among several other names, as in yes, no, go and stop, a likeness is chance.
    if mistakes and len(odd) - len(mistakes) < 2:
        return table.labels.index(mistakes[0]), f"{mistakes[0]!r} is neither {pair[1]} nor {pair[0]}."
    return None


def _mistyped_name(table: Columns) -> Doubt:
    if table.exact or len(table.counts) > _FEW_LABELS:
        return None
    for (typed, rare), (meant, common) in permutations(table.counts.items(), 2):
        is_rare = rare == 1 < common or (rare == 2 and common > 8)
        if is_rare and len(typed) <= 40 and _is_misspelling(typed, meant):
            times = "once" if rare == 1 else "twice"
            return table.labels.index(typed), f"the label {typed!r} occurs {times}. Is it {meant!r} mistyped?"
    return None


def _numbers(table: Columns) -> Doubt:
    if not any(mark in table.text for mark in ".,+"):
        return None
    for pattern, sign in (
        (r"\d+(?:[.,]0+)?|\d(?:[.,]\d+)?[eE]\+\d+", r"\.0|[eE]|\d\d,0$"),
        (r"[01]{1,3}(?:[,.][01]{3})*", r"^[01]{1,2}[,.]"),
    ):
        if table.all_words(pattern) and (row := table.first_word(sign)) is not None:
            cause = f"the words were saved as numbers ({table.cells[row]}), so leading zeros may be lost."
            return row, f"{cause} Save the column as text."
    return None


def _lost_word(table: Columns) -> Doubt:
    for cell in sorted(
        (FORMULA_ERRORS | {"#N/A", "N/A", "n/a", "NA", "<NA>", "NaN", "inf"}).intersection(table.cells)
    ):
        if table.strange_characters(row := table.cells.index(cell)):
            return row, f"the word is lost: the cell holds only {cell}."
    return None


def _quoted(table: Columns) -> Doubt:
    if table.all_words(r"""[b=]?(['"]).*\1|'\d+""") and (row := table.first_word(".")) is not None:
        return row, f"the quotes of {table.cells[row][:40]} would become symbols. Remove them."
    return None


def _broken_list(table: Columns) -> Doubt:
    """A list that was not understood leaves its brackets on its first and last symbols."""
    listed = table.all_words(r"\[.*\]|\([^()]*\)|[<⟨][^<>]*[>⟩]")
    enclosed = re.compile(".*" if listed else r"""[\w.]*[\[({<⟨](?=.*[,'"]).*[\])}>⟩]""", re.DOTALL).fullmatch
    for row, cell in enumerate(table.cells):
        if cell.endswith(("]", ")", "}", ">", "⟩")) and enclosed(cell):
            first = table.words[row][0] if table.words[row] else ""
            torn = len(first) > 1 and sum(map(first.count, "[({<⟨")) > sum(map(first.count, "])}>⟩"))
            if cell.startswith(first) and (torn or cell[1:2] in ("'", '"')) and len(table.words[row]) > 1:
                advice = 'Spell every word as a flat list, such as ["a", "b"].'
                return row, f"{cell[:40]!r} is a list, but not one that can be read with the others. {advice}"
    return None


def _other_separator(table: Columns) -> Doubt:
    for mark in ("->", "→", ";", "|", ">", "-"):
        between = re.escape(mark)
        if mark in table.text and table.all_words(rf"\w+(?: ?{between} ?\w+)*+"):
            counts = [cell.count(mark) for cell in table.cells]
            if max(counts) < 2 or len(set(counts)) < 2 or sum(map(bool, counts)) < 2:
                continue
            parts = [part.strip() for cell in table.cells if cell for part in cell.split(mark)]
            if 2 * len(set(parts)) <= len(parts):
                return counts.index(max(counts)), f"{mark} seems to divide the symbols. Use spaces or commas."
    return None


def _placeholder(table: Columns) -> Doubt:
    short = {cell for cell in table.cells if len(cell) < 10}
    for cell in () if "" in short else sorted(short):
        if _PLACEHOLDER.fullmatch(cell) and table.strange_characters(row := table.cells.index(cell)):
            others = (word for other, word in zip(table.cells, table.words, strict=True) if other != cell)
            if not set(table.words[row]) <= set(chain.from_iterable(others)):
                return row, f"if {cell!r} stands for the empty word, leave the cell blank."
    return None


def _padding(table: Columns) -> Doubt:
    if len(set(map(len, table.words)) - {0}) == 1:
        for row, word in enumerate(table.words):
            if word and word[-1] in ("nan", "NaN", "None", "null") and table.cells[row].endswith(("]", ")")):
                return row, f"the words seem to be padded with {word[-1]}. Remove the padding."
    return None


def _label_every_step(table: Columns) -> Doubt:
    def fit(steps: Callable[[str], Sequence[str]], extra: int = 0) -> bool:
        pairs = zip(table.labels, table.words, strict=True)
        return all(len(steps(label)) == len(word) + extra for label, word in pairs)

    divided = (fit(_STEP.findall) or fit(_STEP.findall, 1)) and any(
        len(_STEP.findall(label)) > 1 for label in table.counts
    )
    # Two classes, such as "not ok" and "all ok" or "no" and "yes", may have the words' lengths by chance.
    if divided and len(table.counts) < 3:
        steps = {step.lower() for label in table.counts for step in _STEP.findall(label)}
        divided = len(set(map(len, table.words))) > 1 or all(map(str.isdigit, steps - _ANSWERS))
    joined = len(table.counts) > 2 and max(map(len, table.counts)) > 1 and fit(str)
    if joined and len(set(map(len, table.counts))) == 1:  # The first step's label depends on one symbol.
        starts = {(word[0], label[0]) for word, label in zip(table.words, table.labels, strict=True)}
        joined = len(dict(starts)) == len(starts) < len(table.counts)
    if divided or joined:
        return 0, "the words have a label for every step. Keep only the last label of each."
    return None


BEFORE_SPLITTING = (
    _label_first,
    _note_row,
    _notes_below,
    _mistyped_answer,
    _mistyped_name,
    _lost_word,
    _numbers,
    _quoted,
)
AFTER_SPLITTING = (_broken_list, _other_separator, _placeholder, _padding, _label_every_step)
