"""What Figs. 3b and 8 need besides the results: a closer look at each seed's network at scale 1.2."""

from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import softmax

from chaomata.dynamics.pca import state_pca
from chaomata.errors import ChaomataError
from chaomata.machines.machine import Machine
from chaomata.models.evaluate import right_answers
from chaomata.models.network import Network
from chaomata.paper.design import paper_design
from chaomata.paper.study import EXAMPLE
from chaomata.studies.results import study_network
from chaomata.tasks.load import load_task

STAGES = ("before", "after")
WORDS, PCA_POINTS, LONGEST = 500, 3000, 500


def _details(networks: list[Network], machine: Machine, settings: dict[str, Any], seed: int) -> xr.Dataset:
    length, sampling = min(settings["lengths"][-1], LONGEST), settings["sampling"]
    words = load_task(machine).sample(WORDS, length, seed, sampling, "example")
    outputs = networks[-1].run(words.symbols, keep="outputs").outputs
    first = outputs[:, 0]
    views = [
        state_pca(network, machine, length=length, count=PCA_POINTS // length, seed=seed, sampling=sampling)
        for network in networks
    ]
    return xr.Dataset(
        {
            "step_accuracy": ("step", right_answers(outputs, words.labels, settings["correct"]).mean(1)),
            "example_output": (
                ("step", "output"),
                np.tanh(first) if settings["loss"] == "squared" else 2 * softmax(first, axis=1) - 1,
            ),
            "example_label": ("step", words.labels[:, 0]),
            "pca_points": (("stage", "point", "component"), [view.points for view in views]),
            "pca_state": ("point", views[0].states),
            "pca_explained": (("stage", "component"), [view.explained for view in views]),
            "pca_separation": ("stage", [view.separation for view in views]),
        },
        {
            "seed": seed,
            "step": np.arange(1, len(first) + 1),
            "output": list(machine.outputs),
            "stage": list(STAGES),
            "state": list(views[0].names),
        },
    )


def with_details(results: xr.Dataset) -> xr.Dataset:
    """A reproduction's results with these variables along `seed`, computed from its stored networks:

    `step_accuracy` [step]; `example_output` [step, output] in ±1 and `example_label` [step] for one word; and
    `pca_points`, `pca_state`, `pca_explained` and `pca_separation` before and after learning.
    They are NaN for a seed without a usable network, and absent if no seed has one.
    """
    design = paper_design(results)
    if "step_accuracy" in results or (machine := design.load_machine(results)) is None:
        return results
    found = []
    for seed in results["seed"].values.tolist():
        example = EXAMPLE | {"machine": design.machine, "seed": seed}
        # The run may be unfinished or diverged, or results.nc may have come without its runs.
        with suppress(ChaomataError):
            networks = [study_network(results, initial=first, **example) for first in (True, False)]
            found.append(_details(networks, machine, design.settings, seed))
    if not found:
        return results
    details = xr.concat(found, "seed", data_vars="all").reindex(seed=results["seed"])
    return results.assign(details).assign_coords(state=details["state"].values)
