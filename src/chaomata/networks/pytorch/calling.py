"""Find out by trial how a module takes words and gives scores."""

import inspect
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, is_dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from chaomata.errors import ModelError, SettingError
from chaomata.networks.foreign import probes
from chaomata.networks.foreign.arrays import blamed, error_text, first_tensor, precision, to_numpy
from chaomata.networks.vocabulary import Vocabulary, read_outputs, read_symbols

SHAPES = ((3, 4), (5, 7))  # words and steps. An axis is known by its sizes in the two trials.
LAYOUTS = {"ws": "[word, step]", "sw": "[step, word]", "s": "[step]"}
RECURRENT = {"rnn_tanh": "tanh", "rnn_relu": "relu", "gru": "gru", "lstm": "lstm"}
HALF, LOG_HALF = 0.5, math.log(0.5)
THRESHOLDS = {
    "linear": 0,
    "tanh": 0,
    "sigmoid": HALF,
    "softmax": HALF,
    "log_sigmoid": LOG_HALF,
    "log_softmax": LOG_HALF,
}
_LENGTHS = re.compile(r"(\w+_)?(lens|lengths)|lengths?")


class Request(NamedTuple):
    """What the user has said. None leaves it to trial."""

    vocabulary: Vocabulary | None
    outputs: tuple[str, ...] | None
    inputs: str | None
    batch_first: bool | None
    item: int | str | None
    threshold: float | None


@dataclass(frozen=True)
class Call:
    """One way to call a module. In axes, w is the word, s the step and o the output."""

    module: Any
    vocabulary: Vocabulary
    width: int | None
    """Of a one-hot input; None for indices."""
    takes: str
    alone: bool
    """Whether it takes one word at a time."""
    lengths: str | None
    """The name of its argument for the words' lengths."""
    item: int | str | None = None
    gives: str = ""
    outputs: tuple[str, ...] = ()
    threshold: float | None = None
    """For a single score."""

    def __str__(self) -> str:
        kind = "indices" if self.width is None else f"one-hot vectors of {self.width:,}"
        return f"{kind} as {LAYOUTS[self.takes]}"

    @cached_property
    def like(self) -> Any:
        return first_tensor(self.module)

    def arranged(self, words: Any) -> Any:
        """A tensor [word, step, ...] in the order that the module takes."""
        return (
            words if self.takes == "ws" else words[0] if self.takes == "s" else words.transpose(0, 1)
        ).contiguous()

    def given(self, words: Any) -> Any:
        """The module's input for its own indices [word, step]."""
        given = self.arranged(torch.from_numpy(words).to(self.like.device))
        return given if self.width is None else nn.functional.one_hot(given, self.width).to(self.like.dtype)

    def result(self, words: Any) -> Any:
        more = {self.lengths: torch.full((len(words),), words.shape[1])} if self.lengths else {}
        return self.module(self.given(words), **more)

    def picked(self, result: Any) -> Any:
        return result if self.item is None else _items(result)[self.item]

    def ordered(self, array: Any, count: int) -> Any:
        """The picked array as [word, step, output]. Reshaping undoes a `squeeze` that took too much."""
        sizes = {"w": count, "s": -1, "o": len(self.outputs) if self.threshold is None else 1}
        axes = self.gives + "".join(axis for axis in "wos" if axis not in self.gives)
        return array.reshape([sizes[axis] for axis in axes]).transpose([axes.index(axis) for axis in "wso"])

    def scores(self, words: Any) -> Any:
        """[word, step, output] for the module's own indices; one step if it gives only the last."""
        if self.alone and len(words) > 1:
            return np.concatenate([self.scores(word[None]) for word in words])
        scores = self.ordered(to_numpy(picked := self.picked(self.result(words))), len(words))
        if self.threshold is not None:
            scores = np.concatenate([np.full_like(scores, self.threshold), scores], axis=-1)
        # bfloat16 keeps its type, which tells how much rounding to expect.
        return (
            torch.from_numpy(scores).bfloat16()
            if picked.dtype == torch.bfloat16 and not self.alone
            else scores
        )

    def on_symbols(self, words: Any) -> Any:
        with blamed(f"On {len(words)} of the words that test it, forward"):
            return to_numpy(self.scores(self.vocabulary.with_prefix(words)))


