"""h′ = (1 − z) n + z h, with n = tanh(drive_n + r · feedback_n) and sigmoid gates r and z."""

from chaomata.compiler.functions import Values, sigmoid, tanh

GATES, PARTS, SAVED = 3, 1, 4


def forward(drive: Values, feedback: Values, state: Values) -> tuple[Values, Values]:
    reset = sigmoid(drive[0] + feedback[0])
    keep = sigmoid(drive[1] + feedback[1])
    new = tanh(drive[2] + reset * feedback[2])
    return [new + keep * (state[0] - new)], [reset, keep, new, feedback[2]]


def backward(saved: Values, state: Values, error: Values) -> tuple[Values, Values, Values]:
    reset, keep, new, new_feedback = saved
    new_error = error[0] * (1 - keep) * (1 - new * new)
    reset_error = new_error * new_feedback * reset * (1 - reset)
    keep_error = error[0] * (state[0] - new) * keep * (1 - keep)
    return (
        [reset_error, keep_error, new_error],
        [reset_error, keep_error, new_error * reset],
        [error[0] * keep],
    )
