"""Budgets in steps of a network, which make a search reproducible where a time limit would not."""

from chaomata.networks.network import Network

FULL_BUDGET_WEIGHTS = 20_000


def affordable(network: Network, steps: int) -> float:
    """`steps`, or fewer for a network past about 128 tanh units, so that the time stops growing with its size."""
    weights = network.feedback_weights.size + network.readout_weights.size
    return steps * min(1, FULL_BUDGET_WEIGHTS / weights)
