"""Count the faulty networks that `refute` and random testing find in the same time; print a Markdown table.

python benchmarks/refutation.py [--seeds N] [--cells tanh gru] [--efforts 0.03 0.3] [--quick]

Every network passes a sample, and answers 1,000 random words of its training length rightly.
Random testing gets, for each network, the processor time of a search by `refute` that finds nothing.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import cycle, product

import numpy as np
from population import SAMPLED

import chaomata as cm
from chaomata.tasks.trials import draw_words
from chaomata.verification.compare import first_wrong

TASKS = (
    "tomita:3",
    "tomita:4",
    "tomita:7",
    "cerny:3",
    "cyclic:5",
    "symmetric:3",
    "dihedral:4",
    "flip_flop:3",
)
SHAPES = ((2_000, 16), (40, 512), (200, 128), (20_000, 16))  # length and words, tried in turn


def passing(cell: str, tasks: tuple[str, ...], seeds: int) -> Iterator[tuple[cm.Network, cm.Machine]]:
    for task, seed in product(tasks, range(seeds)):
        machine = cm.load_machine(task)
        run = cm.train(machine, **SAMPLED, cell=cell, seed=seed, progress=False)
        if cm.evaluate(run.network, machine, max(run.settings.lengths), seed=1).accuracy == 1:
            yield run.network, machine


def random_testing(network: cm.Network, machine: cm.Machine, seconds: float) -> bool:
    """Short to very long words, balanced and uniform, on the same compiled network; every step is checked."""
    end = time.process_time() + seconds
    for seed, ((length, size), sampling) in enumerate(cycle(product(SHAPES, ("balanced", "uniform")))):
        words = draw_words(machine, size, length, seed, sampling, purpose="random testing")
        outputs = network.run(words.symbols, keep="outputs").outputs
        if first_wrong(outputs, words.labels, np.empty(size, np.float32))[0] >= 0:
            return True
        if time.process_time() > end:
            break
    return False


def timed_refute(network: cm.Network, machine: cm.Machine, effort: float) -> tuple[bool, float]:
    began = time.process_time()
    found = cm.refute(network, machine, effort=effort).counterexample is not None
    return found, time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--cells", nargs="+", default=["tanh", "gru", "lstm"])
    parser.add_argument("--efforts", type=float, nargs="+", default=[0.03, 0.3])
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if options.quick:
        options.seeds, options.cells, options.efforts = 1, ["tanh"], [0.03]
    print("| Cell | Effort | Seconds each | Networks | `refute` | Random testing | Random testing only |")
    print("|---|---|---|---|---|---|---|")
    for cell in options.cells:
        pairs = list(passing(cell, TASKS[:3] if options.quick else TASKS, options.seeds))
        for pair in pairs:  # Compile before timing.
            cm.refute(*pair, effort=0.01), random_testing(*pair, 0)
        for effort in options.efforts if pairs else ():
            ours, seconds = np.array([timed_refute(*pair, effort) for pair in pairs]).T
            whole = seconds.max() if ours.all() else np.median(seconds[ours == 0])
            allowed = np.maximum(seconds, whole)
            theirs = np.array(
                [random_testing(*pair, each) for pair, each in zip(pairs, allowed, strict=True)]
            )
            counts = len(pairs), int(ours.sum()), theirs.sum(), (theirs > ours).sum()
            print(
                f"| {cell} | {effort:g} | {allowed.mean():.2f} | {' | '.join(map(str, counts))} |", flush=True
            )


if __name__ == "__main__":
    main()
