"""Establish that a `forward` is one recurrent layer between linear ones, for words of every length.

The module runs on a few words while every operation is watched. A tensor that depends on the words carries
the layers that made it, and the (word, step, unit) that each of its items stands for. It may only be moved
or given to the next layer: anything else ends the trace, a look at its values included. The length reaches
the user's code as a `Length`, which can size a tensor but cannot decide anything.
"""

import operator
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from chaomata.models.folding import Layers, affine
from chaomata.models.foreign import probes
from chaomata.models.foreign.arrays import error_text, to_numpy
from chaomata.models.pytorch.call import Call
from chaomata.models.pytorch.calling import RECURRENT
from chaomata.models.pytorch.loops import counts_steps, watched

SHAPES = ((2, 5), (3, 7))  # words and steps. No fixed index or size suits both.
_MOVES = """__getitem__ cat concat flatten moveaxis movedim mT permute reshape select split squeeze stack
swapaxes t T tensor_split transpose unbind unflatten unsqueeze view""".split()  # noqa: SIM905
_COPIES = "as_tensor clone contiguous cpu data detach double float long to type type_as".split()  # noqa: SIM905
_DROPOUTS = "alpha_dropout dropout dropout1d dropout2d".split()  # noqa: SIM905
_BLIND = """device dim dtype is_contiguous is_cuda is_floating_point ndim ndimension new_ones new_zeros
requires_grad""".split()  # noqa: SIM905
_SQUASHES = ("softmax", "log_softmax", "sigmoid")


class Untraceable(Exception):
    """Says what `forward` does that a `Network` does not."""


class Stage(NamedTuple):
    kind: str
    tensors: tuple[Any, ...] = ()

    @property
    def key(self) -> tuple[Any, ...]:
        return self.kind, *(
            x is not None and (x.data_ptr(), x.shape, x.stride(), x._version) for x in self.tensors
        )


class Flow(NamedTuple):
    tensor: Any
    stages: tuple[Stage, ...]
    places: Any
    """The tensor's shape, holding (word × steps + step) × width + unit."""
    width: int
    memory: bool = False
    """Whether it is an LSTM's c."""


def _same(one: tuple[Stage, ...], other: tuple[Stage, ...]) -> bool:
    return [stage.key for stage in one] == [stage.key for stage in other]


def _mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_mapped(item, function) for item in value)
    return (
        {key: _mapped(item, function) for key, item in value.items()}
        if type(value) is dict
        else function(value)
    )


def _leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(value, found.append)
    return found


class Length:
    """A size that grows with the word. Turning it into a number, as `range` does, is noted."""

    def __init__(self, value: int, trace: "_Trace") -> None:
        self.value, self.trace = value, trace

    def __index__(self) -> int:
        self.trace.note_number(sys._getframe(1))
        return self.value

    def _with(self, other: Any, operation: Any) -> "Length":
        if not isinstance(other, int | Length):
            self._decide()
        return Length(operation(self.value, getattr(other, "value", other)), self.trace)

    def __mul__(self, other: Any) -> "Length":
        return self._with(other, operator.mul)

    def __sub__(self, other: Any) -> "Length":
        return self._with(other, operator.sub)

    def _decide(self, *_: Any) -> NoReturn:
        self.trace.fail("forward computes with the word's length")

    __rmul__ = __mul__
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __bool__ = __float__ = __hash__ = _decide
    __add__ = __radd__ = __rsub__ = __mod__ = __floordiv__ = __truediv__ = __rtruediv__ = __pow__ = _decide


