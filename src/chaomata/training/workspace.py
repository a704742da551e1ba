"""Settings, translated into the arguments of the compiled loop."""

from dataclasses import replace
from functools import cache
from math import ceil, prod
from statistics import NormalDist
from typing import Any

import numpy as np

from chaomata.arrays import Floats
from chaomata.backends.cpu.layout import Shape, zeros
from chaomata.backends.cpu.optimizers import OPTIMIZERS, Optimizer
from chaomata.backends.cpu.plan import PROGRESS, Curriculum, Memory, Plan
from chaomata.resources import require_memory
from chaomata.seeds import stream_key
from chaomata.tasks.task import Task
from chaomata.training.settings import Settings

MOST_ROWS = 32
HISTORY_ITEMS = 2**25  # kept for the backward pass of one group, unless a single word has more
NEVER = 2**62


def make_shape(task: Task, settings: Settings) -> Shape:
    assert settings.hidden_size is not None
    shape = Shape(
        settings.cell,
        settings.hidden_size,
        len(task.symbols),
        len(task.outputs),
        rows=1,
        bias=settings.hidden_bias,
        noisy=settings.hidden_noise > 0,
        ragged=task.listed,
        loss=settings.loss,
        correct=settings.correct,
    )
    history = sum(prod(_float_shapes(shape, settings)[name]) for name in ("states", "saved", "outputs"))
    groups = ceil(settings.batch_size / min(MOST_ROWS, max(1, HISTORY_ITEMS // history)))
    return replace(shape, rows=ceil(settings.batch_size / groups))


def _curriculum(settings: Settings, longest: int) -> Curriculum:
    kind = settings.curriculum
    # A machine whose words all end has nothing longer than `longest` to train on.
    lengths = sorted({min(length, longest) for length in settings.lengths})[-1 if kind == "random" else 0 :]
    return Curriculum(
        np.array(lengths, np.int64),
        mixed=settings.mix_lengths or kind == "random",
        streak=kind == "streak",
        window=settings.pass_trials,
        accuracy=settings.pass_accuracy,
        gated=kind != "fixed",
        patience=settings.patience or (max(1, settings.trials // len(lengths)) if kind == "fixed" else NEVER),
    )


def _rates(settings: Settings) -> dict[str, float]:
    def rate(part: str) -> float:
        own = getattr(settings, f"{part}_learning_rate")
        return settings.learning_rate if own is None else own

    bias = rate("input") * settings.hidden_bias
    return {
        "feedback_weights": rate("feedback") * (settings.train_feedback != "none"),
        "readout_weights": rate("readout"),
        "readout_bias": rate("readout_bias"),
        "feedback_bias": bias,
        "input_bias": bias,
        "input_weights": rate("input"),
    }


def make_plan(shape: Shape, settings: Settings, longest: int) -> Plan:
    descent, rates = settings.optimizer == "sgd", _rates(settings)
    momentum = settings.momentum if descent else settings.beta1
    plain = descent and not (momentum or settings.weight_decay or settings.clip or settings.sensitivity_rate)
    return Plan(
        trials=settings.trials,
        batch_size=settings.batch_size,
        record_every=settings.record_every,
        trial_key=stream_key(settings.seed, "trials"),
        length_key=stream_key(settings.seed, "lengths"),
        noise_key=stream_key(settings.seed, "noise"),
        curriculum=_curriculum(settings, longest),
        hidden_size=shape.hidden_size,
        width=shape.width,
        every_step=settings.supervision == "every",
        target=settings.target,
        truncation=settings.truncation or NEVER,
        hidden_noise=settings.hidden_noise,
        start_noise=settings.start_noise,
        optimizer=Optimizer(
            OPTIMIZERS[settings.optimizer],
            momentum,
            settings.beta2,
            settings.epsilon,
            settings.weight_decay,
            settings.clip,
        ),
        blocks=np.array([(block.start, block.stop) for block in shape.blocks.values()], np.int64),
        rates=np.array([rates[name] for name in shape.blocks], np.float64),
        rate_decay=settings.learning_rate_decay,
        direct=plain and shape.rows == settings.batch_size and settings.train_feedback != "diagonal",
        diagonal_only=settings.train_feedback == "diagonal",
        signed_input=settings.input_code == "signed",
        sensitivity_rate=settings.sensitivity_rate,
        sensitivity_memory=settings.sensitivity_memory,
    )


@cache
def _quantiles() -> Floats:
    count = 4096
    return np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)], np.float32)


def _float_shapes(shape: Shape, settings: Settings) -> dict[str, tuple[int, ...]]:
    length, rows = settings.lengths[-1], shape.rows
    return {
        "weights": (shape.size,),
        "mean": (shape.size * bool(settings.optimizer != "sgd" or settings.momentum),),
        "square": (shape.size * (settings.optimizer != "sgd"),),
        "sensitivity": (shape.hidden_size,),
        "mirror": (shape.mirror_size,),
        "gradient": (shape.size,),
        "adjustment": (shape.size * (settings.sensitivity_rate > 0),),
        "states": (length + 1, rows, shape.state_stride),
        "saved": (length, rows, shape.saved_stride),
        "outputs": (length if settings.supervision == "every" else 1, rows, shape.output_stride),
        "tallies": (rows, 2, shape.lanes),
        "errors": (rows * shape.state_stride,),
        "unit_sums": (3, shape.hidden_size),
    }


def check_memory(shape: Shape, settings: Settings) -> int:
    """The bytes that the run needs, if they are free."""
    # Drawing the initial weights holds a few float64 copies of them.
    items = sum(map(prod, _float_shapes(shape, settings).values())) + 8 * shape.size
    require_memory(4 * items, f"hidden_size={shape.hidden_size} with lengths up to {settings.lengths[-1]:,}")
    return 4 * items


def make_memory(shape: Shape, settings: Settings, plan: Plan) -> Memory:
    """The arrays of a run that has not begun, with zero weights."""
    reached = np.full(len(plan.curriculum.lengths), -1, np.int64)
    reached[0] = 0
    floats: dict[str, Any] = {name: zeros(*sizes) for name, sizes in _float_shapes(shape, settings).items()}
    return Memory(
        **floats,
        progress=np.zeros(1, PROGRESS),
        reached=reached,
        history=np.zeros((ceil(settings.trials / settings.record_every), 4)),
        symbols=np.zeros((settings.lengths[-1], shape.rows), np.int32),
        labels=np.zeros((settings.lengths[-1], shape.rows), np.int32),
        quantiles=_quantiles() if settings.hidden_noise or settings.start_noise else zeros(0),
    )
