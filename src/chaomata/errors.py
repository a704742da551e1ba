"""Errors that the user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class ChaomataError(Exception):
    """A problem with the input or the request. The command prints it and exits 2."""


class SettingError(ChaomataError):
    """A setting or argument has an unknown name or an unusable value."""


class FileError(ChaomataError):
    """A file cannot be read or written as asked."""


class ModelError(ChaomataError):
    """The user's model fails, or does not behave as a model must."""


class LimitError(ChaomataError):
    """The input is past a stated limit."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or "" if none is near."""
    close = get_close_matches(name, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
