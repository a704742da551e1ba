"""Search for a certificate. Nothing here is trusted: one counts only once the checker accepts it."""

from typing import NamedTuple

import numpy as np

from chaomata.machines.machine import Machine
from chaomata.models.network import Network
from chaomata.progress import Report, silent
from chaomata.resources import single_threaded_blas
from chaomata.verification.certificate import Certificate
from chaomata.verification.checker import fault
from chaomata.verification.prove.cover import Cover
from chaomata.verification.prove.system import System
from chaomata.verification.prove.transitions import transition_boxes

WORK = 1.5e12  # multiplications, at effort 1


class Attempt(NamedTuple):
    certificate: Certificate | None
    """One that the checker has accepted."""
    sentence: str


class Prover:
    def __init__(self, network: Network, machine: Machine) -> None:
        self._system = System(network, machine)
        self._cover = Cover(self._system)

    def with_intervals(self) -> Attempt:
        """A quick try, which suits saturated networks such as hardened ones."""
        with single_threaded_blas(), np.errstate(all="ignore"):
            return self._checked(*transition_boxes(self._system))

    def with_zonotopes(self, effort: float, report: Report = silent) -> Attempt:
        """Go on from the last call, until `effort` has been spent in all."""
        with single_threaded_blas(), np.errstate(all="ignore"):
            return self._checked(*self._cover.search(effort * WORK, report))

    def _checked(self, certificate: Certificate | None, sentence: str) -> Attempt:
        if certificate is None:
            return Attempt(None, sentence)
        if reason := fault(certificate, self._system.network, self._system.machine):
            return Attempt(None, f"{sentence} But the checker rejected that: {reason}")
        return Attempt(certificate, f"{sentence} The checker accepted all {certificate.n_boxes:,} boxes.")
