"""Train with the default recipe on seeds that it was not tuned on, and print Markdown tables.

python benchmarks/recipe.py [usual] [new] [gated] [time] [--seeds 10] [--only TEXT ...] [--public FOLDER]

usual, new  How runs end on 30 machines that the recipe was tuned on, and on 20 that it was not. Each solved
            network then goes through `verify` with another seed.
gated       The same for GRUs and LSTMs, on those of both sets that have up to 12 transitions.
time        Five hard machines, beside the recipe of release 0.1.0 on the same kernels.
"""

from collections import Counter
from itertools import product

import numpy as np
from measuring import print_table, timed
from population import SAMPLED, chosen, population_options, usual_machines

import chaomata as cm
from chaomata.training.train import make_trainer

PARTS = "usual", "new", "gated", "time"
NEW = (
    "cerny:5", "ring:7", "clock:9", "tomita:6", "flip_flop:2", "flip_flop:4", "dyck:1,5", "dyck:2,2",
    "cyclic:11", "dihedral:6", "symmetric:4", "alternating:4,all", "random:5,2,71",
    "random:12,4,72", "random:30,3,73",
)  # fmt: skip
NEW_DFAS = (6, 2, 74), (10, 3, 75), (25, 2, 76)
NEW_MEALY = (8, 5, 77), (16, 6, 78)
HARD = "symmetric:5", "alternating:5", "modular_arithmetic", "mosquitto", "tcp_client"
SPACING = 1.1  # between the trials at which a network is tested at length 1,000


def random_machine(states, symbols, seed, outputs=None):
    """A DFA, or a Mealy machine with so many outputs. Neither shows its state."""
    table, random = (
        cm.load_machine(f"random:{states},{symbols},{seed}").transitions,
        np.random.default_rng(seed),
    )
    name = f"{'mealy' if outputs else 'dfa'} {states} × {symbols}"
    if outputs:
        return cm.Machine.from_table(table, random.integers(outputs, size=table.shape), name=name)
    return cm.Machine.from_table(table, accepting=random.permutation(states)[: states // 2], name=name)


def new_machines():
    drawn = [random_machine(*sizes) for sizes in NEW_DFAS] + [
        random_machine(*sizes, 3) for sizes in NEW_MEALY
    ]
    return [*map(cm.load_machine, NEW), *drawn]


def outcome_rows(machines, seeds, cells=("tanh",)):
    totals = Counter()
    for machine, cell in product(machines, cells):
        seconds, runs = zip(*(timed(cm.train, machine, cell=cell, seed=seed) for seed in seeds), strict=True)
        later = (cm.verify(run.network, machine, seed=1).verdict for run in runs if run.solved)
        counts = {
            "runs": len(runs),
            "solved": sum(run.solved for run in runs),
            "proved": sum(run.verdict == "proved" for run in runs),
            "refuted": sum(verdict == "refuted" for verdict in later),
        }
        totals.update(counts)
        medians = f"{np.median([run.trials for run in runs]):,.0f}", f"{np.median(seconds):.1f}"
        yield [f"`{machine.name}`", runs[0].network.structure, *counts.values(), *medians]
    yield ["All", "", *totals.values(), "", ""]


def is_right(network, machine):
    return all(
        cm.evaluate(network, machine, 1000, count=count, seed=1).accuracy == 1 for count in (16, 128, 1000)
    )


def times(machine, seed, recipe="robust", **settings):
    """Seconds until 1,000 words of length 1,000 are right or training ends, and for the whole run."""
    spent, trainer = timed(make_trainer, machine, recipe, None, None, settings | {"seed": seed})
    right, mark = np.inf, 2048
    while not trainer.done:
        spent += timed(trainer.advance, mark if right == np.inf else None)[0]
        if right == np.inf and (trainer.trial >= mark or trainer.is_due or trainer.done):
            right, mark = (
                spent if is_right(trainer.network(), machine) else np.inf,
                int(SPACING * trainer.trial),
            )
    return min(right, spent), spent + timed(trainer.result)[0]


def time_rows(machines, seeds):
    gains = []
    for machine in machines:
        old, new = np.median(
            [[times(machine, seed, **SAMPLED), times(machine, seed)] for seed in seeds], axis=0
        )
        gains.append(old / new)
        yield [
            f"`{machine.name}`",
            *(f"{x:.1f}" for row in zip(old, new, old / new, strict=True) for x in row),
        ]
    yield [
        "Geometric mean",
        *(x for gain in np.exp(np.log(gains).mean(axis=0)) for x in ("", "", f"{gain:.1f}")),
    ]


def main():
    options = population_options(__doc__, PARTS)
    usual, new = (
        [x for x in some if chosen(x, options)] for some in (usual_machines(options.public), new_machines())
    )
    cm.train("parity_check", trials=64)
    small = [machine for machine in usual + new if machine.table.next_state.size <= 12]
    header = [
        "Machine",
        "Network",
        "Runs",
        "Solved",
        "Proved",
        "Solved, then refuted",
        "Median trials",
        "Median seconds",
    ]
    for part, machines, cells in (
        ("usual", usual, ["tanh"]),
        ("new", new, ["tanh"]),
        ("gated", small, ["gru", "lstm"]),
    ):
        if part in options.parts:
            print_table(header, outcome_rows(machines, options.seeds, cells))
    if "time" in options.parts:
        hard = [machine for machine in usual if any(name in machine.name for name in HARD)]
        columns = (
            "Right at 1,000: 0.1.0, s",
            "Now, s",
            "Times sooner",
            "Whole run: 0.1.0, s",
            "Now, s",
            "Times sooner",
        )
        print_table(["Machine", *columns], time_rows(hard, options.seeds))


if __name__ == "__main__":
    main()
