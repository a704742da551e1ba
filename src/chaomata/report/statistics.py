"""Estimates with 95% intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from chaomata.dynamics.shares import UPPER_QUANTILE, wilson_interval


class Estimate(NamedTuple):
    """NaN stands for what the data cannot give."""

    value: float
    low: float
    high: float

    def clipped(self, least: float, most: float) -> "Estimate":
        return Estimate(*np.clip(self, least, most).tolist())

    @property
    def alone(self) -> "Estimate":
        """Without its interval."""
        return Estimate(self.value, math.nan, math.nan)


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def wilson(successes: int, count: int) -> Estimate:
    """A share with Wilson's interval."""
    if not count:
        return UNKNOWN
    return Estimate(successes / count, *map(float, wilson_interval(successes / count, count)))


def mean(values: ArrayLike) -> Estimate:
    """The mean of the finite values with Student's interval, ± t s / √n. One value has no interval."""
    sample = np.asarray(values, float)
    sample = sample[np.isfinite(sample)]
    if len(sample) < 2:
        return Estimate(float(sample[0]), math.nan, math.nan) if len(sample) else UNKNOWN
    center = float(sample.mean())
    half = float(stdtrit(len(sample) - 1, UPPER_QUANTILE) * sample.std(ddof=1) / math.sqrt(len(sample)))
    return Estimate(center, center - half, center + half)


def censored_quartiles(times: ArrayLike, happened: ArrayLike) -> Estimate:
    """The median time to an event, with the quartiles as `low` and `high`, by Kaplan and Meier.

    Where `happened` is false, the time is that at which watching ended. A quantile is the first time at
    which the survival S = Π (1 − events / at risk) has fallen that far, and NaN if it never does.
    """
    ends, events = np.asarray(times, float), np.asarray(happened, bool)
    order = np.lexsort((~events, ends))  # A run that ends at the time of an event was at risk for it.
    survival = np.cumprod(1 - events[order] / np.arange(len(ends), 0, -1))
    places = np.searchsorted(-survival, -np.array([0.5, 0.75, 0.25]) - 1e-9)
    return Estimate(*np.append(ends[order], np.nan)[places].tolist())


def log_rank(*samples: tuple[ArrayLike, ArrayLike]) -> float:
    """The p-value of the log-rank test that two samples of (times, happened) have one distribution."""
    from scipy.stats import CensoredData, logrank

    first, second = (
        CensoredData.right_censored(np.minimum(times, 1e300), np.logical_not(happened))
        for times, happened in samples
    )
    with np.errstate(invalid="ignore", divide="ignore"):  # Samples that tie throughout give NaN.
        return float(logrank(first, second).pvalue)
