"""h′ = tanh(W_ih x + b_ih + W_hh h + b_hh)"""

from chaomata.compiler.functions import Values, tanh

GATES, PARTS, SAVED = 1, 1, 1


def forward(drive: Values, feedback: Values, state: Values) -> tuple[Values, Values]:
    hidden = tanh(drive[0] + feedback[0])
    return [hidden], [hidden]


def backward(saved: Values, state: Values, error: Values) -> tuple[Values, Values, Values]:
    (hidden,) = saved
    gates = [error[0] * (1 - hidden * hidden)]
    return gates, gates, [None]
