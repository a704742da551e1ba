"""The names of a model's inputs and outputs."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata.errors import SettingError
from chaomata.machines import checks
from chaomata.machines.words import encode
from chaomata.validation import whole_number

Names = Iterable[object] | Mapping[object, int]
Indices = NDArray[np.int64]

_TOKENS = "pad|bos|eos|sos|unk"
SPECIAL = re.compile(rf"{_TOKENS}|[<\[]\|?({_TOKENS}|/?s|cls|sep|mask|start|end|endoftext)\|?[>\]]", re.I)


class Vocabulary(NamedTuple):
    symbols: tuple[str, ...]
    indices: Indices
    """The number that the user's model knows each symbol by."""
    size: int | None
    """Of the whole vocabulary, unused indices included. A mapping does not tell it."""
    prefix: tuple[int, ...]
    """Places in `symbols`."""

    def require_size(self, size: int) -> None:
        """Raise unless the names fit a model with `size` input indices."""
        if self.size not in (None, size) or self.indices.max() >= size:
            named = self.size or self.indices.max() + 1
            raise SettingError(
                f"The model has {size:,} input indices, but symbols is for {named:,}. "
                "Name each index in order, with None (in --symbols, nothing) for unused ones, or give a "
                "dictionary of names and indices."
            )

    @property
    def plain(self) -> Indices:
        """The places of the symbols that words are made of. Many models raise if padding stands in a word."""
        return plain_places(self.symbols, [self.symbols[place] for place in self.prefix])

    def with_prefix(self, words: NDArray[np.integer]) -> Indices:
        """Places in `symbols` [word, step] as the user's model takes them."""
        if self.prefix:
            words = np.hstack([np.tile(self.prefix, (len(words), 1)), words])
        return self.indices[words]


def plain_places(symbols: Sequence[str], prefix: Sequence[str]) -> Indices:
    places = [at for at, name in enumerate(symbols) if name not in prefix and not SPECIAL.fullmatch(name)]
    return np.array(places or range(len(symbols)))


def _numbered(field: str, names: Names) -> tuple[tuple[str, ...], list[int], int | None]:
    if isinstance(names, Set) and not isinstance(names, type({}.keys())):
        raise SettingError(f"{field} is a set, which has no order. Give a list, in the model's order.")
    if not isinstance(names, Iterable):
        raise SettingError(f"{field} is {names!r}; give a list of names, in the model's order.")
    size = None
    if isinstance(names, Mapping):
        pairs = sorted((whole_number(f"{field}[{name!r}]", at), str(name)) for name, at in names.items())
    else:
        size = len(listed := list(names))
        pairs = [(at, str(name)) for at, name in enumerate(listed) if name is not None]
    texts = [name for _, name in pairs]
    return checks.names(field, texts, "model"), [at for at, _ in pairs], size


def read_symbols(symbols: Names, prefix: Iterable[object] = ()) -> Vocabulary:
    """From a name for each index, with None for unused ones, or from a mapping of names to indices."""
    names, indices, size = _numbered("symbols", symbols)
    first = encode(prefix or (), {name: at for at, name in enumerate(names)}, "For the prefix, the model")
    return Vocabulary(names, np.array(indices, np.int64), size, tuple(first))


def read_outputs(outputs: Names) -> tuple[str, ...]:
    names, indices, size = _numbered("outputs", outputs)
    if indices != list(range(size or len(names))):
        raise SettingError("outputs must name each of the model's scores once, since any may be the largest.")
    return names


def flags(field: str, names: Sequence[str], count: int) -> str:
    """The flag that gives `names` to the first of `count` indices, quoted for a shell."""
    plain = all(name == name.strip() and name and "," not in name and name[0] != "[" for name in names)
    unused = [None] * (count - len(names))
    text = ",".join(names) + "," * len(unused) if plain else json.dumps([*names, *unused])
    return f"--{field}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def from_flag(text: str) -> list[str | None]:
    """Names with commas between, where an empty one is an unused index, or a JSON list."""
    try:
        if isinstance(listed := json.loads(text), list):
            return listed
    except ValueError:
        pass
    return [name.strip() or None for name in text.split(",")]
