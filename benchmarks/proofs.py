"""Verify and harden a population of default-trained networks, and print Markdown tables.

python benchmarks/proofs.py [--seeds 10] [--machines NAME_OR_FILE ...] [--networks FOLDER] [--quick]

A network is loaded from FOLDER/NAME-SEED.safetensors if that exists, and trained otherwise. NAME is the
catalog name or the file's stem, with "_" for all but letters and digits. The full run takes about an hour.
"""

import argparse
import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import chaomata as cm
from chaomata.machines.catalog import CATALOG
from chaomata.verification.harden import HardeningFailed, hardening

VERDICTS = "proved", "refuted", "unknown"


class Trial(NamedTuple):
    verdict: str
    verify_seconds: float
    hardened: bool
    """Whether `verify` proved what `harden` returned."""
    harden_seconds: float
    """For `harden` and that `verify`."""
    added_units: int = 0
    weight_change: float = 0.0


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def network_for(machine: cm.Machine, seed: int, folder: Path | None) -> cm.Network:
    name = f"{re.sub('[^A-Za-z0-9]', '_', machine.name)}-{seed}.safetensors"
    if folder is not None and (folder / name).exists():
        return cm.load_network(folder / name)
    return cm.train(machine, seed=seed).network


def trial(network: cm.Network, machine: cm.Machine) -> Trial:
    before, verify_seconds = timed(lambda: cm.verify(network, machine))
    start = time.perf_counter()
    try:
        found = hardening(network, machine)
    except HardeningFailed:
        return Trial(before.verdict, verify_seconds, False, time.perf_counter() - start)
    proved = cm.verify(found.network, machine).verdict == "proved"
    seconds = time.perf_counter() - start
    return Trial(before.verdict, verify_seconds, proved, seconds, found.added_units, found.weight_change)


def row(name: str, trials: list[Trial]) -> str:
    counts = Counter(one.verdict for one in trials)
    columns = Trial(*zip(*trials, strict=True))._asdict()
    cells = [
        name,
        len(trials),
        *(f"{counts[verdict] / len(trials):.0%}" for verdict in VERDICTS),
        f"{statistics.median(columns['verify_seconds']):.1f} / {max(columns['verify_seconds']):.1f}",
        sum(columns["hardened"]),
        f"{statistics.median(columns['harden_seconds']):.1f} / {max(columns['harden_seconds']):.1f}",
        max(columns["added_units"]),
        f"{statistics.median(columns['weight_change']):.2f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--machines", nargs="+", default=[family.example for family in CATALOG.values()])
    parser.add_argument("--networks", type=Path)
    parser.add_argument("--quick", action="store_true", help="one seed of two easy machines")
    options = parser.parse_args()
    if options.quick:
        options.seeds, options.machines = 1, ["clock:4", "parity_check"]

    print(
        "| Machine | Networks | Proved as trained | Refuted | Unknown | `verify`, median / most (s) "
        "| Proved after `harden` | `harden` and `verify`, median / most (s) | Most units added "
        "| Median change ÷ norm |\n|---" + "|--:" * 9 + "|"
    )
    everything = []
    for source in options.machines:
        try:
            machine = cm.load_machine(source)
        except cm.ChaomataError as error:
            print(f"Skipped: {error}", file=sys.stderr)
            continue
        trials = [
            trial(network_for(machine, seed, options.networks), machine) for seed in range(options.seeds)
        ]
        print(row(machine.name, trials), flush=True)
        everything += trials
    if everything:
        print(row("All", everything))


if __name__ == "__main__":
    main()
