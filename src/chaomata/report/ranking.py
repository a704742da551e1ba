"""Which settings learn fastest."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from chaomata.report.runs import FINISHED, Runs, value_text
from chaomata.report.statistics import Estimate, log_rank

SIGNIFICANCE = 0.05


def interval_text(estimate: Estimate, form: str, unknown: str = "–") -> str:
    """Such as "0.50 (0.19 to 0.81)". `form` is a format specification."""
    value, low, high = (unknown if math.isnan(x) else format(x, form).replace("-", "−") for x in estimate)
    return value if math.isnan(estimate.low) else f"{value} ({low} to {high})"


@dataclass(frozen=True)
class Standing:
    """The runs of one combination of settings."""

    settings: dict[str, Any]
    counts: dict[str, int]
    """Runs by status."""
    solved: Estimate
    """The share of the finished runs, and Wilson's interval."""
    trials_to_solve: Estimate
    """The Kaplan–Meier median and quartiles; NaN where too few runs were solved."""
    score: Estimate
    lyapunov_before: Estimate
    proved: int | None
    """Networks proved right on all non-empty words, if the study looked."""

    @classmethod
    def of(cls, settings: dict[str, Any], runs: Runs) -> "Standing":
        proved = int((runs["verdict"] == "proved").sum()) if "verdict" in runs.results else None
        score, exponent = runs.mean("score").clipped(0, 1), runs.mean("lyapunov_before")
        return cls(settings, runs.counts(), runs.share(), runs.quartiles(), score, exponent, proved)

    @property
    def label(self) -> str:
        return ", ".join(f"{name}={value_text(value)}" for name, value in self.settings.items())

    @property
    def finished(self) -> int:
        return sum(self.counts[status] for status in FINISHED)

    @property
    def order(self) -> list[float]:
        """The median first; where it is not reached, the share solved and then the score."""
        keys = self.trials_to_solve.value, -self.solved.value, -self.score.value
        return [math.inf if math.isnan(key) else key for key in keys]

    def cells(self) -> dict[str, str]:
        """A row of a table, by column."""
        others = [
            f"{self.counts[name]:,} {name}" for name in ("diverged", "failed", "pending") if self.counts[name]
        ]
        return {
            **{name: value_text(value) for name, value in self.settings.items()},
            "Solved": ", ".join([f"{self.counts['solved']:,} of {self.finished:,}", *others]),
            "Median trials (quartiles)": interval_text(self.trials_to_solve, ",.0f", "not reached"),
            "Score (95% interval)": interval_text(self.score, ".2f"),
            "Initial exponent": interval_text(self.lyapunov_before.alone, "z.3f"),
        } | ({} if self.proved is None else {"Proved": f"{self.proved:,}"})


@dataclass(frozen=True)
class Ranking:
    """The settings that were tried on one machine, fastest first."""

    machine: str
    standings: list[Standing]
    p_value: float
    """Of the log-rank test between the first two; NaN unless the first has a median."""

    @property
    def headline(self) -> str:
        best = self.standings[0]
        if not any(item.finished for item in self.standings):
            return f"No run on {self.machine} has finished."
        if math.isnan(best.trials_to_solve.value):
            most = max(self.standings, key=lambda item: item.counts["solved"])
            if not most.counts["solved"]:
                return f"No run solved {self.machine}."
            return (
                f"Too few runs solved {self.machine} for a median. The most: {most.counts['solved']:,} of "
                f"{most.finished:,}{most.label and f', with {most.label}'}."
            )
        outcome = (
            f"a median of {best.trials_to_solve.value:,.0f} trials "
            f"({best.counts['solved']:,} of {best.finished:,} runs solved)"
        )
        if len(self.standings) == 1:
            return f"Solving {self.machine} took {outcome}."
        sentence = f"Fastest on {self.machine}: {best.label}, with {outcome}."
        if math.isnan(self.p_value):
            return sentence
        relation = (
            "differs from it" if self.p_value < SIGNIFICANCE else "cannot be told from it with these seeds"
        )
        return (
            f"{sentence} The next, {self.standings[1].label}, {relation} (log-rank p = {self.p_value:.2g})."
        )


def _rank(machine: str, runs: Runs) -> Ranking:
    names = runs.varied
    pairs = [
        (Standing.of(dict(zip(names, key, strict=True)), group), group)
        for key, group in runs.groups(names).items()
    ]
    pairs.sort(key=lambda pair: pair[0].order)
    p_value = math.nan
    if len(pairs) > 1 and np.isfinite(pairs[0][0].trials_to_solve.value) and pairs[1][0].finished:
        p_value = log_rank(pairs[0][1].event_times(), pairs[1][1].event_times())
    return Ranking(machine, [standing for standing, _ in pairs], p_value)


def rank(runs: Runs) -> list[Ranking]:
    """One ranking for each machine, since trials on different tasks do not compare."""
    if "machine" in runs.dimensions:
        return [_rank(machine, group) for (machine,), group in runs.groups("machine").items()]
    return [_rank(runs.fixed_settings["machine"], runs)] if len(runs) else []
