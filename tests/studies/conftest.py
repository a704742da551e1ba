import json
import os
import signal
import subprocess
import sys
import time

import pytest

import chaomata as cm
from chaomata.studies.attempt import Attempt

TINY = {
    "machine": "cerny:3",
    "recipe": "paper",
    "hidden_size": 8,
    "trials": 200,
    "record_every": 50,
    "lengths": [2, 4],
    "test_trials": 32,
    "lyapunov_steps": 50,
}
# Runs of several chunks, so that they can be caught midway.
SLOW = TINY | {
    "trials": 60_000,
    "record_every": 5000,
    "lengths": [20],
    "measure": ["lyapunov_along"],
    "lyapunov_trials": [0, 7000, 60_000],
    "feedback_scale": [0.8, 1.5],
    "seeds": 4,
}


@pytest.fixture
def tiny():
    return dict(TINY)


@pytest.fixture(scope="session")
def study_file(tmp_path_factory):
    """Write keywords as a TOML file."""

    def write(keys):
        path = tmp_path_factory.mktemp("study") / "study.toml"
        path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
        return path

    return write


@pytest.fixture(scope="session")
def slow(study_file):
    """A study's file, and its undisturbed results."""
    path = study_file(SLOW)
    return path, cm.sweep(path, workers=1)


@pytest.fixture
def begun(monkeypatch):
    """The (seed, first trial) of every run that is begun in this process."""
    seen, start = [], Attempt.__init__

    def noting(self, job, checkpoint):
        start(self, job, checkpoint)
        seen.append((job.settings.seed, self.trainer.trial))

    monkeypatch.setattr(Attempt, "__init__", noting)
    return seen


@pytest.fixture(scope="module")
def spawn():
    """Start `python -m ...`. Whatever still runs at the end of the module is killed."""
    started = []

    def start(*arguments, **options):
        started.append(
            subprocess.Popen(
                [sys.executable, "-m", *map(str, arguments)],
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                # A shell's background jobs inherit an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                **options,
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition, process):
        deadline = time.monotonic() + 300
        while not condition():
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.005)

    return wait
