import json

import pytest

import chaomata as cm
from chaomata.studies.estimate import duration_text


def test_sweep_prints_a_summary_and_writes_the_report(tiny, study_file, tmp_path, command):
    path = study_file(tiny | {"feedback_scale": [0.5, 1.5], "score_needs_last_length": False})
    done = command("sweep", path, "--out", tmp_path, "--seeds", 3, "--trials", 100, "--json")
    summary, results = json.loads(done.out), cm.load_results(tmp_path)
    assert (done.status, sum(summary["counts"].values()), results.trials.max()) == (0, 6, 100)
    for standing in summary["rankings"][0]["standings"]:
        assert standing["score"]["value"] == pytest.approx(results.score.sel(standing["settings"]).mean())
    assert {path.name for path in tmp_path.iterdir()} >= {
        "results.nc",
        "results.csv",
        "report.html",
        "figures",
    }


def test_bad_requests_exit_with_2(tiny, study_file, tmp_path, command):
    path = study_file(tiny)
    for arguments, message in [
        ([path], "Give --out"),
        ([tmp_path / "absent.toml", "--out", tmp_path], "no such file"),
        ([path, "--out", path], "not a folder"),
        ([path, "--out", tmp_path, "--workers", 0], "at least 1"),
        ([study_file(tiny | {"trails": 5}), "--dry-run"], "Did you mean 'trials'"),
    ]:
        done = command("sweep", *arguments)
        assert (done.status, message in done.err) == (2, True)
    assert not list(tmp_path.iterdir())


def test_a_dry_run_counts_what_is_missing_and_writes_nothing(tiny, study_file, tmp_path, command):
    path, out = study_file(tiny | {"seeds": 5}), tmp_path / "out"
    assert "5 runs, of which 5 are" in command("sweep", path, "--out", out, "--dry-run").out
    assert not out.exists()
    cm.sweep(path, out, seeds=2)
    found = json.loads(command("sweep", path, "--out", out, "--dry-run", "--json").out)
    assert (found["runs"], found["to_run"]) == (5, 3)
    assert cm.estimate(path, out, seeds=2).seconds == 0


def test_the_estimate_grows_with_the_trials_and_is_near_the_disk_used(tiny, tmp_path):
    keys = tiny | {"hidden_size": [8, 48], "trials": [2000, 12_000], "lengths": [20], "workers": 1}
    found = cm.estimate(**keys)
    cm.sweep(out=tmp_path, **keys)
    assert cm.estimate(**keys | {"trials": [10**7, 2 * 10**7]}).seconds > found.seconds > 0
    blocks = sum(-(-path.stat().st_size // 4096) for path in tmp_path.glob("runs/*/*.run"))
    assert found.disk_bytes == pytest.approx(4096 * blocks, rel=0.25)


def test_amounts_are_given_in_fitting_units():
    assert list(map(duration_text, [0.31, 90, 150, 40_000])) == [
        "0.3 seconds",
        "90 seconds",
        "2.5 minutes",
        "11 hours",
    ]
