"""The `chaomata` command: parse, call the library, print."""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from chaomata import __version__
from chaomata.cli.output import note
from chaomata.errors import ChaomataError

app = App(
    name="chaomata",
    help="Can a recurrent network learn this state machine, and what do its dynamics have to do with it?",
    version=__version__,
    result_action="return_value",
)
app.command(
    "chaomata.cli.train:train", name="train", help="Train one network on a machine or on labelled sequences."
)
app.command("chaomata.cli.train:evaluate", name="evaluate", help="Measure a saved network's accuracy.")
app.command("chaomata.cli.machine:app", name="machine", help="List, describe and convert state machines.")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit with the status that it returns, 2 for bad input or 130 for Ctrl-C."""
    try:
        status = app(arguments, exit_on_error=False)
    except CycloptsError:
        status = 2
    except ChaomataError as error:
        note(f"Error: {error}")
        status = 2
    except KeyboardInterrupt:
        status = 130
    sys.exit(status or 0)
