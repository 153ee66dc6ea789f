"""Checks on the values of keywords. Each error gives the rule and the value seen."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from redress_jax.errors import InputError

MAX_SEED = 2**31 - 1  # JAX's whole numbers have 32 bits by default.


def check_whole(keyword: str, value: Any, low: int, high: int) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if is_whole and low <= value <= high:
        return int(value)
    rule = f"a whole number from {low} to {high:,}"
    raise InputError(f"`{keyword}` must be {rule}, not {value!r}.")


def check_number(keyword: str, value: Any, high: float = math.inf, unit: str = "") -> float:
    """`value` as a plain float, which must be finite and from 0 to `high`."""
    if isinstance(value, Real):
        number = float(value)
        if math.isfinite(number) and 0 <= number <= high:
            return number
    rule = f"from 0 to {high:g}"
    if high == math.inf:
        rule = "a finite number of at least 0"
    raise InputError(f"`{keyword}` must be {rule}{unit}, not {value!r}.")


def check_choice(keyword: str, value: Any, allowed: Collection[str]) -> str:
    """`value` in lower case."""
    if isinstance(value, str) and value.lower() in allowed:
        return value.lower()
    choices = ", ".join(allowed)
    raise InputError(f"`{keyword}` must be one of {choices}, not {value!r}.")
