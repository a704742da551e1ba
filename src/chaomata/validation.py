"""Checks of single arguments. Each returns the value in its plain type, or raises an error that names it."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

from chaomata.errors import LimitError, SettingError, suggestion


def number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    # The bound is float32's, and the comparison is false for NaN.
    real = isinstance(value, Real) and not isinstance(value, bool)
    if not (real and abs(value) < 1e38):
        raise SettingError(f"{name} is {value!r}; it must be a finite number.")
    if float(value) < least:
        raise SettingError(f"{name} is {value}; it must be at least {least:,}.")
    if float(value) > most:
        raise LimitError(f"{name} is {value}; it must be at most {most:,}.")
    return float(value)


def whole_number(name: str, value: Any, least: float = 0, most: float = 2**53) -> int:
    if not number(name, value, least, most).is_integer():
        raise SettingError(f"{name} is {value}; it must be a whole number.")
    return int(value)


def choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        hint = suggestion(str(value).lower(), choices)
        raise SettingError(f"{name} is {value!r}; choose from {', '.join(choices)}.{hint}")
    return str(value)
