"""Time what a sweep adds to its runs, and print Markdown tables.

python benchmarks/studies.py [--quick] [--runs 1000 10000 100000]

Training is a plain loop over `cm.train`. Measuring is the accuracy by length and the two Lyapunov exponents
that a study keeps for each run. Orchestration is the rest: identities, files, the Dataset and its tables.
"""

import argparse
import multiprocessing
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measuring import timed

import chaomata as cm
from chaomata.resources import single_threaded_blas
from chaomata.studies.measures import Measures, measure

MACHINE = cm.load_machine("cerny:3")
TINY = {"recipe": "paper", "hidden_size": 8, "trials": 20, "lengths": [3], "test_trials": 16}
ORDINARY = {"recipe": "paper", "lengths": [50]}
PLAIN_RUNS = 1000  # at most, in the loop that a sweep is compared with


def plain_loop(settings: dict[str, Any], runs: int) -> tuple[float, float]:
    """Seconds a run for training, and for measuring."""
    training = measuring = 0.0
    with single_threaded_blas():
        probes = Measures().probes(MACHINE, cm.train(MACHINE, **settings | {"trials": 0}).settings)
        for seed in range(runs):
            seconds, run = timed(cm.train, MACHINE, seed=seed, progress=False, **settings)
            training, measuring = training + seconds, measuring + timed(measure, run, MACHINE, probes)[0]
    return training / runs, measuring / runs


def row(settings: dict[str, Any], runs: int, workers: int | None) -> str:
    keys = settings | {"machine": MACHINE, "workers": workers, "progress": False}
    with tempfile.TemporaryDirectory() as folder:
        cm.sweep(out=Path(folder) / "compile", **keys | {"trials": 1})
        training, measuring = plain_loop(settings, min(runs, PLAIN_RUNS))
        first, again = (timed(cm.sweep, out=Path(folder) / "study", seeds=runs, **keys)[0] for _ in range(2))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    rest = first / runs - training - measuring
    orchestration = f"{1000 * rest:.2f} ({rest * runs / first:.1%})" if workers == 1 else ""
    return (
        f"| {runs:,} | {workers or 'all'} | {1000 * training:.2f} | {1000 * measuring:.2f} | {orchestration} "
        f"| {first:.1f} | {again:.2f} | {megabytes:.0f} |"
    )


def seconds_to_stop() -> float:
    """From Ctrl-C to the end of the command, while every core trains."""
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder) / "study.toml").write_text(
            'machine = "cerny:3"\nrecipe = "paper"\nseeds = 1000'
        )
        process = subprocess.Popen(
            [sys.executable, "-m", "chaomata", "sweep", study, "--out", folder, "--checkpoint-every", "0.5"],
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while process.poll() is None and not any(Path(folder).glob("runs/*/*.checkpoint")):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        seconds, status = timed(process.wait)
    assert status == 130
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--runs", type=int, nargs="+", default=[1000, 10_000], help="of the tiny study")
    arguments = parser.parse_args()
    counts, ordinary = ([500], 2) if arguments.quick else (arguments.runs, 10)
    cm.train(MACHINE, trials=1, **ORDINARY)
    trials = round(5000 / timed(cm.train, MACHINE, trials=5000, test_trials=1, **ORDINARY)[0])
    tables = {
        "Tiny runs": [*((TINY, runs, 1) for runs in counts), (TINY, counts[0], None)],
        "Runs of a second": [(ORDINARY | {"trials": trials}, ordinary, workers) for workers in (1, None)],
    }
    for title, cases in tables.items():
        print(
            f"\n{title}\n\n| Runs | Threads | Training, ms a run | Measuring, ms a run "
            "| Orchestration, ms a run | Sweep, s | Resuming it, s | Peak memory, MB |\n" + "|---" * 8 + "|"
        )
        for case in cases:
            with multiprocessing.get_context("spawn").Pool(
                1
            ) as pool:  # A fresh process, for its peak memory.
                print(pool.apply(row, case), flush=True)
    print(f"\nCtrl-C ends the command in {seconds_to_stop():.2f} s.")


if __name__ == "__main__":
    main()
