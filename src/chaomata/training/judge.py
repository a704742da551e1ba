"""Whether a network in training is right: by a sample of words, or by the refuter and the prover."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from chaomata.arrays import Integers
from chaomata.models.evaluate import score_words
from chaomata.models.network import Network
from chaomata.progress import Report
from chaomata.resources import single_threaded_blas
from chaomata.tasks.task import Task
from chaomata.training.settings import Settings
from chaomata.verification.prove import WORK, Prover
from chaomata.verification.refute import Refutation, search, wrong_words
from chaomata.verification.verify import Verification, verdict_of

QUICK_EFFORT, THOROUGH_EFFORT = 0.05, 2.0  # of the refuter
PROOF_EFFORTS = 0.01, 0.2  # the least and the most for one attempt
PROOF_SHARE = 3  # of the multiplications in the forward passes of the last round


class Finding(NamedTuple):
    right: bool
    longest: int
    """The longest word that was tried."""
    verification: Verification | None = None
    counterexamples: tuple[Integers, ...] = ()


class Judge:
    def __init__(self, task: Task, settings: Settings) -> None:
        self.task, self.settings = task, settings
        sampled = settings.check_trials and settings.verification == "none"
        self._length = task.drawn_length(settings.check_length, settings.sampling) if sampled else None
        self.longest = 0 if not sampled else task.longest if self._length is None else self._length
        """Of the sample's words."""

    def validates(self, network: Network, trial: int) -> bool:
        """Whether it passes the sample, if there is one."""
        settings, wrong = self.settings, Counter[int]()
        drawn = settings.check_trials, self._length, settings.seed, settings.sampling, f"check/{trial}"
        for group, size, words in self.task.checks(*drawn) if settings.check_trials else ():
            found = score_words(network, self.task, [words], settings.correct)
            wrong[group] += round((1 - found.accuracy) * found.count)
            if wrong[group] > int((1 - settings.check_accuracy) * size + 1e-9):
                return False
        return True

    def examine(self, network: Network, trial: int, symbols: int, thorough: bool, report: Report) -> Finding:
        """Seek a wrong answer, and a proof for as long as training on so many `symbols` is worth.

        Unless it is `thorough` or has a proof, a finding that the network is right is not to be relied on.
        """
        settings, machine = self.settings, self.task.machine
        if settings.verification == "none" or machine is None:
            return Finding(self.validates(network, trial), self.longest)
        with single_threaded_blas():
            words, found = wrong_words(network, machine, lambda *_: report(trial, "refuting"))
            attempts, searches, seed = [], [found], settings.seed + trial
            effort = np.clip(PROOF_SHARE * symbols * network.structure.wiring.work / WORK, *PROOF_EFFORTS)
            prover = Prover(network, machine)
            for method, refuting in ((prover.with_intervals, QUICK_EFFORT), (prover.with_zonotopes, THOROUGH_EFFORT * thorough)):  # fmt: skip
                if not searches[-1].counterexample and settings.verification == "prove":
                    attempts.append(method(effort, lambda *_: report(trial, "proving")))
                if searches[-1].counterexample or (attempts and attempts[-1].certificate) or not refuting:
                    break
                searches.append(
                    search(network, machine, refuting, seed, lambda *_: report(trial, "refuting"))
                )
        last: Refutation = searches[-1]
        if last.counterexample and not words:
            words = [np.array(machine.encode(last.counterexample), np.int32)]
        verification = verdict_of(network, machine, last, attempts)
        return Finding(not words, max(found.longest for found in searches), verification, tuple(words))
