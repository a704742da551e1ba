"""Draw on which machines the edge of chaos helps, and print the numbers as a Markdown table.

python examples/census_figure.py runs/census [--out census.png]

A run's cost is the number of trials until it is solved, or all its trials if it never is. So a mean cost is a
lower bound wherever some run is unsolved.
"""

import argparse
import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

import chaomata as cm
from chaomata.report.runs import FINISHED
from chaomata.report.style import BLUE, GREEN, GREY, INK, PALE, RED, STYLE, short_ticks
from chaomata.studies.census import PREFIX, census_machines

EDGE = 1.2  # the paper's scale, at which the untrained network's exponent is near 0
NUDGE = 0.008  # sideways, so that equal points of different scales all show


def tabulate(results: xr.Dataset, budget: int) -> pd.DataFrame:
    """`solved`, `runs` and `cost`: a row for each machine, slowest to forget first; a column a feedback."""
    runs = results[["status", "trials_to_solve"]].to_dataframe().reset_index()
    runs = runs[runs.status.isin(FINISHED)]
    rates = {name: census_machines(name)[0].profile().forgetting_rate for name in runs.machine.unique()}
    runs = runs.assign(
        rate=runs.machine.map(rates).round(9),
        solved=runs.status == "solved",
        cost=runs.trials_to_solve.fillna(budget),
    )
    cells = runs.groupby(["rate", "machine", "feedback_init", "feedback_scale"])
    table = cells.agg(solved=("solved", "sum"), runs=("solved", "size"), cost=("cost", "mean"))
    return table.unstack(["feedback_init", "feedback_scale"]).sort_index(axis=1)


def label(name: str) -> str:
    """A machine's short name, with a star if it is periodic: then a word's length alone rules out states."""
    table = census_machines(name)[0].transitions
    edges = np.zeros((len(table), len(table)), bool)
    edges[np.arange(len(table))[:, None], table] = True
    # By Wielandt's bound, this power of an aperiodic, strongly connected graph has no zero.
    periodic = not np.linalg.matrix_power(edges, (len(table) - 1) ** 2 + 1).all()
    return "*" * periodic + name.removeprefix(PREFIX)


def regimes(table: pd.DataFrame) -> tuple[float, float, float]:
    """The random feedback's smallest scale, the one nearest the edge of chaos, and its largest."""
    scales = table["cost"]["random"].columns
    return scales.min(), scales[np.abs(scales - EDGE).argmin()], scales.max()


def draw_cells(axes: Axes, table: pd.DataFrame, budget: int) -> None:
    cost, solved, runs = table["cost"], table["solved"].to_numpy(), table["runs"].to_numpy()
    colours = plt.get_cmap("YlGnBu_r").with_extremes(bad=PALE)
    norm = LogNorm(min(cost.min(axis=None), budget / 2), budget)
    image = axes.imshow(np.where(solved > 0, cost, np.nan), cmap=colours, norm=norm, aspect="auto")
    for (row, column), count in np.ndenumerate(solved):
        if runs[row, column] > 0:
            colour = GREY if not count else "white" if norm(cost.iat[row, column]) < 0.5 else INK
            text = f"{count:.0f}/{runs[row, column]:.0f}"
            axes.text(column, row, text, ha="center", va="center", fontsize=7.5, color=colour)
    axes.set_xticks(range(cost.shape[1]), [f"{scale:g}\n{kind}" for kind, scale in cost.columns])
    labels = [f"{label(name)}  {rate:.2f}" for rate, name in table.index]
    axes.set_yticks(range(len(table)), labels, family="monospace", fontsize=8)
    axes.set(
        xlabel="Feedback scale", ylabel="Machine (* periodic) and its forgetting rate", title="Runs solved"
    )
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    bar = axes.figure.colorbar(
        image, ax=axes, shrink=0.7, aspect=35, pad=0.02, location="bottom", label="Mean trials to solve"
    )
    bar.set_ticks([tick for tick in np.outer(10 ** np.arange(9), [1, 3]).flat if norm.vmin <= tick <= budget])
    short_ticks(bar.ax.xaxis)


