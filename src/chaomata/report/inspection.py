"""One page on one network's dynamics."""

from functools import partial
from math import ceil

from matplotlib.figure import Figure

from chaomata.dynamics.orbits import Orbit
from chaomata.dynamics.pca import StatePCA
from chaomata.dynamics.survey import Survey, input_name
from chaomata.models.network import Network
from chaomata.report import dynamics_plots as plots
from chaomata.report.page import Picture, draw_picture, render, single
from chaomata.report.style import literal

ORBIT_COLUMNS = 3


def inspection_page(found: Survey, steps: int) -> str:
    """`steps` is the number over which the exponents were measured."""
    kind = "hardened " * found.network.hardened + (
        "network" if isinstance(found.network, Network) else "model"
    )
    return render(
        "inspection.html",
        title=f"Dynamics of a {kind}" + ("" if found.task is None else f" on {found.task.name}"),
        found=found,
        pictures={picture.name: picture for picture in _pictures(found, steps)},
        orbits=[_orbit_row(orbit) for orbits in found.orbits.values() for orbit in orbits],
    )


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
