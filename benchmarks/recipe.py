"""Train with the default recipe on seeds that it was not tuned on, and print a Markdown table.

python benchmarks/recipe.py [--seeds 10] [--only TEXT ...] [--networks FOLDER] [--public ../shared/machines]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from measuring import print_table
from population import FIRST_SEED, PUBLIC, public_machines, saved_path

import chaomata as cm

LAST_STEP_ONLY = ["parity_check", "even_pairs", "cycle_navigation", "modular_arithmetic"]
EVERY_STEP = [
    *(f"tomita:{number}" for number in range(1, 8)),
    "ring:3",
    "symmetric:3",
    "alternating:5",
    "symmetric:5",
]


def row(machine, supervision, seeds, folder):
    """Success is 99.9% over lengths 41 to 500 with last-step labels, and otherwise 99% at length 1,000."""
    found = []
    for seed in seeds:
        began = time.perf_counter()
        run = cm.train(machine, supervision=supervision, seed=seed)
        seconds = time.perf_counter() - began
        if supervision == "last":
            accuracy = np.mean([run.accuracy(length, 16) for length in range(41, 501)])
        else:
            accuracy = run.accuracy(1000, 1000)
        if folder is not None:
            run.network.save(saved_path(folder, machine.name, seed))
        found.append((accuracy, run.solved, run.trials, seconds))
    accuracy, solved, trials, seconds = np.transpose(found)
    return [
        f"`{machine.name}`",
        supervision,
        run.network.hidden_size,
        f"{np.sum(accuracy >= (0.999 if supervision == 'last' else 0.99))} of {len(seeds)}",
        f"{accuracy.min():.2%}",
        f"{solved.sum():.0f}",
        f"{np.median(trials):,.0f}",
        f"{np.median(seconds):.1f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", nargs="+", default=[""], help="machines whose names hold any of these")
    parser.add_argument("--networks", type=Path, help="keep the networks here, for the other benchmarks")
    parser.add_argument("--public", type=Path, default=PUBLIC)
    arguments = parser.parse_args()
    tasks = [(cm.load_machine(name), "last") for name in LAST_STEP_ONLY]
    tasks += [
        (machine, "every")
        for machine in [*map(cm.load_machine, EVERY_STEP), *public_machines(arguments.public)]
    ]
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    cm.train("parity_check", trials=1)
    print_table(
        [
            "Machine",
            "Labels",
            "Units",
            "Successes",
            "Worst accuracy",
            "Stopped as solved",
            "Median trials",
            "Median seconds",
        ],
        (
            row(*task, seeds, arguments.networks)
            for task in tasks
            if any(text in task[0].name for text in arguments.only)
        ),
    )


if __name__ == "__main__":
    main()
