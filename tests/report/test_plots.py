import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy.stats import binomtest

import chaomata as cm


@pytest.fixture
def ax():
    return Figure().subplots()


def test_success_rate_has_wilson_intervals(scales, ax):
    assert cm.plots.success_rate(scales, ax) is ax
    assert ax.lines[0].get_ydata().tolist() == [1, 1, 0]
    bars = np.array(ax.collections[0].get_segments())[:, :, 1]
    assert bars == pytest.approx(
        np.array([binomtest(k, 10).proportion_ci(method="wilson") for k in (10, 10, 0)])
    )


def test_unsolved_runs_are_drawn_as_censored_and_have_no_median(scales, ax):
    cm.plots.trials_to_solve(scales, ax)
    (censored,) = (line for line in ax.lines if line.get_marker() == "^")
    assert censored.get_ydata().tolist() == [1000] * 10
    assert ax.lines[-1].get_ydata() == pytest.approx([640, 240, np.nan], nan_ok=True)


def test_score_shows_each_seed_and_says_what_is_left_out(scales, ax):
    results = scales.copy(deep=True)
    results["status"].loc[1.0, 0], results["status"].loc[0.5, :1] = "failed", "pending"
    cm.plots.score(results, ax)
    assert len(ax.lines[0].get_xdata()) == 27
    assert [text.get_text() for text in ax.texts] == ["1 failed and 2 pending left out"]


def test_accuracy_by_length_draws_each_mean(scales, ax):
    cm.plots.accuracy_by_length(scales, ax)
    drawn = np.array([line.get_ydata() for line in ax.lines[:3]])
    assert drawn == pytest.approx(scales["accuracy_by_length"].mean("seed").values)


def test_verdicts_are_shares_of_all_finished_runs(scales, synthetic, ax):
    verdicts = xr.DataArray(["proved"] * 3 + ["refuted"] * 5 + ["unknown", ""], dims="seed")
    cm.plots.verdict_rate(synthetic.put(scales, verdict=verdicts), ax)
    assert [list(line.get_ydata()) for line in ax.lines] == [[0.3] * 3, [0.5] * 3]


def test_heat_map_and_small_multiples_leave_the_holes_of_a_union(synthetic, ax):
    grids = [
        {"machine": ["cerny:3"], "feedback_scale": [1, 2]},
        {"machine": ["ring:3"], "feedback_scale": [2]},
    ]
    results = synthetic(
        cm.make_study(vary=grids, seeds=4), lambda r: 300 * r["feedback_scale"] * (r["seed"] + 1)
    )
    cells = cm.plots.heat_map(results, ax).images[0].get_array().filled(np.nan)
    assert cells == pytest.approx(np.array([[0.75, 0.25], [np.nan, 0.25]]), nan_ok=True)
    assert [panel.get_title() for panel in cm.plots.small_multiples(results, Figure())] == [
        "cerny:3",
        "ring:3",
    ]


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        ("score", {"x": "feedback_scal"}, "Did you mean 'feedback_scale'"),
        ("verdict_rate", {}, "did not measure"),
        ("lyapunov_along_training", {}, "did not measure"),
        ("error_flow", {}, "did not measure"),
        ("heat_map", {}, "two varied settings"),
        ("hidden_states", {}, "chaomata reproduce"),
    ],
)
def test_what_cannot_be_drawn_is_named(scales, ax, plot, options, message):
    with pytest.raises(cm.ChaomataError, match=message):
        getattr(cm.plots, plot)(scales, ax, **options)


@pytest.mark.parametrize("name", [name for name in cm.plots.__all__ if name.endswith("_against_scale")])
def test_a_reproduction_that_has_not_begun_can_be_drawn(synthetic, ax, name):
    results = synthetic.put(synthetic(cm.paper_study(1), lambda r: 500), status="pending")
    getattr(cm.plots, name)(results, ax)
    assert any("pending left out" in text.get_text() for text in ax.texts)
