"""How much of the error at the last step reaches earlier states."""

import numpy as np

from chaomata import limits
from chaomata.dynamics.words import for_network, sample_words
from chaomata.files import PathLike
from chaomata.kernels.tangents.double import Doubles, Step
from chaomata.networks.network import Network
from chaomata.networks.storage import load_network
from chaomata.resources import require_memory, single_threaded_blas
from chaomata.seeds import generator
from chaomata.tasks.load import TaskLike, load_task
from chaomata.tasks.trials import Sampling
from chaomata.validation import whole_number


def gradient_flow(
    network: Network | PathLike,
    task: TaskLike | None = None,
    *,
    length: int = 50,
    count: int = 32,
    seed: int = 0,
    sampling: Sampling = "balanced",
    log: bool = False,
) -> Doubles:
    """Item k of `length` is ‖∂m/∂s_{T−k}‖ / ‖∂m/∂s_T‖, averaged over `count` words of the task.

    s is the state, and m is the right output less the mean of the other outputs at the last step T, so the
    result depends on no loss. `log=True` gives natural logarithms, which stay finite where the sizes leave
    float64. With no task, the words are uniform and the network's own answer counts as right.
    Items are NaN where no word is long enough, and for a diverged network.
    """
    network, task = load_network(network), None if task is None else load_task(task)
    length, count = whole_number("length", length, 1, limits.LENGTH), whole_number("count", count, 1)
    require_memory(count * (24 * length + 256 * network.hidden_size), "length and count")
    symbols: np.ndarray
    if task is None:
        random = generator(whole_number("seed", seed), "gradient")
        symbols = random.integers(len(network.symbols), size=(length, count))
        labels = network.run(symbols).outputs.argmax(axis=1)
    else:
        output_places = network.indices_for(task.symbols, task.outputs)[1]
        words = sample_words(task, count, length, whole_number("seed", seed), sampling, "gradient")
        symbols, labels = for_network(words.symbols, task, network), output_places[words.labels[-1]]
    logs = np.full(length, np.nan)
    if network.is_finite:
        readout = network.readout_weights.astype(np.float64)
        own = readout[labels]
        margins = own - (readout.sum(axis=0) - own) / max(len(readout) - 1, 1)
        with single_threaded_blas(), np.errstate(divide="ignore"):
            _fill(logs, Step(network.cell, network.parameters), symbols, margins)
    with np.errstate(over="ignore"):
        return logs if log else np.exp(logs)


def _fill(logs: Doubles, step: Step, symbols: np.ndarray, margins: Doubles) -> None:
    """Keep each word's error at length 1 and its size as a logarithm, so that nothing underflows."""

    def normalise(errors: Doubles) -> Doubles:
        norms = np.linalg.norm(errors, axis=1)
        errors /= np.where(norms > 0, norms, 1)[:, None]
        return np.log(norms)

    errors = np.zeros((len(margins), step.size))
    errors[:, : step.units] = margins
    sizes = np.where(np.isfinite(normalise(errors)), 0.0, -np.inf)
    for back, (time, point) in zip(
        range(len(logs)), step.backwards(np.zeros_like(errors), symbols), strict=False
    ):
        inside = symbols[time] >= 0
        logs[back] = np.logaddexp.reduce(sizes[inside]) - np.log(inside.sum())
        errors = step.backward(point, errors)
        sizes += normalise(errors)
    if np.isfinite(logs[0]):
        logs -= logs[0]
