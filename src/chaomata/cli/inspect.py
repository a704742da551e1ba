"""`chaomata inspect`."""

from pathlib import Path
from typing import Annotated

import chaomata as cm
from chaomata.cli.options import TASK, UNNAMED, Naming, NetworkArgument, StartOption, beside, open_network
from chaomata.cli.output import Flag, JsonFlag, note, say, say_json, say_table
from chaomata.errors import SettingError


def inspect(
    network: NetworkArgument,
    task: Annotated[str | None, TASK] = None,
    /,
    *,
    out: Path | None = None,
    overwrite: Flag = False,
    exponents: int | None = None,
    steps: int = 1000,
    longest: int | None = None,
    count: int | None = None,
    seed: int = 0,
    start: StartOption = None,
    naming: Naming = UNNAMED,
    json: JsonFlag = False,
) -> None:
    """Write a page on a network's dynamics: exponents, gradients, states, orbits and accuracy by length.

    Parameters
    ----------
    out
        The HTML page. By default it stands beside the network, under the same name.
    overwrite
        Replace an earlier page. A file that Chaomata did not write is never replaced.
    exponents
        How many Lyapunov exponents. By default 16, or more if the Kaplan–Yorke dimension needs them.
    steps
        Steps over which they are measured.
    longest
        The greatest length at which accuracy is measured. By default 100,000 for a Network, 10,000 for
        another model with a step, and 1,000 for one without.
    count
        Words at each length. By default 1,000, and fewer where they are long.
    seed
        Decides the words and the starting states.
    """
    from chaomata.tasks.load import load_task

    if task is None and start is not None:
        raise SettingError("--start names a machine's state, so give the machine after the network.")
    loaded = None if task is None else load_task(task, start)
    opened = open_network(network, loaded, naming)
    page = out or beside(network, ".html")
    found = cm.write_inspection(
        opened,
        loaded,
        out=page,
        overwrite=overwrite,
        exponents=exponents,
        steps=steps,
        longest=longest,
        count=count,
        seed=seed,
    )
    if json:
        say_json(found.summary() | {"page": str(page)})
    else:
        say_table(found.findings())
        for remark in found.notes:
            say(remark)
    note(f"Wrote {page}")
