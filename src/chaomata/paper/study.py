"""The paper's experiment as a study."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chaomata.errors import SettingError
from chaomata.files import PathLike
from chaomata.machines.load import load_machine
from chaomata.machines.machine import Machine
from chaomata.training.recipes import resolve

if TYPE_CHECKING:
    from chaomata.studies.study import Study

NAME = RECIPE = "paper"
MACHINE, CONTRAST = "cerny:3", "ring:3"
RANDOM_SCALES = (0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.6, 1.8, 2.0, 2.5, 3.0, 4.0)
SELF_SCALES = (0.5, 0.8, 1.0, 1.2, 1.5)
CONTRAST_SCALES = (0.6, 1.2, 1.8, 2.5)
EXAMPLE_SCALE, EXAMPLE_SELF_FEEDBACK = 1.2, 1.0
EXAMPLE: dict[str, Any] = {"feedback_init": "random", "feedback_scale": EXAMPLE_SCALE}
BEST_SCALES = (1.0, 1.8)
SEEDS = 5
VARIED = ("feedback_init", "feedback_scale", "feedback_matrix", "target_lyapunov", "seed")
"""The settings that the study decides itself."""


def paper_study(
    seeds: Any = SEEDS, *, machine: Machine | PathLike = MACHINE, start: str | None = None, **settings: Any
) -> Study:
    """Random feedback at 13 scales and self-feedback at 5 on `machine`, and `ring:3` at 4 as the contrast.

    `settings` override the recipe "paper" in every run. Give the result to `cm.sweep`.
    """
    from chaomata.studies.study import make_study  # Slow to import, and `--help` reads this module.

    if taken := [name for name in VARIED if name in settings]:
        raise SettingError(
            f"The paper's study varies {taken[0]} itself. To choose it, write a study for sweep."
        )
    if "recipe" in settings:
        raise SettingError(f"The paper's study has the recipe {RECIPE!r}. Change its settings one by one.")
    resolve(RECIPE, **settings)  # Refuses lists, and keys that would make it another study.
    loaded = load_machine(machine, start)
    source = machine if start is None and isinstance(machine, str) else loaded
    grids = [
        {"machine": [source], "feedback_init": ["random"], "feedback_scale": RANDOM_SCALES},
        {"machine": [source], "feedback_init": ["self"], "feedback_scale": SELF_SCALES},
        {"machine": [CONTRAST], "feedback_init": ["random"], "feedback_scale": CONTRAST_SCALES},
    ]
    if loaded.fingerprint == load_machine(CONTRAST).fingerprint:
        grids.pop()
    study = make_study(name=NAME, recipe=RECIPE, seeds=seeds, measure="gradient_flow", vary=grids, **settings)
    return replace(study, kept=(loaded,))
