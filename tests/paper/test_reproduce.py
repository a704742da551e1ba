"""The paper's study, and `chaomata reproduce` and `chaomata report` on tiny networks."""

import json
import shutil
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import chaomata as cm
from chaomata.cli import main
from chaomata.paper.design import PaperDesign, find_design
from chaomata.paper.details import with_details
from chaomata.paper.figures import PAPER_NAMES
from chaomata.studies.index import make_index
from chaomata.studies.points import expand

TINY = {"trials": 300, "hidden_size": 6, "record_every": 50, "lengths": "2,3,12", "pass_trials": 2}
FLAGS = [text for name, value in TINY.items() for text in (f"--{name.replace('_', '-')}", str(value))]
FLAGS += ["--seeds", "1", "--workers", "1"]


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    """(folder, what was printed) for a machine's file, which is then removed, in the default folder."""
    home, printed = tmp_path_factory.mktemp("home"), StringIO()
    cm.load_machine("cerny:4").save(home / "mine.dot")
    with chdir(home), redirect_stdout(printed), pytest.raises(SystemExit, match=r"^0$"):
        main(["reproduce", "--machine", "mine.dot", *FLAGS])
    (home / "mine.dot").rename(home / "moved.dot")
    (folder,) = (home / "runs").iterdir()
    return folder, printed.getvalue()


