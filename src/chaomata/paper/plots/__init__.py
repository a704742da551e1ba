"""Each plot of the reports as a function `plot(results, ax=None, ...)`, which returns the axes.

Without `ax`, a new pyplot figure is opened. Select runs with xarray first: `results.sel(machine="cerny:3")`.
"""

# ruff: noqa: F401
from chaomata.paper.plots.examples import (
    accuracy_over_trial,
    curriculum_curve,
    error_flow_by_scale,
    hidden_states,
    machine_diagram,
    outputs_over_trial,
)
from chaomata.paper.plots.scales import exponent_against_scale, score_against_scale, trials_against_scale
from chaomata.paper.plots.schematic import network_schematic
from chaomata.report.plots.curves import (
    accuracy_by_length,
    error_flow,
    learning_curves,
    lyapunov_along_training,
)
from chaomata.report.plots.grids import heat_map, small_multiples
from chaomata.report.plots.outcomes import (
    extracted_states,
    lyapunov_exponent,
    proved_against_lyapunov,
    score,
    success_against_lyapunov,
    success_rate,
    trials_to_last_length,
    trials_to_solve,
    verdict_rate,
)
from chaomata.report.style import STYLE

__all__ = ["STYLE", *(name for name, plot in list(globals().items()) if callable(plot))]
