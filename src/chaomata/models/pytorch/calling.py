"""Find out by trial how a module takes words and gives scores."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from chaomata.errors import ModelError, SettingError
from chaomata.models.foreign import probes
from chaomata.models.foreign.arrays import error_text, first_tensor, precision, to_numpy
from chaomata.models.pytorch.call import ADVICE, Call, further_arguments, items
from chaomata.models.vocabulary import Vocabulary, read_outputs, read_symbols

SHAPES = ((3, 4), (5, 7))  # words and steps. An axis is known by its sizes in the two trials.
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


class Request(NamedTuple):
    """What the user has said. None leaves it to trial."""

    vocabulary: Vocabulary | None
    outputs: tuple[str, ...] | None
    inputs: str | None
    batch_first: bool | None
    item: int | str | None
    threshold: float | None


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


def _tensors(result: Any, steps: int) -> dict[Any, Any]:
    """The items of a result, with lists of one tensor a step stacked."""

    def is_steps(value: Any) -> bool:
        listed = isinstance(value, list | tuple) and len(value) == steps
        return listed and all(isinstance(one, torch.Tensor) and one.shape == value[0].shape for one in value)

    return {key: torch.stack(value) if is_steps(value) else value for key, value in items(result).items()}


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


def _threshold(call: Call, maker: str) -> float:
    if maker in THRESHOLDS and maker != "linear":
        return THRESHOLDS[maker]
    lengths, call = (1, 2, 3, SHAPES[0][1]), replace(call, threshold=0)
    words = (probes.probe_words(call.vocabulary.plain, 2 * probes.WORDS, length) for length in lengths)
    scores = np.hstack([call.on_symbols(some)[:, -1, 1] for some in words])
    # A linear head may have been fitted to targets of 0 and 1.
    fitted = scores.min() > -0.25 and 0.75 < scores.max() < 1.25
    if not fitted and (maker == "linear" or scores.min() < 0 < scores.max()):
        return 0
    raise SettingError(
        "The model gives one score, and from_torch cannot tell whether it is a logit or lies between 0 and "
        "1. Give threshold=0 or threshold=0.5 to from_torch."
    )


def _readings(call: Call, request: Request) -> list[Call]:
    """`call` completed with each way to read its result. A `ModelError` says why there is none."""
    shapes = [(1 if call.alone else count, steps) for count, steps in SHAPES]
    results, prefix = [], len(call.vocabulary.prefix)
    for count, steps in shapes:
        words = probes.probe_words(call.vocabulary.plain, count, max(steps - prefix, 0))
        words = call.vocabulary.with_prefix(words)[:, -steps:]
        try:
            with _Watch(words) as watch:
                result = call.result(words)
            results.append(_tensors(result, steps))
        except Exception as error:
            raise ModelError(error_text(error)) from error
    vocabulary, size = call.vocabulary, 0 if call.numbers else call.width or watch.size
    if request.vocabulary is None:
        if not size:
            raise SettingError("from_torch cannot tell how many symbols the model takes. Give symbols.")
        vocabulary = read_symbols(range(size))
    elif size:
        vocabulary.require_size(size)
    keys = list(results[1])
    if isinstance(result, list | tuple):
        whole = all(isinstance(one[None], torch.Tensor) for one in results)
        keys = [None] if whole else list(range(len(result)))
    found = [
        (key, axes, n_scores)
        for key in (keys if request.item is None else [request.item])
        for axes, n_scores in _axes([result.get(key) for result in results], shapes)
        if request.outputs is None or len(request.outputs) in (n_scores, max(n_scores, 2))
    ]
    # A recurrent layer's own state is not the scores, if anything else can be.
    makers = {key: watch.maker(results[1][key]) for key, *_ in found}
    found = [one for one in found if makers[one[0]].removesuffix("_cell") not in RECURRENT] or found
    if len(keys) > 1 and request.item is None:  # Nor are the weights of attention, one a step.
        found = [one for one in found if (makers[one[0]], one[2]) != ("softmax", 1)]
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
        listed = " and ".join(map(repr, dict.fromkeys(key for key, *_ in found)))
        raise SettingError(
            f"forward's items {listed} could each be the scores. Give item to from_torch, such as "
            f"item={found[0][0]!r}."
        )
    key, axes, n_scores = found[0]
    outputs, threshold = request.outputs or read_outputs(range(max(n_scores, 2))), request.threshold
    call = replace(call, vocabulary=vocabulary, item=key, outputs=outputs, gives=axes)
    if n_scores == len(outputs) and threshold is not None:
        raise SettingError(
            f"threshold is for one score and two outputs, but the model gives {n_scores:,} scores."
        )
    if n_scores < len(outputs) and threshold is None:
        threshold = _threshold(call, makers[key])
    return [replace(call, gives=axes, threshold=threshold) for _, axes, _ in found]


def _remembers(call: Call) -> bool:
    """Whether the last scores depend on earlier symbols. They do not if the steps were taken for words."""
    words = probes.probe_words(call.vocabulary.plain, probes.WORDS, probes.LENGTH)
    words[:, -1] = call.vocabulary.plain[0]
    last = call.on_symbols(words)[:, -1]
    return bool((last != last[0]).any())


def _widths(module: nn.Module, request: Request) -> list[int | None]:
    if request.inputs == "numbers":
        return [None, 1]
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
    arguments = further_arguments(module)
    failures: dict[str, str] = {}
    vocabulary = request.vocabulary or read_symbols(["0"])
    layouts = {None: ["ws", "sw"], True: ["ws"], False: ["sw"]}[request.batch_first]
    allowed = probes.tolerance(precision(first_tensor(module)))
    for alone in (False, True):
        ranked = []
        for width, takes in product(_widths(module, request), layouts + ["s"] * alone):
            blank = Call(module, vocabulary, width, takes, alone, arguments, request.inputs == "numbers")
            try:
                readings = _readings(blank, request)
            except ModelError as error:
                failures.setdefault(str(blank), str(error))
                continue
            for call in readings:
                beside, by_itself = probes.mixing(call.on_symbols, call.vocabulary.plain)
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
            words = probes.probe_words(call.vocabulary.plain, probes.WORDS, probes.LENGTH)
            distinct.setdefault(
                (not alone and (call.takes, call.gives), call.on_symbols(words)[:, -1].tobytes()), call
            )
        if distinct:
            return list(distinct.values())
    lines = [f"\n- {call}: {failure}" for call, failure in failures.items()]
    raise SettingError(
        f"from_torch found no way to call forward that gives each word's scores.{''.join(lines)}\n"
        f"If it takes each index as a floating-point number, give inputs='numbers'. Otherwise: {ADVICE}"
    )