class _Watch(TorchFunctionMode):
    """Notes what made each tensor, and the size of the vocabulary that `words` are looked up in."""

    def __init__(self, words: Any) -> None:
        super().__init__()
        self.words, self.size = np.sort(words, axis=None), 0
        self.made: list[tuple[str, Any]] = []

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        result, name = function(*arguments, **keywords or {}), getattr(function, "__name__", "")
        if name in THRESHOLDS or name.removesuffix("_cell") in RECURRENT:
            self.made += [(name, part) for part in (result if isinstance(result, tuple) else [result])]
        looks_up = name in ("embedding", "one_hot") and len(arguments) > (name == "embedding")
        if looks_up and not self.size and np.array_equal(np.sort(to_numpy(arguments[0]), None), self.words):
            self.size = len(arguments[1]) if name == "embedding" else result.shape[-1]
        return result

    def maker(self, tensor: Any) -> str:
        values = to_numpy(tensor)
        return next((name for name, made in self.made[::-1] if np.isin(values, to_numpy(made)).all()), "")


def _items(result: Any) -> Mapping[Any, Any]:
    if isinstance(result, tuple | list):
        return {at: result[at] for at in range(-len(result), len(result))}
    return result if isinstance(result, Mapping) else vars(result) if is_dataclass(result) else {None: result}


def _lengths_argument(module: nn.Module) -> str | None:
    """The name of a required argument for the words' lengths. No other can be filled in."""
    required = []
    with suppress(ValueError):  # TorchScript has no signature.
        _, *rest = inspect.signature(module.forward).parameters.values()
        required = [
            x.name for x in rest if x.default is x.empty and x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)
        ]
    if len(required) > 1 or (required and not _LENGTHS.fullmatch(required[0])):
        raise SettingError(
            f"forward needs {', '.join(required)} beside the words, and from_torch cannot know what to give. "
            "Put the module in another, whose forward takes the words alone."
        )
    return required[0] if required else None


def _axes(pair: list[Any], shapes: Any) -> Iterator[tuple[str, int]]:
    """Each reading of the axes of a result in the two trials, with its number of scores."""
    if not all(isinstance(one, torch.Tensor) and one.is_floating_point() for one in pair):
        return
    (words, _), readings, n_scores = zip(*shapes, strict=True), [], 1
    for sizes in zip(*(one.shape for one in pair), strict=False):
        if sizes[0] == sizes[1]:
            readings.append(["o" * (sizes[0] > 1)])
            n_scores *= sizes[0]
        elif sizes == words:
            readings.append(["w"])
        else:
            readings.append(
                ["ws", "sw"] if words[0] > 1 and sizes == tuple(map(math.prod, shapes)) else ["s"]
            )
    for axes in map("".join, product(*readings)):
        if len(set(axes)) == len(axes) and ("w" in axes or words[0] == 1):
            yield axes, n_scores


def _threshold(scores: Any, maker: str) -> float:
    if maker in THRESHOLDS or scores.min() < 0 < scores.max():
        return THRESHOLDS.get(maker, 0)
    raise SettingError(
        "The model gives one score, and from_torch cannot tell whether it is a logit or a probability. "
        "Give threshold=0 or threshold=0.5."
    )


