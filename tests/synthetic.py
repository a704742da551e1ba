"""Fixtures of results with chosen outcomes, in the shape that a sweep gives them, without any training."""

import numpy as np
import pytest
import xarray as xr

import chaomata as cm
from chaomata.studies.assemble import assemble
from chaomata.studies.index import make_index
from chaomata.studies.points import expand
from chaomata.studies.store import Store

BUDGET = 1000


def put(results, **variables):
    """`results` with these variables, broadcast over the runs. Cells that no grid covers stay empty."""
    present = results["run"] != ""
    for name, values in variables.items():
        values = xr.DataArray(values)
        values = values.where(present, "" if values.dtype.kind in "OU" else np.nan)
        results = results.assign({name: values.transpose(*present.dims, ...).copy()})
    return results


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    """`synthetic(study, time)`: a run is solved after `time(results)` trials, if within the budget."""
    store = Store(tmp_path_factory.mktemp("empty"))

    def make(study, time):
        results = assemble(make_index(study, expand(study)), store)
        results = results.drop_dims("trial").assign_coords(trial=np.arange(1, 11) * BUDGET // 10)
        times = time(results) + xr.zeros_like(results["score"])
        solved = times <= BUDGET
        return put(
            results,
            status=xr.where(solved, "solved", "unsolved").astype(object),
            score=1.0 * solved,
            trials_to_solve=times.where(solved),
            trials_to_last_length=times.where(solved),
            lyapunov_before=np.log(times / 500),
            accuracy_by_length=1 / (1 + results["length"] * times / 1e6),
            baseline_by_length=0.4 + 0 * results["length"],
            curve_accuracy=np.minimum(1, results["trial"] / times),
            curve_length=xr.where(results["trial"] > BUDGET / 2, 5.0, 3.0),
            **{"trials_seen" if "trials" in results.dims else "trials": float(BUDGET)},
        )

    make.put = put
    return make


@pytest.fixture(scope="session")
def scales(synthetic):
    """Fastest at scale 1, slower at 0.5, and never solved at 2."""
    study = cm.make_study(machine="cerny:3", recipe="paper", feedback_scale=[0.5, 1.0, 2.0], seeds=10)
    return synthetic(study, lambda r: xr.DataArray([600, 200, 5000], dims="feedback_scale") + 10 * r["seed"])
