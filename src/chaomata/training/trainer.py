"""One run in progress: it can be advanced in short chunks, checkpointed and resumed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from chaomata.backends.cpu import loop, passes
from chaomata.backends.cpu.plan import CORRECT, DIVERGED, LENGTH, LOSS, PASSED, TRIALS, Passes
from chaomata.compiler.routines import Routine, compiled
from chaomata.errors import SettingError
from chaomata.models.evaluate import Evaluation, evaluate, score_words
from chaomata.models.network import Network
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.load import TaskLike, load_task
from chaomata.tasks.trials import Words
from chaomata.training.device import check_device
from chaomata.training.initial import fit_settings, in_task_order, new_network
from chaomata.training.population import advance_together
from chaomata.training.run import Curve, Run, Status
from chaomata.training.settings import Settings
from chaomata.training.target import solve_scale
from chaomata.training.workspace import NEVER, check_memory, make_memory, make_plan, make_shape

CHUNK_WORK = 10**9  # steps × weights in one call of the loop: about a tenth of a second
CHECK_SPACING = 1.1  # a failed validation is not repeated until the trials have grown by this factor


class Trainer:
    """Call `advance` until `done`, then take `result`. Errors in the settings are raised at once."""

    def __init__(
        self, task: TaskLike, settings: Settings, network: Network | None = None, test: Dataset | None = None
    ) -> None:
        task = load_task(task)
        settings = fit_settings(settings, task, network)
        check_device(settings, task)
        self.shape = make_shape(task, settings)
        check_memory(self.shape, settings)
        self.parts = task.split(test, settings.held_out, settings.check_trials > 0)
        self.source, longest = self.parts.train.source(
            settings.sampling, settings.lengths[-1], settings.explore
        )
        if network is None and settings.target_lyapunov is not None:
            settings = replace(settings, feedback_scale=solve_scale(self.parts.train, settings))
        self.settings = settings
        self._test_length = self.parts.test.drawn_length(
            settings.test_length or settings.lengths[-1], settings.sampling
        )
        self._check_length = (
            task.drawn_length(settings.check_length, settings.sampling) if settings.check_trials else None
        )
        self.initial_network = (
            new_network(task, settings) if network is None else in_task_order(network, task)
        )
        # Words are set aside from the lowest hash up, so a smaller share is part of a larger one.
        share = settings.held_out if task.listed and test is None else 0.0
        self._kept_aside = share if network is None else min(share, network.held_out)
        self._fresh = network is None or network.held_out >= share > 0
        self.plan = make_plan(self.shape, settings, longest)
        self.memory = make_memory(self.shape, settings, self.plan)
        self.memory.weights[:] = self.shape.pack(self.initial_network.parameters)
        self.solved_at: int | None = None
        self.diverged = False

    @property
    def trial(self) -> int:
        return int(self.memory.progress["trial"][0])

    @property
    def length(self) -> int:
        """The curriculum's current length."""
        return int(self.plan.curriculum.lengths[self.memory.progress["stage"][0]])

    @property
    def done(self) -> bool:
        stopped = self.solved_at is not None and self.settings.stop_when_solved
        return self.diverged or stopped or self.trial >= self.settings.trials

    @cached_property
    def _routines(self) -> dict[str, Routine]:
        return {name: compiled(getattr(passes, name), self.shape) for name in Passes._fields}

    def advance(self, until: int | None = None) -> None:
        """Train for about a tenth of a second, and no further than the batch that holds trial `until`."""
        if self.done:
            return
        if self.settings.device == "cuda":
            advance_together([self], until)
            return
        self._routines["reflect"](self.memory.weights, self.memory.mirror)
        addresses = Passes(*(routine.address for routine in self._routines.values()))
        stop = self.settings.trials if until is None else min(until, self.settings.trials)
        most_steps = max(1, CHUNK_WORK // (self.shape.size + 2000))
        self.handle(loop.train(self.plan, addresses, self.source, self.memory, stop, most_steps))

    def handle(self, reason: int) -> None:
        """Act on why the loop stopped."""
        if reason == DIVERGED:
            self.diverged = True
        elif reason == PASSED:
            if not self.settings.check_trials or self._validates():
                self.solved_at = self.trial
            self.memory.progress["next_check"] = (
                int(CHECK_SPACING * self.trial) if self.solved_at is None else NEVER
            )

    def _mistakes(self, network: Network, blocks: Iterable[Words]) -> int:
        found = score_words(network, self.parts.check, blocks, self.settings.correct)
        return round((1 - found.accuracy) * found.count)

    def _allowed(self, count: int) -> int:
        return int((1 - self.settings.check_accuracy) * count + 1e-9)

    def _validates(self) -> bool:
        settings, network, wrong = self.settings, self.network(), Counter[int]()
        for group, size, words in self.parts.check.checks(
            settings.check_trials, self._check_length, settings.seed, settings.sampling, f"check/{self.trial}"
        ):
            wrong[group] += self._mistakes(network, [words])
            if wrong[group] > self._allowed(size):
                return False
        return True

    def network(self) -> Network:
        """The network as it is now."""
        parameters: dict[str, Any] = self.shape.unpack(self.memory.weights)
        return replace(self.initial_network, **parameters, held_out=self._kept_aside)

    def checkpoint(self) -> dict[str, Any]:
        """Copies of the arrays that `restore` needs. They do not depend on the processor's vector width."""
        memory = self.memory
        arrays: dict[str, Any] = {
            f"{name}.{parameter}": values
            for name in ("weights", "mean", "square")
            if getattr(memory, name).size
            for parameter, values in self.shape.unpack(getattr(memory, name)).items()
        }
        return arrays | {
            "sensitivity": memory.sensitivity.copy(),
            "progress": memory.progress.view(np.int64).copy(),
            "reached": memory.reached.copy(),
            "history": memory.history[: self.trial // self.settings.record_every + 1].copy(),
            "outcome": np.array([-1 if self.solved_at is None else self.solved_at, self.diverged], np.int64),
        }

    def restore(self, arrays: dict[str, Any]) -> None:
        """Go on from the checkpoint of a trainer with the same task and settings."""
        memory = self.memory
        if arrays.keys() != self.checkpoint().keys():
            raise SettingError("The checkpoint is from a run with other settings.")
        for name in ("weights", "mean", "square"):
            if getattr(memory, name).size:
                getattr(memory, name)[:] = self.shape.pack(
                    {part: arrays[f"{name}.{part}"] for part in self.shape.blocks}
                )
        memory.sensitivity[:], memory.reached[:] = arrays["sensitivity"], arrays["reached"]
        memory.progress.view(np.int64)[:] = arrays["progress"]
        memory.history[:] = 0
        memory.history[: len(arrays["history"])] = arrays["history"]
        solved_at, diverged = arrays["outcome"].tolist()
        self.solved_at, self.diverged = None if solved_at < 0 else solved_at, bool(diverged)

    def _curve(self) -> Curve:
        rows = self.memory.history[self.memory.history[:, TRIALS] > 0]
        counts = rows[:, TRIALS]
        return Curve(
            np.cumsum(counts).astype(np.int64),
            rows[:, CORRECT] / counts,
            rows[:, LOSS] / counts,
            rows[:, LENGTH].astype(np.int64),
        )

    def _test(self, network: Network) -> Evaluation:
        settings = self.settings
        return evaluate(
            network,
            self.parts.test,
            self._test_length,
            count=settings.test_trials,
            seed=settings.seed,
            sampling=settings.sampling,
            correct=settings.correct,
        )

    def result(self) -> Run:
        """Test the network as it is now."""
        network = self.network()
        diverged = self.diverged or not network.is_finite
        status: Status = "diverged" if diverged else "unsolved" if self.solved_at is None else "solved"
        lengths, reached = self.plan.curriculum.lengths.tolist(), self.memory.reached.tolist()
        test = self._test(network)
        void = diverged or (self.settings.score_needs_last_length and reached[-1] < 0)
        return Run(
            task=self.parts.test.given,
            settings=self.settings,
            initial_network=self.initial_network,
            network=network,
            status=status,
            score=0.0 if void else test.accuracy,
            test=test,
            test_length=self._test_length,
            trials=self.trial,
            trials_to_solve=self.solved_at if status == "solved" else None,
            reached={
                length: None if trial < 0 else trial for length, trial in zip(lengths, reached, strict=True)
            },
            curve=self._curve(),
            overlap=self.parts.overlap if self.parts.overlap or self._fresh else None,
            name=self.parts.check.name,
        )
