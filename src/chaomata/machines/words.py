"""Words as users write them."""

from collections.abc import Iterable, Mapping

from chaomata.errors import SettingError
from chaomata.machines.checks import listing


def encode(word: Iterable[object], index: Mapping[str, int], owner: str) -> list[int]:
    """The indices of a word's symbols.

    A string is split into characters if every symbol is one character, and otherwise at white space.
    """
    if isinstance(word, str):
        if word in index:
            word = [word]
        elif " " not in index:
            word = "".join(word.split()) if all(len(symbol) == 1 for symbol in index) else word.split()
    try:
        return [index[str(symbol)] for symbol in word]
    except KeyError as error:
        (unknown,) = error.args
        raise SettingError(
            f"{owner} has no symbol {unknown!r}; its symbols are {listing(list(index))}."
        ) from None
