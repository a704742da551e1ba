"""Time each row of `training.py` here and in another checkout, in turns on one core.

The ratio is the median over the turns, so that a slow spell of the machine hits both.

git worktree add ../before COMMIT
python benchmarks/against.py ../before [--avx2]
"""

import argparse
import json
import os
import subprocess
import sys
from math import ceil
from pathlib import Path
from statistics import median

from measuring import on_one_core, print_table
from training import AVX2, BATCHED_CASES, CELL_LENGTH, CELL_SETTINGS, MACHINE, PAPER_CASES

TURNS, SECONDS = 25, 0.1
WORKER = """
import json, sys, time
import chaomata as cm
machine, networks = cm.load_machine(sys.argv[1]), {}
for line in sys.stdin:
    settings, trials = json.loads(line)
    if (key := str(settings)) not in networks:
        networks = {key: cm.train(machine, "paper", trials=0, **settings).network}
    start = time.perf_counter()
    cm.train(machine, "paper", network=networks[key], trials=trials, **settings)
    print(time.perf_counter() - start, flush=True)
"""


def cases():
    for units, length, scale in PAPER_CASES:
        yield {"hidden_size": units, "lengths": [length], "feedback_scale": scale}
    for cell, batch, units in BATCHED_CASES:
        yield CELL_SETTINGS | {
            "cell": cell,
            "batch_size": batch,
            "hidden_size": units,
            "lengths": [CELL_LENGTH],
        }


def row(workers, settings):
    def seconds(worker, trials):
        print(
            json.dumps([settings | {"test_trials": 1, "test_length": 1}, trials]),
            file=worker.stdin,
            flush=True,
        )
        return float(worker.stdout.readline())

    trials = batch = settings.get("batch_size", 1)
    for _ in range(4):
        trials = batch * ceil(trials / batch * SECONDS / max(seconds(worker, trials) for worker in workers))
    turns = [[seconds(worker, trials) / trials for worker in workers] for _ in range(TURNS)]
    other, ours = map(median, zip(*turns, strict=True))
    ratio = median(here / there for there, here in turns)
    case = settings.get("cell", "paper"), batch, settings["hidden_size"], *settings["lengths"]
    return [
        *case,
        settings["feedback_scale"],
        f"{other * 1e6:,.2f}",
        f"{ours * 1e6:,.2f}",
        f"{ratio:.2f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--avx2", action="store_true", help="turn AVX-512 off for both")
    parser.add_argument("--rows", type=int, nargs="+", help="only these, counted from 0")
    arguments = parser.parse_args()
    on_one_core()
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, MACHINE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ
            | (AVX2 if arguments.avx2 else {})
            | {"PYTHONPATH": os.pathsep.join([str(root / "src"), *sys.path[1:]])},
        )
        for root in (arguments.other, Path(__file__).parents[1])
    ]
    chosen = [case for index, case in enumerate(cases()) if not arguments.rows or index in arguments.rows]
    header = ["Recipe or cell", "Batch", "Units", "Length", "Scale", "There, µs", "Here, µs", "Ratio"]
    print_table(header, (row(workers, settings) for settings in chosen))
    for worker in workers:
        worker.communicate()


if __name__ == "__main__":
    main()
