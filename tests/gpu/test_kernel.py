"""The kernel with no GPU: interpreted, and compiled for one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.peers

HERE = Path(__file__).parent


def python(*arguments, interpret):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": str(int(interpret))}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_interpreted_kernel_passes_its_checks():
    assert " passed" in python("-m", "pytest", "-q", HERE / "kernel_checks.py", interpret=True)


def test_the_benchmark_checks_its_peers_and_runs_to_its_end():
    pytest.importorskip("jax")
    printed = python(HERE.parents[1] / "benchmarks" / "gpu.py", "--quick", interpret=True)
    for row in ("| JAX: difference", "| PyTorch: difference", "| Networks |", "| yes |"):
        assert row in printed


@pytest.mark.parametrize(("units", "networks_on_a_multiprocessor", "spilled"), [(100, 2, 0), (128, 1, 32)])
def test_the_compiled_kernel_keeps_its_matrix_in_registers(units, networks_on_a_multiprocessor, spilled):
    made = json.loads(python(HERE / "compile_for_hopper.py", units, interpret=False))
    assert made["spilled_bytes"] <= spilled
    assert made["threads"] * made["registers"] * networks_on_a_multiprocessor <= 65_536
    assert made["shared_bytes"] <= 20_000
    assert not made["inexact"]
    assert not made["fused_shuffles"]
    assert not made["incoherent_loads"]
    forward, backward = made["step_loops"]
    for loop, products in ((forward, 1), (backward, 2)):
        assert loop["BAR"] == 2
        assert not {"SHFL", "LDL", "STL"} & set(loop)
        assert sum(loop.values()) <= 1.25 * products * units**2 / made["threads"] + 100
