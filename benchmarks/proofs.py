"""Verify and harden a population of default-trained networks, and print a Markdown table.

python benchmarks/proofs.py [--seeds 10] [--only TEXT ...] [--networks FOLDER] [--public FOLDER]

The machines are the catalog's examples, alternating:5, symmetric:5 and the public ones. It takes hours.
"""

import statistics
from collections import Counter
from typing import NamedTuple

from measuring import print_table, timed
from population import chosen, default_network, population_options, public_machines

import chaomata as cm
from chaomata.machines.catalog import CATALOG

VERDICTS = "proved", "refuted", "unknown"
HEADER = [
    "Machine",
    "Networks",
    "Proved as trained",
    "Refuted",
    "Unknown",
    "`verify`, median s",
    "Proved after `harden`",
    "`harden` and `verify`, median s",
    "Most units added",
]


class Trial(NamedTuple):
    verdict: str
    verify_seconds: float
    proved_after: bool
    harden_seconds: float
    added_units: int


def harden_and_verify(network, machine):
    try:
        found = cm.hardening(network, machine)
    except cm.HardeningFailed:
        return False, 0
    return cm.verify(found.network, machine).verdict == "proved", found.added_units


def trial(network, machine):
    verify_seconds, before = timed(cm.verify, network, machine)
    harden_seconds, (proved, added) = timed(harden_and_verify, network, machine)
    return Trial(before.verdict, verify_seconds, proved, harden_seconds, added)


def row(name, trials):
    columns = Trial(*zip(*trials, strict=True))
    counts = Counter(columns.verdict)
    return [
        name,
        len(trials),
        *(counts[verdict] for verdict in VERDICTS),
        f"{statistics.median(columns.verify_seconds):.1f}",
        sum(columns.proved_after),
        f"{statistics.median(columns.harden_seconds):.1f}",
        max(columns.added_units),
    ]


def rows(options):
    names = dict.fromkeys([*(family.example for family in CATALOG.values()), "alternating:5", "symmetric:5"])
    everything = []
    for machine in [*map(cm.load_machine, names), *public_machines(options.public)]:
        if chosen(machine, options):
            trials = [
                trial(default_network(machine, seed, options.networks), machine) for seed in options.seeds
            ]
            everything += trials
            yield row(f"`{machine.name}`", trials)
    yield row("All", everything)


if __name__ == "__main__":
    print_table(HEADER, rows(population_options(__doc__)))
