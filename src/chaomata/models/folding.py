"""Make a `Network` of the layers of a user's model, and decide what it may be used for."""

from typing import Any, NamedTuple

import numpy as np

from chaomata import limits
from chaomata.arrays import Doubles
from chaomata.errors import ModelError
from chaomata.models.foreign import probes
from chaomata.models.model import Model
from chaomata.models.network import Coverage, Network
from chaomata.models.vocabulary import Vocabulary

ROUNDING, SMALLEST, LARGEST = 2.0**-24, 2.0**-126, 2.0**60  # of float32, and far short of its overflow
SQUASHED_LEAD = 2.0**-16
SHORT_WORDS = ((1, 16), (2, 16), (3, 32))  # length and number
LONG_WORDS = ((8, 32), (50, 16), (1_000, 4))


class Affine(NamedTuple):
    weight: Doubles
    bias: Doubles


class Layers(NamedTuple):
    """One recurrent layer, with what comes before and after it."""

    table: Doubles | None
    """An embedding [index, feature], or None for one-hot inputs."""
    front: tuple[Affine, ...]
    """The linear layers that follow it. The last is the recurrent layer's own for its input."""
    cell: str
    feedback: Affine
    readout: Affine
    start: Doubles | float = 0.0
    squash: str = ""
    """The "softmax", "log_softmax" or "sigmoid" of the scores, if any."""


def affine(weight: Any, bias: Any) -> Affine:
    return Affine(
        np.asarray(weight, float), np.zeros(len(weight)) if bias is None else np.asarray(bias, float)
    )


def _inputs(layers: Layers, indices: Any) -> tuple[Doubles, Any, int]:
    """The input weights for these indices, a bound on their rounding in float32, and the last sum's terms."""
    *before, last = layers.front
    if layers.table is None and not before:
        return last.weight[:, indices], 0.0, 0
    width = layers.front[0].weight.shape[1]
    values = 1.0 * (indices[:, None] == np.arange(width)) if layers.table is None else layers.table[indices]
    errors = np.zeros_like(values)
    # The last sum may run on through the feedback's terms. Its bias stays a bias of the network.
    for (weight, bias), more in [*((layer, 0) for layer in before), (affine(last.weight, None), 1)]:
        terms = weight.shape[1] + 4 + more * layers.feedback.weight.shape[1]
        magnitudes, weights = abs(values) + errors, abs(weight).T
        sizes = magnitudes @ weights + abs(bias)
        flushed = SMALLEST * (terms + magnitudes.sum(axis=1, keepdims=True) + weights.sum(axis=0))
        errors = np.where(sizes < LARGEST, errors @ weights + 2 * terms * ROUNDING * sizes + flushed, np.inf)
        values = values @ weight.T + bias
    return values.T, errors.T, last.weight.shape[1]


def _network(layers: Layers, vocabulary: Vocabulary, outputs: tuple[str, ...]) -> Network:
    weights, error, terms = _inputs(layers, vocabulary.indices)
    readout, bias = layers.readout
    if len(readout) < len(outputs):  # One logit chooses the second output when it is positive.
        readout, bias = np.vstack([0 * readout, readout]), np.append(0, bias)
    arrays: Any = weights, layers.feedback.weight, layers.front[-1].bias, layers.feedback.bias, readout, bias
    network = Network(layers.cell, vocabulary.symbols, outputs, *arrays)
    lead = SQUASHED_LEAD * bool(layers.squash)
    object.__setattr__(network, "coverage", Coverage(error, terms, lead, layers.start, vocabulary.prefix))
    return network


def _agrees(network: Network, squash: str, own: Model, length: int, count: int) -> bool:
    words = probes.probe_words(own.encode(own.alphabet), count, length).T
    try:
        theirs = own.run(words).outputs
    except ModelError:
        return False
    start = np.zeros((count, network.state_size)) + network.coverage.start
    prefix = np.tile(np.array(network.coverage.prefix, int)[:, None], count)
    ours = network.run(np.vstack([prefix, words]), start.reshape(count, -1, network.hidden_size)).outputs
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
    if layers.feedback.weight.shape[1] > limits.HIDDEN_SIZE:
        return None, f"it has more than {limits.HIDDEN_SIZE:,} units"
    with np.errstate(all="ignore"):
        network = _network(layers, vocabulary, own.outputs)
        if not network.is_finite:
            return (None, "its weights are not finite") if traced else (network, "")
        for length, count in SHORT_WORDS + LONG_WORDS * traced:
            if not _agrees(network, layers.squash, own, length, count):
                return None, f"on words of length {length:,} its scores differ from those of its layers alone"
        affines = (*layers.front, layers.feedback, layers.readout)
        arrays: Any = [
            *(array for layer in affines for array in layer),
            *[layers.table] * (layers.table is not None),
        ]
        if not all(np.array_equal(array, np.float32(array)) for array in arrays):
            return network, "its weights are float64, and float32 would round them"
    if vocabulary.prefix:
        return network, "it reads a prefix"
    return network, "its state does not start at 0" * bool(np.any(layers.start))
