"""Checks on the values of keywords. Each error gives the rule and the value seen."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from redress_jax.errors import InputError

MAX_SEED = 2**31 - 1


def check_whole(keyword: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(
            f"`{keyword}` must be a whole number from {low} to {high:,}, not {value!r}."
        )
    return int(value)


def check_number(keyword: str, value: Any, high: float = math.inf, unit: str = "") -> float:
    """`value` as a plain float, which must be finite and from 0 to `high`."""
    if not (isinstance(value, Real) and math.isfinite(value) and 0 <= float(value) <= high):
        rule = "a finite number of at least 0" if high == math.inf else f"from 0 to {high:g}"
        raise InputError(f"`{keyword}` must be {rule}{unit}, not {value!r}.")
    return float(value)


def check_choice(keyword: str, value: Any, allowed: Collection[str]) -> str:
    """`value` in lower case."""
    if not isinstance(value, str) or value.lower() not in allowed:
        raise InputError(f"`{keyword}` must be one of {', '.join(allowed)}, not {value!r}.")
    return value.lower()
