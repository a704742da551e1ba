"""What a reproduction had to assume, worded from the settings that it ran with."""

from chaomata.paper.design import PaperDesign
from chaomata.report.runs import value_text
from chaomata.report.summary import Assumption

# What the paper leaves open, and the settings that decide it here.
OPEN_POINTS = {
    "The machine, since Fig. 1 is not available": ("machine",),
    "The code of the actions, and how they are drawn": ("input_code", "sampling"),
    "The hidden state at the start: 0, plus this noise": ("start_noise",),
    "The loss and the teacher signal's size": ("loss", "target"),
    "The update rule": ("optimizer", "batch_size"),
    "When an answer is correct": ("correct",),
    "The entries of the random matrix": ("feedback_distribution",),
    "Which weights learn, from self-feedback (scale × identity) too": ("train_feedback",),
    "The test": ("test_trials", "test_length"),
    "Where the Lyapunov exponent's orbit starts": ("lyapunov_start_range", "lyapunov_discard"),
}


def assumptions(design: PaperDesign) -> list[Assumption]:
    """One for each open point, and one more if any other setting was changed."""
    values = design.settings | {"machine": design.machine}
    values["test_length"] = values["test_length"] or values["lengths"][-1]
    changes, listed = design.changes, {name for names in OPEN_POINTS.values() for name in names}
    points = OPEN_POINTS | {
        "Other departures from the protocol": tuple(n for n in changes if n not in listed)
    }
    return [
        Assumption(
            point,
            ", ".join(f"{name}={value_text(values[name])}" for name in names),
            any(name in changes for name in names),
        )
        for point, names in points.items()
        if names
    ]


def caveat(design: PaperDesign) -> str:
    """How far the verdicts reach."""
    unknown = "The paper's machine is unknown, and the result depends on the machine."
    if "machine" in design.changes:
        return f"{unknown} Verdicts on {design.machine} neither confirm nor refute the paper."
    return (
        f"{unknown} {design.machine} and the default rule for a correct answer were chosen because they show "
        "the paper's pattern. A claim that holds here is consistent with such a machine; that is not "
        "independent confirmation of the paper."
    )
