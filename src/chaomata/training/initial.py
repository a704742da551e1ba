"""From a task and settings to the network that training starts with."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from chaomata.cells import CELLS, cell_of, make_structure
from chaomata.errors import SettingError
from chaomata.graph.structure import Structure
from chaomata.models.initializers import INITIALIZERS, Options, by_gates, drawn
from chaomata.models.network import Network, assemble
from chaomata.resources import single_threaded_blas
from chaomata.seeds import generator
from chaomata.tasks.policy import automatic_window
from chaomata.tasks.task import Task
from chaomata.training.recipes import automatic_width
from chaomata.training.settings import SETTINGS, Settings

ASSUMED_STATES = 16  # of the unknown machine behind a data set


def settings_of(structure: Structure) -> dict[str, Any]:
    """The settings that a given network decides."""
    options = {name: value for name, value in structure.options.items() if name in SETTINGS}
    return options | {"cell": cell_of(structure), "hidden_size": structure.units}


def fit_settings(settings: Settings, task: Task, network: Network | None) -> Settings:
    """The settings with what the task or a given network decides filled in."""
    changes = dict(task.settings)
    if network is not None:
        structure = network.structure
        biased = settings.hidden_bias or any(network.weights[name].any() for name in hidden_biases(structure))
        changes |= settings_of(structure) | {"hidden_bias": bool(biased)}
    elif settings.feedback_matrix is not None:
        changes["hidden_size"] = settings.hidden_size or len(settings.feedback_matrix[0])
    elif settings.hidden_size is None:
        states = ASSUMED_STATES if task.machine is None else task.machine.n_states
        transitions, endless = states * len(task.symbols), settings.window != 0
        if endless and task.machine is not None:
            transitions = int((task.machine.table.next_state >= 0).sum())
        changes["hidden_size"] = automatic_width(transitions, endless)
    if settings.window is None and task.machine is not None:
        changes["window"] = automatic_window(task.machine)
    changes = {name: value for name, value in changes.items() if value != getattr(settings, name)}
    return replace(settings, **changes) if changes else settings


def check_given(task: Task, given: dict[str, Any]) -> None:
    """A recipe's settings give way to the task's, but those that the user has `given` do not."""
    if task.listed and given.get("supervision") == "every":
        raise SettingError(f"supervision is 'every', but {task.name} has labels for whole words only.")
    for name in ("verification", "window", "saturation"):
        if name in task.settings and given.get(name) not in (None, task.settings[name]):
            raise SettingError(
                f"{name} is {given[name]!r}, which needs a machine, but {task.name} is a data set."
            )


def structure_for(task: Task, settings: Settings) -> Structure:
    """Of a new network, for fitted settings."""
    assert settings.hidden_size is not None
    structure = make_structure(
        settings.cell,
        len(task.symbols),
        settings.hidden_size,
        len(task.outputs),
        settings.layers,
        learn_start=settings.learn_start,
        readout_hidden=settings.readout_hidden,
    )
    if (given := settings.feedback_matrix) is not None:
        shapes = [structure.wiring.weights[name].shape for name in _scaled(structure)]
        if len(shapes) != 1:
            raise SettingError(
                f"feedback_matrix is one matrix, and this network has {len(shapes)} for it to set."
            )
        if (shape := (len(given), len(given[0]))) != shapes[0]:
            raise SettingError(
                f"feedback_matrix has the shape {shape}; "
                f"{structure.units} {structure.cell} units need {shapes[0]}."
            )
    return structure


def hidden_biases(structure: Structure) -> list[str]:
    """The parameters that `hidden_bias` turns on. A user's cell has those that it declares."""
    roles = structure.wiring.roles if structure.cell in CELLS else {}
    return [name for name, role in roles.items() if role == "bias" and name.startswith("rnn.")]


def _scaled(structure: Structure) -> list[str]:
    wiring = structure.wiring
    return [
        name for name, role in wiring.roles.items() if role == "feedback" and name not in wiring.initializers
    ]


def unscaled_feedback(structure: Structure, settings: Settings) -> dict[str, Any]:
    """The float64 matrices that `feedback_scale` multiplies: those that have no initialiser of their own."""
    if settings.feedback_matrix is not None:
        return dict.fromkeys(_scaled(structure), np.asarray(settings.feedback_matrix))
    initializer, random = INITIALIZERS[settings.feedback_init], generator(settings.seed, "feedback")
    options = Options(
        settings.feedback_distribution,
        settings.feedback_norm,
        settings.feedback_density,
        settings.feedback_self_share,
    )
    with single_threaded_blas():
        return {
            name: by_gates(initializer, structure.wiring.weights[name].shape, random, options)
            for name in _scaled(structure)
        }


def new_network(task: Task, structure: Structure, settings: Settings) -> Network:
    """A fresh network. Each role has its own random stream."""
    wiring = structure.wiring
    weights = {
        name: settings.feedback_scale * x for name, x in unscaled_feedback(structure, settings).items()
    }
    streams = cache(lambda role: generator(settings.seed, role.replace("_", " ")))
    for name, term in wiring.weights.items():
        role, shape = wiring.roles[name], term.shape
        if name in wiring.initializers:
            weights[name] = drawn(wiring.initializers[name], shape, generator(settings.seed, name))
        elif role in ("input", "readout", "readout_bias"):
            bound = getattr(settings, f"{role}_range")
            weights[name] = streams(role).uniform(-bound, bound, shape)
        elif role == "matrix":
            weights[name] = streams(role).uniform(-1, 1, shape) * np.sqrt(
                3 / wiring.fan_in.get(name, max(shape))
            )
        elif role != "feedback":
            weights[name] = streams(role).uniform(0.5, 1, shape) if role == "factor" else np.zeros(shape)
    for name, axis in (wiring.tables or {}).items() if settings.input_code == "signed" else ():
        # Stored as the one-hot weights that give the same drive.
        weights[name] = 2 * weights[name] - weights[name].sum(axis=axis, keepdims=True)
    return assemble(structure, task.symbols, task.outputs, weights)


def in_task_order(network: Network, task: Task) -> Network:
    """A given network with its symbols and outputs in the task's order, to be trained further."""
    symbols, outputs = network.indices_for(task.symbols, task.outputs)
    if (len(symbols), len(outputs)) != (len(network.symbols), len(network.outputs)):
        raise SettingError(
            f"The network has symbols or outputs that {task.name} lacks, and training would lose them."
        )
    weights, tables = network.weights, network.structure.wiring.tables
    if tables is None and task.symbols != network.symbols:
        raise SettingError(
            f"The network reads its symbols in the order {list(network.symbols)}, and its cell cannot be put "
            f"into that of {task.name}. Give the task that order."
        )
    moved = {name: weights[name].take(symbols, axis) for name, axis in (tables or {}).items()}
    moved |= {name: weights[name][outputs] for name in ("readout.weight", "readout.bias")}
    marks = {"hardened": network.hardened, "held_out": network.held_out}
    return assemble(network.structure, task.symbols, task.outputs, weights | moved, **marks)