def draw_costs(axes: Axes, table: pd.DataFrame, budget: int) -> None:
    looks = ("ordered", BLUE, "s"), ("edge of chaos", RED, "o"), ("chaotic", GREEN, "^")
    for scale, shift, (name, colour, marker) in zip(regimes(table), (-NUDGE, 0, NUDGE), looks, strict=True):
        cost = table["cost"]["random"][scale].droplevel("machine")
        axes.plot(
            cost.index + shift, cost, marker, color=colour, alpha=0.45, markeredgewidth=0, markersize=5.5
        )
        middle = cost.groupby("rate").median()
        axes.plot(
            middle.index + shift,
            middle,
            color=colour,
            marker=marker,
            markersize=3,
            label=f"{scale:g}, {name}",
        )
    axes.axhline(budget, color=GREY, linewidth=0.8, linestyle=":", zorder=0)
    axes.annotate(
        "never solved", (1, budget), xytext=(0, 4), textcoords="offset points", ha="right", color=GREY
    )
    axes.set(xlabel="Forgetting rate, per symbol", ylabel="Mean trials to solve", yscale="log")
    axes.set(title="A point for each machine; lines join the medians", xlim=(-0.04, 1.04))
    axes.set_ylim(top=1.4 * budget)
    low, high = axes.get_ylim()
    axes.set_yticks([tick for tick in np.outer(10 ** np.arange(9), [1, 3]).flat if low <= tick <= high])
    short_ticks(axes.yaxis)
    axes.legend(title="Random feedback scale", loc="lower center")


def markdown(table: pd.DataFrame) -> str:
    """Runs solved and mean cost in each cell, and the cost in order and in chaos over that at the edge."""
    ordered, edge, chaotic = regimes(table)
    columns = table["cost"].columns
    header = ["Machine", "Forgetting rate", *(f"{kind} {scale:g}" for kind, scale in columns)]
    rows = [[*header, f"{ordered:g} ÷ {edge:g}", f"{chaotic:g} ÷ {edge:g}"], ["---"] * (len(header) + 2)]
    for (rate, name), row in table.iterrows():
        solved, runs, cost = row["solved"], row["runs"], row["cost"]
        cells = [
            f"{solved[key]:.0f}/{runs[key]:.0f}" + f", {cost[key] / 1000:.3g}k" * bool(solved[key])
            if runs[key] > 0
            else ""
            for key in columns
        ]
        gains = []
        for key in ("random", ordered), ("random", chaotic):
            slow, slow_at_edge = (solved[place] < runs[place] for place in (key, ("random", edge)))
            ratio = cost[key] / cost["random", edge]
            unknown = np.isnan(ratio) or (slow and slow_at_edge)
            gains.append("" if unknown else f"{'≥' if slow else '≤' if slow_at_edge else ''}{ratio:.1f}")
        rows.append([f"`{label(name)}`", f"{rate:.2f}", *cells, *gains])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the results of examples/census.toml")
    parser.add_argument("--out", type=Path, help="the picture; by default census.png in that folder")
    arguments = parser.parse_args()
    results = cm.load_results(arguments.folder)
    budget = json.loads(results.attrs["study"])["settings"]["trials"]
    table = tabulate(results, budget)
    with plt.rc_context(STYLE):
        figure, (left, right) = plt.subplots(1, 2, figsize=(11, 7), layout="constrained")
        draw_cells(left, table, budget)
        draw_costs(right, table, budget)
        figure.savefig(arguments.out or arguments.folder / "census.png", dpi=150)
    print(markdown(table))
    if missing := int(results["status"].isin(["failed", "pending"]).sum()):
        print(f"{missing:,} failed or pending runs are left out.", file=sys.stderr)


if __name__ == "__main__":
    main()
