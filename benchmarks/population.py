"""Machines and trained networks that several benchmarks share."""

import argparse
import json
import re
from pathlib import Path

import chaomata as cm
from chaomata.machines.catalog import CATALOG

FIRST_SEED = 200  # The default recipe was tuned on lower seeds.
SAMPLED = {"recipe": "bounded", "check_length": 1000}  # the default of release 0.1.0


def population_options(description, parts=()):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    if parts:
        parser.add_argument("parts", nargs="*", default=parts, help=f"any of {', '.join(parts)}")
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


def usual_machines(public):
    """The catalog's examples, symmetric:5 and the public ones."""
    names = dict.fromkeys([*(family.example for family in CATALOG.values()), "symmetric:5"])
    return [*map(cm.load_machine, names), *public_machines(public)]


def saved_path(folder, name, seed):
    return folder / f"{re.sub('[^A-Za-z0-9]', '_', name)}-{seed}.safetensors"


def sampled_network(task, seed, folder):
    """A network that passes a sample, but was not trained towards a proof: from the folder if it is there."""
    if folder is not None and (path := saved_path(folder, task.name, seed)).exists():
        return cm.load_network(path)
    network = cm.train(task, **SAMPLED, seed=seed).network
    if folder is not None:
        network.save(path)
    return network
