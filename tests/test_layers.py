"""Imports point down the list of layers, which docs/architecture.md gives."""

import ast
import subprocess
import sys
from pathlib import Path

import chaomata as cm

SOURCE = Path(cm.__file__).parent
LAYERS = (
    "cli report studies verification dynamics training models tasks backends cells machines compiler".split()
)  # noqa: SIM905


def depth(name):
    """Modules beside the layers, such as `errors`, lie below them all."""
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    upward = [
        (str(path.relative_to(SOURCE)), name)
        for path in SOURCE.rglob("*.py")
        for name in imported(path)
        if path.name != "__main__.py"
        and name.startswith("chaomata.")
        and depth(name.split(".")[1]) < depth(path.relative_to(SOURCE).parts[0])
    ]
    assert upward == []


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "chaomata", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    modules = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "cyclopts" in modules
    assert not modules & {"numba", "xarray", "matplotlib", "scipy", "torch"}


def test_public_names_load_in_a_fresh_process():
    """Plots come first, since importing another part of the report would load them by the way."""
    program = "import chaomata as cm; print(len([cm.plots.score, *(getattr(cm, n) for n in cm.__all__)]))"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert int(result.stdout) == 1 + len(cm.__all__)
