"""Make a `Network` of the layers of a user's model, and decide what it may be used for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from chaomata.arrays import Doubles
from chaomata.cells import CELLS, make_structure
from chaomata.errors import ModelError
from chaomata.graph.structure import Structure
from chaomata.models.foreign import probes
from chaomata.models.model import Model
from chaomata.models.network import Coverage, Network, assemble
from chaomata.models.vocabulary import Vocabulary

ROUNDING, SMALLEST, LARGEST = 2.0**-24, 2.0**-126, 2.0**60  # of float32, and far short of its overflow
SQUASHED_LEAD = 2.0**-16
INPUT, READOUT = "rnn.weight_ih_l0", ("readout.weight", "readout.bias")
SHORT_WORDS = ((1, 16), (2, 16), (3, 32))  # length and number
LONG_WORDS = ((8, 32), (50, 16), (1_000, 4))


class Affine(NamedTuple):
    weight: Doubles
    bias: Doubles


class Layers(NamedTuple):
    """A structure with the user's own weights, and what comes before and after it."""

    structure: Structure
    weights: dict[str, Doubles]
    table: Doubles | None = None
    """An embedding [index, feature], or None for one-hot inputs."""
    front: tuple[Affine, ...] = ()
    """The linear layers between that and the structure."""
    squash: str = ""
    """The "softmax", "log_softmax" or "sigmoid" of the scores, if any."""


def affine(weight: Any, bias: Any) -> Affine:
    return Affine(
        np.asarray(weight, float), np.zeros(len(weight)) if bias is None else np.asarray(bias, float)
    )


def stacked(
    cell: str,
    recurrent: Sequence[tuple[Affine, Affine]],
    head: Sequence[Affine],
    start: Doubles,
    activation: str = "relu",
) -> Layers:
    """From each built-in layer's input and feedback, one or two linear layers, and a start [part, unit]."""
    (inputs, feedback), (*hidden, readout) = recurrent[0], head
    structure = make_structure(
        cell,
        inputs.weight.shape[1],
        feedback.weight.shape[1],
        len(readout.bias),
        len(recurrent),
        learn_start=bool(start.any()),
        readout_hidden=len(hidden[0].bias) if hidden else 0,
        readout_activation=activation,
    )
    arrays = [
        *(array for one, other in recurrent for array in (one.weight, other.weight, one.bias, other.bias)),
        *(start if structure.learn_start else ()),
        *(array for layer in head for array in layer),
    ]
    return Layers(structure, dict(zip(structure.wiring.weights, arrays, strict=True)))


def with_two_scores(layer: Affine) -> Affine:
    """One logit chooses the second output when it is positive."""
    return Affine(*(np.concatenate([0 * array, array]) for array in layer))


def _inputs(layers: Layers, indices: Any) -> tuple[Doubles, Any, int]:
    """The input weights for these indices, a bound on their rounding in float32, and the last sum's terms."""
    before, last = layers.front, layers.weights[INPUT]
    if layers.table is None and not before:
        return last[:, indices], 0.0, 0
    width = (before[0].weight if before else last).shape[1]
    values = 1.0 * (indices[:, None] == np.arange(width)) if layers.table is None else layers.table[indices]
    errors = np.zeros_like(values)
    # The last sum may run on through the feedback's terms. Its bias stays a bias of the network.
    for (weight, bias), more in [*((layer, 0) for layer in before), (affine(last, None), 1)]:
        terms = weight.shape[1] + 4 + more * layers.structure.units
        magnitudes, weights = abs(values) + errors, abs(weight).T
        sizes = magnitudes @ weights + abs(bias)
        flushed = SMALLEST * (terms + magnitudes.sum(axis=1, keepdims=True) + weights.sum(axis=0))
        errors = np.where(sizes < LARGEST, errors @ weights + 2 * terms * ROUNDING * sizes + flushed, np.inf)
        values = values @ weight.T + bias
    return values.T, errors.T, last.shape[1]


def _network(layers: Layers, vocabulary: Vocabulary, outputs: tuple[str, ...]) -> Network:
    structure, weights, error, terms = layers.structure, dict(layers.weights), 0.0, 0
    if structure.cell in CELLS:  # Such a `Network` takes its sizes from its weights.
        weights[INPUT], error, terms = _inputs(layers, vocabulary.indices)
    if structure.n_outputs < len(outputs):
        weights.update(zip(READOUT, with_two_scores(Affine(*map(weights.__getitem__, READOUT))), strict=True))
    network = assemble(structure, vocabulary.symbols, outputs, weights)
    lost = structure.wiring.start_of(weights) - structure.wiring.start_of(network.weights)
    lead = SQUASHED_LEAD * bool(layers.squash)
    vars(network)["coverage"] = Coverage(error, terms, lead, lost if lost.any() else 0.0, vocabulary.prefix)
    return network


def _agrees(network: Network, squash: str, own: Model, length: int, count: int) -> bool:
    words = probes.probe_words(own.encode(own.alphabet), count, length).T
    try:
        theirs = own.run(words).outputs
    except ModelError:
        return False
    prefix = np.tile(np.array(network.coverage.prefix, int)[:, None], count)
    ours = network.run(np.vstack([prefix, words])).outputs
    same = np.array_equal(ours.argmax(axis=1), theirs.argmax(axis=1))
    if squash:
        ours = ours - np.logaddexp.reduce(ours.astype(float), axis=1, keepdims=True)
        ours = ours if squash == "log_softmax" else np.exp(ours)
    some = slice(squash == "sigmoid", None)
    return same and probes.gap(theirs[:, some], ours[:, some]) <= probes.tolerance(0)


def converted(layers: Layers, vocabulary: Vocabulary, own: Model, traced: bool) -> tuple[Network | None, str]:
    """A network whose proof covers `own`, and why it cannot stand in for `own`; "" if it can.

    Layers that were `traced` from the user's code must give its scores on long words too.
    """
    with np.errstate(all="ignore"):
        network = _network(layers, vocabulary, own.outputs)
        if not network.is_finite:
            return (None, "its weights are not finite") if traced else (network, "")
        for length, count in SHORT_WORDS + LONG_WORDS * traced:
            if not _agrees(network, layers.squash, own, length, count):
                return None, f"on words of length {length:,} its scores differ from those of its layers alone"
        arrays: Any = [*layers.weights.values(), *(array for layer in layers.front for array in layer)]
        arrays += [layers.table] * (layers.table is not None)
        if not all(np.array_equal(array, np.float32(array)) for array in arrays):
            return network, "its weights are float64, and float32 would round them"
    return network, "it reads a prefix" * bool(vocabulary.prefix)
