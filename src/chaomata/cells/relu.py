"""h′ = max(0, W_ih x + b_ih + W_hh h + b_hh)"""

from chaomata.compiler.functions import Values, where

GATES, PARTS, SAVED = 1, 1, 1


def forward(drive: Values, feedback: Values, state: Values) -> tuple[Values, Values]:
    total = drive[0] + feedback[0]
    hidden = where(total < 0, 0, total)
    return [hidden], [hidden]


def backward(saved: Values, state: Values, error: Values) -> tuple[Values, Values, Values]:
    gates = [where(saved[0] > 0, error[0], 0)]
    return gates, gates, [None]
