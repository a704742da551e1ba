"""Networks of one `capacity` on the device, and their launches."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import NDArray

from chaomata.kernels.gpu import loop
from chaomata.kernels.gpu.arguments import Member, Scratch, State, constants, scratch_steps
from chaomata.kernels.plan import Memory

LAUNCH_STEPS = 400_000  # for each multiprocessor in one launch; meant to take a few tenths of a second


class Tiling(NamedTuple):
    """How a program holds its feedback matrix: see `tiles`."""

    down: int
    across: int
    """The grid of threads. `down` divides `across`."""
    rows: int
    columns: int
    """The grid of tiles."""
    width: int
    """Items in a vector: a power of two."""


# By the most units that each holds. A thread has 255 registers, and needs two for each tile: W and its gradient.
# Four warps use half of a multiprocessor's registers, so that a second network computes while one waits.
TILINGS = {
    32: Tiling(8, 8, 4, 4, 32),
    64: Tiling(8, 8, 8, 8, 64),
    104: Tiling(8, 16, 13, 7, 128),
    128: Tiling(16, 16, 8, 8, 128),
}


def capacity(hidden_size: int) -> int:
    """The most units of the smallest kernel that holds this many."""
    return min(units for units in TILINGS if units >= hidden_size)


def interpreted() -> bool:
    """Whether TRITON_INTERPRET asks for the kernel to be run by NumPy, on the CPU."""
    return triton.knobs.runtime.interpret


class Batch:
    """Train with `launch`. The members' state moves into `memories`, which are views of four long arrays.

    The host's arrays are the truth between launches, so whatever reads or writes a `Memory` works as it does
    for the CPU. They are page-locked and cross to the device whole: four copies each way, however many networks.
    """

    def __init__(self, members: Sequence[Member], device: str | None = None) -> None:
        self.device = torch.device(device or ("cpu" if interpreted() else "cuda"))
        self.tiling = TILINGS[capacity(max(member.shape.hidden_size for member in members))]
        self.jobs, self.sources = (
            type(columns)(*map(self._upload, columns)) for columns in constants(members)
        )
        steps = sum(scratch_steps(members))
        self.scratch = Scratch(
            until=torch.zeros(len(members), dtype=torch.int64, device=self.device),
            reasons=torch.zeros(len(members), dtype=torch.int32, device=self.device),
            lengths=self._upload(np.concatenate([member.plan.curriculum.lengths for member in members])),
            symbols=torch.empty(2 * steps, dtype=torch.int32, device=self.device),
            states=torch.empty(self.tiling.width * steps, dtype=torch.float32, device=self.device),
        )
        wholes, views = zip(*(self._gather(members, name) for name in State._fields), strict=True)
        self.host = State(*wholes)
        self.state = State(*(torch.empty_like(whole, device=self.device) for whole in wholes))
        self.memories: list[Memory] = [
            member.memory._replace(**State(*own)._asdict())
            for member, *own in zip(members, *views, strict=True)
        ]

    def _upload(self, array: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def _gather(self, members: Sequence[Member], name: str) -> tuple[torch.Tensor, list[NDArray[Any]]]:
        """One array that holds a part of every member's memory, and each member's view of it."""
        parts = [getattr(member.memory, name) for member in members]
        kind = {"weights": torch.float32, "history": torch.float64}.get(name, torch.int64)
        count = sum(part.nbytes for part in parts) // kind.itemsize
        whole = torch.empty(count, dtype=kind, pin_memory=self.device.type == "cuda")
        items, views, start = whole.numpy().view(parts[0].dtype), [], 0
        for part in parts:
            views.append(items[start : start + part.size].reshape(part.shape))
            views[-1][...] = part
            start += part.size
        return whole, views

    def _short_launch(self, active: int) -> int:
        if self.device.type != "cuda":
            return LAUNCH_STEPS
        processors = torch.cuda.get_device_properties(self.device).multi_processor_count
        return max(1, LAUNCH_STEPS // ceil(active / processors))

    def call(self, most_steps: int, compile_only: bool = False) -> Any:
        """Start the kernel on what the device holds, and return the compiled program."""
        return loop.train.run(
            *(
                self.jobs,
                self.sources,
                self.state,
                self.scratch,
                most_steps,
                Tiling(*map(tl.constexpr, self.tiling)),
            ),
            num_warps=self.tiling.down * self.tiling.across // 32,
            num_stages=1,
            enable_fp_fusion=True,
            grid=(len(self.memories),),
            warmup=compile_only,
        )

    def launch(self, until: NDArray[np.int64], most_steps: int | None = None) -> NDArray[np.int32]:
        """Train each network up to its trial in `until`, or for about `most_steps`; return why each stopped."""
        self.scratch.until.copy_(torch.from_numpy(until))
        for there, here in zip(self.state, self.host, strict=True):
            there.copy_(here, non_blocking=True)
        self.call(most_steps or self._short_launch(max(1, int(np.count_nonzero(until)))))
        # Ctrl-C most likely arrives during this wait, which leaves the host's state as it was before the launch.
        reasons = self.scratch.reasons.cpu().numpy()
        try:
            for there, here in zip(self.state, self.host, strict=True):
                here.copy_(there, non_blocking=True)
        finally:
            if self.device.type == "cuda":
                torch.cuda.synchronize(self.device)
        return reasons
