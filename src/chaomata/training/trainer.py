"""One run in progress: it can be advanced in short chunks, checkpointed and resumed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chaomata.backends.cpu.plan import CORRECT, DIVERGED, LENGTH, LOSS, PASSED, TRIALS, Memory
from chaomata.errors import SettingError
from chaomata.models.evaluate import Evaluation, evaluate, score_words
from chaomata.models.network import FIELDS, Network, assemble
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.load import TaskLike, load_task
from chaomata.tasks.trials import Words
from chaomata.training.device import check_device, launcher
from chaomata.training.initial import fit_settings, in_task_order, new_network, structure_for
from chaomata.training.run import Curve, Run, Status
from chaomata.training.settings import Settings
from chaomata.training.target import solve_scale
from chaomata.training.workspace import NEVER, check_memory, make_member, make_shape

CHECK_SPACING = 1.1  # a failed validation is not repeated until the trials have grown by this factor


class Trainer:
    """Call `advance` until `done`, then take `result`. Errors in the settings are raised at once."""

    def __init__(
        self, task: TaskLike, settings: Settings, network: Network | None = None, test: Dataset | None = None
    ) -> None:
        task = load_task(task)
        settings = fit_settings(settings, task, network)
        check_device(settings, task)
        structure = structure_for(task, settings) if network is None else network.structure
        shape = make_shape(task, structure, settings)
        check_memory(shape, settings)
        self.parts = task.split(test, settings.held_out, settings.check_trials > 0)
        if network is None and settings.target_lyapunov is not None:
            settings = replace(settings, feedback_scale=solve_scale(self.parts.train, structure, settings))
        self.settings = settings
        self._test_length = self.parts.test.drawn_length(
            settings.test_length or settings.lengths[-1], settings.sampling
        )
        self._check_length = (
            task.drawn_length(settings.check_length, settings.sampling) if settings.check_trials else None
        )
        self.initial_network = (
            new_network(task, structure, settings) if network is None else in_task_order(network, task)
        )
        # Words are set aside from the lowest hash up, so a smaller share is part of a larger one.
        share = settings.held_out if task.listed and test is None else 0.0
        self._kept_aside = share if network is None else min(share, network.held_out)
        self._fresh = network is None or network.held_out >= share > 0
        self.member = make_member(self.parts.train, shape, settings, self.initial_network)
        self.plan = self.member.plan
        self.solved_at: int | None = None
        self.diverged = False

    @property
    def memory(self) -> Memory:
        return self.member.memory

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

    def advance(self, until: int | None = None) -> None:
        """Train for about a tenth of a second, and no further than the batch that holds trial `until`."""
        advance_together([self], until)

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
        weights = self.member.shape.layout.weights.unpack(self.memory.weights)
        start = self.initial_network
        return assemble(
            start.structure,
            start.symbols,
            start.outputs,
            weights,
            hardened=start.hardened,
            held_out=self._kept_aside,
        )

    def checkpoint(self) -> dict[str, Any]:
        """Copies of the arrays that `restore` needs. They do not depend on the processor's vector width."""
        memory = self.memory
        arrays: dict[str, Any] = {
            f"{name}.{FIELDS.get(parameter, parameter)}": values
            for name in ("weights", "mean", "square")
            if getattr(memory, name).size
            for parameter, values in self.member.shape.layout.weights.unpack(getattr(memory, name)).items()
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
        memory, weights = self.memory, self.member.shape.layout.weights
        if arrays.keys() != self.checkpoint().keys():
            raise SettingError("The checkpoint is from a run with other settings.")
        for name in ("weights", "mean", "square"):
            if getattr(memory, name).size:
                stored = {part: arrays[f"{name}.{FIELDS.get(part, part)}"] for part in weights.held}
                getattr(memory, name)[: weights.size] = weights.pack(stored)[: weights.size]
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


def advance_together(
    trainers: Sequence[Trainer], until: int | None = None, most_steps: int | None = None
) -> None:
    """Move trainers of one device on by one short launch, and no further than trial `until`.

    They may differ in every setting and in their machines. Those that are done are left alone. On a GPU, a
    list that only shrinks from call to call is cheapest, since a newcomer makes the whole batch anew.
    `most_steps` replaces the usual bound on a network's steps.
    """
    if len({trainer.settings.device for trainer in trainers}) > 1:
        raise SettingError("Only runs on one device train together.")
    if running := [trainer for trainer in dict.fromkeys(trainers) if not trainer.done]:
        members = [trainer.member for trainer in running]
        reasons = launcher(running[0].settings.device, members)(members, until, most_steps)
        for trainer, reason in zip(running, reasons, strict=True):
            trainer.handle(reason)
