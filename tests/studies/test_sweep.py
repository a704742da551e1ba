import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import chaomata as cm
from chaomata.errors import SettingError
from chaomata.studies.assemble import rebin
from chaomata.studies.results import study_settings


def assert_same_weights(first, second):
    for name, values in first.parameters.items():
        np.testing.assert_array_equal(values, second.parameters[name])


def test_each_cell_holds_the_run_that_train_gives(tiny, tmp_path):
    vary = {"machine": ["cerny:3", "ring:3"], "feedback_scale": [1.5, 0.5]}
    del tiny["machine"]
    results = cm.sweep(out=tmp_path, vary=vary, seeds=[3, 7], workers=3, **tiny)
    assert dict(results["score"].sizes) == {"machine": 2, "feedback_scale": 2, "seed": 2}
    for machine, scale, seed in [("cerny:3", 1.5, 3), ("ring:3", 0.5, 7), ("ring:3", 1.5, 3)]:
        place = {"machine": machine, "feedback_scale": scale, "seed": seed}
        run, cell = cm.train(machine, feedback_scale=scale, seed=seed, **tiny), results.sel(place)
        assert (cell.status, cell.score, cell.accuracy) == (run.status, run.score, run.test.accuracy)
        np.testing.assert_allclose(cell.curve_loss, run.history.loss, rtol=1e-6)
        assert cell.accuracy_by_length.sel(length=100) == run.accuracy(100, count=64)
        assert cell.lyapunov_after == cm.lyapunov_spectrum(run.network, 1, steps=50, seed=seed)[0]
        assert_same_weights(cm.study_network(results, **place), run.network)
        assert_same_weights(cm.study_network(tmp_path, initial=True, **place), run.initial_network)
        assert study_settings(results, **place) == run.settings
    # A stable network's exponent is the logarithm of its spectral radius.
    np.testing.assert_allclose(results.lyapunov_before.sel(feedback_scale=0.5), np.log(0.5), atol=0.05)


def test_the_folder_holds_the_results_as_netcdf_and_csv(tiny, tmp_path):
    tiny["lengths"] = [[2, 4], [3]]
    results = cm.sweep(out=tmp_path, hidden_bias=[False, True], test_length=[None, 9], seeds=2, **tiny)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "results.nc"), results)
    xr.testing.assert_identical(cm.load_results(tmp_path), results)
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert [float(row["accuracy"]) for row in rows] == results.accuracy.values.ravel().tolist()
    assert {(row["lengths"], row["test_length"]) for row in rows} == {
        (lengths, test) for lengths in ("2,4", "3") for test in ("none", "9")
    }
    assert json.loads(results.attrs["versions"])["numpy"] == np.__version__
    assert json.loads(results.attrs["hardware"])["cores"] >= 1


def test_a_union_of_grids_leaves_holes(tiny):
    vary = [{"feedback_scale": [0.5, 1.0]}, {"feedback_init": "self", "feedback_scale": 1.0}]
    results = cm.sweep(vary=vary, **tiny)
    assert (results.status != "").squeeze().values.tolist() == [[True, False], [True, True]]
    with pytest.raises(SettingError, match="No grid"):
        cm.study_network(results, feedback_init="self", feedback_scale=0.5)
    with pytest.raises(SettingError, match="Give feedback_init too"):
        cm.study_network(results, feedback_scale=1.0)
    with pytest.raises(SettingError, match="Did you mean 'feedback_scale'"):
        cm.study_network(results, feedback_scal=1.0)


def test_runs_stop_once_solved(tiny):
    last_symbol = cm.Machine.from_table([[0, 1], [0, 1]], symbols="ab")
    tiny |= {"machine": last_symbol, "trials": 50_000, "feedback_scale": 0.1, "pass_trials": 20}
    early, full = cm.sweep(stop_when_solved=[True, False], **tiny).squeeze().sortby("trials").trials.values
    assert early < full == 50_000


def test_extra_measures_agree_with_the_functions_that_they_are_named_for(tiny):
    extras = ["gradient_flow", "lyapunov_along", "lyapunov_driven"]
    results = cm.sweep(measure=extras, target_lyapunov=-0.5, accuracy_lengths=[], **tiny).squeeze("seed")
    network = cm.study_network(results)
    assert results.lyapunov_along[0] == results.lyapunov_before
    assert results.lyapunov_along[-1] == results.lyapunov_after
    assert results.lyapunov_driven_before == pytest.approx(-0.5, abs=0.02)
    assert results.feedback_scale_used == study_settings(results).feedback_scale != 1.2
    flow = cm.gradient_flow(network, "cerny:3", length=4, sampling="uniform")
    np.testing.assert_array_equal(results.gradient_after, flow)


def test_a_data_set_is_scored_on_its_test_file(tiny):
    train, test = (cm.sample("cerny:3", 100, max_length=6, seed=seed) for seed in (0, 1))
    results = cm.sweep(**tiny | {"machine": train, "test": test, "correct": "largest"})
    assert results.accuracy.item() == cm.evaluate(cm.study_network(results), test).accuracy
    assert results.length.values.tolist() == [1, 2, 3, 5, 6]


def test_a_diverged_run_is_a_result(tiny):
    settings = {"cell": "relu", "feedback_scale": 1e30, "loss": "cross_entropy", "learning_rate": 1e6}
    results = cm.sweep(**tiny | settings)
    assert (results.status.item(), results.score.item()) == ("diverged", 0)


def test_curves_of_different_resolution_are_averaged_by_trials():
    curve = np.array([[10, 20, 25], [0.2, 0.4, 1.0], [3.0, 1.0, 0.5], [2, 4, 8]])
    assert rebin(curve, 20)[1].T.tolist() == [pytest.approx([0.3, 2.0, 4]), [1.0, 0.5, 8]]
    assert rebin(curve, 30)[1].T.tolist() == [pytest.approx([0.44, 1.7, 8])]


def test_a_users_matrix_is_stored_with_its_run(tiny):
    matrix = 0.5 * np.roll(np.eye(8), 1, 0)
    results = cm.sweep(feedback_matrix=matrix, **tiny)
    settings = study_settings(results)
    np.testing.assert_array_equal(settings.feedback_matrix, matrix)
    assert_same_weights(cm.train("cerny:3", replace(settings)).network, cm.study_network(results))


def test_verdicts_and_extracted_states(tiny):
    constant = cm.Machine.from_table([[1, 1], [1, 1]], symbols="ab")
    tiny |= {"machine": [constant, "ring:3"], "feedback_scale": 0.1, "trials": 500}
    results = cm.sweep(measure=["verdict", "extracted_states"], **tiny).squeeze("seed")
    assert results.verdict.values.tolist() == ["proved", "refuted"]
    assert results.extracted_states[0] <= 2
