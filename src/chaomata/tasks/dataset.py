"""Labelled sequences that come with no machine."""

import hashlib
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chaomata import files, limits
from chaomata.errors import FileError, LimitError, SettingError
from chaomata.files import PathLike
from chaomata.label_text import natural_order
from chaomata.tasks.dataset_files import WRITERS
from chaomata.tasks.table_layout import VERDICT_OF_LABEL, VERDICTS


@dataclass(frozen=True, eq=False)
class Dataset:
    """Words of any length, each with one label.

    Word `i` is `tokens[offsets[i]:offsets[i + 1]]`, as indices into `symbols`, and its label is
    `outputs[labels[i]]`.
    """

    symbols: tuple[str, ...]
    outputs: tuple[str, ...]
    tokens: NDArray[np.int32]
    offsets: NDArray[np.int64]
    labels: NDArray[np.int32]
    name: str = "data"

    def __post_init__(self) -> None:
        # Compiled code indexes with these arrays unchecked.
        for field, dtype in (("tokens", np.int32), ("offsets", np.int64), ("labels", np.int32)):
            object.__setattr__(self, field, np.ascontiguousarray(getattr(self, field), dtype))
        if len(self) == 0:
            raise SettingError(f"{self.name} has no sequences.")
        ends = self.offsets[[0, -1]].tolist() if self.offsets.shape == (len(self) + 1,) else None
        if ends != [0, len(self.tokens)] or self.lengths.min() < 0:
            raise SettingError("offsets must rise from 0 to len(tokens) and have one more entry than labels.")
        for field, codes, names in (
            ("tokens", self.tokens, self.symbols),
            ("labels", self.labels, self.outputs),
        ):
            if codes.ndim != 1 or (codes.size and not 0 <= codes.min() <= codes.max() < len(names)):
                raise SettingError(f"{field} must be a flat array of indices below {len(names)}.")
        if (longest := self.lengths.max()) > limits.LENGTH:
            raise LimitError(
                f"{self.name} has a word of {longest:,} symbols; the limit is {limits.LENGTH:,}."
            )

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        sizes = f"{len(self):,} sequences, {len(self.symbols)} symbols, {len(self.outputs)} outputs"
        return f"<Dataset {self.name}: {sizes}>"

    @classmethod
    def from_lists(
        cls, words: Iterable[str | Iterable[object]], labels: Iterable[object], name: str = "data"
    ) -> "Dataset":
        """A data set of `words`, each a string of one-character symbols or a sequence of symbols.

        Labels that are all booleans, true/false or accept/reject in any letter case become the outputs
        ("reject", "accept"). Other labels and all symbols are named by `str` and sorted.
        """
        try:
            listed = [word if isinstance(word, str | list | tuple) else list(word) for word in words]
            names = list(map(str, labels))
        except TypeError as error:
            raise SettingError(
                f"Give a list of strings or sequences, and a list of labels: {error}."
            ) from error
        if len(listed) != len(names):
            raise SettingError(f"There are {len(listed):,} words but {len(names):,} labels.")
        offsets = _offsets(np.fromiter(map(len, listed), np.int64, len(listed)))
        if len(strings := [word for word in listed if isinstance(word, str)]) == len(listed):
            symbols, tokens = _encode_characters("".join(strings))
        else:
            symbols, tokens = _encode(list(map(str, chain.from_iterable(listed))))
        outputs, codes = _encode(names)
        if all(output.lower() in VERDICT_OF_LABEL for output in outputs):
            verdicts = np.array([VERDICT_OF_LABEL[output.lower()] for output in outputs], np.int32)
            outputs, codes = VERDICTS, verdicts[codes]
        return cls(symbols, outputs, tokens, offsets, codes, name)

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The number of symbols in each word."""
        return np.diff(self.offsets)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the content; the name plays no part."""
        digest = hashlib.sha256(json.dumps([self.symbols, self.outputs, len(self)]).encode())
        for array in (self.offsets, self.labels, self.tokens):
            digest.update(array.data)
        return digest.hexdigest()

    def word(self, index: int) -> tuple[str, ...]:
        """The symbols of one word."""
        index = range(len(self))[index]
        return tuple(
            self.symbols[token] for token in self.tokens[self.offsets[index] : self.offsets[index + 1]]
        )

    def spelled(self, symbols: Sequence[str], outputs: Sequence[str]) -> Iterator[tuple[list[str], str]]:
        """Each word and its label, with symbols and outputs spelled as given, in their order."""
        tokens = np.array(symbols, dtype=object)[self.tokens].tolist()
        for (begin, end), label in zip(pairwise(self.offsets.tolist()), self.labels.tolist(), strict=True):
            yield tokens[begin:end], outputs[label]

    def select(self, indices: ArrayLike) -> "Dataset":
        """The sequences at `indices` (or under a mask), with the same symbols and outputs."""
        wanted = np.asarray(indices)
        chosen = np.arange(len(self))[wanted if wanted.size else []]
        lengths = self.lengths[chosen]
        offsets = _offsets(lengths)
        positions = np.repeat(self.offsets[chosen] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return replace(self, tokens=self.tokens[positions], offsets=offsets, labels=self.labels[chosen])

    def split(self, held_out: float, seed: int) -> tuple["Dataset", "Dataset"]:
        """(train, test), with the fraction `held_out` of the distinct words in the test set.

        All copies of a word go to one side, so the test set holds nothing that was trained on.
        """
        if not 0 < held_out < 1:
            raise SettingError(f"held_out must be between 0 and 1, not {held_out}.")
        content = self.tokens.astype(np.min_scalar_type(len(self.symbols)))
        raw, spans = content.tobytes(), pairwise((self.offsets * content.itemsize).tolist())
        distinct: dict[bytes, int] = {}
        groups = np.array([distinct.setdefault(raw[begin:end], len(distinct)) for begin, end in spans])
        if len(distinct) < 2:
            raise SettingError(f"{self.name} has only one distinct word, so none can be held out.")
        count = min(max(round(held_out * len(distinct)), 1), len(distinct) - 1)
        tested = np.random.default_rng(seed).permutation(len(distinct))[groups] < count
        return self.select(~tested), self.select(tested)

    def recode(self, symbols: Sequence[str], outputs: Sequence[str]) -> "Dataset":
        """The same sequences, as indices into other lists of symbols and outputs."""
        return replace(
            self,
            symbols=tuple(symbols),
            outputs=tuple(outputs),
            tokens=self._translate(self.tokens, self.symbols, symbols, "symbol"),
            labels=self._translate(self.labels, self.outputs, outputs, "label"),
        )

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the data set in the format that the suffix of `path` names."""
        if (suffix := Path(path).suffix.lower()) not in WRITERS:
            raise FileError(f"{path}: the name of a data set file ends in one of {', '.join(WRITERS)}.")
        files.write(path, WRITERS[suffix](self.symbols, self.outputs, self.spelled), overwrite=overwrite)

    def _translate(
        self, codes: NDArray[np.int32], old: Sequence[str], new: Sequence[str], what: str
    ) -> NDArray[np.int32]:
        position = {name: index for index, name in enumerate(new)}
        translated = np.array([position.get(name, -1) for name in old], np.int32)[codes]
        if (unknown := codes[translated < 0]).size:
            known = ", ".join(map(repr, new[:20])) + (", ..." if len(new) > 20 else "")
            raise SettingError(f"{self.name} has the {what} {old[unknown[0]]!r}, which is not among {known}.")
        return translated


def _offsets(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths)])


def _encode(items: list[str]) -> tuple[tuple[str, ...], NDArray[np.int32]]:
    """The distinct items in order, and each item's index among them."""
    names = natural_order(items)
    position = {name: index for index, name in enumerate(names)}
    return names, np.fromiter(map(position.__getitem__, items), np.int32, len(items))


def _encode_characters(text: str) -> tuple[tuple[str, ...], NDArray[np.int32]]:
    """`_encode(list(text))` without a Python object for each character."""
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    table = np.zeros(sys.maxunicode + 1, np.int32)
    table[points] = 1
    names = natural_order(map(chr, np.flatnonzero(table)))
    table[list(map(ord, names))] = np.arange(len(names))
    return names, table[points]
