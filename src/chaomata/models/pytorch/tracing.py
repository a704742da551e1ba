"""Establish that a `forward` is a stack of recurrent layers between linear ones, for words of every length.

The module runs on a few words while every operation is watched. A tensor that depends on the words carries
the layers that made it, and the (word, step, unit) that each of its items stands for. It may only be moved
or given to the next layer: anything else ends the trace, a look at its values included. The length reaches
the user's code as a `Length`, which can size a tensor but cannot decide anything.
"""

import operator
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from chaomata.models.folding import Affine, Layers, affine, stacked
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
_ACTIVATIONS = {"hidden relu": "relu", "hidden tanh": "tanh"}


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


_OVERWRITTEN = (Stage("overwritten"),)


class Flow(NamedTuple):
    tensor: Any
    stages: tuple[Stage, ...]
    places: Any
    """The tensor's shape, holding (word × steps + step) × width + unit.

    A module of several layers also returns the last states of those below its top. Their words are numbered
    on from the last true one, so that they pass for nothing but that module's own state.
    """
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
        self.require(not flows or keywords.get("out") is None, f"forward gives {name} a tensor to write to")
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
        self.require(
            all(one.stages != _OVERWRITTEN for one in flows), "forward overwrites values that it needs"
        )
        if name in _MOVES:
            self.move(name, function, arguments, keywords, flows, result)
        elif name in ("to", "type_as") and not first:  # It only lends its type.
            return
        elif first and (name in _COPIES or (name in _DROPOUTS and keywords.get("training") is False)):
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
        elif name == "linear" and kinds and kinds[-1] != "readout" and result.ndim == flow.tensor.ndim:
            weights: Any = (
                *arguments[1:],
                *(keywords[key] for key in ("weight", "bias") if key in keywords),
                None,
            )[:2]
            stage = Stage("readout" if "start" in kinds else "linear", weights)
            self.require(weights[1] is None or weights[1].shape == result.shape[-1:], "a bias is broadcast")
            self.require(result.dtype == weights[0].dtype, f"forward multiplies in {result.dtype}")
            self.mark(result, (*flow.stages, stage), self.rows(flow))
        elif (kind := f"hidden {name.removesuffix('_')}") in _ACTIVATIONS and kinds[-1:] == ["readout"]:
            self.require(kinds.count("readout") == 1, unknown)
            memory = result.untyped_storage().data_ptr()  # In place, it changes every view of its input.
            for key, other in self.flows.items():
                if other.tensor.untyped_storage().data_ptr() == memory:
                    self.flows[key] = other._replace(stages=_OVERWRITTEN)
            self.flows[id(result)] = flow._replace(tensor=result, stages=(*flow.stages, Stage(kind)))
        elif name in _SQUASHES and kinds[-1:] == ["readout"] and (flow.width == 1) == (name == "sigmoid"):
            if name != "sigmoid":
                axis = arguments[1] if len(arguments) > 1 else keywords.get("dim")
                self.require(axis is not None, f"forward gives {name} no axis")
                self.rows(flow._replace(places=flow.places.movedim(axis, -1)))
            self.require(result.dtype == flow.tensor.dtype, unknown)
            self.flows[id(result)] = flow._replace(tensor=result, stages=(*flow.stages, Stage(name)))
        else:
            self.fail("its head has two linear layers in a row" if name == "linear" and kinds else unknown)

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
        rows, after, depth = self.rows(flow), _leaves(result), 1
        weights: Any = (*arguments[2:], None, None)[:4]
        if single:
            rows = rows[..., None]
        else:
            self.require(isinstance(arguments[2], list | tuple), "forward packs its sequences")
            weights, biased, depth, dropout, training, bidirectional, batch_first = arguments[2:]
            self.require(not bidirectional, "it is bidirectional")
            self.require(not (dropout and training and depth > 1), "dropout between its layers stays on")
            self.require(len(weights) == depth * (4 if biased else 2), "it is projected (proj_size > 0)")
            if not biased:
                weights = [x for at in range(depth) for x in (*weights[2 * at : 2 * at + 2], None, None)]
            rows = rows if batch_first else rows.T
        kinds, total = {stage.kind for stage in flow.stages}, self.count * self.steps
        self.require(kinds, "forward gives the indices to the recurrent layer as numbers")
        self.require(
            "readout" not in kinds and not flow.memory and rows.max() < total,
            "a recurrent layer reads something else than the h of the one below",
        )
        self.require(
            "start" not in kinds or (cell in kinds and flow.width == after[0].shape[-1]),
            "its recurrent layers differ in kind or in size",
        )
        first = int(rows.flatten()[0])
        wanted = torch.arange(self.count)[:, None] * self.steps + first + torch.arange(rows.shape[-1])
        self.require(
            torch.equal(rows, wanted), "the recurrent layer does not read each word's steps in order"
        )
        self.require(not any(id(x) in self.flows for x in weights), "the weights depend on the word")
        self.require(after[0].dtype == weights[0].dtype, f"forward multiplies in {after[0].dtype}")
        layer, below = Stage(cell, tuple(weights)), total * torch.arange(depth).flip(0)[:, None]
        olds = [self.flows.get(id(state)) for state in states]
        if first == 0:
            self.require(not any(olds), "the start state depends on the word")
            start = torch.stack([state.reshape(depth, self.count, -1) for state in states], dim=1)
            self.require((start == start[:, :, :1]).all(), "the start state differs from word to word")
            stages = (*flow.stages, Stage("start", (start[:, :, 0].flatten(0, 1),)), layer)
        else:
            stages = (*flow.stages, *(olds[0].stages[-2:-1] if olds[0] else ()), layer)
            for part, old in enumerate(olds):
                follows = old and _same(old.stages, stages) and old.memory == part
                before = (below + rows[:, 0] - 1).flatten()
                follows = old and follows and torch.equal(self.rows(old).flatten(), before)
                self.require(follows, "the recurrent layer does not go on from its own last state")
        if not single:
            self.mark(after.pop(0), stages, self.rows(flow))
        for part, tensor in enumerate(after):
            self.mark(tensor, stages, (below + rows[:, -1]).reshape(tensor.shape[:-1]), bool(part))


