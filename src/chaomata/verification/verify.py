"""Prove or refute that a network gives a machine's output on every non-empty word."""

from dataclasses import dataclass
from typing import Literal

from chaomata import limits
from chaomata.files import PathLike
from chaomata.machines.load import load_machine
from chaomata.machines.machine import Machine
from chaomata.models.load import ModelLike, load_model
from chaomata.models.model import Model, require_finite
from chaomata.models.network import HARDENED, Network
from chaomata.progress import progress_bar
from chaomata.validation import number, whole_number
from chaomata.verification.certificate import Certificate
from chaomata.verification.prove import WORK, Attempt, Prover
from chaomata.verification.refute import Refutation, search
from chaomata.verification.scope import claim, over_alphabet, remarks

Verdict = Literal["proved", "refuted", "unknown"]

FIRST_EFFORT = 0.1
QUICK_EFFORT = 0.03
INTERVAL_SHARE = 0.3


@dataclass(frozen=True, repr=False)
class Verification:
    """The verdict on all non-empty words on which the machine is defined."""

    certificate: Certificate | None
    """The proof, which the checker has accepted."""
    refutation: Refutation | None
    """The wrong answer, with the right one."""
    tried: tuple[str, ...]
    """Sentences on what was done."""
    hardened: bool
    """Whether the network was fitted to a machine's states, and so was not learned from examples alone."""
    notes: tuple[str, ...] = ()
    """What was assumed of the model, and which words the verdict leaves out."""
    scope: str = "every non-empty word"
    """The words that a proof covers."""

    @property
    def verdict(self) -> Verdict:
        return "proved" if self.certificate else "refuted" if self.refutation else "unknown"

    @property
    def counterexample(self) -> tuple[str, ...] | None:
        return self.refutation.counterexample if self.refutation else None

    @property
    def headline(self) -> str:
        """The verdict in one line."""
        if self.refutation:
            return f"refuted: {self.refutation}"
        if self.certificate:
            return f"proved: The network is right on {self.scope}, however long, in float32."
        return "unknown: Neither a proof nor a wrong answer was found."

    def __repr__(self) -> str:
        details = {"proved": self.tried[-1:], "unknown": [f"- {sentence}" for sentence in self.tried]}
        return "\n".join(
            [self.headline, *details.get(self.verdict, ()), *self.notes, *[HARDENED] * self.hardened]
        )


def verify(
    network: ModelLike,
    machine: Machine | PathLike,
    *,
    effort: float = 1.0,
    seed: int = 0,
    progress: bool | None = None,
) -> Verification:
    """Decide whether `network` gives `machine`'s output on every non-empty word on which that is defined.

    "proved" comes with a certificate that `check_certificate` has accepted, and "refuted" with a word that
    was replayed. `effort` scales both searches, whose work is counted and not timed; `seed` decides which
    words are tried. Symbols and outputs are matched by name. Where no proof can cover the model, the verdict
    is "refuted" or "unknown", and `tried` says why.
    """
    network, machine = load_model(network), load_machine(machine)
    effort, seed = number("effort", effort, 0, limits.SEARCH_EFFORT), whole_number("seed", seed)
    require_finite(network)
    efforts = [FIRST_EFFORT, effort] if effort > FIRST_EFFORT else [effort]
    return verdict_of(
        network, machine, *_decide(network, over_alphabet(network, machine), efforts, seed, progress)
    )


def verdict_of(
    model: Model, machine: Machine, found: Refutation | None, attempts: list[Attempt]
) -> Verification:
    """From the last search for a wrong answer, and the last attempt of each method of proof."""
    sentences = [attempt.sentence for attempt in attempts]
    if attempts and attempts[0].certificate:
        found = None
    tried = (*sentences[:1], *(found.tried if found else ()), *sentences[1:])
    refutation = found if found and found.counterexample else None
    certificate = attempts[-1].certificate if attempts else None
    return Verification(
        certificate, refutation, tried, model.hardened, remarks(model, machine), claim(machine)
    )


def quick_proof(network: Network, machine: Machine) -> Certificate | None:
    """A certificate if one comes cheaply. `verify` finds it too, with effort to spare."""
    return _decide(network, machine, [QUICK_EFFORT], 0, False)[1][-1].certificate


def _decide(
    model: Model, machine: Machine, efforts: list[float], seed: int, progress: bool | None
) -> tuple[Refutation | None, list[Attempt]]:
    model.indices_for(machine.symbols, machine.outputs)
    prover, found = Prover(model, machine), None
    attempts = [prover.with_intervals(QUICK_EFFORT)]
    for effort in efforts[-1:] if prover.obstacle else efforts:
        if attempts[-1].certificate:
            break
        with progress_bar("Searching", effort or 1, progress) as report:
            found = search(model, machine, effort, seed, report)
        if found.counterexample or prover.obstacle:
            break
        with progress_bar("Proving", efforts[-1] * WORK, progress) as report:
            attempts = [prover.with_intervals(max(QUICK_EFFORT, INTERVAL_SHARE * effort), report)]
            attempts += [] if attempts[0].certificate else [prover.with_zonotopes(effort, report)]
    return found, attempts
