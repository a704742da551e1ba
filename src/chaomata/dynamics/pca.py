"""Where the network keeps a machine's states."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from chaomata import limits
from chaomata.arrays import Doubles
from chaomata.dynamics.words import for_network, uniform_words
from chaomata.errors import SettingError
from chaomata.models.load import ModelLike, load_model
from chaomata.models.model import Model, require_finite, require_step
from chaomata.resources import require_memory, single_threaded_blas
from chaomata.seeds import generator
from chaomata.tasks.load import TaskLike, load_task
from chaomata.tasks.task import Task
from chaomata.tasks.trials import Sampling
from chaomata.validation import whole_number

Indices = NDArray[np.intp]

MOST_ASKED, MOST_KNOWN = 1000, 2500  # points that are compared for `separation`


@dataclass(frozen=True, eq=False, repr=False)
class StatePCA:
    """The network's states on their two principal axes."""

    points: Doubles
    """[point, 2]"""
    states: Indices
    """[point]: the machine's true state, as an index into `names`."""
    names: tuple[str, ...]
    grouped_by: str
    """What `states` holds: "true state", a data set's "label", or with no task the network's "answer"."""
    explained: Doubles
    """The share of the variance along each axis."""
    separation: float
    """How often a point's nearest neighbour among other words, in all dimensions, has its state: 1 for
    always, near 0 for chance, and NaN if there is only one state or one word."""
    transitions: Indices
    """[transition, 3]: each (state, symbol, next state) between the points, by `names` and `symbols`."""
    symbols: tuple[str, ...]
    mean: Doubles
    axes: Doubles
    """[2, number of the state]"""

    def project(self, states: Doubles) -> Doubles:
        """Network states [..., number] on the same axes."""
        return (states - self.mean) @ self.axes.T

    def __repr__(self) -> str:
        return (
            f"<StatePCA: {len(self.points):,} points by {self.grouped_by}, separation {self.separation:.2f}, "
            f"axes explain {self.explained[0]:.0%} and {self.explained[1]:.0%}>"
        )


def state_pca(
    network: ModelLike,
    machine: TaskLike | None = None,
    *,
    length: int = 50,
    count: int = 100,
    seed: int = 0,
    sampling: Sampling = "balanced",
) -> StatePCA:
    """The principal components of the states after every symbol of `count` words of `length`.

    With a data set in place of the machine, the points are the states after up to `count` × `length` of its
    words, by label. With neither, the words are uniform and the points are grouped by the network's answer.
    """
    network, task = load_model(network), None if machine is None else load_task(machine)
    length, count = whole_number("length", length, 1, limits.LENGTH), whole_number("count", count, 1)
    seed, size = whole_number("seed", seed), network.state_size
    require_step(network, "PCA")
    require_finite(network)
    require_memory(32 * length * count * (size + len(network.outputs)) + 16 * size**2, "length and count")
    words: np.ndarray
    transitions, symbols = np.zeros((0, 3), np.intp), network.symbols
    if task is None:
        words = uniform_words(network, generator(seed, "pca"), length, count)
        outputs, hidden = network.run(words, keep="states")
        groups, names, grouped_by = outputs.argmax(-1), network.outputs, "answer"
    elif (known := task.machine) is None:
        hidden, groups = _after_words(network, task, count * length, seed)
        names, grouped_by = task.outputs, "label"
    else:
        words = task.sample(count, length, seed, sampling, "pca").symbols
        hidden = network.run(for_network(words, task, network), keep="states").states
        path = np.full((len(words) + 1, count), known.start, np.intp)
        for step, row in enumerate(words):
            path[step + 1] = known.table.next_state[path[step], row]
        groups, symbols, grouped_by = path[1:], task.symbols, "true state"
        names = (known.complete() if known.kind == "dfa" else known).states
        taken = np.divmod(np.unique(path[1:-1] * len(symbols) + words[1:]), len(symbols))
        transitions = np.stack([*taken, known.table.next_state[taken]], axis=-1)
    if not np.isfinite(hidden).all():
        raise SettingError(f"The network's state overflows on words of length {length:,}. Try shorter ones.")
    centred = hidden.reshape(-1, size).astype(np.float64)
    mean = centred.mean(axis=0)
    centred -= mean
    total = max(np.einsum("ij,ij->", centred, centred), np.finfo(float).tiny)
    with single_threaded_blas():
        variances, axes = _principal_axes(centred)
        points = centred @ axes.T
        separation = _separation(centred.reshape(*groups.shape, size), groups, generator(seed, "separation"))
    groups = groups.ravel().astype(np.intp)
    return StatePCA(
        points, groups, names, grouped_by, variances / total, separation, transitions, symbols, mean, axes
    )


def _after_words(network: Model, task: Task, most: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    chosen = task.band(-1, task.longest, most, generator(seed, "pca")) or task
    blocks = [
        (network.run(for_network(words.symbols, task, network)).states, words.labels[0])
        for words in chosen.exam(None, most, seed, "balanced", empty=lambda: True)
    ]
    hidden, labels = map(np.concatenate, zip(*blocks, strict=True))
    return hidden[None], labels[None]


def _principal_axes(centred: Doubles) -> tuple[Doubles, Doubles]:
    """The two largest sums of squares and their axes; the second is 0 for a state of one number."""
    size = centred.shape[1]
    values, vectors = eigh(centred.T @ centred, subset_by_index=(max(size - 2, 0), size - 1))
    variances, axes = np.zeros(2), np.zeros((2, size))
    variances[: len(values)], axes[: len(values)] = np.maximum(values[::-1], 0), vectors.T[::-1]
    # An eigenvector's sign is arbitrary, and this choice keeps a picture from flipping.
    return variances, axes * np.sign(axes[(0, 1), np.abs(axes).argmax(axis=1)])[:, None]


def _separation(states: Doubles, groups: Indices, random: np.random.Generator) -> float:
    """Cohen's κ for naming each of `states` [step, word, number] as its nearest one in the other words is.

    The later steps of the even words are named from the odd words. Early steps would find their own prefix.
    """

    def some(part: tuple[slice, slice], most: int) -> tuple[Doubles, Indices]:
        chosen = np.unravel_index(random.permutation(groups[part].size)[:most], groups[part].shape)
        return states[part][chosen], groups[part][chosen]

    asked, truth = some(np.s_[len(states) // 2 :, ::2], MOST_ASKED)
    known, names = some(np.s_[:, 1::2], MOST_KNOWN)
    if not len(known):
        return np.nan
    guesses = names[((known**2).sum(axis=1) / 2 - asked @ known.T).argmin(axis=1)]
    chance = (guesses[:, None] == truth).mean()
    return float(((guesses == truth).mean() - chance) / (1 - chance)) if chance < 1 else np.nan
