"""Verify and harden a population of default-trained networks, and print a Markdown table.

python benchmarks/proofs.py [--seeds 10] [--only TEXT ...] [--networks FOLDER] [--public FOLDER]

The machines are the catalog's examples, symmetric:5 and the public ones. It takes about an hour.
"""

import statistics
from collections import Counter

from measuring import print_table, timed
from population import chosen, default_network, population_options, public_machines

import chaomata as cm
from chaomata.machines.catalog import CATALOG

VERIFIED = 4  # seeds whose networks are also verified as trained; an "unknown" takes a minute
VERDICTS = "proved", "refuted", "unknown"
HEADER = [
    "Machine",
    "Proved as trained",
    "Refuted",
    "Unknown",
    "`verify`, median s",
    "Proved after `harden`",
    "`harden` and `verify`, median s",
    "Most units added",
]


def verdict(network, machine):
    return cm.verify(network, machine).verdict


def harden_and_verify(network, machine):
    try:
        found = cm.hardening(network, machine)
    except cm.HardeningFailed:
        return False, 0
    return cm.verify(found.network, machine).verdict == "proved", found.added_units


def row(name, verified, hardened):
    """From (seconds, verdict) and (seconds, (proved, added units)) for each network."""
    counts = Counter(verdict for _, verdict in verified)
    proved, added = zip(*(outcome for _, outcome in hardened), strict=True)
    medians = [f"{statistics.median(seconds for seconds, _ in found):.1f}" for found in (verified, hardened)]
    return [
        name,
        *(counts[verdict] for verdict in VERDICTS),
        medians[0],
        f"{sum(proved)} of {len(proved)}",
        medians[1],
        max(added),
    ]


def rows(options):
    names = dict.fromkeys([*(family.example for family in CATALOG.values()), "symmetric:5"])
    for machine in [*map(cm.load_machine, names), *public_machines(options.public)]:
        if chosen(machine, options):
            networks = [default_network(machine, seed, options.networks) for seed in options.seeds]
            verified = [timed(verdict, network, machine) for network in networks[:VERIFIED]]
            yield row(
                f"`{machine.name}`",
                verified,
                [timed(harden_and_verify, network, machine) for network in networks],
            )


if __name__ == "__main__":
    print_table(HEADER, rows(population_options(__doc__)))