def _readings(call: Call, request: Request) -> list[Call]:
    """`call` completed with each way to read its result. A `ModelError` says why there is none."""
    shapes = [(1 if call.alone else count, steps) for count, steps in SHAPES]
    results, prefix = [], len(call.vocabulary.prefix)
    for count, steps in shapes:
        words = probes.probe_words(len(call.vocabulary.symbols), count, max(steps - prefix, 0))
        words = call.vocabulary.with_prefix(words)[:, -steps:]
        try:
            with _Watch(words) as watch:
                results.append(_items(call.result(words)))
        except Exception as error:
            raise ModelError(error_text(error)) from error
    vocabulary = call.vocabulary
    if request.vocabulary is None:
        if not (size := call.width or watch.size):
            raise SettingError("from_torch cannot tell how many symbols the model takes. Give symbols.")
        vocabulary = read_symbols(range(size))
    elif call.width or watch.size:
        vocabulary.require_size(call.width or watch.size)
    keys = [key for key in results[1] if not isinstance(key, int) or key >= 0]
    found = [
        (key, axes, n_scores)
        for key in (keys if request.item is None else [request.item])
        for axes, n_scores in _axes([result.get(key) for result in results], shapes)
        if request.outputs is None or len(request.outputs) in (n_scores, max(n_scores, 2))
    ]
    # A recurrent layer's own state is not the scores, if anything else can be.
    makers = {key: watch.maker(results[1][key]) for key, *_ in found}
    found = [one for one in found if makers[one[0]].removesuffix("_cell") not in RECURRENT] or found
    if not found:
        seen = {
            key: tuple(getattr(results[1][key], "shape", ())) or type(results[1][key]).__name__
            for key in keys
        }
        wanted = "scores" if request.outputs is None else f"{len(request.outputs):,} scores for each word"
        where = "" if request.item is None else f" in item {request.item!r}"
        raise ModelError(
            f"for the shape {tuple(call.given(words).shape)} it returns {seen.get(None, seen)}, with "
            f"no {wanted}{where}"
        )
    if len({key for key, *_ in found}) > 1:
        items = " and ".join(map(repr, dict.fromkeys(key for key, *_ in found)))
        raise SettingError(
            f"forward's items {items} could each be the scores. Give item, such as item={found[0][0]!r}."
        )
    key, _, n_scores = found[0]
    threshold = request.threshold
    if n_scores > 1 or (request.outputs and len(request.outputs) == 1):
        if threshold is not None:
            raise SettingError(
                f"threshold is for one score and two outputs, but the model gives {n_scores:,} scores."
            )
    elif threshold is None:
        threshold = _threshold(results[1][key], makers[key])
    outputs = request.outputs or read_outputs(range(max(n_scores, 2)))
    call = replace(call, vocabulary=vocabulary, item=key, outputs=outputs, threshold=threshold)
    return [replace(call, gives=axes) for _, axes, _ in found]


def _remembers(call: Call) -> bool:
    """Whether the last scores depend on earlier symbols. They do not if the steps were taken for words."""
    words = probes.probe_words(len(call.vocabulary.symbols), probes.WORDS, probes.LENGTH)
    words[:, -1] = 0
    last = call.on_symbols(words)[:, -1]
    return bool((last != last[0]).any())


def _widths(module: nn.Module, request: Request) -> list[int | None]:
    if request.vocabulary is not None and request.vocabulary.size:
        sizes = [request.vocabulary.size]
    else:
        sizes = [
            getattr(part, name, 0) for part in module.modules() for name in ("input_size", "in_features")
        ]
    widths = list(dict.fromkeys(size for size in sizes if isinstance(size, int) and size))[:4]
    return [None] * (request.inputs != "one_hot") + [*widths] * (request.inputs != "indices")


def possible_calls(module: nn.Module, request: Request) -> list[Call]:
    """The ways to call `module` that trials cannot tell apart. Words go in one by one only if they must."""
    lengths = _lengths_argument(module)
    failures: dict[str, str] = {}
    vocabulary = request.vocabulary or read_symbols(["0"])
    layouts = {None: ["ws", "sw"], True: ["ws"], False: ["sw"]}[request.batch_first]
    allowed = probes.tolerance(precision(first_tensor(module)))
    for alone in (False, True):
        ranked = []
        for width, takes in product(_widths(module, request), layouts + ["s"] * alone):
            blank = Call(module, vocabulary, width, takes, alone, lengths)
            try:
                readings = _readings(blank, request)
            except ModelError as error:
                failures.setdefault(str(blank), str(error))
                continue
            for call in readings:
                beside, by_itself = probes.mixing(call.on_symbols, len(call.vocabulary.symbols))
                if max(beside, by_itself) <= allowed and (not alone or _remembers(call)):
                    ranked.append((beside, call))
                else:
                    failures.setdefault(
                        str(blank), "a word's scores depend on the other words, or not on its own"
                    )
        # Rounding may move a score a little with its neighbours, but a right call often moves none.
        calls = [call for beside, call in ranked if not beside] or [call for _, call in ranked]
        distinct: dict[Any, Call] = {}
        for call in calls:  # A module may take indices and one-hot vectors alike, or a word in any shape.
            words = probes.probe_words(len(call.vocabulary.symbols), probes.WORDS, probes.LENGTH)
            distinct.setdefault(
                (not alone and (call.takes, call.gives), call.on_symbols(words)[:, -1].tobytes()), call
            )
        if distinct:
            return list(distinct.values())
    lines = [f"\n- {call}: {failure}" for call, failure in failures.items()]
    raise SettingError(
        f"from_torch found no way to call forward that gives each word's scores.{''.join(lines)}"
    )
