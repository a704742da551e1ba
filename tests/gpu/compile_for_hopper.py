"""Compile the kernel for sm_90 with no GPU, as a launch would, and print what the compiler made as JSON.

python tests/gpu/compile_for_hopper.py UNITS
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import triton
from triton.backends.compiler import GPUTarget

import chaomata as cm
from chaomata.backends.gpu.batch import Batch
from chaomata.training.recipes import resolve
from chaomata.training.trainer import Trainer


def compiled(units):
    hopper = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
    triton.runtime.driver.set_active(hopper)
    run = Trainer(cm.load_machine("cerny:3"), resolve("paper", hidden_size=units))
    return Batch([run.member], "cpu").call(1, compile_only=True)


def dump(kernel, option):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernel.cubin"
        path.write_bytes(kernel.asm["cubin"])
        return subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, option, path], text=True)


def step_loops(sass):
    """The instruction counts of the innermost loops that do a matrix's worth of arithmetic."""
    code = [
        (int(address, 16), name, rest)
        for address, name, rest in re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?([A-Z0-9]+)(.*?);", sass)
    ]
    jumps = [(int(rest.split()[-1], 16), address) for address, name, rest in code if name == "BRA"]
    loops = [(start, stop) for start, stop in jumps if start < stop]
    inner = [loop for loop in loops if not any(loop[0] < start and stop < loop[1] for start, stop in loops)]
    counts = [Counter(name for address, name, _ in code if start <= address <= stop) for start, stop in inner]
    return [count for count in counts if count["FFMA"] >= 50]


def fused_shuffles(ptx):
    """The multiply-adds that take in another thread's value, after which threads disagree on a sum."""
    shuffled = set(re.findall(r"shfl\S+\s+(%\w+)", ptx))
    return sum(addend in shuffled for addend in re.findall(r"fma\.\S+\s.*(%\w+);", ptx))


if __name__ == "__main__":
    kernel = compiled(int(sys.argv[1]))
    usage = {name: int(size) for name, size in re.findall(r"\b([A-Z]+):(\d+)", dump(kernel, "-res-usage"))}
    report = {
        "threads": 32 * kernel.metadata.num_warps,
        "registers": usage["REG"],
        "spilled_bytes": usage["STACK"] + usage["LOCAL"],
        "shared_bytes": usage["SHARED"] + kernel.metadata.shared,
        "inexact": sorted(set(re.findall(r"tf32|mma|\.f16|\.bf16|\.approx|div\.full", kernel.asm["ptx"]))),
        "incoherent_loads": kernel.asm["ptx"].count("ld.global.nc"),
        "fused_shuffles": fused_shuffles(kernel.asm["ptx"]),
        "step_loops": step_loops(dump(kernel, "-sass")),
    }
    print(json.dumps(report))
