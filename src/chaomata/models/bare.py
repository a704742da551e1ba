"""A `state_dict` without its code. Its structure has to be assumed, so it opens only where one fits."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from chaomata.cells import CELLS
from chaomata.errors import SettingError
from chaomata.graph.terms import evaluate
from chaomata.graph.values import compute
from chaomata.models.folding import Affine, Layers, affine, converted, stacked, with_two_scores
from chaomata.models.model import Model
from chaomata.models.vocabulary import Names, read_outputs, read_symbols

ADVICE = "Give the model's code, as model.py:make or to from_torch."
_UNSUPPORTED = {r"weight_hh_l0_reverse$": "bidirectional", r"weight_hr_l\d+$": "projected (proj_size > 0)"}


def _cell(feedback: Any, cell: str | None) -> str:
    rows, size = feedback.shape
    fitting = [name for name, module in CELLS.items() if module.gates * size == rows]
    if cell is None and len(fitting) > 1:
        raise SettingError(
            f"The weights do not say whether the cell is {' or '.join(fitting)}. Give cell (--cell)."
        )
    if not fitting or (cell is not None and cell not in fitting):
        raise SettingError(f"Feedback weights of shape {feedback.shape} do not fit a {cell or 'known'} cell.")
    return cell or fitting[0]


def _take_recurrent(rest: dict[str, Any]) -> list[tuple[Affine, Affine]]:
    """Each layer's input and feedback weights, taken out of `rest`."""
    for pattern, kind in _UNSUPPORTED.items():
        if any(re.search(pattern, name) for name in rest):
            raise SettingError(f"The model is {kind}. {ADVICE}")
    found = [match for name in rest if (match := re.fullmatch(r"(.*)weight_hh(_l0)?", name))]
    if len(found) != 1:
        cause = "several recurrent modules, in an unknown order" if found else "no weight_hh_l0"
        raise SettingError(f"The weights have {cause}. {ADVICE}")
    stem, ending = found[0][1], found[0][2] or ""
    layers: list[tuple[Affine, Affine]] = []
    while f"{stem}weight_hh{ending}" in rest:
        inputs, feedback, *biases = (
            rest.pop(f"{stem}{name}{ending}", None)
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        shape = layers[0][1].weight.shape if layers else feedback.shape
        if not (
            np.ndim(inputs) == feedback.ndim == 2
            and feedback.shape == shape == (inputs.shape if layers else (len(inputs), shape[1]))
            and all(bias is None or bias.shape == shape[:1] for bias in biases)
        ):
            raise SettingError(
                f"The shapes of {stem}weight_hh{ending} and its layer's other tensors do not fit."
            )
        layers.append((affine(inputs, biases[0]), affine(feedback, biases[1])))
        ending = f"_l{len(layers)}"
    return layers


def _take_start(rest: dict[str, Any], cell: str, layers: int, size: int) -> Any:
    """[part, unit]. Only the names that a `Network` uses tell that a tensor is a start, and of which part."""
    names = [f"start.{part}_l{layer}" for layer in range(layers) for part in CELLS[cell].state(size)]
    if all(np.shape(rest.get(name, 0)) == (size,) for name in names):
        return np.array([rest.pop(name) for name in names], float)
    return np.zeros((len(names), size))


def _roles(rest: dict[str, Any], inputs: int, size: int, counts: tuple[Any, Any]) -> tuple[str | None, str]:
    """The stems of the embedding's name, if there is one, and of the readout's. Names decide nothing."""
    shapes = {name[:-6]: x.shape for name, x in rest.items() if name.endswith("weight") and x.ndim == 2}
    options = [
        (front, readout)
        for readout in (shapes if len(shapes) <= 2 else ())
        for front in [None, *(stem for stem in shapes if stem != readout)]
        if shapes[readout][1] == size
        and (front is None or shapes[front][1] == inputs)
        and np.shape(rest.get(f"{readout}bias", np.empty(shapes[readout][0]))) == shapes[readout][:1]
        and set(rest)
        <= {f"{readout if front is None else front}weight", f"{readout}weight", f"{readout}bias"}
    ]
    if not options:
        raise SettingError(
            "Beside the recurrent layers, bare weights must hold one Linear readout and at most one "
            f"Embedding. It holds: {', '.join(rest) or 'nothing'}. {ADVICE}"
        )
    if len(options) > 1:
        options = [
            (front, readout)
            for front, readout in options
            if counts[0] == shapes[str(front)][0] and counts[1] == max(shapes[readout][0], 2)
        ]
    if len(options) != 1:
        names = " and ".join(f"{stem}weight" for stem in shapes)
        raise SettingError(f"Of {names}, either could be the embedding, and the other the readout. {ADVICE}")
    if (front := options[0][0]) is not None and shapes[front][0] == inputs:
        raise SettingError(
            f"{front}weight is square, so it could be an Embedding or a Linear, whose matrix is transposed. "
            + ADVICE
        )
    return options[0]


def _step(layers: Layers, kind: Any) -> Any:
    """The assumed structure in the weights' own type, with nothing folded, for a state [word, part, unit]."""
    wiring, table = layers.structure.wiring, layers.table
    weights = {term: layers.weights[name].astype(kind) for name, term in wiring.weights.items()}

    def step(state: Any, indices: Any) -> tuple[Any, Any]:
        given = indices[:, None] == np.arange(wiring.input.size) if table is None else table[indices]
        known = dict(zip(wiring.state.values(), state.swapaxes(0, 1), strict=True))
        with np.errstate(all="ignore"):
            values = evaluate(
                wiring.next.values(), weights | known | {wiring.input: given.astype(kind)}, compute
            )
            after = {wiring.state[name]: values[term] for name, term in wiring.next.items()}
            scores = evaluate([wiring.scores], weights | after, compute)[wiring.scores]
        return np.stack(list(after.values()), axis=1), scores

    return step


def from_state_dict(
    tensors: Mapping[str, Any],
    symbols: Names | None,
    outputs: Names | None,
    prefix: Iterable[object],
    cell: str | None,
) -> Model:
    """An optional embedding, recurrent layers, and a linear readout, in that order."""
    rest = dict(tensors)
    layers = _take_recurrent(rest)
    (inputs, feedback), kinds = layers[0], [tensor.dtype for tensor in tensors.values()]
    cell, size = _cell(feedback.weight, cell), feedback.weight.shape[1]
    start = _take_start(rest, cell, len(layers), size)
    unnamed = ("symbols",) * (symbols is None) + ("outputs",) * (outputs is None)
    vocabulary = None if symbols is None else read_symbols(symbols, prefix)
    outputs = None if outputs is None else read_outputs(outputs)
    counts = vocabulary and vocabulary.size, outputs and len(outputs)
    front, head = _roles(rest, inputs.weight.shape[1], size, counts)
    table = None if front is None else rest[f"{front}weight"].astype(float)
    readout = affine(rest[f"{head}weight"], rest.get(f"{head}bias"))
    n_inputs, n_scores = inputs.weight.shape[1] if table is None else len(table), len(readout.weight)
    vocabulary = vocabulary or read_symbols(range(n_inputs), prefix)
    vocabulary.require_size(n_inputs)
    outputs = outputs or read_outputs(range(max(n_scores, 2)))
    if logit := (n_scores, len(outputs)) == (1, 2):
        readout = with_two_scores(readout)
    elif n_scores != len(outputs):
        raise SettingError(f"{head}weight gives {n_scores:,} scores, but outputs has {len(outputs):,} names.")

    kind = np.result_type(np.float32, *kinds)
    whole = stacked(cell, layers, [readout], start)._replace(table=table)
    begin = "the start in start.*" if start.any() else "a zero state"
    structure = [
        "one-hot inputs" if front is None else f"the embedding {front}weight",
        f"{len(layers)} {cell} layer{'s' * (len(layers) > 1)} from {begin}",
        f"the linear readout {head}weight{', as one logit,' * logit} of the last state, in {kind}",
    ]
    notes = (f"The weights came without code, so this structure is assumed: {', then '.join(structure)}.",)
    own = Model(
        dict(zip(vocabulary.symbols, vocabulary.indices.tolist(), strict=True)),
        outputs,
        start=start.astype(kind),
        step=_step(whole, kind),
        prefix=[vocabulary.symbols[symbol] for symbol in vocabulary.prefix],
    )
    network, obstacle = converted(whole, vocabulary, own, False)
    stands_in = network is not None and not obstacle
    if any(kind.itemsize == 2 or kind.metadata for kind in kinds):
        obstacle = "its weights are stored in half precision, and proofs are about float32 arithmetic"
        network = network if stands_in else None
    if network is not None and stands_in:
        return network._known_as(own=own, obstacle=obstacle, notes=notes, unnamed=unnamed)
    return own._known_as(network=network, obstacle=obstacle, notes=notes, unnamed=unnamed)
