"""The kernel's arguments: the CPU's plans, sources and memories of many networks, laid end to end.

Each is a named tuple of flat arrays. A name that ends in `_at` is an offset, always of 64 bits.
"""

from collections import namedtuple
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata.backends.cpu.launch import Member
from chaomata.backends.cpu.plan import SIGNED
from chaomata.backends.cpu.sampling import Source


class State(NamedTuple):
    """The parts of `Memory` that the kernel changes."""

    weights: Any
    progress: Any
    reached: Any
    history: Any


class Scratch(NamedTuple):
    until: Any
    """[network]: the trial to stop at."""
    reasons: Any
    """[network]: why it stopped."""
    lengths: Any
    """The curricula, laid out as `State.reached` is."""
    symbols: Any
    states: Any


_BLOCKS = {
    "feedback": "rnn.weight_hh_l0",
    "input": "rnn.weight_ih_l0",
    "input_bias": "rnn.bias_ih_l0",
    "feedback_bias": "rnn.bias_hh_l0",
    "readout": "readout.weight",
    "readout_bias": "readout.bias",
}
# A column for each constant of a network.
_JOB = np.dtype(
    [
        (name, np.int32)
        for name in ("source", "hidden_size", "stride", "n_symbols", "n_outputs", "output_stride")
    ]
    + [
        (name, np.int32)
        for name in ("correct_by_sign", "diagonal_only", "mixed", "streak", "gated", "last_stage")
    ]
    + [(name, np.int64) for name in ("trials", "record_every", "truncation", "window", "patience")]
    + [(name, np.int64) for name in ("trial_key", "length_key")]
    + [(f"{name}_at", np.int64) for name in ("weights", "history", "stages", "steps")]
    + [
        (f"{name}_at", np.int64)
        for name in ("readout", "readout_bias", "input", "input_bias", "feedback_bias")
    ]
    + [(f"{name}_rate", np.float64) for name in ("feedback", "readout", "readout_bias", "bias", "input")]
    + [("shared_input_rate", np.float64), ("rate_decay", np.float64), ("accuracy", np.float64)]
    + [("target", np.float32)]
)
_COLUMNS: tuple[str, ...] = _JOB.names or ()
Jobs = namedtuple("Jobs", _COLUMNS)  # type: ignore[misc]

_TABLES = ("label", "next_state", "entering", "entering_state", "offsets", "entering_shares", "ending_shares")
_NUMBERS = ("mode", "n_symbols", "start", "period")
Sources = namedtuple(  # type: ignore[misc]
    "Sources", [*_NUMBERS, "horizon", "items", *_TABLES, *(f"{name}_at" for name in _TABLES)]
)


def starts(sizes: Sequence[int]) -> NDArray[np.int64]:
    """Where each part begins, and where the last ends."""
    return np.cumsum([0, *sizes], dtype=np.int64)


def _constants(member: Member) -> dict[str, Any]:
    shape, plan, source = member.shape, member.plan, member.source
    curriculum, weights = plan.curriculum, shape.layout.weights
    blocks = {short: weights.blocks[weights.held[name]] for short, name in _BLOCKS.items()}
    rates = {short: plan.rates[list(weights.held).index(name)] for short, name in _BLOCKS.items()}
    signed = bool(plan.blocks[:, SIGNED].any())
    return {
        **plan._asdict(),
        **curriculum._asdict(),
        **{f"{name}_at": block.start for name, block in blocks.items()},
        **{f"{name}_rate": rate for name, rate in rates.items()},
        "hidden_size": shape.structure.units,
        "n_outputs": shape.structure.n_outputs,
        "correct_by_sign": shape.correct == "sign",
        "diagonal_only": member.memory.mask.size > 0,
        "stride": blocks["feedback"].stride,
        "n_symbols": source.n_symbols,
        "output_stride": blocks["readout"].stride,
        "last_stage": len(curriculum.lengths) - 1,
        "trial_key": plan.trial_key.view(np.int64),
        "length_key": plan.length_key.view(np.int64),
        "bias_rate": rates["input_bias"],
        # A signed code moves a symbol's row by 4 times its gradient, and every row by n − 4 times their sum.
        "input_rate": rates["input"] * (4 if signed else 1),
        "shared_input_rate": rates["input"] * (source.n_symbols - 4) * signed,
    }


def _sources(sources: Sequence[Source]) -> Sources:
    columns = {name: np.array([getattr(source, name) for source in sources], np.int32) for name in _NUMBERS}
    columns["horizon"] = np.array([len(source.ending_shares) for source in sources], np.int32)
    columns["items"] = np.array([len(source.entering) for source in sources], np.int32)
    for name in _TABLES:
        tables = [getattr(source, name).ravel() for source in sources]
        # One item more, since an empty array has no address on a device.
        columns[name] = np.concatenate([*tables, np.zeros(1, tables[0].dtype)])
        columns[f"{name}_at"] = starts([len(table) for table in tables])  # type: ignore[assignment]
    return Sources(**columns)


def _number_sources(members: Sequence[Member]) -> tuple[list[int], list[Source]]:
    """Each member's index among the distinct sources, so that a machine's tables are held once."""
    by_identity: dict[int, int] = {}
    by_content: dict[tuple[bytes, ...], int] = {}
    distinct: list[Source] = []
    for source in (member.source for member in members):
        if id(source) not in by_identity:
            content = tuple(np.asarray(part).tobytes() for part in source)
            by_identity[id(source)] = by_content.setdefault(content, len(distinct))
            if len(by_content) > len(distinct):
                distinct.append(source)
    return [by_identity[id(member.source)] for member in members], distinct


def scratch_steps(members: Sequence[Member]) -> list[int]:
    """The vectors of scratch that each network needs: its longest trial's states, and two for errors."""
    return [int(member.plan.curriculum.lengths[-1]) + 2 for member in members]


def constants(members: Sequence[Member]) -> tuple[Jobs, Sources]:
    """All that stays the same from launch to launch."""
    numbers, distinct = _number_sources(members)
    columns: dict[str, Any] = {
        "source": numbers,
        "weights_at": starts([member.memory.weights.size for member in members]),
        "history_at": starts([member.memory.history.size for member in members]),
        "stages_at": starts([member.memory.reached.size for member in members]),
        "steps_at": starts(scratch_steps(members)),
    }
    rows = [_constants(member) for member in members]
    columns |= {name: [row[name] for row in rows] for name in _COLUMNS if name not in columns}
    return Jobs(*(np.array(columns[name], _JOB[name]) for name in _COLUMNS)), _sources(distinct)
