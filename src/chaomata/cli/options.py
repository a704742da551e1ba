"""Arguments that several commands share."""

import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_origin

from cyclopts import Group, Parameter

import chaomata as cm
from chaomata.errors import ChaomataError, FileError, SettingError
from chaomata.training.settings import GROUPS, SETTINGS, Matrix, value_type

Command = TypeVar("Command", bound=Callable[..., Any])

NetworkArgument = Annotated[
    Path, Parameter(help="A safetensors file from Chaomata, or a PyTorch state_dict.")
]
StartOption = Annotated[str | None, Parameter(help="The name of the machine's start state.")]
CellOption = Annotated[str | None, Parameter(help="tanh or relu, for an nn.RNN file that does not say.")]


def whole_numbers(name: str, text: str) -> list[int]:
    try:
        return [int(item) for item in text.replace(",", " ").split() or [text]]
    except ValueError:
        raise SettingError(
            f"{name} is {text!r}; give whole numbers with commas between, as in 3,5,10."
        ) from None


def _lengths(kind: Any, tokens: Any) -> list[int]:
    return whole_numbers("lengths", tokens[0].value)


def with_settings(leave_out: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command that takes `**settings` a flag for each setting. It receives only those given."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [item for item in signature.parameters.values() if item.kind != item.VAR_KEYWORD]
        groups = {name: Group(name, sort_key=place) for place, name in enumerate(GROUPS, start=1)}
        for name, setting in SETTINGS.items():
            if name in leave_out:
                continue
            kind = Path if value_type(setting) == Matrix else value_type(setting)
            several = get_origin(kind) is tuple
            option = Parameter(
                help=setting.metadata["help"],
                group=groups[setting.metadata["group"]],
                converter=_lengths if several else None,
                show_default=False,
            )
            annotation = Annotated[str if several else kind, option]  # type: ignore[valid-type]
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {item.name: item.annotation for item in parameters}
        return command

    return decorate


def open_machine(source: str, start: str | None) -> "cm.Machine":
    """Load a machine for a command that has no use for a data set."""
    try:
        return cm.load_machine(source, start)
    except FileError as error:
        from chaomata.tasks.load import load_task

        with suppress(ChaomataError):
            if isinstance(load_task(source), cm.Dataset):
                error.args = (f"{error} It seems to hold labelled sequences; this command needs a machine.",)
        raise


def open_network(path: Path, task: "cm.Machine | cm.Dataset | None", cell: str | None) -> "cm.Network":
    """Load a network. A PyTorch file that names no symbols and outputs takes the task's, in its order."""
    if task is None:
        return cm.load_network(path, cell=cell)
    return cm.load_network(path, symbols=task.symbols, outputs=task.outputs, cell=cell)
