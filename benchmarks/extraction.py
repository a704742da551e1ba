"""Extract machines from default-trained networks, and print a Markdown table of exact recoveries.

python benchmarks/extraction.py [--seeds 10] [--only TEXT ...] [--networks FOLDER] [--public FOLDER]
"""

import statistics

from measuring import print_table, timed
from population import chosen, population_options, sampled_network

import chaomata as cm


def tasks(public):
    """What a network is trained on, and the machine that should come out."""
    sources = [*(f"tomita:{number}" for number in range(1, 8)), "alternating:5"]
    if public.is_dir():
        sources.append(public / "dot" / "aalpy_mosquitto__two_client_will_retain.dot")
        data = cm.load_dataset(public / "mlregtest" / "SL.4.2.0_Dev.txt")
        yield data, cm.load_machine(public / "att" / "04.04.SL.2.1.0.att")
    for machine in map(cm.load_machine, sources):
        yield machine, machine


def recovers(network, truth):
    try:
        return cm.extract(network).equivalent(truth)
    except cm.NoSmallMachine:
        return False


def rows(options):
    for task, truth in tasks(options.public):
        if chosen(task, options):
            found = [
                timed(recovers, sampled_network(task, seed, options.networks), truth)
                for seed in options.seeds
            ]
            seconds, exact = zip(*found, strict=True)
            yield [
                f"`{task.name}`",
                truth.minimize().n_states,
                f"{sum(exact)} of {len(exact)}",
                f"{statistics.median(seconds):.1f}",
            ]


if __name__ == "__main__":
    print_table(["Trained on", "States", "Exact", "Median seconds"], rows(population_options(__doc__)))
