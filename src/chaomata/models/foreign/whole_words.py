"""Run a function that takes whole words. Its "state" is the word so far, which it must read again."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaomata.backends.cpu.inference import ROWS, Activity, Keep
from chaomata.errors import LimitError, ModelError
from chaomata.models.foreign import probes
from chaomata.models.foreign.arrays import (
    blamed,
    first_tensor,
    inference,
    is_jax,
    module_of,
    precision,
    to_numpy,
)
from chaomata.models.foreign.packing import Integers, compacted, filled
from chaomata.models.foreign.probes import Scores
from chaomata.models.vocabulary import Vocabulary

ATTENTION = 256  # the length at which attention costs a small Transformer as much as the rest
BATCH_WORK = 2**15  # in one call, which bounds the memory
BATCH_WORDS = 1_024


class WholeWords:
    state_shape = (1, 1)

    def __init__(
        self,
        forward: Callable[[Any], Any],
        vocabulary: Vocabulary,
        n_outputs: int,
        max_length: int | None,
        module: Any = None,
    ) -> None:
        """`module` is the one behind a `forward` that takes NumPy's arrays."""
        self.forward, self.vocabulary, self.n_outputs = forward, vocabulary, n_outputs
        self.function = forward if module is None else module
        self._weight = None if (owner := module_of(forward)) is None else first_tensor(owner)
        self.max_length, self.why_limited, self._tried = max_length, "max_length says so", 0
        self.may_attend = True
        """Whether time and memory may grow with the square of the length."""
        self.together = True
        """Whether the words of a batch run at once."""
        self.batch_work, self.work = float(BATCH_WORK), 0.0
        self._fixed_shapes, self.precision, self.dtype = False, 0.0, np.dtype(np.float32)
        self._plain = vocabulary.plain
        with inference(self.function):
            length = self.longest(probes.LENGTH)
            if max(probes.mixing(self._call, self._plain, length)) > probes.tolerance(self.precision):
                raise ModelError(probes.MIXED)
            words = probes.probe_words(self._plain, probes.WORDS, length)
            scores = self._call(words)
            self.every_step = scores.shape[1] == length
            """Whether one call answers every prefix too, as it does if later symbols change no score."""
            with suppress(ModelError):
                each = [self._call(words[:, :stop])[:, -1] for stop in range(1, length + 1)]
                self.every_step &= probes.gap(scores, np.stack(each, 1)) <= max(1e-5, 4 * self.precision)

    def word_work(self, length: int) -> float:
        """What a word costs, in steps."""
        return length * ((1 if self.together else ROWS) + self.may_attend * length / ATTENTION)

    def longest(self, wanted: int) -> int:
        """`wanted`, or the greatest length below it. A length at which `forward` raises is too great."""
        wanted, failed = min(wanted, self.max_length or wanted), None
        while self._tried < wanted:
            length = (self._tried + wanted + 1) // 2 if failed else min(max(4 * self._tried, 8), wanted)
            try:
                with inference(self.function):
                    self._call(np.full((1, length), self._plain[0]))
            except ModelError as error:
                if length == 1:
                    raise
                wanted, failed = length - 1, error
        if failed:
            self.max_length, self.why_limited = wanted, f"past that, {str(failed).partition(', ')[2]}"
        return wanted

    def _call(self, words: Integers) -> Scores:
        """[word, step, output], with the last step alone unless there are scores for each."""
        count, length = words.shape
        given: Any = self.vocabulary.with_prefix(filled(words) if self._fixed_shapes else words)
        with blamed(f"On {count:,} word{'s' * (count > 1)} of length {length:,}, forward"):
            if self._weight is not None:
                given = sys.modules["torch"].from_numpy(given).to(self._weight.device)
            result = self.forward(given)
            several = isinstance(result, tuple | dict)
            scores = np.empty(0) if several else to_numpy(result)
        shape = scores.shape
        if scores.ndim not in (2, 3) or (shape[0], shape[-1]) != (len(given), self.n_outputs) or 0 in shape:
            raise ModelError(
                f"For indices of the shape {tuple(given.shape)}, forward returned "
                f"{f'a {type(result).__name__}' if several else f'the shape {shape}'}. It must return scores "
                f"[word, output] or [word, step, output], with {self.n_outputs} outputs."
            )
        if not self._tried:
            self._fixed_shapes = is_jax(result)
            self.precision = precision(result if hasattr(result, "dtype") else scores)
            self.dtype = np.result_type(scores.dtype, np.float32)
        self._tried = max(self._tried, length)
        scores = scores[:count].reshape(count, -1, self.n_outputs)
        return scores[:, -length:] if 0 < length <= scores.shape[1] else scores[:, -1:]

    def _batch(self, length: int) -> int:
        size = min(max(int(self.batch_work / self.word_work(max(length, 1))), 1), BATCH_WORDS)
        return 4 ** ((size.bit_length() - 1) // 2) if self._fixed_shapes else size

    def _charged(self, words: Integers) -> Scores:
        """A few words take a recurrent model as long as `ROWS` do."""
        count, length = words.shape
        self.work += count * self.word_work(length) + max(ROWS - count, 0) * length
        if length:
            return self._call(words)
        try:
            return self._call(words)
        except ModelError:  # Most models have no answer to the empty word.
            return np.full((count, 1, self.n_outputs), np.nan)

    def _groups(self, lengths: Integers, slack: float) -> Iterator[tuple[Integers, int]]:
        """Batches of places in `lengths`, with their greatest length. None is under `slack` times that."""
        order = np.argsort(-lengths, kind="stable")
        falling, first = -lengths[order], 0
        while first < len(order):
            length = int(-falling[first])
            stop = min(int(np.searchsorted(falling, -slack * length, "right")), first + self._batch(length))
            yield order[first:stop], length
            first = stop

    def _each(self, words: Integers, asked: Integers) -> Scores:
        """The scores after `asked` [word, question] symbols of `words`, with no prefix run twice."""
        factors = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64)
        hashes = np.zeros((len(words), words.shape[1] + 1), np.uint64)
        np.cumsum((words + 1).astype(np.uint64) * factors, axis=1, out=hashes[:, 1:])
        keys = np.take_along_axis(hashes, asked, axis=1).ravel()
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        scores, rows = np.empty((len(first), self.n_outputs), self.dtype), first // asked.shape[1]
        for some, length in self._groups(asked.ravel()[first], 1):
            scores[some] = self._charged(words[rows[some], :length])[:, -1]
        return scores[inverse].reshape(*asked.shape, self.n_outputs)

    def _along(self, words: Integers, asked: Integers) -> Scores:
        """The same from one pass over each word."""
        scores = np.empty((*asked.shape, self.n_outputs), self.dtype)
        for some, length in self._groups(asked[:, -1], 0.75):
            found, wanted = self._charged(words[some, :length]), asked[some]
            if found.shape[1] < length:  # It has cut the words short.
                scores[some] = self._each(words[some], wanted)
            else:
                places = np.maximum(wanted - 1, 0) + length * np.arange(len(some))[:, None]
                scores[some] = found.reshape(-1, self.n_outputs).take(places, axis=0)
        if (empty := asked == 0).any():
            scores[empty] = self._charged(words[:1, :0])[0, 0]
        return scores

    def run(self, symbols: Integers, start: NDArray[Any] | None, keep: Keep) -> Activity:
        """As `Engine.run`. A state is a word's bytes, and NaN is no answer."""
        steps, count = symbols.shape
        given = symbols.T.astype(np.int32)
        if start is not None:
            texts = start.ravel().tolist()
            sizes = np.fromiter(map(len, texts), np.int64, count) // 4
            before = np.full((count, sizes.max(initial=0)), -1, np.int32)
            before[np.arange(before.shape[1]) < sizes[:, None]] = np.frombuffer(b"".join(texts), np.int32)
            given = np.hstack([before, given])
        words, read = compacted(given)
        if (most := self.longest(words.shape[1])) < words.shape[1]:
            raise LimitError(
                f"The model takes words of up to {most:,} symbols, and not of {words.shape[1]:,}: "
                f"{self.why_limited}."
            )
        asked = read[:, -1:] if keep == "last" else read[:, read.shape[1] - steps :]
        with inference(self.function):
            along = self.every_step and keep != "last" and asked.size
            scores = (self._along if along else self._each)(words, asked)
        text, firsts = words.tobytes(), 4 * words.shape[1] * np.arange(count)
        cuts = map(slice, firsts.tolist(), (firsts + 4 * read[:, -1]).tolist())
        states = np.fromiter(map(text.__getitem__, cuts), object, count).reshape(count, 1, 1)
        return Activity(scores[:, 0] if keep == "last" else scores.swapaxes(0, 1).copy(), states)
