from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from chaomata.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_machines():
    """The folder of public automata files beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "machines"
    if not folder.is_dir():
        pytest.skip("the public automata files are absent")
    return folder


@pytest.fixture
def command(capsys):
    """Run `chaomata` in this process; the result has `status`, `out` and `err`."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
