"""How measurements decide a claim.

A claim is a list of conditions, each of which puts one quantity in an open range. A condition is met if the
quantity's 95% interval lies inside the range, and missed if it lies outside. The claim holds if all are met,
does not hold if one is missed, and is unclear otherwise, or whenever its runs are too few or incomplete.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from chaomata.report.ranking import interval_text
from chaomata.report.runs import Runs
from chaomata.report.statistics import UNKNOWN, Estimate, mean

Verdict = Literal["holds", "does not hold", "unclear"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
FEWEST_SEEDS = 3


@dataclass(frozen=True)
class Condition:
    quantity: str
    measure: Callable[[Runs], Estimate]
    above: float = -math.inf
    below: float = math.inf

    @property
    def needed(self) -> str:
        if math.isinf(self.above) or math.isinf(self.below):
            return f"below {self.below:g}" if math.isinf(self.above) else f"above {self.above:g}"
        return f"between {self.above:g} and {self.below:g}".replace("-", "−")

    def judge(self, estimate: Estimate) -> Verdict:
        if self.above < estimate.low and estimate.high < self.below:
            return "holds"
        return "does not hold" if estimate.high <= self.above or estimate.low >= self.below else "unclear"


def over_seeds(statistic: Callable[[Runs], float]) -> Callable[[Runs], Estimate]:
    """The mean of a statistic that each seed gives once. A seed's runs share a matrix, so count as one."""

    def measure(runs: Runs) -> Estimate:
        with np.errstate(invalid="ignore"):  # A ReLU network that falls silent has the exponent −∞.
            values = np.array([statistic(group) for group in runs.groups("seed").values()])
        return mean(values) if np.isfinite(values).all() else UNKNOWN

    return measure


@dataclass(frozen=True)
class Measurement:
    quantity: str
    needed: str
    value: float
    low: float
    high: float
    verdict: Verdict

    @property
    def measured(self) -> str:
        """The value and its interval."""
        return interval_text(Estimate(self.value, self.low, self.high), "z.3g", "not measurable")

    def __str__(self) -> str:
        return f"{self.quantity}: {self.measured}; must be {self.needed}"


@dataclass(frozen=True)
class Finding:
    """A claim beside what was measured."""

    name: str
    source: str
    claim: str
    verdict: Verdict
    reason: str
    """Why it is unclear, or ""."""
    measurements: tuple[Measurement, ...]


@dataclass(frozen=True)
class Claim:
    name: str
    source: str
    statement: str
    runs: Callable[[Runs], Runs]
    """Selects the runs that bear on it."""
    conditions: Sequence[Condition]

    def judge(self, everything: Runs) -> Finding:
        runs = self.runs(everything)
        reason = ""
        if missing := runs.left_out():
            reason = f"of its {len(runs)} runs, {missing}"
        elif len(runs.groups("seed")) < FEWEST_SEEDS:
            reason = f"it needs at least {FEWEST_SEEDS} seeds"
        measurements = []
        for condition in self.conditions:
            estimate = condition.measure(runs.finished)
            outcome: Verdict = "unclear" if reason else condition.judge(estimate)
            measurements.append(Measurement(condition.quantity, condition.needed, *estimate, outcome))
        outcomes = {item.verdict for item in measurements}
        verdict: Verdict = "does not hold" if "does not hold" in outcomes else "unclear"
        if outcomes == {"holds"}:
            verdict = "holds"
        elif verdict == "unclear" and not reason:
            blank = any(math.isnan(item.value) for item in measurements)
            reason = "these runs do not give the quantity" if blank else "an interval spans its threshold"
        return Finding(self.name, self.source, self.statement, verdict, reason, tuple(measurements))
