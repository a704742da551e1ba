"""`literal:PATH`, with which a user says that a file's labels are plain names, whatever they look like."""

import os

from chaomata.files import PathLike

PREFIX = "literal:"


def split(source: PathLike) -> tuple[PathLike, bool]:
    """The path in `source`, and whether it had the prefix."""
    text = os.fspath(source) if isinstance(source, os.PathLike) else source
    if isinstance(text, str) and text.startswith(PREFIX) and not os.path.lexists(text):
        return os.path.expanduser(text.removeprefix(PREFIX)), True  # noqa: PTH111 (Path's can raise)
    return source, False


def advice(path: PathLike) -> str:
    """The end of a refusal that the prefix overrules."""
    return f"To take the file as it stands, give its path as {PREFIX}{path}"
