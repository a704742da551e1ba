"""Default-trained networks, which several benchmarks share through a folder."""

import json
import re
from pathlib import Path

import chaomata as cm

FIRST_SEED = 100  # The default recipe was tuned on seeds 0 to 3.
PUBLIC = Path(__file__).parents[2] / "shared" / "machines"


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
    return cm.train(task, seed=seed).network
