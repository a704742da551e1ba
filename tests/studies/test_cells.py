"""Users' cells, and the settings of a network's structure, in studies and commands."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import chaomata as cm
from chaomata import ops
from chaomata.errors import SettingError
from chaomata.graph.tracing import trace
from chaomata.studies.records import seal, unseal
from chaomata.studies.store import Outcome, Store
from chaomata.training.trainer import Trainer

STORED = Path(__file__).parents[1] / "stored"
SOURCE = """
import chaomata as cm

class Minimal(cm.Cell):
    def parameters(self, inputs, units):
        return {"w": (units, inputs), "u": (units, units), "b": (units,)}

    def step(self, p, state, x):
        print("tracing")
        h = cm.ops.tanh(p["w"] @ x + p["u"] @ state["h"] + p["b"])
        return {"h": h}, h
"""
FLAGS = "--recipe", "paper", "--hidden-size", 8, "--trials", 200, "--lengths", "2,4", "--test-trials", 32


class Minimal(cm.Cell):
    def parameters(self, inputs, units):
        return {"w": (units, inputs), "u": (units, units), "b": (units,)}

    def step(self, p, state, x):
        h = ops.tanh(p["w"] @ x + p["u"] @ state["h"] + p["b"])
        return {"h": h}, h


@dataclass
class Leaky(Minimal):
    rate: object

    def step(self, p, state, x):
        h = state["h"] + self.rate * (super().step(p, state, x)[1] - state["h"])
        return {"h": h}, h


def assert_same(one, other):
    assert one.structure == other.structure
    for name, array in one.weights.items():
        np.testing.assert_array_equal(array, other.weights[name])


@pytest.fixture
def cell_file(tmp_path):
    (path := tmp_path / "cell.py").write_text(SOURCE)
    return path


def test_labels_tell_cells_apart():
    class Renamed(Minimal):
        def __init__(self, count, squash):
            self._n, self.f = count, squash

    arrays = [Leaky(np.full(8, rate)) for rate in (0.1, 0.2)]
    cells = [
        "gru",
        Minimal,
        Leaky(0.5),
        Leaky(0.25),
        *arrays,
        Renamed((2, 3), ops.tanh),
        type("gru", (Minimal,), {}),
    ]
    study = cm.make_study(machine="ring:3", vary=[{"cell": cells}, {"cell": [Minimal(), arrays[1]]}])
    assert [grid["cell"] for grid in study.grids] == [
        (
            *("gru", "Minimal", "Leaky(rate=0.5)", "Leaky(rate=0.25)", "Leaky", "Leaky (2)"),
            *("Renamed(n=(2, 3), f=tanh)", "own gru"),
        ),
        ("Minimal", "Leaky (2)"),
    ]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("gur", "Did you mean 'gru'"),
        ({"mine": Minimal()}, "give a cm.Cell"),
        (cm.Cell(), r"step.*\(At cell=Cell"),
    ],
)
def test_a_bad_cell_is_refused_before_anything_is_written(tiny, tmp_path, cell, message):
    with pytest.raises(SettingError, match=message):
        cm.sweep(out=tmp_path, **tiny | {"cell": [cell]})
    assert not list(tmp_path.iterdir())


def test_a_cell_is_traced_once_for_each_size(tiny, monkeypatch):
    sizes = []
    monkeypatch.setattr("chaomata.cells.trace", lambda cell, *size: sizes.append(size) or trace(cell, *size))
    keys = {"cell": Minimal(), "hidden_size": [4, 8], "feedback_scale": [0.5, 1], "seeds": 2}
    assert (cm.sweep(**tiny | keys).status == "unsolved").all()
    assert sizes == [(2, 4), (2, 8)]


def test_runs_are_kept_by_the_graph_and_not_by_the_name(tiny, tmp_path, begun):
    def sweep(cell):
        begun.clear()
        return cm.sweep(out=tmp_path, cell=cell, **tiny).run.item(), len(begun)

    key, trained = sweep(Minimal())
    assert trained == 1
    assert sweep(type("Other", (Minimal,), {})) == (key, 0)
    edited, trained = sweep(type("Minimal", (Leaky,), {})(0.5))
    assert (edited != key, trained) == (True, 1)


@pytest.mark.parametrize("cell", ["gru", Leaky(0.5)])
def test_a_run_s_settings_train_it_again(tiny, tmp_path, cell):
    keys = {"cell": cell, "layers": 2, "learn_start": True, "readout_hidden": 4}
    measures = ["gradient_flow", "lyapunov_along", "lyapunov_driven"]
    results = cm.sweep(out=tmp_path, seeds=[3], measure=measures, **tiny | keys)
    for name in "gradient_after", "lyapunov_along", "lyapunov_driven_after":
        assert np.isfinite(results[name]).all()
    run = cm.train("cerny:3", cm.study_settings(tmp_path))
    assert_same(cm.study_network(tmp_path), run.network)
    assert_same(cm.study_network(tmp_path, initial=True), run.initial_network)
    direct = cm.train(tiny.pop("machine"), seed=3, **tiny | keys)
    assert_same(direct.network, run.network)
    assert ("structure" in Store(tmp_path).read(results.run.item())["network"]) == (cell != "gru")


def test_an_estimate_counts_the_runs_of_users_cells(tiny):
    found = cm.estimate(cell=[Minimal(), Minimal(), Leaky(0.5)], seeds=2, **tiny)
    assert (found.runs, found.to_run) == (4, 4)
    assert found.seconds > 0


def test_a_record_that_names_a_file_as_its_cell_runs_nothing(tiny, tmp_path, cell_file):
    cell_file.write_text("raise SystemExit")
    store, key = Store(tmp_path), cm.sweep(out=tmp_path, **tiny).run.item()
    record = unseal(store.content(key))
    record["settings"]["cell"] = f"{cell_file}:Minimal"
    store.save(Outcome(key, "run", seal(key, record)))
    assert cm.study_settings(tmp_path).cell == "tanh"
    record["network"]["cell"] = f"{cell_file}:Minimal"
    store.save(Outcome(key, "run", seal(key, record)))
    with pytest.raises(SettingError, match="choose from tanh"):
        cm.study_settings(tmp_path)


def test_a_study_s_file_names_a_cell_beside_it(tiny, tmp_path, cell_file, command):
    keys = tiny | {"cell": ["tanh", "cell.py:Minimal"]}
    (tmp_path / "study.toml").write_text("".join(f"{key} = {json.dumps(x)}\n" for key, x in keys.items()))
    done = command("sweep", tmp_path / "study.toml", "--out", tmp_path / "out", "--json", "--no-report")
    standings = json.loads(done.out)["rankings"][0]["standings"]
    assert {item["settings"]["cell"] for item in standings} == {"tanh", "cell.py:Minimal"}
    cell_file.unlink()
    assert cm.study_network(tmp_path / "out", cell="cell.py:Minimal").cell == "Minimal"


def test_a_comparison_shows_an_edited_cell(tiny, tmp_path):
    first, second = (cm.sweep(cell=Leaky(np.linspace(0.1, top, 8)), **tiny) for top in (0.5, 0.6))
    (difference,) = cm.write_comparison(first, second, tmp_path).differences
    assert difference[0] == "graph of Leaky at 2 inputs, 8 units"


def test_a_cell_s_label_stays_text(tiny, tmp_path, command):
    class Marked(Minimal):
        def __init__(self, note):
            self.note = note

    cm.sweep(out=tmp_path, cell=["tanh", Marked("<i>$x$\x1b[2J[bold]")], feedback_scale=[0.5, 1], **tiny)
    done = command("report", tmp_path)
    assert (done.status, "\x1b" in done.out) == (0, False)
    assert r"<i>$x$\x1b[2J[bold]" in done.out
    for name in "report.html", "figures/score.svg":
        text = (tmp_path / name).read_text()
        assert "&lt;i&gt;$x$" in text
        assert "<i>" not in text
    with pytest.raises(cm.ChaomataError, match="letters, digits or _"):
        cm.sweep(cell=type("<i>", (Minimal,), {}), **tiny)


def test_the_command_trains_a_cell_whose_network_needs_no_class(tmp_path, cell_file, command):
    cell = "--cell", f"{cell_file}:Minimal", "--layers", 2, "--learn-start", "--readout-hidden", 4
    done = command("train", "ring:3", *FLAGS, *cell, "--out", tmp_path / "out", "--json")
    summary = json.loads(done.out)
    assert summary == json.loads((tmp_path / "out" / "run.json").read_text())
    assert [summary["settings"][name] for name in ("cell", "layers", "learn_start")] == ["Minimal", 2, True]
    saved = tmp_path / "out" / "network.safetensors"
    assert command("train", "ring:3", *FLAGS, *cell, "--network", saved).status == 0
    cell_file.unlink()
    assert "Minimal, 2 layers of 8 units" in command("train", "ring:3", *FLAGS, "--network", saved).out
    assert json.loads(command("evaluate", saved, "ring:3", "--lengths", 4, "--json").out)[0]["count"] == 1000
    assert "Minimal, 2 layers of 8 units" in command("inspect", saved, "--steps", 50).out


def test_a_stored_network_of_a_user_s_cell_is_verified_and_extracted(tmp_path, command):
    keys = {"cell": Minimal(), "layers": 2, "hidden_size": 16, "measure": ["verdict", "extracted_states"]}
    results = cm.sweep(machine="parity_check", **keys)
    assert (results.status.item(), results.extracted_states.item()) == ("solved", 2)
    cm.study_network(results).save(saved := tmp_path / "network.safetensors")
    assert json.loads(command("extract", saved, "--json").out)["states"] == 2
    verdict = json.loads(command("verify", saved, "parity_check", "--json").out)["verdict"]
    assert verdict == results.verdict.item() != "unknown"


def test_a_checkpoint_goes_on_only_with_the_same_graph(tmp_path, cell_file, command, monkeypatch):
    def train(name):
        where = "--out", tmp_path / "out", "--checkpoint-every", 0
        return command("train", "ring:3", *FLAGS, "--cell", f"{cell_file}:{name}", *where)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "result", lambda _: 1 / 0)
        assert train("Minimal").status == 70
    cell_file.write_text(SOURCE.replace('+ p["b"]', '- p["b"]'))
    assert "whose cell has changed" in train("Minimal").err
    cell_file.write_text(SOURCE.replace("Minimal", "Renamed"))
    assert train("Renamed").status == 0


def test_old_results_had_the_defaults_of_newer_settings(tmp_path):
    old = cm.load_results(STORED / "results.nc")
    same, deeper = (cm.sweep(STORED / "study.toml", layers=layers) for layers in (1, [1, 2]))
    assert cm.write_comparison(old, same, tmp_path).differences == []
    found = cm.write_comparison(old, deeper, tmp_path)
    assert (found.differences, len(found.pairs)) == ([("layers", "1", "1,2")], 1)


def test_a_folder_of_version_1_goes_on(tmp_path, begun):
    folder = shutil.copytree(STORED / "study", tmp_path / "study")
    results = cm.sweep(STORED / "study.toml", folder)
    assert begun == [(1, 100)]
    assert results.run.values.tolist() == cm.load_results(STORED / "results.nc").run.values.tolist()


def test_a_stored_study_of_version_2_opens_without_its_class(tmp_path, begun):
    results, lone = (cm.load_results(STORED / name) for name in ("study_2", "results_2.nc"))
    xr.testing.assert_identical(results, lone)
    assert results.cell.values.tolist() == ["gru", "Minimal"]
    assert results.accuracy.values.ravel().tolist() == [0.34375, 0.34375]
    for cell, weight in ("gru", -0.0003915951238013804), ("Minimal", 0.0074371756054461):
        network = cm.study_network(results, cell=cell)
        assert (network.cell, network.layers, network.weights["start.h_l1"][0]) == (cell, 2, weight)
    folder = shutil.copytree(STORED / "study_2", tmp_path / "study")
    keys = {"layers": 2, "learn_start": True, "readout_hidden": 2, "seeds": 1}
    cells = ["gru", Minimal(), cm.study_settings(results, cell="Minimal").cell]
    cm.sweep(STORED / "study.toml", folder, cell=cells, **keys)
    assert not begun
