"""Default-trained networks, which several benchmarks share through a folder."""

import argparse
import json
import re
from pathlib import Path

import chaomata as cm

FIRST_SEED = 200  # The default recipe was tuned on lower seeds.


def population_options(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", nargs="+", default=[""], help="tasks whose names hold any of these")
    parser.add_argument(
        "--networks", type=Path, help="a folder in which trained networks are kept and sought"
    )
    parser.add_argument("--public", type=Path, default=Path(__file__).parents[2] / "shared" / "machines")
    options = parser.parse_args()
    options.seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    return options


def chosen(task, options):
    return any(text in task.name for text in options.only)


def public_machines(folder):
    """The deterministic machines that `expected.json` in the folder lists; none if it is absent."""
    listing = folder / "expected.json"
    entries = json.loads(listing.read_text()) if listing.exists() else []
    return [
        cm.load_machine(folder / entry["file"], start=entry.get("assumed_initial"))
        for entry in entries
        if "minimal_states" in entry
    ]


def saved_path(folder, name, seed):
    return folder / f"{re.sub('[^A-Za-z0-9]', '_', name)}-{seed}.safetensors"


def default_network(task, seed, folder):
    """From the folder if it is there, and otherwise trained."""
    if folder is not None and (path := saved_path(folder, task.name, seed)).exists():
        return cm.load_network(path)
    network = cm.train(task, seed=seed).network
    if folder is not None:
        network.save(path)
    return network
