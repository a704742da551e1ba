"""How fast nearby states separate."""

from typing import Any, Self

import numpy as np

from chaomata import limits
from chaomata.arrays import Doubles
from chaomata.backends.cpu.tangents.exponents import batch_of_each, exponents, from_growth, total_steps
from chaomata.dynamics.differences import Differences
from chaomata.dynamics.words import for_network, uniform_words
from chaomata.models.load import ModelLike, load_model
from chaomata.models.model import Model, require_step, start_states
from chaomata.models.network import Network
from chaomata.resources import require_memory, single_threaded_blas
from chaomata.seeds import generator
from chaomata.tasks.load import TaskLike, load_task
from chaomata.tasks.trials import Sampling
from chaomata.validation import choice, number, whole_number

DIVERGED = "The weights are not finite (training diverged), so there are no dynamics to measure."
UNBOUNDED = "The state grows without bound; the exponents are those of its direction of growth."
ERASED = "An exponent of −∞ is a direction that some step erases, exactly or to float64's precision."
UNIFORM = "The input is uniformly random symbols, since a user's step cannot run without one."
OVERFLOWED = "The state overflows, so there are no exponents."


class Spectrum(np.ndarray):
    """Lyapunov exponents in nats per step, largest first. Slices and arithmetic give plain arrays."""

    error: Doubles
    """The standard error of each exponent, from ten consecutive stretches of the trajectory."""
    state_size: int
    """How many exponents the network has."""
    note: str
    """Why some values are not finite or need care; otherwise empty."""

    def __new__(cls, values: Doubles, error: Doubles, state_size: int, note: str = "") -> Self:
        spectrum = np.asarray(values, np.float64).view(cls)
        spectrum.error, spectrum.state_size, spectrum.note = error, state_size, note
        return spectrum

    def __array_finalize__(self, source: Any) -> None:
        self.__dict__.update(getattr(source, "__dict__", {}))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (np.asarray(self), self.error, self.state_size, self.note)

    @property
    def kaplan_yorke(self) -> float:
        """k + (λ₁ + … + λ_k) / |λ_k+1|, for the largest k whose sum is not negative.

        NaN if the exponents that were asked for are too few for their sum to turn negative.
        """
        values = np.asarray(self)
        sums = np.cumsum(values)
        if (whole := int((sums >= 0).sum())) == len(values):
            return float(whole) if whole == self.state_size else np.nan
        return float(whole + (sums[whole - 1] if whole else 0) / abs(values[whole]))

    def __repr__(self) -> str:
        shown = [f"{value:.4f} ± {error:.4f}" for value, error in zip(self[:5], self.error, strict=False)]
        listing = ", ".join(shown + ["..."] * (len(self) > 5))
        dimension = "" if np.isnan(self.kaplan_yorke) else f"; Kaplan–Yorke dimension {self.kaplan_yorke:.2f}"
        remark = self.note and f". {self.note}"
        return f"<Spectrum, {len(self)} of {self.state_size} exponents: {listing}{dimension}{remark}>"

    def __str__(self) -> str:
        return str(np.asarray(self))


def lyapunov_spectrum(
    network: ModelLike,
    count: int | None = None,
    task: TaskLike | None = None,
    *,
    steps: int = 1000,
    discard: int = 100,
    start_range: float = 1.0,
    seed: int = 0,
    sampling: Sampling = "balanced",
) -> Spectrum:
    """The `count` largest Lyapunov exponents (all of them by default), in nats per step, largest first.

    The state starts uniform within ± `start_range`, and `discard` steps pass before the `steps` that are
    measured. With no `task` the input vector is 0 and the biases stay. A network has as many exponents as
    numbers in its state, and a larger `count` gives them all. A diverged network gives NaN and a `.note`.

    A model that is no `Network` begins at its own start, and with no `task` reads uniformly random symbols.
    """
    network = load_model(network)
    require_step(network, "A Lyapunov exponent")
    size = network.state_size
    count = size if count is None else min(whole_number("count", count, 1), size)
    steps = whole_number("steps", steps, 1, limits.LENGTH)
    discard = whole_number("discard", discard, 0, limits.LENGTH)
    start_range, random = (
        number("start_range", start_range, 0),
        generator(whole_number("seed", seed), "lyapunov"),
    )
    choice("sampling", sampling, ("balanced", "uniform"))
    require_memory(
        16 * network.weight_count + (64 if isinstance(network, Network) else 192) * count * size,
        f"count={count:,}",
    )
    symbols = None
    if task is not None:
        task = load_task(task)
        symbols = for_network(task.stream(total_steps(steps, discard), seed, sampling), task, network)
    if not isinstance(network, Network):
        return _by_differences(network, symbols, count, steps, discard, random)
    if not network.is_finite:
        return Spectrum(np.full(count, np.nan), np.full(count, np.nan), size, DIVERGED)
    found = exponents(network.structure, network.weights, symbols, count, steps, discard, start_range, random)
    notes = [UNBOUNDED] * found.unbounded + [ERASED] * bool(found.values[-1] == -np.inf)
    return Spectrum(found.values, found.errors, size, " ".join(notes))


def _by_differences(
    model: Model, symbols: Any, count: int, steps: int, discard: int, random: np.random.Generator
) -> Spectrum:
    step, batches = Differences(model, "A Lyapunov exponent"), batch_of_each(steps, discard)
    notes, total = [UNIFORM] * (symbols is None), discard + steps
    symbols = uniform_words(model, random, total, 1)[:, 0] if symbols is None else symbols[:total]
    with single_threaded_blas(), np.errstate(all="ignore"):
        vectors = np.linalg.qr(random.normal(size=(step.size, count)))[0].T
        logs, hidden = step.log_growth(start_states(model).ravel(), vectors, symbols, batches[:total])
    if np.isnan(logs).any():
        notes.append(OVERFLOWED)
    elif (unsure := np.flatnonzero(hidden)).size:
        notes.append(
            f"From number {unsure[0] + 1:,} on, the exponents may be too high: the model's rounding hides "
            f"shrinking by more than {1 / step.error:.0e} times in a step."
        )
    found = from_growth(logs, batches)
    return Spectrum(found.values, found.errors, step.size, " ".join(notes))
