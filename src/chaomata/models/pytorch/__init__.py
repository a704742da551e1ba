"""Bring in a PyTorch module. The other files here import PyTorch, so they load only when one is given."""

from collections.abc import Iterable
from typing import Any, Literal

from chaomata.errors import SettingError
from chaomata.models.foreign.arrays import module_of
from chaomata.models.model import Model, read_max_length
from chaomata.models.vocabulary import Names, read_outputs, read_symbols
from chaomata.validation import choice, number


def from_torch(
    model: Any,
    symbols: Names | None = None,
    outputs: Names | None = None,
    *,
    prefix: Iterable[object] = (),
    inputs: Literal["indices", "one_hot", "numbers"] | None = None,
    batch_first: bool | None = None,
    item: int | str | None = None,
    threshold: float | None = None,
    max_length: int | None = None,
) -> Model:
    """A `Model` that answers as the module's `forward` does. It is a `Network` if it is shown to be one.

    `symbols`, `outputs`, `prefix` and `max_length` are as for `Model`; by default, each index is its own
    name, unless the module is from `Network.to_torch`. The calling convention is found by trial, and where
    that cannot tell, the rest must: what `inputs` are, whether they are `batch_first`, which `item` of a
    returned tuple or dictionary holds the scores, and the `threshold` past which a single score chooses the
    second output.

    A model that can be proved keeps a copy of the weights, and any other runs the module itself. So call this
    again after changing the module.

    A container with no `forward` is taken to apply its embedding, recurrent module and head in turn.
    """
    if model is None or module_of(model) is not model:
        advice = " It is a Model already." * isinstance(model, Model)
        raise SettingError(f"from_torch takes a torch.nn.Module, not a {type(model).__name__}.{advice}")
    from chaomata.models.pytorch.calling import Request
    from chaomata.models.pytorch.importing import imported

    if symbols is None and prefix:
        raise SettingError("prefix names symbols, so give symbols too.")
    if batch_first not in (None, True, False):
        raise SettingError(f"batch_first is {batch_first!r}; it must be True or False.")
    request = Request(
        None if symbols is None else read_symbols(symbols, prefix),
        None if outputs is None else read_outputs(outputs),
        None if inputs is None else choice("inputs", inputs, ("indices", "one_hot", "numbers")),
        batch_first,
        item,
        None if threshold is None else number("threshold", threshold),
    )
    return imported(model, request, read_max_length(max_length))