def test_the_study_is_the_protocol():
    study = cm.paper_study()
    points = [point.coordinates for point in expand(study)]
    scales = [round(0.2 * step, 1) for step in range(1, 11)] + [2.5, 3, 4]
    assert points[:13] == [("cerny:3", "random", scale) for scale in scales]
    assert [point[:2] for point in points[13:]] == [("cerny:3", "self")] * 5 + [("ring:3", "random")] * 4
    assert ("cerny:3", "self", 1.0) in points
    assert (study.recipe, len(study.seeds), PaperDesign.planned(study).changes) == ("paper", 5, {})
    assert len(expand(cm.paper_study(machine="ring:3"))) == 18


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feedback_scale": 1}, "varies feedback_scale itself"),
        ({"recipe": "robust"}, "has the recipe 'paper'"),
        ({"hiden_size": 5}, "Did you mean 'hidden_size'"),
        ({"hidden_size": [5, 6]}, "hidden_size is"),
        ({"seeds": 0}, "seeds is 0"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(cm.ChaomataError, match=message):
        cm.paper_study(**settings)


def test_other_assumptions_get_another_folder():
    def name(**settings):
        return PaperDesign.planned(cm.paper_study(**settings)).folder_name

    assert name() == name(seeds=9) == name(correct="sign") == "paper"
    assert name(correct="largest") == "paper-correct-largest"
    assert len({name(), name(machine="cerny:4"), name(start="1"), name(start="2"), name(target=0.9)}) == 5


def test_reproduce_writes_everything_and_prints_the_claims(reproduced):
    folder, printed = reproduced
    assert {path.name for path in folder.iterdir()} == {
        "results.nc",
        "results.csv",
        "report.html",
        "figures",
        "runs",
    }
    assert {path.stem for path in folder.glob("figures/*")} == set(PAPER_NAMES)
    for number in range(1, 9):
        assert {path.suffix for path in folder.glob(f"figures/fig{number}_*")} == {".png", ".svg"}
    for text in (printed, (folder / "report.html").read_text()):
        assert "The score falls above scale 2.0" in text
        assert "machine=mine.dot" in text
        assert "hidden_size=6, trials=300" in text
        assert "neither confirm nor refute the paper" in text


def test_the_default_run_claims_no_independent_confirmation():
    from chaomata.paper.assumptions import caveat

    assert "not independent confirmation" in caveat(PaperDesign.planned(cm.paper_study()))


def test_a_second_run_trains_nothing(reproduced, command, tmp_path):
    folder = shutil.copytree(reproduced[0], tmp_path / "copy")
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*.run")}
    result = command(
        "reproduce", "--machine", reproduced[0].parents[1] / "moved.dot", *FLAGS, "--out", folder, "--json"
    )
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*.run")} == before
    summary = json.loads(result.out)
    assert sum(summary["counts"].values()) == len(before) == 22
    assert {claim["verdict"] for claim in summary["claims"]} == {"unclear"}


def test_a_changed_assumption_does_not_replace_the_report(reproduced, command):
    folder = reproduced[0]
    before = (folder / "report.html").read_bytes(), (folder / "runs" / "study.index").read_bytes()
    machine = folder.parents[1] / "moved.dot"
    result = command("reproduce", "--machine", machine, *FLAGS, "--correct", "largest", "--out", folder)
    assert (result.status, "other assumptions" in result.err) == (2, True)
    assert ((folder / "report.html").read_bytes(), (folder / "runs" / "study.index").read_bytes()) == before


def test_the_default_folder_is_left_alone_if_it_is_the_users(command, tmp_path):
    (tmp_path / "runs" / "paper").mkdir(parents=True)
    (tmp_path / "runs" / "paper" / "results.csv").write_text("mine")
    with chdir(tmp_path):
        assert command("reproduce").status == 2
        assert [path.read_text() for path in Path("runs/paper").iterdir()] == ["mine"]


def test_details_agree_with_the_stored_network_without_the_machines_file(reproduced):
    results = cm.load_results(reproduced[0])
    details = with_details(results).sel(seed=0)
    network = cm.study_network(results, machine="mine.dot", feedback_init="random", feedback_scale=1.2)
    machine = cm.load_machine("cerny:4")
    # The word is not stored, but the first label leaves one step that either symbol makes.
    assert machine.outputs[int(details["example_label"][0])] == machine.output(["a"])
    firsts = np.tanh(network.run([[0, 1]]).outputs)
    assert np.abs(firsts - details["example_output"].values[0]).max(axis=1).min() < 1e-6
    separation = cm.state_pca(network, machine, length=12, count=250, sampling="uniform").separation
    assert float(details["pca_separation"].sel(stage="after")) == pytest.approx(separation)


def test_results_without_their_runs_say_what_is_missing(reproduced, tmp_path):
    results = cm.load_results(shutil.copy(reproduced[0] / "results.nc", tmp_path))
    assert find_design(results).machine == "mine.dot"
    for plot, text in (("hidden_states", "No stored network"), ("machine_diagram", "file is gone")):
        assert text in getattr(cm.plots, plot)(results, Figure().subplots()).texts[0].get_text()


def test_two_reproductions_are_compared(reproduced, command, tmp_path):
    cm.sweep(cm.paper_study(1, **TINY | {"lengths": (2, 3, 12)}), tmp_path / "usual", workers=1)
    result = command("report", tmp_path / "usual", "--compare", reproduced[0], "--json")
    comparison = json.loads(result.out)
    assert comparison["differences"] == [["machine", "cerny:3", "mine.dot"]]
    assert (len(comparison["pairs"]), len(comparison["claims"]), comparison["unmatched"]) == (18, 13, 0)
    assert Path(comparison["page"]).is_file()
    assert command("report", tmp_path / "usual", "--compare", tmp_path / "usual").status == 2


def test_report_ranks_another_study_even_if_it_is_called_paper(command, tmp_path):
    settings = {"lengths": (1,), "trials": 50, "hidden_size": 6, "pass_trials": 1, "correct": "largest"}
    cm.sweep(
        None, tmp_path, name="paper", recipe="paper", machine="cerny:3", feedback_scale=[0.5, 1], **settings
    )
    result = command("report", tmp_path)
    assert "by trials to solve, with unsolved runs censored" in result.out
    assert "claims" not in result.out
    assert (tmp_path / "figures" / "trials_to_solve.svg").is_file()
    assert "does not exist" in command("report", tmp_path / "absent").err


def test_a_machine_in_memory_is_kept_for_the_figures(tmp_path):
    machine = cm.Machine.from_table([[1, 0], [2, 0], [0, 1]], ["z", "y", "x"], name="in memory")
    cm.sweep(cm.paper_study(1, machine=machine, **TINY | {"lengths": (2, 3, 12)}), tmp_path, workers=1)
    results = cm.load_results(tmp_path)
    assert find_design(results).load_machine(results).fingerprint == machine.fingerprint
    for plot in (cm.plots.machine_diagram, cm.plots.outputs_over_trial, cm.plots.hidden_states):
        ax = plot(results, Figure().subplots())
        assert ax.lines or ax.collections or ax.patches


@pytest.mark.parametrize("change", [{"measure": ()}, {"hidden_size": [5, 6]}, {"machine": "cerny:3"}])
def test_a_study_that_only_looks_like_the_papers_is_not_judged_as_it(change):
    grids = [dict(grid) for grid in cm.paper_study().grids]
    if "machine" in change:
        grids = [{"feedback_scale": grid["feedback_scale"]} for grid in grids[:2]]
    study = cm.make_study(name="paper", recipe="paper", vary=grids, **{"measure": "gradient_flow"} | change)
    assert PaperDesign.described("paper", make_index(study, expand(study))["study"]) is None


def test_another_studys_report_removes_the_papers_figures(reproduced, tmp_path):
    figures = shutil.copytree(reproduced[0] / "figures", tmp_path / "figures")
    shutil.copy(figures / "fig4_score.png", figures / "kept.png")
    results = cm.load_results(reproduced[0]).isel(machine=0, feedback_init=0, feedback_scale=0)
    cm.write_report(results, tmp_path)
    assert (list(figures.glob("fig*")), (figures / "kept.png").exists()) == ([], True)
