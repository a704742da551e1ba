"""Networks of one `capacity` on the device, and their launches."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import NDArray

from chaomata.backends.cpu.launch import Member
from chaomata.backends.cpu.plan import Memory
from chaomata.backends.gpu import loop
from chaomata.backends.gpu.arguments import Scratch, State, constants, scratch_steps, starts

LAUNCH_STEPS = 400_000  # for each multiprocessor in one launch; meant to take a few tenths of a second
ALIGNMENT = 16  # bytes
KINDS = State(weights=torch.float32, progress=torch.int64, reached=torch.int64, history=torch.float64)


class Tiling(NamedTuple):
    """How a program holds its feedback matrix: see `tiles`."""

    down: int
    across: int
    """The grid of threads. `down` divides `across`."""
    rows: int
    columns: int
    """The grid of tiles."""
    width: int
    """Items in a vector: one for each thread. Fewer would cost two more barriers in every step."""


# By the most units that each holds. A thread has 255 registers, and a tile needs two: W and its gradient.
# Four warps use half of a multiprocessor's registers, so that a second network computes while one waits.
TILINGS = {
    32: Tiling(8, 8, 4, 4, 64),
    64: Tiling(8, 8, 8, 8, 64),
    104: Tiling(8, 16, 13, 7, 128),
    128: Tiling(16, 16, 8, 8, 256),
}


def capacity(hidden_size: int) -> int:
    """The most units of the smallest kernel that holds this many."""
    return min(units for units in TILINGS if units >= hidden_size)


def interpreted() -> bool:
    """Whether TRITON_INTERPRET asks for the kernel to be run by NumPy, on the CPU."""
    return triton.knobs.runtime.interpret


class Batch:
    """Train with `launch`. The members' state moves into `memories`, which are views of one buffer.

    The host's buffer is the truth between launches, so whatever reads or writes a `Memory` works as it does
    for the CPU. It is page-locked and crosses in one copy each way, so Ctrl-C cannot leave it half new.
    """

    def __init__(self, members: Sequence[Member], device: str | None = None) -> None:
        self.device = torch.device(device or ("cpu" if interpreted() else "cuda"))
        self.tiling = TILINGS[capacity(max(member.shape.structure.units for member in members))]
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
        self.memories = self._gather([member.memory for member in members])

    def _upload(self, array: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def _gather(self, memories: list[Memory]) -> list[Memory]:
        """Make the host's buffer and the device's; return the memories with their state in the first."""
        parts = [[getattr(memory, name) for memory in memories] for name in State._fields]
        sizes = [sum(part.nbytes for part in group) for group in parts]
        # Triton compiles again for a pointer that is not aligned as before.
        *offsets, total = starts([ceil(size / ALIGNMENT) * ALIGNMENT for size in sizes]).tolist()
        self._host = torch.empty(total, dtype=torch.uint8, pin_memory=self.device.type == "cuda")
        self._resident = torch.empty(total, dtype=torch.uint8, device=self.device)
        self.state = State(
            *(
                self._resident[offset : offset + size].view(kind)
                for offset, size, kind in zip(offsets, sizes, KINDS, strict=True)
            )
        )
        host = self._host.numpy()
        for offset, group in zip(offsets, parts, strict=True):
            for place, part in enumerate(group):
                group[place] = np.ndarray(part.shape, part.dtype, host, offset)
                group[place][...] = part
                offset += part.nbytes
        return [
            memory._replace(**State(*own)._asdict()) for memory, *own in zip(memories, *parts, strict=True)
        ]

    def _short_launch(self, active: int) -> int:
        if self.device.type != "cuda":
            return LAUNCH_STEPS
        processors = torch.cuda.get_device_properties(self.device).multi_processor_count
        return max(1, LAUNCH_STEPS // ceil(active / processors))

    def call(self, most_steps: int, compile_only: bool = False) -> Any:
        """Start the kernel on what the device holds, and return the compiled program."""
        return loop.train.run(
            self.jobs,
            self.sources,
            self.state,
            self.scratch,
            most_steps,
            Tiling(*map(tl.constexpr, self.tiling)),
            num_warps=self.tiling.down * self.tiling.across // 32,
            num_stages=1,
            enable_fp_fusion=False,
            grid=(len(self.memories),),
            warmup=compile_only,
        )

    def launch(self, until: NDArray[np.int64], most_steps: int | None = None) -> NDArray[np.int32]:
        """Train each network to its trial in `until`, or for about `most_steps`; return why each stopped."""
        self.scratch.until.copy_(torch.from_numpy(until))
        self._resident.copy_(self._host)
        self.call(most_steps or self._short_launch(max(1, int(np.count_nonzero(until)))))
        # Ctrl-C most likely arrives during this wait, which leaves the host's state as it was.
        reasons = self.scratch.reasons.cpu().numpy()
        self._host.copy_(self._resident)
        return reasons
