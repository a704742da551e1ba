"""A user's `start` and `step`. The state may be an array, or tuples, lists and dictionaries of arrays."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from chaomata.errors import ModelError
from chaomata.models.foreign import probes
from chaomata.models.foreign.arrays import blamed, inference, is_jax, is_tensor, precision, to_numpy
from chaomata.models.foreign.packing import Integers, filled
from chaomata.models.foreign.probes import Scores
from chaomata.models.foreign.steps import States, Steps
from chaomata.models.vocabulary import Vocabulary

SHAPES = (
    "start is the state of one word, with no axis for words, and step(state [word, ...], indices [word]) "
    "must return a state of the same shape, and scores [word, output]"
)


def _is_branch(tree: Any) -> bool:
    numbers = isinstance(tree, list) and all(np.isscalar(item) for item in tree)
    return isinstance(tree, tuple | list | dict) and not numbers


def _leaves(tree: Any, like: Any) -> list[Any]:
    """The arrays of `tree`, which has the branches of `like`."""
    if not _is_branch(like):
        return [tree if hasattr(tree, "dtype") else np.asarray(tree)]
    keys = like if isinstance(like, dict) else range(len(like))
    if len(tree) != len(like) or hasattr(tree, "dtype"):
        raise ModelError(f"step returned a state with other parts than start has. {SHAPES}.")
    return [leaf for key in keys for leaf in _leaves(tree[key], like[key])]


def _tree(like: Any, leaves: Iterator[Any]) -> Any:
    if not _is_branch(like):
        return next(leaves)
    if isinstance(like, dict):
        return {key: _tree(part, leaves) for key, part in like.items()}
    return getattr(like, "_make", type(like))([_tree(part, leaves) for part in like])


def _reals(leaf: Any) -> Any:
    """[word, number], with two numbers for a complex one."""
    array = to_numpy(leaf).reshape(len(leaf), -1)
    if array.dtype.kind not in "biufc" or (
        array.dtype.kind in "iu" and abs(array.astype(float)).max() > 2**53
    ):
        raise ModelError(
            f"The state must hold numbers, and integers within ±2^53. It has {array.dtype} values."
        )
    return np.ascontiguousarray(array).view(array.real.dtype)


class StepFunction(Steps):
    def __init__(self, start: Any, step: Callable[..., Any], vocabulary: Vocabulary, n_outputs: int) -> None:
        self.start, self.function, self.vocabulary, self.n_outputs = start, step, vocabulary, n_outputs
        self._kinds = _leaves(start, start)
        """An array of the library, device and type of each leaf."""
        self._shapes, self._fixed_shapes = [tuple(leaf.shape) for leaf in self._kinds], False
        plain = vocabulary.plain
        self._set_size(self._packed([leaf[None] for leaf in self._kinds]))
        with inference(step):
            # A step may change the type, as when it starts from a plain 0.
            starts = [self._like(np.stack([to_numpy(leaf)] * 5), leaf) for leaf in self._kinds]
            leaves, (scores,) = self._steps(starts, vocabulary.indices[np.resize(plain, (1, 5))])
            self._fixed_shapes = any(map(is_jax, [*leaves, scores]))
            self._kinds = [
                new if is_tensor(old) == is_tensor(new) and is_jax(old) == is_jax(new) else to_numpy(new)
                for old, new in zip(self._kinds, leaves, strict=True)
            ]
            self._types = [to_numpy(leaf).dtype for leaf in leaves]
            self._stops = np.cumsum([0, *(_reals(leaf).shape[1] for leaf in leaves)]).tolist()
            self.dtype = np.result_type(to_numpy(scores).dtype, np.float32)
            spacings = [precision(leaf) for leaf in leaves]
            self.precision = min(spacings) and max(spacings)
            self._set_size(self._packed(leaves))

        def scorer(words: Any) -> Scores:
            return self.run(words.T, None, "outputs").outputs.swapaxes(0, 1)

        if max(probes.mixing(scorer, plain)) > probes.tolerance(max(spacings)):
            raise ModelError(probes.MIXED)

    @staticmethod
    def _like(array: Any, kind: Any) -> Any:
        if is_tensor(kind):
            return sys.modules["torch"].from_numpy(array).to(kind.device, kind.dtype)
        return sys.modules["jax"].numpy.asarray(array, kind.dtype) if is_jax(kind) else array

    @staticmethod
    def _packed(leaves: list[Any]) -> States:
        parts = [_reals(leaf) for leaf in leaves]
        return np.concatenate(parts, axis=1, dtype=np.result_type(np.float32, *parts))

    def _steps(self, leaves: list[Any], indices: Any) -> tuple[list[Any], list[Any]]:
        """The user's own loop."""
        state, scores, count = _tree(self.start, iter(leaves)), [], indices.shape[1]
        indices = np.array(indices, order="C")
        if tensors := [leaf for leaf in leaves if is_tensor(leaf)]:
            indices = sys.modules["torch"].from_numpy(indices).to(tensors[0].device)
        with blamed(f"{SHAPES}. On {count:,} word{'s' * (count > 1)}, step"):
            for row in indices:
                result = self.function(state, row)
                if not isinstance(result, tuple | list) or len(result) != 2:
                    raise ModelError(f"step did not return a pair. {SHAPES}.")
                state = result[0]
                # It may write its next scores into the same array.
                scores.append(to_numpy(result[1]).copy())
            leaves = _leaves(state, self.start)
        shapes = [tuple(array.shape) for array in (*leaves, scores[-1])]
        if shapes != (wanted := [(count, *shape) for shape in (*self._shapes, (self.n_outputs,))]):
            raise ModelError(
                f"step returned the shapes {shapes} in place of {wanted}. {SHAPES}. If the state grows with "
                "the word, give forward."
            )
        return leaves, scores

    def begin(self) -> tuple[States, Scores]:
        leaves = _leaves(self.start, self.start)
        state = self._packed(
            [to_numpy(x).astype(kind)[None] for x, kind in zip(leaves, self._types, strict=True)]
        )
        if not self.vocabulary.prefix:
            return state, np.full((1, self.n_outputs), np.nan)
        state, scores = self.advance(state, self.vocabulary.indices[list(self.vocabulary.prefix), None])
        return state, scores[-1]

    def advance(self, states: States, indices: Integers) -> tuple[States, Scores]:
        count = len(states)
        if self._fixed_shapes:
            states, indices = filled(states), filled(indices.T).T
        leaves = []
        for place, (kind, own, shape) in enumerate(zip(self._kinds, self._types, self._shapes, strict=True)):
            reals = states[:, self._stops[place] : self._stops[place + 1]].astype(
                own.type(0).real.dtype, order="C"
            )
            leaves.append(self._like(reals.view(own).reshape(len(states), *shape), kind))
        leaves, scores = self._steps(leaves, indices)
        return self._packed(leaves)[:count], np.array(scores)[:, :count]
