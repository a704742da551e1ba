"""How much of the error at the last step reaches earlier states."""

from collections.abc import Iterator

import numpy as np

from chaomata import limits
from chaomata.arrays import Doubles
from chaomata.backends.numpy.step import Step
from chaomata.dynamics.differences import Differences
from chaomata.dynamics.words import for_network, uniform_words
from chaomata.models.load import ModelLike, load_model
from chaomata.models.model import Model, require_step, start_states
from chaomata.models.network import Network
from chaomata.resources import require_memory, single_threaded_blas
from chaomata.seeds import generator
from chaomata.tasks.load import TaskLike, load_task
from chaomata.tasks.trials import Sampling
from chaomata.validation import whole_number


def gradient_flow(
    network: ModelLike,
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

    A user's step gives its scores from the state before the last symbol, so that state stands for s_T.
    For a cell whose output is no part of its state, the output does.
    """
    network, task = load_model(network), None if task is None else load_task(task)
    length, count = whole_number("length", length, 1, limits.LENGTH), whole_number("count", count, 1)
    require_step(network, "Gradient flow")
    require_memory(count * (24 * length + 256 * network.state_size), "length and count")
    symbols: np.ndarray
    if task is None:
        random = generator(whole_number("seed", seed), "gradient")
        symbols = uniform_words(network, random, length, count)
        labels = network.run(symbols).outputs.argmax(axis=1)
    else:
        output_places = network.indices_for(task.symbols, task.outputs)[1]
        words = task.sample(count, length, whole_number("seed", seed), sampling, "gradient")
        symbols, labels = for_network(words.symbols, task, network), output_places[words.labels[-1]]
    logs = np.full(length, np.nan)
    if network.is_finite:
        n_outputs = len(network.outputs)
        margins = np.where(labels[:, None] == np.arange(n_outputs), 1, -1 / max(n_outputs - 1, 1))
        with single_threaded_blas(), np.errstate(divide="ignore", invalid="ignore"):
            _fill(logs, _errors(network, symbols, margins), symbols)
    with np.errstate(over="ignore"):
        return logs if log else np.exp(logs)


def _errors(model: Model, symbols: np.ndarray, margins: Doubles) -> Iterator[tuple[int, Doubles]]:
    """Each step, last first, with ∂m/∂s [word, number], which the caller may rescale in place."""
    start = start_states(model, len(margins)).reshape(len(margins), -1).astype(np.float64)
    if isinstance(model, Network):
        step, errors = Step(model.structure, model.weights, with_output=True), margins
        for time, point in step.backwards(
            np.pad(start, ((0, 0), (0, step.size - model.state_size))), symbols
        ):
            errors = step.read_back(point, margins) if errors is margins else errors
            yield time, errors
            errors = step.backward(point, errors)
    else:
        differences, errors = Differences(model, "Gradient flow"), margins
        for time, place in differences.backwards(start, symbols):
            yield time, (errors := differences.backward(place, errors, of_scores=errors is margins))


def _fill(logs: Doubles, flow: Iterator[tuple[int, Doubles]], symbols: np.ndarray) -> None:
    """Keep each word's error at length 1 and its size as a logarithm, so that nothing underflows."""
    sizes = np.zeros(symbols.shape[1])
    for back, (time, errors) in zip(range(len(logs)), flow, strict=False):
        norms = np.linalg.norm(errors, axis=1)
        errors /= np.where(norms > 0, norms, 1)[:, None]
        sizes += np.log(norms) if back else np.where(norms > 0, 0, -np.inf)
        inside = symbols[time] >= 0
        logs[back] = np.logaddexp.reduce(sizes[inside]) - np.log(inside.sum())
    if np.isfinite(logs[0]):
        logs -= logs[0]
