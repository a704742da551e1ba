"""A damaged or full compile cache costs a compile, and memory is what the process can really have."""

import os
import subprocess
import sys

import numpy as np
import pytest

import chaomata as cm
from chaomata import resources
from chaomata.tasks.load import load_task
from chaomata.training.recipes import resolve
from chaomata.training.trainer import Trainer

SAMPLE = "import chaomata as cm; print(cm.sample('tomita:4', 20, max_length=9).fingerprint)"
linux = pytest.mark.skipif(sys.platform != "linux", reason="limits of Linux")


def python(program, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)


def test_a_damaged_cache_is_compiled_again(tmp_path):
    clean = python(SAMPLE, NUMBA_CACHE_DIR=tmp_path)
    (path,) = (path for path in tmp_path.rglob("*") if path.is_file())
    whole = path.read_bytes()
    for damaged in whole[:100], whole[:2000] + bytes(4096) + whole[6096:]:
        path.write_bytes(damaged)
        again = python(SAMPLE, NUMBA_CACHE_DIR=tmp_path)
        assert again.stdout == clean.stdout != "" and "Compiling" in again.stderr
    assert python(SAMPLE, NUMBA_CACHE_DIR=tmp_path).stderr == ""


@linux
def test_a_full_cache_stops_nothing(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); "
    assert python(full + SAMPLE, NUMBA_CACHE_DIR=tmp_path).stdout == python(SAMPLE).stdout != ""
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_each_processor_has_its_own_cache():
    program = "import pathlib, chaomata.compiler.cache as c; print(c.cache_folder(pathlib.Path('nowhere')))"
    assert python(program).stdout != python(program, NUMBA_CPU_NAME="generic").stdout != ""


@linux
def test_ulimit_refuses_what_does_not_fit_and_long_words_fit():
    program = """
import psutil, resource, chaomata as cm
cm.train("ring:3", trials=32)
limit = psutil.Process().memory_info().vms + 2**29
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
print(cm.train("ring:3", trials=32, lengths=[100_000], mix_lengths=False, test_trials=16).trials)
cm.train("ring:3", trials=32, hidden_size=6000)
"""
    done = python(program)
    assert done.stdout == "32\n" and "LimitError: hidden_size=6000" in done.stderr


@pytest.mark.parametrize(
    ("memberships", "folder", "names", "counts"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current"), "anon 1\ninactive_file 30\nactive_file 5"),
        ("0::/as/the/host/names/it", "", ("memory.max", "memory.current"), "inactive_file 35"),
        (
            "5:cpu:/other\n4:memory:/job/step",
            "memory/job",
            ("memory.limit_in_bytes", "memory.usage_in_bytes"),
            "inactive_file 1\ntotal_inactive_file 35",
        ),
    ],
)
def test_the_limit_of_a_container_or_a_job_counts(memberships, folder, names, counts, tmp_path):
    for place, limit in (tmp_path / folder, "1000\n"), (tmp_path / folder / "step", "max\n"):
        place.mkdir(parents=True, exist_ok=True)
        for name, text in zip([*names, "memory.stat"], [limit, "400\n", counts], strict=True):
            (place / name).write_text(text)
    assert list(resources._left_in_groups(tmp_path, memberships)) == [635]


def test_smaller_groups_make_the_same_updates(monkeypatch):
    machine, chosen = cm.load_machine("ring:3"), {"trials": 64, "lengths": [30]}
    usual = cm.train(machine, **chosen)
    monkeypatch.setattr("chaomata.training.workspace.HISTORY_ITEMS", 25_000)
    task = load_task(machine)
    assert 1 < Trainer(task, resolve(**chosen)).member.shape.rows < 8
    small = cm.train(machine, **chosen)
    np.testing.assert_allclose(small.network.feedback_weights, usual.network.feedback_weights, atol=2e-5)


@linux
def test_a_sweep_starts_only_the_threads_that_fit():
    program = """
import psutil, resource, chaomata as cm
study = dict(machine="ring:3", trials=32, seeds=24, accuracy_lengths=[])
cm.sweep(**study, workers=1)
limit = psutil.Process().memory_info().vms + 2**29
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
print(set(cm.sweep(**study, workers=24).status.values.tolist()))
"""
    assert python(program).stdout == "{'unsolved'}\n"
