"""What a data set and its file formats share."""

from collections.abc import Callable, Iterator, Sequence

VERDICTS = ("reject", "accept")
VERDICT_OF_LABEL = {"false": 0, "reject": 0, "true": 1, "accept": 1}

Spelled = Callable[[Sequence[str], Sequence[str]], Iterator[tuple[list[str], str]]]
"""`Dataset.spelled`, from which a format's writer takes its rows."""
