"""Budgets in steps of a network, which make a search reproducible where a time limit would not."""

from chaomata.kernels.inference import ROWS
from chaomata.networks.network import Network

# The Python around a run is charged as so many steps, for the call and for each word.
CALL_WORK = 3_000
WORD_WORK = 24
HELD_OUTPUTS = 2**21  # in memory at once
FULL_BUDGET_WEIGHTS = 20_000  # about 128 tanh units


def run_work(steps: int, words: int) -> int:
    return CALL_WORK + (steps + WORD_WORK) * (-(-words // ROWS) * ROWS)


def affordable(network: Network, steps: int, full_weights: int = FULL_BUDGET_WEIGHTS) -> float:
    """`steps`, or fewer past `full_weights`, so that the time stops growing with the network's size."""
    weights = network.feedback_weights.size + network.readout_weights.size
    return steps * min(1, full_weights / weights)
