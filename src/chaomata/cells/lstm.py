"""c′ = f c + i g and h′ = o tanh(c′), with sigmoid gates i, f and o and a tanh candidate g."""

from chaomata.compiler.functions import Values, sigmoid, tanh

GATES, PARTS, SAVED = 4, 2, 5


def forward(drive: Values, feedback: Values, state: Values) -> tuple[Values, Values]:
    write, keep, show = (sigmoid(drive[gate] + feedback[gate]) for gate in (0, 1, 3))
    new = tanh(drive[2] + feedback[2])
    memory = keep * state[1] + write * new
    squashed = tanh(memory)
    return [show * squashed, memory], [write, keep, new, show, squashed]


def backward(saved: Values, state: Values, error: Values) -> tuple[Values, Values, Values]:
    write, keep, new, show, squashed = saved
    memory_error = error[1] + error[0] * show * (1 - squashed * squashed)
    gates = [
        memory_error * new * write * (1 - write),
        memory_error * state[1] * keep * (1 - keep),
        memory_error * write * (1 - new * new),
        error[0] * squashed * show * (1 - show),
    ]
    return gates, gates, [None, memory_error * keep]
