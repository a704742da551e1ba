import numpy as np
import pytest
import xarray as xr

import chaomata as cm
from chaomata.report.ranking import rank
from chaomata.report.runs import Runs


def order(results):
    return [item.settings["feedback_scale"] for item in rank(Runs.of(results))[0].standings]


def test_the_fastest_comes_first_and_is_named(scales):
    (ranking,) = rank(Runs.of(scales))
    assert order(scales) == [1.0, 0.5, 2.0]
    assert "Fastest on cerny:3: feedback_scale=1, with a median of 240 trials (10 of 10" in ranking.headline
    assert "feedback_scale=0.5, differs from it" in ranking.headline
    assert ranking.standings[2].cells()["Median trials (quartiles)"] == "not reached"


@pytest.mark.parametrize(("status", "trials"), [("unsolved", 1000), ("diverged", 5)])
def test_a_few_lucky_runs_do_not_win(scales, status, trials):
    results, unlucky = scales.copy(deep=True), {"feedback_scale": 1.0, "seed": slice(3, None)}
    for name, value in {"status": status, "trials_to_solve": np.nan, "trials": trials}.items():
        results[name].loc[unlucky] = value
    assert order(results) == [0.5, 1.0, 2.0]


def test_a_close_second_is_not_called_slower(synthetic):
    study = cm.make_study(machine="cerny:3", feedback_scale=[0.5, 1.0], seeds=10)
    results = synthetic(study, lambda r: 100 + 50 * r["seed"] + 2 * r["feedback_scale"])
    assert "cannot be told from it" in rank(Runs.of(results))[0].headline


def test_failed_runs_are_counted_beside_the_share(scales):
    results = scales.copy(deep=True)
    results["status"].loc[1.0, :1] = "failed"
    assert rank(Runs.of(results))[0].standings[0].cells()["Solved"] == "8 of 8, 2 failed"


def test_machines_are_ranked_apart_and_a_varied_budget_is_a_setting(synthetic):
    study = cm.make_study(machine=["cerny:3", "ring:3"], trials=[1000, 2000], seeds=3)
    results = synthetic(study, lambda r: xr.DataArray([[300, 200], [5000, 5000]], dims=["machine", "trials"]))
    first, second = rank(Runs.of(results))
    assert first.standings[0].settings == {"trials": 2000}
    assert second.headline == "No run solved ring:3."
    assert rank(Runs.of(results.sel(machine="ring:3")))[0].machine == "ring:3"


def test_comparison_matches_a_fixed_setting_with_a_varied_one(scales, synthetic, tmp_path):
    study = cm.make_study(machine="cerny:3", recipe="paper", feedback_scale=2.0, correct="largest", seeds=12)
    other = synthetic(study, lambda r: 100 + 200 * r["seed"])  # Seeds 0 to 4 are solved.
    comparison = cm.write_comparison(scales, other, tmp_path)
    assert {row[0] for row in comparison.differences} == {"correct", "feedback_scale", "seed"}
    assert ("correct", "sign", "largest") in comparison.differences
    (pair,) = comparison.pairs
    assert (pair.first.settings, comparison.unmatched) == ({"feedback_scale": 2.0}, 2)
    assert pair.cells()["Solved"] == "0 of 10 → 5 of 12"
    assert pair.score_change.value == 0.5  # over the ten seeds that both have
    assert "5 of 12" in comparison.page.read_text()
