"""From a task and settings to the network that training starts with."""

from dataclasses import replace
from typing import Any

import numpy as np

from chaomata.cells import CELLS
from chaomata.errors import SettingError
from chaomata.models.initializers import INITIALIZERS, Options
from chaomata.models.network import Network
from chaomata.resources import single_threaded_blas
from chaomata.seeds import generator
from chaomata.tasks.task import Task
from chaomata.training.recipes import automatic_width
from chaomata.training.settings import Settings

ASSUMED_STATES = 16  # of the unknown machine behind a data set


def fit_settings(settings: Settings, task: Task, network: Network | None) -> Settings:
    """The settings with what the task or a given network decides filled in."""
    changes = dict(task.settings)
    if network is not None:
        biased = settings.hidden_bias or network.input_bias.any() or network.feedback_bias.any()
        changes |= {"cell": network.cell, "hidden_size": network.hidden_size, "hidden_bias": bool(biased)}
    elif settings.feedback_matrix is not None:
        shape = len(settings.feedback_matrix), len(settings.feedback_matrix[0])
        size = changes["hidden_size"] = settings.hidden_size or shape[1]
        if shape != (wanted := (CELLS[settings.cell].GATES * size, size)):
            raise SettingError(
                f"feedback_matrix has the shape {shape}; {size} {settings.cell} units need {wanted}."
            )
    elif settings.hidden_size is None:
        states = ASSUMED_STATES if task.machine is None else task.machine.n_states
        changes["hidden_size"] = automatic_width(states * len(task.symbols))
    return replace(settings, **changes) if changes else settings


def check_supervision(task: Task, given: dict[str, Any]) -> None:
    """A recipe's supervision gives way to the task's, but one that the user has `given` does not."""
    if task.listed and given.get("supervision") == "every":
        raise SettingError(f"supervision is 'every', but {task.name} has labels for whole words only.")


def unscaled_feedback(settings: Settings) -> Any:
    """The float64 matrix that `feedback_scale` multiplies, for fitted settings."""
    if settings.feedback_matrix is not None:
        return np.asarray(settings.feedback_matrix)
    size, gates = settings.hidden_size, CELLS[settings.cell].GATES
    assert size is not None
    initializer, random = INITIALIZERS[settings.feedback_init], generator(settings.seed, "feedback")
    options = Options(
        settings.feedback_distribution,
        settings.feedback_norm,
        settings.feedback_density,
        settings.feedback_self_share,
    )
    with single_threaded_blas():
        return np.vstack([initializer(size, random, options) for _ in range(gates)])


def new_network(task: Task, settings: Settings) -> Network:
    """A fresh network for fitted settings. Each matrix has its own random stream."""
    size, gates = settings.hidden_size, CELLS[settings.cell].GATES
    assert size is not None

    def uniform(purpose: str, bound: float, *shape: int) -> Any:
        return generator(settings.seed, purpose).uniform(-bound, bound, shape)

    inputs = uniform("input", settings.input_range, gates * size, len(task.symbols))
    if settings.input_code == "signed":
        # Stored as the one-hot weights that give the same drive.
        inputs = 2 * inputs - inputs.sum(axis=1, keepdims=True)
    no_bias = np.zeros(gates * size, np.float32)
    return Network(
        settings.cell,
        task.symbols,
        task.outputs,
        inputs,
        settings.feedback_scale * unscaled_feedback(settings),
        no_bias,
        no_bias,
        uniform("readout", settings.readout_range, len(task.outputs), size),
        uniform("readout bias", settings.readout_bias_range, len(task.outputs)),
    )


def in_task_order(network: Network, task: Task) -> Network:
    """A given network with its symbols and outputs in the task's order, to be trained further."""
    symbols, outputs = network.indices_for(task.symbols, task.outputs)
    if (len(symbols), len(outputs)) != (len(network.symbols), len(network.outputs)):
        raise SettingError(
            f"The network has symbols or outputs that {task.name} lacks, and training would lose them."
        )
    return replace(
        network,
        symbols=task.symbols,
        outputs=task.outputs,
        input_weights=network.input_weights[:, symbols],
        readout_weights=network.readout_weights[outputs],
        readout_bias=network.readout_bias[outputs],
    )
