"""How fast nearby states separate."""

from typing import Any, Self

import numpy as np

from chaomata import limits
from chaomata.dynamics.words import for_network
from chaomata.errors import SettingError
from chaomata.files import PathLike
from chaomata.kernels.cells import CELLS
from chaomata.kernels.tangents.double import Doubles
from chaomata.kernels.tangents.exponents import exponents, total_steps
from chaomata.networks.network import Network
from chaomata.networks.storage import load_network
from chaomata.resources import require_memory
from chaomata.seeds import generator
from chaomata.tasks.load import TaskLike, load_task
from chaomata.tasks.stream import symbol_stream
from chaomata.tasks.trials import Sampling
from chaomata.validation import choice, number, whole_number

DIVERGED = "The weights are not finite (training diverged), so there are no dynamics to measure."
UNBOUNDED = "The state grows without bound; the exponents are those of its direction of growth."
ERASED = "An exponent of −∞ is a direction that some step erases, exactly or to float64's precision."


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


def state_size(network: Network) -> int:
    """The numbers in the state: h and, for an LSTM, c."""
    return int(CELLS[network.cell].PARTS * network.hidden_size)


def require_finite(network: Network) -> None:
    if not network.is_finite:
        raise SettingError(DIVERGED)


def lyapunov_spectrum(
    network: Network | PathLike,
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
    """
    network = load_network(network)
    size = state_size(network)
    count = size if count is None else min(whole_number("count", count, 1), size)
    steps = whole_number("steps", steps, 1, limits.LENGTH)
    discard = whole_number("discard", discard, 0, limits.LENGTH)
    start_range, random = (
        number("start_range", start_range, 0),
        generator(whole_number("seed", seed), "lyapunov"),
    )
    choice("sampling", sampling, ("balanced", "uniform"))
    require_memory(16 * network.feedback_weights.size + 64 * count * size, f"count={count:,}")
    symbols = None
    if task is not None:
        task = load_task(task)
        symbols = for_network(symbol_stream(task, total_steps(steps, discard), seed, sampling), task, network)
    if not network.is_finite:
        return Spectrum(np.full(count, np.nan), np.full(count, np.nan), size, DIVERGED)
    found = exponents(network.cell, network.parameters, symbols, count, steps, discard, start_range, random)
    notes = [UNBOUNDED] * found.unbounded + [ERASED] * bool(found.values[-1] == -np.inf)
    return Spectrum(found.values, found.errors, size, " ".join(notes))
