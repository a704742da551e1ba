"""Harden networks that pass a sample but were not trained towards a proof, and print a Markdown table.

python benchmarks/proofs.py [--seeds 10] [--only TEXT ...] [--networks FOLDER] [--public FOLDER]
"""

import statistics

from measuring import print_table, timed
from population import chosen, population_options, sampled_network, usual_machines

import chaomata as cm

HEADER = ["Machine", "Proved after `harden`", "`harden` and `verify`, median s", "Most units added"]


def harden_and_verify(network, machine):
    try:
        found = cm.hardening(network, machine)
    except cm.HardeningFailed:
        return False, 0
    return cm.verify(found.network, machine).verdict == "proved", found.added_units


def row(machine, options):
    networks = (sampled_network(machine, seed, options.networks) for seed in options.seeds)
    seconds, outcomes = zip(*(timed(harden_and_verify, x, machine) for x in networks), strict=True)
    proved, added = zip(*outcomes, strict=True)
    return (
        f"`{machine.name}`",
        f"{sum(proved)} of {len(proved)}",
        f"{statistics.median(seconds):.1f}",
        max(added),
    )


if __name__ == "__main__":
    options = population_options(__doc__)
    print_table(HEADER, (row(x, options) for x in usual_machines(options.public) if chosen(x, options)))
