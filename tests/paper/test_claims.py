from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import chaomata as cm
from chaomata.paper.claims import CLAIMS, judge_claims


def along(name, values):
    return xr.DataArray(values, dims=name)


@pytest.fixture(scope="module")
def agreeing(synthetic):
    """Results that show all that the paper says."""
    results = synthetic(cm.paper_study(), lambda r: 500)
    scale, random = results["feedback_scale"], results["feedback_init"] == "random"
    hill = scale.copy(data=np.interp(scale, [0.2, 1.0, 1.8, 4], [0, 0.99, 0.99, 0.1]))
    exponent = xr.where(scale < 1, np.log(scale), 0.15 * np.maximum(scale - 1.4, 0))
    results = synthetic.put(
        results,
        score=(hill + 0.001 * results["seed"]) * random * (results["machine"] == "cerny:3"),
        lyapunov_before=exponent + 0.001 * results["seed"],
        longest_length=xr.where(random, 50.0, 10.0),
        gradient_before=scale ** results["steps_back"],
        curve_accuracy=along("trial", [0.5, 0.7, 0.9, 1, 1, 0.8, 0.6, 0.8, 0.9, 1]),
    )
    seeds = xr.ones_like(results["seed"])
    return results.assign(
        step_accuracy=seeds * along("step", [0.3, 1, 1, 1, 1]),
        pca_separation=seeds * along("stage", [0.05, 0.6]),
    )


def verdicts(results):
    return {finding.name: finding.verdict for finding in judge_claims(results)}


def test_every_claim_can_hold(agreeing):
    assert verdicts(agreeing) == dict.fromkeys((claim.name for claim in CLAIMS), "holds")


def only(condition):
    return lambda r: 1.0 * condition(r["feedback_scale"])


# For each condition of each claim, a variable and values of it that go against that condition.
AGAINST = {
    ("curve", 0): ("curve_accuracy", lambda r: r["trial"] / 1000),
    ("curve", 1): ("curve_accuracy", lambda r: 1 - r["trial"] / 1000),
    ("steps", 0): ("step_accuracy", lambda r: r["step_accuracy"] / 2),
    ("rises", 0): ("score", lambda r: 1.0),
    ("best", 0): ("score", only(lambda scale: scale < 1.1)),
    ("best", 1): ("score", only(lambda scale: scale > 1.5)),
    ("falls", 0): ("score", lambda r: r["feedback_scale"] / 4),
    ("ordered", 0): ("lyapunov_before", lambda r: r["lyapunov_before"] + 0.3),
    ("critical", 0): ("lyapunov_before", lambda r: r["lyapunov_before"] - 0.1),
    ("chaotic", 0): ("lyapunov_before", lambda r: r["lyapunov_before"] - 1),
    ("chaotic", 1): ("lyapunov_before", lambda r: 1 / r["feedback_scale"]),
    ("edge", 0): ("score", lambda r: 1 - r["score"]),
    ("stalls", 0): ("longest_length", lambda r: 30.0),
    ("self", 0): ("score", lambda r: r["score"] + 0.001),
    ("self", 1): ("score", lambda r: 0.0),
    ("flow", 0): ("gradient_before", lambda r: 1 / r["gradient_before"]),
    ("flow", 1): ("score", lambda r: 1.0 * (r["feedback_init"] == "self")),
    ("grouped", 0): ("pca_separation", lambda r: r["pca_separation"] / 2 + 0.6),
    ("grouped", 1): ("pca_separation", lambda r: r["pca_separation"] / 10),
}


@pytest.mark.parametrize(("name", "index"), [(c.name, i) for c in CLAIMS for i in range(len(c.conditions))])
def test_every_condition_can_make_its_claim_fail(agreeing, synthetic, name, index):
    variable, values = AGAINST[name, index]
    change = {variable: values(agreeing)}
    changed = (
        synthetic.put(agreeing, **change) if "machine" in agreeing[variable].dims else agreeing.assign(change)
    )
    (finding,) = (finding for finding in judge_claims(changed) if finding.name == name)
    assert finding.verdict == finding.measurements[index].verdict == "does not hold"


def test_a_measurement_is_the_mean_over_seeds_on_the_main_machine(agreeing):
    score = agreeing["score"].sel(machine="cerny:3", feedback_init="random")
    gaps = score.sel(feedback_scale=slice(1, 1.8)).mean() - score.sel(feedback_scale=slice(0, 0.8)).mean()
    (best,) = (finding for finding in judge_claims(agreeing) if finding.name == "best")
    assert best.measurements[0].value == pytest.approx(float(gaps))


def test_noise_is_unclear(agreeing, synthetic):
    slopes = along("seed", [-0.2, 0.2, -0.1, 0.1, 0.05])
    assert (
        verdicts(synthetic.put(agreeing, score=0.5 + slopes * agreeing["feedback_scale"]))["rises"]
        == "unclear"
    )


def test_two_seeds_decide_nothing(agreeing):
    assert set(verdicts(agreeing.isel(seed=[0, 1])).values()) == {"unclear"}


@pytest.mark.parametrize("status", ["failed", "pending"])
def test_a_missing_run_makes_only_its_own_claims_unclear(agreeing, status):
    results = agreeing.copy(deep=True)
    results["status"].loc["cerny:3", "self", 1.5, 0] = status
    unclear = [finding for finding in judge_claims(results) if finding.verdict != "holds"]
    assert [(finding.name, finding.reason) for finding in unclear] == [
        ("self", f"of its 90 runs, 1 {status}")
    ]


def test_claims_on_networks_are_unclear_without_them(agreeing):
    found = verdicts(agreeing.drop_vars(["step_accuracy", "pca_separation"]))
    assert {name for name, verdict in found.items() if verdict != "holds"} == {"steps", "grouped"}


def test_the_manual_gives_every_rule():
    manual = (Path(__file__).parents[2] / "docs" / "paper.md").read_text()
    for claim in CLAIMS:
        assert claim.statement in manual
        assert all(f"{item.quantity}: {item.needed}" in manual for item in claim.conditions)
