"""Train with the default recipe on seeds that it was not tuned on, and print a Markdown table.

python benchmarks/recipe.py [--seeds 10] [--only TEXT ...] [--networks FOLDER] [--public FOLDER]
"""

import time

import numpy as np
from measuring import print_table
from population import chosen, population_options, public_machines, saved_path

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
        if folder is not None and supervision == "every":
            run.network.save(saved_path(folder, machine.name, seed), overwrite=True)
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
    options = population_options(__doc__)
    tasks = [(cm.load_machine(name), "last") for name in LAST_STEP_ONLY]
    tasks += [
        (machine, "every")
        for machine in [*map(cm.load_machine, EVERY_STEP), *public_machines(options.public)]
    ]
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
        (row(*task, options.seeds, options.networks) for task in tasks if chosen(task[0], options)),
    )


if __name__ == "__main__":
    main()
