"""The paper's claims and the rules that test them. `docs/paper.md` lists both.

Ranges of scales are the paper's. Where it gives words and no number, the thresholds are the constants below.
"""

import math
from collections.abc import Callable

import numpy as np
import xarray as xr

from chaomata.paper.design import main_runs, paper_design
from chaomata.paper.details import with_details
from chaomata.paper.study import BEST_SCALES, EXAMPLE_SCALE, EXAMPLE_SELF_FEEDBACK
from chaomata.report.plots.curves import log_error
from chaomata.report.runs import Runs
from chaomata.report.statistics import UNKNOWN, Estimate, wilson
from chaomata.report.verdicts import Claim, Condition, Finding, over_seeds

NEAR_ZERO = 0.05  # nats a step: a perturbation takes 20 steps or more to change by a factor of e
MOST_STEPS = 0.8
MIXED = 0.5
GROUPING_GAIN = 0.1
STALLING_LENGTH = 10

Select = Callable[[Runs], Runs]
Statistic = Callable[[Runs], float]


def scales(least: float = 0, most: float = math.inf, feedback: str = "random") -> Select:
    def select(runs: Runs) -> Runs:
        runs = runs.at(feedback_init=feedback)
        return runs.where((least <= runs["feedback_scale"]) & (runs["feedback_scale"] <= most))

    return select


def _either(*selections: Select) -> Select:
    return lambda runs: runs.union(select(runs) for select in selections)


RANDOM, SELF = scales(), scales(feedback="self")
SMALL, EDGE, LARGE = scales(0.2, 0.8), scales(*BEST_SCALES), scales(2.0)
EXAMPLE = scales(EXAMPLE_SCALE, EXAMPLE_SCALE)
SELF_EXAMPLE = scales(EXAMPLE_SELF_FEEDBACK, EXAMPLE_SELF_FEEDBACK, "self")
BELOW_EDGE = scales(0.8, 0.8)


def _average(values: np.ndarray) -> float:
    return float(np.mean(values)) if np.size(values) else math.nan


def _gap(variable: str, first: Select, second: Select) -> Statistic:
    return lambda runs: _average(first(runs)[variable]) - _average(second(runs)[variable])


def _slope(variable: str) -> Statistic:
    def slope(runs: Runs) -> float:
        if len(runs) < 2:
            return math.nan
        centred = runs["feedback_scale"] - runs["feedback_scale"].mean()
        # Taking off one of the values makes the slope of a constant exactly 0.
        return float(centred @ (runs[variable] - runs[variable][0]) / (centred @ centred))

    return slope


def _exponent(runs: Runs) -> float:
    return _average(runs["lyapunov_before"])


def _edge_gap(runs: Runs) -> float:
    near = abs(runs["lyapunov_before"]) < NEAR_ZERO
    return _average(runs["score"][near]) - _average(runs["score"][~near])


def _dips_and_recoveries(runs: Runs) -> np.ndarray:
    """[change of length, 2], from the points of the curve that lie wholly at one length."""
    accuracy, length = runs["curve_accuracy"][0], runs["curve_length"][0]
    accuracy, length = accuracy[np.isfinite(length)], length[np.isfinite(length)]
    changes = np.flatnonzero(np.diff(length)) + 1
    ends = np.append(changes[1:], len(length)) - 1
    pairs = [
        (accuracy[change - 1] - accuracy[change + 1], accuracy[end] - accuracy[change + 1])
        for change, end in zip(changes, ends, strict=False)
        if change + 1 <= end
    ]
    return np.array(pairs).reshape(-1, 2)


def _detail(name: str, runs: Runs) -> np.ndarray:
    if name not in runs.results:
        return np.full(2, np.nan)
    return runs.results[name].sel(seed=runs["seed"][0]).values


