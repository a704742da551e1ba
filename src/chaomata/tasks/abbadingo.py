"""The Abbadingo format: a line "COUNT ALPHABET_SIZE", then a line "LABEL LENGTH SYMBOL..." for each word."""

import re
from collections.abc import Sequence

from chaomata.errors import FileError
from chaomata.files import PathLike
from chaomata.label_text import escape, unescape
from chaomata.tasks.table_layout import VERDICTS
from chaomata.tasks.word_cells import Spelled, compact

# With tabs, only a later line of three fields tells the header from a word and a label that are numbers.
_OPENING = re.compile(
    r"""\s*+ \d{1,18} (?: :[\w/,]+ )?
    (?: \ + \d{1,18} (?: :[\w/,]+ )? \ * (?: [\r\n] | \Z )
      | \t \d{1,18} :0 [ \t]* [\r\n]
      | [ \t]+ \d{1,18} [ \t]* [\r\n] (?: \s*+ \S+ \t 0 (?=[\r\n]) )*+ \s*+ \S+ [ \t]+ \d+ [ \t]+ \S )""",
    re.VERBOSE,
)
_UNLABELLED = ("-1", "?")


def recognises(text: str) -> bool:
    return _OPENING.match(text) is not None


def read(text: str, path: PathLike) -> tuple[list[Sequence[str]], list[str]]:
    """The words and their labels."""
    lines = ((number, fields) for number, line in enumerate(text.splitlines(), 1) if (fields := line.split()))
    first, header = next(lines)
    # FlexFringe declares attributes after a colon, and "2:0" says that there are none.
    if any(field.partition(":")[2] not in ("", "0") for field in header):
        raise FileError(f"{path}, line {first}: FlexFringe's attributes of words or symbols cannot be read.")
    count, alphabet_size = (int(field.partition(":")[0]) for field in header)
    words: list[Sequence[str]] = []
    labels = []
    symbols: set[str] = set()
    escaped = "&" in text
    for number, fields in lines:
        word = list(map(unescape, fields[2:])) if escaped else fields[2:]
        if fields[1:2] != [str(len(word))]:
            raise FileError(f"{path}, line {number}: {_why_not_a_word(fields, text, len(words) == count)}")
        if fields[0] in _UNLABELLED:
            raise FileError(f"{path}, line {number}: the word is unlabelled ({fields[0]}).")
        symbols.update(word)
        words.append(compact(word))
        labels.append(fields[0])
    if len(words) != count:
        raise FileError(f"{path}: the header promises {count:,} sequences, but there are {len(words):,}.")
    if len(symbols) > alphabet_size:
        if len({re.split("[/:]", symbol)[0] for symbol in symbols}) <= alphabet_size:
            raise FileError(f"{path}: the symbols carry FlexFringe's attributes or outputs, after : or /.")
        raise FileError(
            f"{path}: the header promises {alphabet_size:,} symbols, but there are {len(symbols):,}."
        )
    if set(labels) <= {"0", "1"}:
        return words, [VERDICTS[label == "1"] for label in labels]
    return words, list(map(unescape, labels)) if escaped else labels


def _why_not_a_word(fields: list[str], text: str, complete: bool) -> str:
    _, *rows = filter(None, map(str.split, text.splitlines()))
    if all(row[0] == str(len(row) - 1) for row in rows):
        return "the words have no labels: each line is LENGTH SYMBOL ..., as in PAutomaC's files."
    if complete and recognises(" ".join(fields)):
        return "the file holds several data sets, each with a header. Give each a file."
    if len(fields) < 2:
        return "the line is cut short."
    return f"the line states the length {fields[1]} but has {len(fields) - 2} symbols."


def write(symbols: tuple[str, ...], outputs: tuple[str, ...], spelled: Spelled) -> str:
    if "" in symbols + outputs:
        raise FileError("The Abbadingo format cannot hold an empty symbol or label. Write CSV instead.")
    labels = [escape(output, r" |\A" if output in _UNLABELLED else " ") for output in outputs]
    rows = spelled([escape(symbol, " ") for symbol in symbols], ["0", "1"] if outputs == VERDICTS else labels)
    lines = [" ".join([label, str(len(word)), *word]) + "\n" for word, label in rows]
    return f"{len(lines)} {len(symbols)}\n{''.join(lines)}"
