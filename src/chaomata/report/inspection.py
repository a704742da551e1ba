"""One page on one network's dynamics."""

from functools import partial
from math import ceil
from pathlib import Path

from matplotlib.figure import Figure

from chaomata import files
from chaomata.dynamics.orbits import Orbit
from chaomata.dynamics.pca import StatePCA
from chaomata.dynamics.survey import Survey, input_name, survey
from chaomata.files import PathLike
from chaomata.models.load import ModelLike, load_model
from chaomata.models.network import Network
from chaomata.report import dynamics_plots as plots
from chaomata.report.page import Picture, check_replaceable, draw_picture, render, single, write_generated
from chaomata.report.style import literal
from chaomata.tasks.load import TaskLike, load_task

ORBIT_COLUMNS = 3


def write_inspection(
    network: ModelLike,
    task: TaskLike | None = None,
    *,
    out: PathLike = "inspection.html",
    overwrite: bool = False,
    exponents: int | None = None,
    steps: int = 1000,
    longest: int | None = None,
    count: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Survey:
    """Measure a network's dynamics, write them to `out` as a self-contained HTML page, and return them.

    `exponents` is how many to measure over `steps` steps; by default 16, or more if the Kaplan–Yorke
    dimension needs them. Accuracy is measured up to the length `longest` (by default as in
    `accuracy_by_length`), on `count` words a length (by default 1,000, and fewer where they are long).
    `overwrite` replaces an earlier page, but never a file that Chaomata did not write.
    """
    network, task = load_model(network), None if task is None else load_task(task)
    if not overwrite:
        files.refuse_existing(out)
    check_replaceable(Path(out))
    found = survey(
        network,
        task,
        exponents=exponents,
        steps=steps,
        longest=longest,
        count=count,
        seed=seed,
        progress=progress,
    )
    kind = "network" if isinstance(network, Network) else "model"
    page = render(
        "inspection.html",
        title=f"Dynamics of a {'hardened ' * network.hardened}{kind}"
        + ("" if task is None else f" on {task.name}"),
        found=found,
        pictures={picture.name: picture for picture in _pictures(found, steps)},
        orbits=[_orbit_row(orbit) for orbits in found.orbits.values() for orbit in orbits],
    )
    (write_generated if overwrite else files.write)(Path(out), page)
    return found


def _orbit_row(orbit: Orbit) -> list[object]:
    measures = f"{orbit.multiplier:.3g}", f"{orbit.share:.0%}"
    return [input_name(orbit.symbol), orbit.period, orbit.stability, *measures, ", ".join(orbit.answers)]


def _draw_orbits(orbits: dict[str | None, list[Orbit]], pca: StatePCA, figure: Figure) -> None:
    columns = min(len(orbits), ORBIT_COLUMNS)
    rows, first = ceil(len(orbits) / columns), None
    figure.set_size_inches(2.5 * columns, 2.4 * rows)
    for place, (symbol, found) in enumerate(orbits.items(), start=1):
        ax = figure.add_subplot(rows, columns, place, sharex=first, sharey=first)
        plots.orbits(found, pca, ax).set_title(literal(input_name(symbol), 26))
        first = first or ax


def _pictures(found: Survey, steps: int) -> list[Picture]:
    pictures = []
    if found.spectra:
        caption = (
            f"The leading exponents over {steps:,} steps, with bands of two standard errors. Above 0, nearby "
            "states separate (chaos); below 0, small differences fade."
        )
        pictures.append(single("spectrum", "Lyapunov spectrum", caption, plots.spectra, found.spectra, 3))
    if found.log_gradient.size:
        last = "last state" if isinstance(found.network, Network) else "state before the last symbol"
        caption = (
            "How much the last answer's margin depends on an earlier state, as a share of its dependence on "
            f"the {last}, averaged over words."
        )
        title = "Gradient against steps back"
        pictures.append(single("gradient", title, caption, plots.gradient, found.log_gradient, 3))
    if found.accuracy is not None:
        caption = "The band is a 95% interval. For a verdict on all words, use chaomata verify."
        pictures.append(
            single("accuracy", "Accuracy against length", caption, plots.accuracy, found.accuracy, 3)
        )
    if (pca := found.pca) is not None:
        caption = (
            f"Each dot is a state of the network, coloured by {pca.grouped_by}. Groups that overlap here may "
            "lie apart in other dimensions, which the separation above counts too. Groups are named at their "
            f"means if there are at most {plots.MOST_NAMES}."
        )
        if len(pca.transitions):
            caption += f" Transitions join them if there are at most {plots.MOST_ARROWS}; loops are left out."
        pictures.append(single("states", "Principal components", caption, plots.states, pca, 4.6))
        if found.orbits:
            caption = (
                "Each panel repeats one input for ever, on the same principal axes. Dots are stable or "
                "marginal, crosses are unstable, and lines join a cycle. There may be more than were found."
            )
            draw = partial(_draw_orbits, found.orbits, pca)
            pictures.append(draw_picture("orbits", "Fixed points and cycles", caption, draw))
    return pictures
