"""Prove or refute that a network gives a machine's output on words of every length."""

from dataclasses import dataclass
from typing import Literal

from chaomata import limits
from chaomata.files import PathLike
from chaomata.machines.load import load_machine
from chaomata.machines.machine import Machine
from chaomata.networks.network import HARDENED, Network
from chaomata.networks.storage import load_network
from chaomata.progress import progress_bar
from chaomata.validation import number, whole_number
from chaomata.verification.certificate import Certificate
from chaomata.verification.prove import WORK, Prover
from chaomata.verification.refute import Refutation, refute

Verdict = Literal["proved", "refuted", "unknown"]

FIRST_EFFORT = 0.1
QUICK_EFFORT = 0.03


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

    @property
    def verdict(self) -> Verdict:
        return "proved" if self.certificate else "refuted" if self.refutation else "unknown"

    @property
    def counterexample(self) -> tuple[str, ...] | None:
        return self.refutation.counterexample if self.refutation else None

    def __repr__(self) -> str:
        if self.refutation:
            lines = [f"refuted: {self.refutation}"]
        elif self.certificate:
            lines = ["proved: The network is right at every length, in float32.", self.tried[-1]]
        else:
            lines = ["unknown: Neither a proof nor a wrong answer was found."]
            lines += [f"- {sentence}" for sentence in self.tried]
        if self.hardened:
            lines.append(HARDENED)
        return "\n".join(lines)


def verify(
    network: Network | PathLike,
    machine: Machine | PathLike,
    *,
    effort: float = 1.0,
    seed: int = 0,
    progress: bool | None = None,
) -> Verification:
    """Decide whether `network` gives `machine`'s output on every non-empty word on which that is defined.

    "proved" comes with a certificate that `check_certificate` has accepted, and "refuted" with a word that
    was replayed. `effort` scales both searches, whose work is counted and not timed; `seed` decides which
    words are tried. Symbols and outputs are matched by name.
    """
    network, machine = load_network(network), load_machine(machine)
    effort, seed = number("effort", effort, 0, limits.SEARCH_EFFORT), whole_number("seed", seed)
    return _decide(
        network, machine, [FIRST_EFFORT, effort] if effort > FIRST_EFFORT else [effort], seed, progress
    )


def quick_proof(network: Network, machine: Machine) -> Certificate | None:
    """A certificate if one comes cheaply. `verify` finds it too, with effort to spare."""
    return _decide(network, machine, [QUICK_EFFORT], 0, False).certificate


def _decide(
    network: Network, machine: Machine, efforts: list[float], seed: int, progress: bool | None
) -> Verification:
    prover = Prover(network, machine)
    attempt = intervals = prover.with_intervals()
    tried: tuple[str, ...] = (intervals.sentence,)
    for effort in efforts:
        if attempt.certificate:
            break
        search = refute(network, machine, effort=effort, seed=seed)
        if search.counterexample:
            return Verification(None, search, (intervals.sentence, *search.tried), network.hardened)
        with progress_bar("Proving", efforts[-1] * WORK, progress) as report:
            attempt = prover.with_zonotopes(effort, report)
        tried = (intervals.sentence, *search.tried, attempt.sentence)
    return Verification(attempt.certificate, None, tried, network.hardened)
