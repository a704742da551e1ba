"""Give a module a step, by handing its recurrent layers' states from one call of `forward` to the next.

That is right only if those states are all that `forward` remembers, which is tested and not proved. So it
serves searches and dynamics, while answers and counterexamples come from `forward` on the whole word.
"""

from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from chaomata.errors import ChaomataError
from chaomata.models.foreign import probes
from chaomata.models.foreign.arrays import blamed, inference, precision, to_numpy
from chaomata.models.foreign.packing import Integers
from chaomata.models.foreign.probes import Scores
from chaomata.models.foreign.steps import States, Steps
from chaomata.models.pytorch.call import Call

SPLITS = (
    (16, (1, 2, 3, 6, 12)),
    (4, (600, 1_190, 1_199, 1_200)),
)  # words, and the steps at which they are cut


def _parts(state: Any) -> list[Any]:
    return list(state) if isinstance(state, tuple | list) else [state]


def _as_words(layer: Any, states: Any, last: Any) -> tuple[Any, Any]:
    """A layer's result with each step as a word of its own, so that the head reads them all in one call."""
    rows = (states if layer.batch_first else states.transpose(0, 1)).flatten(0, 1)
    h, *memory = (rows.expand(layer.num_layers, -1, -1), *_parts(last)[1:])
    unknown = [part.new_full((), torch.nan).expand(len(part), len(rows), part.shape[2]) for part in memory]
    return rows.unsqueeze(int(layer.batch_first)), (h, *unknown) if memory else h


class Carried(Steps):
    """A state's parts are [layer, word, unit] for a layer, and [word, unit] for a cell."""

    def __init__(self, call: Call, layers: list[Any], spread: bool) -> None:
        """`spread` gets every step's scores from a module that gives only the last; see `_as_words`."""
        self.call, self.function, self.layers, self.spread = call, call.module, layers, False
        self._spread_call = replace(call, gives=call.gives.replace("s", "").replace("w", "ws"))
        self.vocabulary, self.n_outputs = call.vocabulary, len(call.outputs)
        _, lasts, scores = self._forward(
            np.full((2, 3), self.vocabulary.indices[self.vocabulary.plain[0]]), {}
        )
        self.layers = list(lasts)
        self._kinds = {layer: [part[..., :1, :] for part in lasts[layer]] for layer in lasts}
        self.gives_each = scores.shape[1] == 3 or spread
        self.spread, self.dtype = spread and scores.shape[1] < 3, np.result_type(scores.dtype, np.float32)
        self.precision = max(precision(part) for parts in lasts.values() for part in parts)
        self._set_size(self._packed(lasts))

    def _forward(self, words: Any, starts: dict[Any, list[Any]]) -> tuple[Any, Any, Scores]:
        """The state that each layer began with, by itself or from `starts`; its last; and the scores."""
        firsts, lasts = {}, {}

        def before(layer: nn.Module, arguments: Any, keywords: Any) -> Any:
            if layer not in firsts:
                firsts[layer] = arguments[1] if len(arguments) > 1 else keywords.get("hx")
                if parts := starts.get(layer):
                    return arguments[:1], keywords | {"hx": tuple(parts) if len(parts) > 1 else parts[0]}
            return None

        def after(layer: nn.Module, _: Any, result: Any) -> Any:
            lasts[layer] = _parts(result[1] if isinstance(layer, nn.RNNBase) else result)
            return _as_words(layer, *result) if self.spread and layer is self.layers[-1] else None

        with ExitStack() as hooks, blamed(f"On {len(words):,} words of length {words.shape[1]:,}, forward"):
            for layer in self.layers:
                hooks.enter_context(layer.register_forward_pre_hook(before, with_kwargs=True))
                hooks.enter_context(layer.register_forward_hook(after))
            return firsts, lasts, to_numpy((self._spread_call if self.spread else self.call).scores(words))

    def _packed(self, states: dict[Any, list[Any]]) -> States:
        arrays = [to_numpy(part).swapaxes(0, -2) for layer in self.layers for part in states[layer]]
        rows = [array.reshape(len(array), -1) for array in arrays]
        return np.concatenate(rows, axis=1, dtype=np.result_type(np.float32, *rows))

    def begin(self) -> tuple[States, Scores]:
        prefix = self.vocabulary.indices[None, list(self.vocabulary.prefix) or self.vocabulary.plain[:1]]
        firsts, lasts, scores = self._forward(prefix, {})
        if self.vocabulary.prefix:
            return self._packed(lasts), scores[:, -1]
        starts = {
            layer: list(map(torch.zeros_like, lasts[layer]))
            if firsts[layer] is None
            else _parts(firsts[layer])
            for layer in lasts
        }
        return self._packed(starts), np.full((1, self.n_outputs), np.nan)

    def advance(self, states: States, indices: Integers) -> tuple[States, Scores]:
        starts: dict[Any, list[Any]] = {layer: [] for layer in self.layers}
        first = 0
        for layer, kinds in self._kinds.items():
            for kind in kinds:
                part = states[:, first : (first := first + kind.numel())]
                part = part.reshape(len(part), *kind.shape[:-2], -1).swapaxes(0, -2).copy()
                starts[layer].append(torch.from_numpy(part).to(kind))
        _, lasts, scores = self._forward(indices.T.copy(), starts)
        return self._packed(lasts), scores.swapaxes(0, 1)

    @property
    def finest(self) -> Steps:
        """The same in float64, whose differences are far finer, unless the module's code fixes its types."""
        with suppress(Exception), inference(twin := deepcopy(self.function).double()):
            if engine := carried(replace(self.call, module=twin)):
                return engine
        return self

    def in_pieces(self, words: Any, stops: tuple[int, ...], nudge: float = 0) -> Scores:
        states, first = np.repeat(self.begin()[0], len(words), axis=0) + nudge, 0
        for stop in stops:
            states, scores = self.advance(states, self.vocabulary.indices[words[:, first:stop].T])
            first = stop
        return scores[-1]


def _goes_on_rightly(engine: Carried) -> bool:
    call, allowed = engine.call, max(1e-4, 8 * engine.precision)
    if engine.gives_each:
        words = probes.probe_words(call.vocabulary.plain, probes.WORDS, probes.LENGTH)
        each = [call.on_symbols(words[:, : step + 1])[:, -1] for step in range(probes.LENGTH)]
        if probes.gap(np.array(each), engine.run(words.T, None, "outputs").outputs) > allowed:
            return False
    for count, stops in SPLITS:
        words = probes.probe_words(call.vocabulary.plain, count, stops[-1])
        for pieces in (stops[:2], stops):
            scores = engine.in_pieces(words, pieces)
            if probes.gap(call.on_symbols(words[:, : pieces[-1]])[:, -1], scores) > allowed:
                # Chaos parts two runs of a long word whatever is done, so they show nothing.
                nudged = engine.in_pieces(words, pieces, 16 * engine.precision)
                return pieces[-1] > 100 and probes.gap(scores, nudged) > allowed
    return True


def carried(call: Call) -> Carried | None:
    """The engine, if words that are read in pieces get the scores that they get whole."""
    layers = [part for part in call.module.modules() if isinstance(part, nn.RNNBase | nn.RNNCellBase)]
    if layers and not call.alone and not any(getattr(layer, "bidirectional", False) for layer in layers):
        for spread in (True, False):
            with suppress(ChaomataError, ValueError, KeyError, IndexError):  # It uses its layers otherwise.
                if _goes_on_rightly(engine := Carried(call, layers, spread)):
                    return engine
    return None