class _Trace(TorchFunctionMode):
    def __init__(self, count: int, steps: int) -> None:
        super().__init__()
        self.count, self.steps, self.failure = count, steps, ""
        self.flows: dict[int, Flow] = {}
        self.numbers: set[tuple[Any, int]] = set()
        """The places in the user's code at which the length became a plain number."""
        self.frames: set[FrameType] = set()

    def fail(self, reason: str) -> NoReturn:
        self.failure = self.failure or reason  # The user's code may catch the exception.
        raise Untraceable(self.failure)

    def require(self, condition: Any, reason: str) -> None:
        if not condition:
            self.fail(reason)

    def note_number(self, frame: FrameType) -> None:
        self.numbers.add((frame.f_code, frame.f_lasti))

    def mark(self, tensor: Any, stages: tuple[Stage, ...], rows: Any, memory: bool = False) -> None:
        """Follow a tensor [..., unit], whose `rows` [...] hold word × steps + step."""
        width = tensor.shape[-1]
        places = rows[..., None] * width + torch.arange(width)
        self.flows[id(tensor)] = Flow(tensor, stages, places, width, memory)

    def rows(self, flow: Flow) -> Any:
        """word × steps + step, for a tensor whose last axis runs through the units of one step."""
        rows = flow.places[..., 0] // flow.width
        whole = torch.equal(flow.places, rows[..., None] * flow.width + torch.arange(flow.width))
        self.require(whole, "forward rearranges a layer's units")
        return rows

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name, caller = getattr(function, "__name__", "a function"), sys._getframe(1)
        name = function.__self__.__name__ if name == "__get__" else name
        leaves = _leaves([arguments, keywords or {}])
        flows = [self.flows[id(leaf)] for leaf in leaves if id(leaf) in self.flows]
        if any(isinstance(leaf, Length) for leaf in leaves):
            self.require(flows and name in _MOVES, f"forward gives the word's length to {name}")
            self.numbers.discard((caller.f_code, caller.f_lasti))  # That was PyTorch, checking its type.
        arguments, keywords = _mapped(
            [arguments, keywords or {}], lambda x: x.value if isinstance(x, Length) else x
        )
        if name == "__getitem__" and flows:
            self.check_index(arguments[1], id(arguments[0]) in self.flows)
        result = function(*arguments, **keywords)
        if not flows or name in _BLIND:
            return result
        if name in ("size", "shape", "__len__", "numel"):
            return self.sizes(name, flows[0], result, [*arguments[1:], *keywords.values()], caller)
        self.follow(name, function, arguments, keywords, flows, result)
        return result

    def check_index(self, index: Any, of_flow: bool) -> None:
        for part in index if isinstance(index, tuple) else [index]:
            if isinstance(part, slice):
                plain = part.stop is None and part.step is None and (part.start is None or part.start == -1)
                self.require(plain, "forward takes a slice of the word or of the states")
            else:
                self.require(
                    part is None or part is ... or type(part) is int or not of_flow,
                    "forward indexes with a tensor",
                )

    def sizes(self, name: str, flow: Flow, result: Any, axis: list[Any], caller: FrameType) -> Any:
        steps = flow.places // flow.width % self.steps
        sizes = [
            Length(size, self) if steps.diff(dim=at).any() else size for at, size in enumerate(steps.shape)
        ]
        if name == "__len__" and isinstance(sizes[0], Length):
            self.note_number(caller)
        if name in ("__len__", "numel"):
            return result if name == "__len__" else Length(result, self)
        return (
            sizes[axis[0]] if axis else tuple(sizes) if any(isinstance(x, Length) for x in sizes) else result
        )

    def follow(
        self, name: str, function: Any, arguments: Any, keywords: Any, flows: list[Flow], result: Any
    ) -> None:
        flow, unknown = flows[0], f"forward applies {name.strip('_')} where a Network has nothing"
        first = bool(arguments) and arguments[0] is flow.tensor
        kinds = [stage.kind for stage in flow.stages]
        if name == "__getitem__" and not first:
            name, arguments, first = "embedding", arguments[::-1], arguments[1] is flow.tensor
        if name in _MOVES:
            self.move(name, function, arguments, keywords, flows, result)
        elif name in _COPIES and not first:  # It only lends its type.
            return
        elif name in _COPIES or (name in _DROPOUTS and keywords.get("training") is False):
            exact = kinds in ([], ["one_hot"])
            kept = (torch.float32, torch.float64, torch.int64) if exact else (flow.tensor.dtype,)
            self.require(
                getattr(result, "dtype", None) in kept,
                f"forward converts values to {getattr(result, 'dtype', name)}",
            )
            self.flows[id(result)] = flow._replace(tensor=result)
        elif name.removesuffix("_cell") in RECURRENT and first:
            self.recur(name, arguments, flow, result)
        elif not first or len(flows) > 1 or flow.memory or (kinds and kinds[-1] in _SQUASHES):
            self.fail(unknown)
        elif (
            name == "one_hot"
            and not kinds
            and len(arguments) + len(keywords) > 1
            and -1 not in [*arguments[1:], *keywords.values()]
        ):
            self.mark(result, (Stage("one_hot"),), flow.places)
        elif (
            name == "embedding" and not kinds and keywords.get("max_norm") is None and arguments[1].ndim == 2
        ):
            self.mark(result, (Stage("embedding", (arguments[1],)),), flow.places)
        elif name == "linear" and kinds and "readout" not in kinds and result.ndim == flow.tensor.ndim:
            weights: Any = (
                *arguments[1:],
                *(keywords[key] for key in ("weight", "bias") if key in keywords),
                None,
            )[:2]
            stage = Stage("readout" if kinds[-1] in RECURRENT.values() else "linear", weights)
            self.require(result.dtype == weights[0].dtype, f"forward multiplies in {result.dtype}")
            self.mark(result, (*flow.stages, stage), self.rows(flow))
        elif name in _SQUASHES and kinds[-1:] == ["readout"] and (flow.width == 1) == (name == "sigmoid"):
            if name != "sigmoid":
                axis = arguments[1] if len(arguments) > 1 else keywords.get("dim")
                self.require(axis is not None, f"forward gives {name} no axis")
                self.rows(flow._replace(places=flow.places.movedim(axis, -1)))
            self.require(result.dtype == flow.tensor.dtype, unknown)
            self.flows[id(result)] = flow._replace(tensor=result, stages=(*flow.stages, Stage(name)))
        else:
            self.fail(
                "it has more than one layer after the recurrent one"
                if name == "linear" and kinds
                else unknown
            )

    def move(
        self, name: str, function: Any, arguments: Any, keywords: Any, flows: list[Flow], result: Any
    ) -> None:
        """Do to the places what was done to the values."""

        def places(value: Any) -> Any:
            known = id(value) in self.flows
            self.require(
                known or not isinstance(value, torch.Tensor | torch.dtype),
                f"forward joins other values to the word's by {name}",
            )
            # A view needs the layout in memory that its input has.
            return self.flows[id(value)].places.contiguous() if known else value

        alike = all(_same(one.stages, flows[0].stages) and one.memory == flows[0].memory for one in flows)
        self.require(alike, f"forward joins different layers by {name}")
        moved = function(*_mapped(arguments, places), **_mapped(keywords, places))
        if name.endswith("split"):
            whole = name == "tensor_split" and arguments[1:2] == ([],)
            self.require(
                whole or (name, arguments[1:2]) == ("split", (1,)), "forward cuts the word into pieces"
            )
        if name in ("unbind", "split"):
            self.note_number(sys._getframe(1))
        for tensor, new in zip(_leaves(result), _leaves(moved), strict=True):
            self.flows[id(tensor)] = flows[0]._replace(tensor=tensor, places=new)

    def recur(self, name: str, arguments: Any, flow: Flow, result: Any) -> None:
        """A layer or a cell must read each word's steps in order, from a constant or its own state."""
        cell, single, states = (
            RECURRENT[name.removesuffix("_cell")],
            name.endswith("_cell"),
            _leaves(arguments[1]),
        )
        rows, weights, after = self.rows(flow), arguments[2:], _leaves(result)
        if single:
            rows = rows[..., None]
        else:
            self.require(isinstance(arguments[2], list | tuple), "forward packs its sequences")
            weights, _, depth, _, _, bidirectional, batch_first = arguments[2:]
            self.require(not bidirectional, "it is bidirectional")
            self.require(depth == 1, "it is stacked: it has more than one recurrent layer")
            self.require(len(weights) in (2, 4), "it is projected (proj_size > 0)")
            rows = rows if batch_first else rows.T
        kinds = {stage.kind for stage in flow.stages}
        self.require(kinds, "forward gives the indices to the recurrent layer as numbers")
        self.require(
            kinds <= {"one_hot", "embedding", "linear"}, "it is stacked: it has more than one recurrent layer"
        )
        first = int(rows.flatten()[0])
        wanted = torch.arange(self.count)[:, None] * self.steps + first + torch.arange(rows.shape[-1])
        self.require(
            torch.equal(rows, wanted), "the recurrent layer does not read each word's steps in order"
        )
        self.require(not any(id(x) in self.flows for x in weights), "the weights depend on the word")
        self.require(after[0].dtype == weights[0].dtype, f"forward multiplies in {after[0].dtype}")
        layer = Stage(cell, (*weights, None, None)[:4])
        olds = [self.flows.get(id(state)) for state in states]
        if first == 0:
            self.require(not any(olds), "the start state depends on the word")
            start = torch.cat([state.reshape(self.count, -1) for state in states], dim=1)
            self.require((start == start[0]).all(), "the start state differs from word to word")
            stages = (*flow.stages, Stage("start", (start[0],)), layer)
        else:
            stages = (*flow.stages, *(olds[0].stages[-2:-1] if olds[0] else ()), layer)
            for part, old in enumerate(olds):
                follows = old and _same(old.stages, stages) and old.memory == part
                follows = old and follows and torch.equal(self.rows(old).flatten(), rows[:, 0] - 1)
                self.require(follows, "the recurrent layer does not go on from its own last state")
        if not single:
            self.mark(after.pop(0), stages, self.rows(flow))
        for part, tensor in enumerate(after):
            self.mark(tensor, stages, rows[:, -1].reshape(tensor.shape[:-1]), bool(part))


