import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from chaomata.report.statistics import censored_quartiles, log_rank, mean, wilson


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilson_agrees_with_scipy(count, share):
    successes = round(share * count)
    expected = stats.binomtest(successes, count).proportion_ci(method="wilson")
    assert wilson(successes, count) == pytest.approx((successes / count, *expected), abs=1e-12)


def test_mean_agrees_with_scipy_and_one_value_has_no_interval():
    values = [0.3, 0.9, 0.4, 1.0]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean([*values, np.nan]) == pytest.approx((0.65, *expected))
    assert mean([2.0]) == pytest.approx((2, np.nan, np.nan), nan_ok=True)


@given(st.lists(st.tuples(st.integers(1, 12), st.booleans()), min_size=1, max_size=30))
def test_quartiles_agree_with_scipys_kaplan_meier(runs):
    times, happened = map(np.array, zip(*runs, strict=True))
    survival = stats.ecdf(stats.CensoredData.right_censored(times, ~happened)).sf
    reached = [survival.quantiles[survival.probabilities <= level + 1e-9] for level in (0.5, 0.75, 0.25)]
    expected = [found[0] if len(found) else np.nan for found in reached]
    assert censored_quartiles(times, happened) == pytest.approx(expected, nan_ok=True)


def test_log_rank_by_hand_with_a_run_that_never_ends():
    # At times 1 and 2 the first sample has 2 of 4 and 1 of 3 at risk, and both events.
    z = (2 - 2 / 4 - 1 / 3) / np.sqrt(1 / 4 + 2 / 9)
    assert log_rank(([1, 2], [True, True]), ([5, np.inf], [False, False])) == pytest.approx(
        2 * stats.norm.sf(z)
    )
