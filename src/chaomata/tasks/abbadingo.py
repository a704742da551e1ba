"""The Abbadingo format: a line "COUNT ALPHABET_SIZE", then a line "LABEL LENGTH SYMBOL..." for each word."""

import re
from collections.abc import Sequence

from chaomata.errors import FileError
from chaomata.files import PathLike
from chaomata.label_text import escape, unescape
from chaomata.tasks.dataset import VERDICTS, Dataset
from chaomata.tasks.word_cells import compact

# With tabs, only a later line of three fields tells the header from a word and a label that are numbers.
_OPENING = re.compile(
    r"""\s*+ \d{1,18}
    (?: \ + \d{1,18} \ * (?: [\r\n] | \Z )
      | [ \t]+ \d{1,18} [ \t]* [\r\n] (?: \s*+ \S+ \t 0 (?=[\r\n]) )*+ \s*+ \S+ [ \t]+ \d+ [ \t]+ \S )""",
    re.VERBOSE,
)
_UNLABELLED = ("-1", "?")


def recognises(text: str) -> bool:
    return _OPENING.match(text) is not None


def read(text: str, path: PathLike) -> tuple[list[Sequence[str]], list[str]]:
    """The words and their labels."""
    lines = ((number, fields) for number, line in enumerate(text.splitlines(), 1) if (fields := line.split()))
    count, alphabet_size = map(int, next(lines)[1])
    words: list[Sequence[str]] = []
    labels = []
    symbols: set[str] = set()
    escaped = "&" in text
    for number, fields in lines:
        word = list(map(unescape, fields[2:])) if escaped else fields[2:]
        if fields[1:2] != [str(len(word))]:
            stated = (
                f"states the length {fields[1]} but has {len(word)} symbols" if fields[1:] else "is cut short"
            )
            raise FileError(f"{path}, line {number}: the line {stated}.")
        if fields[0] in _UNLABELLED:
            raise FileError(f"{path}, line {number}: the word is unlabelled ({fields[0]}).")
        symbols.update(word)
        words.append(compact(word))
        labels.append(fields[0])
    if len(words) != count:
        raise FileError(f"{path}: the header promises {count:,} sequences, but there are {len(words):,}.")
    if len(symbols) > alphabet_size:
        raise FileError(
            f"{path}: the header promises {alphabet_size:,} symbols, but there are {len(symbols):,}."
        )
    if set(labels) <= {"0", "1"}:
        return words, [VERDICTS[label == "1"] for label in labels]
    return words, list(map(unescape, labels)) if escaped else labels


def write(dataset: Dataset) -> str:
    if "" in dataset.symbols + dataset.outputs:
        raise FileError("The Abbadingo format cannot hold an empty symbol or label. Write CSV instead.")
    outputs = [escape(output, r" |\A" if output in _UNLABELLED else " ") for output in dataset.outputs]
    if dataset.outputs == VERDICTS:
        outputs = ["0", "1"]
    rows = dataset.spelled([escape(symbol, " ") for symbol in dataset.symbols], outputs)
    lines = (" ".join([label, str(len(word)), *word]) + "\n" for word, label in rows)
    return f"{len(dataset)} {len(dataset.symbols)}\n{''.join(lines)}"