def _layers(stages: tuple[Stage, ...]) -> Layers:
    def arrays(*kinds: str) -> list[Any]:
        tensors = (x for stage in stages if stage.kind in kinds for x in stage.tensors)
        return [None if x is None else to_numpy(x).astype(np.float64) for x in tensors]

    def affines(kind: str) -> tuple[Affine, ...]:
        return tuple(map(affine, (found := arrays(kind))[::2], found[1::2]))

    (cell,) = {stage.kind for stage in stages} & set(RECURRENT.values())
    own = arrays(cell)  # For each layer: the weights of the input and the feedback, then their biases.
    recurrent = zip(map(affine, own[::4], own[2::4]), map(affine, own[1::4], own[3::4]), strict=True)
    activation = [_ACTIVATIONS[stage.kind] for stage in stages if stage.kind in _ACTIVATIONS]
    return stacked(
        cell, list(recurrent), affines("readout"), np.vstack(arrays("start")), *activation
    )._replace(
        table=next(iter(arrays("embedding")), None),
        front=affines("linear"),
        squash=stages[-1].kind * (stages[-1].kind in _SQUASHES),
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
    if last := _ACTIVATIONS.get(flow.stages[-1].kind):
        trace.fail(f"forward applies {last} where a Network has nothing")
    places = call.ordered(flow.places.numpy(), count)
    wanted = np.arange(count * steps * flow.width).reshape(count, steps, -1)[:, -places.shape[1] :]
    trace.require(places.max() <= wanted.max(), "its head reads a layer below the top one")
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
