"""Extract machines from trained networks, and print a Markdown table of exact recoveries and times.

python benchmarks/extraction.py [--seeds N] [--networks FOLDER] [--public FOLDER] [--only NAME ...] [--quick]

A network is read from FOLDER/NAME-SEED.safetensors if that exists, and is otherwise trained with the
defaults. NAME is the task's name or its file's stem, with "_" for all but letters and digits. A network
counts as learned if it is right on 99% of 1,000 words of length 40.
"""

import argparse
import re
import time
from pathlib import Path

import numpy as np

import chaomata as cm


def tasks(public: Path) -> dict[str, tuple[str | Path, str | Path]]:
    """For each name, what the network is trained on and the machine that should come out."""
    mqtt = public / "dot" / "aalpy_mosquitto__two_client_will_retain.dot"
    machines = [*(f"tomita:{number}" for number in range(1, 8)), "alternating:5", mqtt]
    pairs = [(public / "mlregtest" / "SL.4.2.0_Dev.txt", public / "att" / "04.04.SL.2.1.0.att")]
    pairs += [(machine, machine) for machine in machines]
    return {re.sub(r"[^A-Za-z0-9]", "_", Path(task).stem): (task, truth) for task, truth in pairs}


def network_for(task: str | Path, seed: int, saved: Path | None) -> cm.Network:
    if saved is not None and saved.is_file():
        return cm.load_network(saved)
    return cm.train(task, seed=seed, progress=False).network


def recovers(network: cm.Network, truth: cm.Machine) -> tuple[bool, float]:
    began = time.perf_counter()
    try:
        exact = cm.extract(network, progress=False).equivalent(truth)
    except cm.NoSmallMachine:
        exact = False
    return exact, time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--networks", type=Path, help="a folder of trained networks")
    parser.add_argument("--public", type=Path, default=Path(__file__).parents[2] / "shared" / "machines")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if options.quick:
        options.seeds, options.only = 1, ["SL_4_2_0_Dev", "tomita_7"]
    print("| Trained on | States | Networks | Learned | Exact, of the learned | Exact, of all | Median (s) |")
    print("|---|---|---|---|---|---|---|")
    for name, (task, source) in tasks(options.public).items():
        if options.only and name not in options.only:
            continue
        truth, rows = cm.load_machine(source), []
        for seed in range(options.seeds):
            saved = options.networks and options.networks / f"{name}-{seed}.safetensors"
            network = network_for(task, seed, saved)
            rows.append((cm.evaluate(network, truth, 40).accuracy >= 0.99, *recovers(network, truth)))
        learned, exact, seconds = np.array(rows).T
        counts = truth.minimize().n_states, len(rows), learned.sum(), (learned * exact).sum(), exact.sum()
        print(
            f"| {name} | {' | '.join(f'{count:g}' for count in counts)} | {np.median(seconds):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
