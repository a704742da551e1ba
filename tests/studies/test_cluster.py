"""Against a real `dask scheduler` and two `dask worker` processes, all on loopback."""

import json
import socket
import subprocess
from types import SimpleNamespace

import pytest
import xarray as xr

import chaomata as cm
from chaomata.errors import SettingError
from chaomata.studies.store import Store

# Dask serves HTTP even with no dashboard, so that address is given too.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, spawn, wait_for):
    distributed = pytest.importorskip("distributed")
    folder = tmp_path_factory.mktemp("dask")
    contact, quiet = folder / "scheduler.json", {"stderr": subprocess.DEVNULL, "cwd": folder}
    scheduler = spawn("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", contact, **quiet)
    wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"), scheduler)
    address = json.loads(contact.read_text())["address"]
    options = "--no-nanny", "--nthreads", 1, "--local-directory", folder
    workers = [
        spawn("dask", "worker", address, *LOOPBACK, *options, "--name", name, **quiet) for name in "ab"
    ]
    with distributed.Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=300)
        yield SimpleNamespace(address=address, client=client, scheduler=scheduler, workers=workers)


def test_results_equal_the_local_ones_though_a_worker_is_killed(cluster, slow, tmp_path, monkeypatch, begun):
    path, reference = slow
    known = cluster.client.scheduler_info()["workers"]
    address = next(address for address, worker in known.items() if worker["name"] == "a")
    victim, save, kinds = cluster.workers[0], Store.save, []

    def saving(store, outcome):
        kinds.append(outcome.kind)
        if len(kinds) >= 3 and victim.poll() is None and cluster.client.processing()[address]:
            victim.kill()
            victim.wait()
        save(store, outcome)

    monkeypatch.setattr(Store, "save", saving)
    results = cm.sweep(path, tmp_path, scheduler=cluster.address, checkpoint_every=0)
    assert victim.returncode == -9
    assert kinds.count("run") == 8 < kinds.count("checkpoint")
    assert not begun
    xr.testing.assert_identical(results, reference)


def test_a_client_runs_on_data_that_its_workers_cannot_read(cluster, tiny):
    keys = tiny | {"machine": cm.sample("cerny:3", 6000, max_length=10), "seeds": 3}
    xr.testing.assert_identical(cm.sweep(client=cluster.client, **keys), cm.sweep(**keys))
    assert cluster.client.status == "running"


def test_workers_need_neither_a_cell_s_class_nor_its_file(cluster, tiny, begun):
    class Local(cm.Cell):
        def parameters(self, inputs, units):
            return {"w": (units, inputs), "u": (units, units)}

        def step(self, p, state, x):
            h = cm.ops.sin(p["w"] @ x + p["u"] @ state["h"])
            return {"h": h}, h

        def __reduce_ex__(self, protocol):
            raise TypeError("This cell cannot be pickled.")

    keys = tiny | {"cell": Local(), "layers": 2, "seeds": 2}
    results = cm.sweep(client=cluster.client, checkpoint_every=0, **keys)
    assert not begun
    assert (results.status == "unsolved").all()
    xr.testing.assert_identical(results, cm.sweep(**keys))


def test_a_worker_of_another_release_is_refused(cluster, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("chaomata.studies.cluster.RESULTS_VERSION", 0)
    with pytest.raises(cm.ChaomataError, match="computes other results"):
        cm.sweep(out=tmp_path, client=cluster.client, **tiny)
    assert cm.load_results(tmp_path).status == "pending"


def test_a_lost_scheduler_ends_the_sweep_and_it_goes_on_locally(cluster, slow, tmp_path, monkeypatch, begun):
    path, reference = slow
    save = Store.save

    def saving(store, outcome):
        cluster.client.close()
        cluster.scheduler.kill()
        save(store, outcome)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "save", saving)
        patch.setattr("chaomata.studies.cluster.CONNECT_SECONDS", 3)
        with pytest.raises(cm.ChaomataError, match="The cluster could not run the study"):
            cm.sweep(path, tmp_path, scheduler=cluster.address, checkpoint_every=0)
    xr.testing.assert_identical(cm.sweep(path, tmp_path), reference)
    assert any(trial > 0 for _, trial in begun)


def test_a_scheduler_that_does_not_answer_is_named(tiny, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("chaomata.studies.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(SettingError, match="Cannot reach a Dask scheduler"):
            cm.sweep(out=tmp_path, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}", **tiny)
    for keys in {"scheduler": ""}, {"client": "mine"}:
        with pytest.raises(SettingError, match="must be a"):
            cm.sweep(out=tmp_path, **keys | tiny)
    assert not list(tmp_path.iterdir())