def _late_accuracy(runs: Runs) -> float:
    accuracy = _detail("step_accuracy", runs)
    return _average(accuracy[len(accuracy) // 5 :])


def _stalled_share(runs: Runs) -> Estimate:
    lengths = paper_design(runs.results).settings["lengths"]
    if not min(lengths) <= STALLING_LENGTH < max(lengths):
        return UNKNOWN
    return wilson(int((runs["longest_length"] <= STALLING_LENGTH).sum()), len(runs))


def _flow_gap(runs: Runs) -> float:
    def farthest(chosen: Runs) -> float:
        sizes = chosen["gradient_before"]
        return _average(log_error(sizes[~np.isnan(sizes)][-1:]))

    return farthest(SELF_EXAMPLE(runs)) - farthest(BELOW_EDGE(runs))


def _mean(quantity: str, statistic: Statistic, **limits: float) -> Condition:
    return Condition(quantity, over_seeds(statistic), **limits)


def _dip(runs: Runs) -> float:
    return _average(_dips_and_recoveries(runs)[:, 0])


def _recovery(runs: Runs) -> float:
    return _average(_dips_and_recoveries(runs)[:, 1])


def _share_at_zero(runs: Runs) -> float:
    return _average(SELF(runs)["score"] == 0)


def _separation_before(runs: Runs) -> float:
    return _detail("pca_separation", runs)[0]


def _separation_gain(runs: Runs) -> float:
    return _detail("pca_separation", runs)[1] - _separation_before(runs)


FEEDBACKS, FLOWS = _either(SELF, RANDOM), _either(SELF_EXAMPLE, BELOW_EDGE)
CLAIMS = (
    Claim("curve", "Fig. 3a", "At scale 1.2, accuracy dips when the length grows, and recovers", EXAMPLE, [
        _mean("Mean fall in accuracy at a new length", _dip, above=0),
        _mean("Mean rise by the end of that length", _recovery, above=0),
    ]),
    Claim("steps", "Fig. 3b", "The trained network is right at most steps, except near the start", EXAMPLE, [
        _mean("Accuracy over the last four fifths of a trial", _late_accuracy, above=MOST_STEPS),
    ]),
    Claim("rises", "Fig. 4", "The score rises over scales 0.2 to 0.8", SMALL, [
        _mean("Slope of score against scale", _slope("score"), above=0),
    ]),
    Claim("best", "Fig. 4", "The score is best at scales 1.0 to 1.8", RANDOM, [
        _mean("Mean score there, less that at 0.2 to 0.8", _gap("score", EDGE, SMALL), above=0),
        _mean("Mean score there, less that at 2.0 and above", _gap("score", EDGE, LARGE), above=0),
    ]),
    Claim("falls", "Fig. 4", "The score falls above scale 2.0", LARGE, [
        _mean("Slope of score against scale", _slope("score"), below=0),
    ]),
    Claim("ordered", "Fig. 5", "The Lyapunov exponent is negative below scale 1.0", SMALL, [
        _mean("Largest exponent at 0.2 to 0.8", lambda runs: float(runs["lyapunov_before"].max()), below=0),
    ]),
    Claim("critical", "Fig. 5", "The exponent is near 0 at scales 1.0 to 1.5", scales(1.0, 1.5), [
        _mean("Mean exponent", _exponent, above=-NEAR_ZERO, below=NEAR_ZERO),
    ]),
    Claim("chaotic", "Fig. 5", "At larger scales the exponent is positive and grows", scales(1.6), [
        _mean("Mean exponent at 1.6 and above", _exponent, above=0),
        _mean("Slope of exponent against scale", _slope("lyapunov_before"), above=0),
    ]),
    Claim("edge", "Figs. 4, 5", "Learning is best at the edge of chaos", RANDOM, [
        _mean(f"Mean score where the exponent is within ±{NEAR_ZERO}, less elsewhere", _edge_gap, above=0),
    ]),
    Claim("stalls", "Fig. 6", "With self-feedback 1.0, learning never passes length 10", SELF_EXAMPLE, [
        Condition("Share of runs that never pass it", _stalled_share, above=0.5),
    ]),
    Claim("self", "Fig. 7", "Self-feedback mostly scores 0, and less than random feedback", FEEDBACKS, [
        _mean("Share of self-feedback runs that score 0", _share_at_zero, above=0.5),
        _mean("Mean score, random feedback less self-feedback", _gap("score", RANDOM, SELF), above=0),
    ]),
    Claim("flow", "Abstract", "Self-feedback carries the error back better, yet learns worse", FLOWS, [
        _mean("log₁₀ of the error at the first step, self-feedback 1.0 less random 0.8", _flow_gap, above=0),
        _mean("Score, random 0.8 less self-feedback 1.0", _gap("score", BELOW_EDGE, SELF_EXAMPLE), above=0),
    ]),
    Claim("grouped", "Fig. 8", "Hidden states are mixed before learning, and grouped after", EXAMPLE, [
        _mean("Separation of the true states before learning", _separation_before, below=MIXED),
        _mean("Its gain by learning", _separation_gain, above=GROUPING_GAIN),
    ]),
)  # fmt: skip


def judge_claims(results: xr.Dataset) -> list[Finding]:
    """Each claim of the paper with its measurements and verdict, from the results of a reproduction."""
    runs = main_runs(with_details(results))
    return [claim.judge(runs) for claim in CLAIMS]
