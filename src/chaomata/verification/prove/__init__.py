"""Search for a certificate. Nothing here is trusted: one counts only once the checker accepts it."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chaomata.machines.machine import Machine
from chaomata.models.network import Network
from chaomata.progress import Report, silent
from chaomata.resources import single_threaded_blas
from chaomata.verification.certificate import Certificate
from chaomata.verification.checker import fault
from chaomata.verification.prove.cover import Cover
from chaomata.verification.prove.forms import Unbounded
from chaomata.verification.prove.system import System
from chaomata.verification.prove.transitions import transition_boxes

WORK = 1.5e12  # multiplications, at effort 1


class Attempt(NamedTuple):
    certificate: Certificate | None
    """One that the checker has accepted."""
    sentence: str


class Prover:
    def __init__(self, network: Network, machine: Machine) -> None:
        self._network, self._machine = network, machine

    @cached_property
    def _cover(self) -> Cover:
        return Cover(System(self._network, self._machine))

    def with_intervals(self) -> Attempt:
        """A quick try, which suits saturated networks such as hardened ones."""
        return self._attempt("Intervals", lambda: transition_boxes(self._cover.system))

    def with_zonotopes(self, effort: float, report: Report = silent) -> Attempt:
        """Go on from the last call, until `effort` has been spent in all."""
        return self._attempt("Zonotopes", lambda: self._cover.search(effort * WORK, report))

    def _attempt(self, method: str, search: Callable[[], tuple[Certificate | None, str]]) -> Attempt:
        with single_threaded_blas(), np.errstate(all="ignore"):
            try:
                certificate, sentence = search()
            except Unbounded as error:
                return Attempt(None, f"{method} gave no proof, since {error}.")
            if certificate is None:
                return Attempt(None, sentence)
            if reason := fault(certificate, self._network, self._machine):
                return Attempt(None, f"{sentence} But the checker rejected that: {reason}")
        return Attempt(certificate, f"{sentence} The checker accepted all {certificate.n_boxes:,} boxes.")