def _layers(stages: tuple[Stage, ...]) -> Layers:
    def arrays(*kinds: str) -> Iterator[list[Any]]:
        for stage in stages:
            if stage.kind in kinds:
                yield [None if x is None else to_numpy(x).astype(np.float64) for x in stage.tensors]

    (cell,) = (stage.kind for stage in stages if stage.kind in RECURRENT.values())
    ((inputs, feedback, input_bias, feedback_bias),) = arrays(cell)
    return Layers(
        next(arrays("embedding"), [None])[0],
        (*(affine(*pair) for pair in arrays("linear")), affine(inputs, input_bias)),
        cell,
        affine(feedback, feedback_bias),
        affine(*next(arrays("readout"))),
        next(arrays("start"))[0],
        stages[-1].kind * (stages[-1].kind in _SQUASHES),
    )


def _traced(call: Call, count: int, steps: int) -> tuple[Stage, ...]:
    trace, vocabulary = _Trace(count, steps), call.vocabulary
    given = call.given(vocabulary.indices[probes.probe_words(vocabulary.plain, count, steps)])
    rows = call.arranged(torch.arange(count * steps).reshape(count, steps))
    if call.width is None:
        trace.flows[id(given)] = Flow(given, (), rows, 1)
    else:
        trace.mark(given, (Stage("one_hot"),), rows)
    try:
        further = call.further(count, steps)
        with trace, watched(trace.frames, trace.fail):
            scores = call.picked(call.module(given, **further))
    except Exception as error:
        trace.fail(f"forward cannot be traced ({error_text(error)})")
    trace.require(not trace.failure, "")
    flow = trace.flows.get(id(scores))
    if flow is None or "readout" not in [stage.kind for stage in flow.stages]:
        trace.fail("its scores are not seen to come from a recurrent layer and a Linear")
    places = call.ordered(flow.places.numpy(), count)
    wanted = np.arange(count * steps * flow.width).reshape(count, steps, -1)[:, -places.shape[1] :]
    trace.require(np.array_equal(places, wanted), "its scores are not those of the last step")
    middle = 0.5 * (flow.stages[-1].kind == "sigmoid")
    trace.require(call.threshold in (None, middle), f"its threshold is not {middle:g}")
    if trace.numbers and (place := next(filter(None, map(counts_steps, trace.frames)), None)):
        trace.fail(f"forward loops over the steps, and {place} could treat some of them differently")
    return flow.stages


def traced_layers(call: Call) -> Layers:
    """The layers that `forward` is, or an `Untraceable` that says why it may be something else."""
    if call.numbers:
        raise Untraceable("it takes the indices as numbers")
    if set(call.arguments.values()) - {"state"}:
        raise Untraceable("forward is told the words' lengths")
    one, other = (_traced(call, 1 if call.alone else count, steps) for count, steps in SHAPES)
    tensors = ([x for stage in stages for x in stage.tensors if x is not None] for stages in (one, other))
    if [x.kind for x in one] != [x.kind for x in other] or not all(map(torch.equal, *tensors)):
        raise Untraceable("its layers differ from call to call")
    return _layers(one)
