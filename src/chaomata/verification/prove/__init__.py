"""Search for a certificate. Nothing here is trusted: one counts only once the checker accepts it."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chaomata.machines.machine import Machine
from chaomata.models.model import Model
from chaomata.models.network import provable
from chaomata.progress import Report, silent
from chaomata.resources import single_threaded_blas
from chaomata.verification.certificate import Certificate
from chaomata.verification.checker import fault
from chaomata.verification.prove.clusters import ClusterSearch
from chaomata.verification.prove.cover import Cover
from chaomata.verification.prove.forms import Unbounded
from chaomata.verification.prove.interpreter import unbounded_operations
from chaomata.verification.prove.system import System

WORK = 1.5e12  # multiplications, at effort 1


class Attempt(NamedTuple):
    certificate: Certificate | None
    """One that the checker has accepted."""
    sentence: str


class Prover:
    def __init__(self, model: Model, machine: Machine) -> None:
        self._network, self._machine = network, _ = provable(model), machine
        self.obstacle = unbounded_operations(network.structure.wiring) if network else model.origin.obstacle
        """Why no proof can cover the model, or ""."""

    @cached_property
    def _system(self) -> System:
        assert self._network is not None
        return System(self._network, self._machine)

    @cached_property
    def _clusters(self) -> ClusterSearch:
        return ClusterSearch(self._system)

    @cached_property
    def _cover(self) -> Cover:
        return Cover(self._system)

    def with_intervals(self, effort: float = 0.003, report: Report = silent) -> Attempt:
        """For saturated networks. Go on from the last call, until `effort` has been spent in all."""
        return self._attempt("Intervals", lambda: self._clusters.search(effort * WORK, report))

    def with_zonotopes(self, effort: float, report: Report = silent) -> Attempt:
        """The same for networks that contract only over several steps."""
        return self._attempt("Zonotopes", lambda: self._cover.search(effort * WORK, report))

    def _attempt(self, method: str, search: Callable[[], tuple[Certificate | None, str]]) -> Attempt:
        if self._network is None or self.obstacle:
            return Attempt(None, f"No proof was sought, since {self.obstacle}.")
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
