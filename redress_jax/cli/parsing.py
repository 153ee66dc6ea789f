"""Values that a flag spells as text: lists and shares."""

from collections.abc import Collection

from redress_jax.common.checks import MAX_SEED, check_choice
from redress_jax.errors import InputError


def choices(keyword: str, text: str, allowed: Collection[str]) -> list[str]:
    """The distinct items of a comma-separated list."""
    items = (check_choice(keyword, item.strip(), allowed) for item in text.split(","))
    return list(dict.fromkeys(items))


def seeds(text: str) -> list[int]:
    items = [item.strip() for item in text.split(",")]
    if not all(item.isdecimal() and int(item) <= MAX_SEED for item in items):
        raise InputError(
            f"`seed` takes whole numbers from 0 to 2^31 - 1, as in 0,1,2, not {text!r}."
        )
    return list(dict.fromkeys(map(int, items)))


def budgets(text: str) -> list[float]:
    return _numbers(text, "`max_utility_drop` takes points, as in 1 or 0.5,1,2")


def gammas(text: str) -> list[float]:
    return _numbers(text, "`gamma` takes weights, as in 1 or 0.1,1,10")


def _numbers(text: str, rule: str) -> list[float]:
    try:
        return [float(item) for item in text.split(",")]
    except ValueError:
        raise InputError(f"{rule}, not {text!r}.") from None


def share_of_one(text: str) -> float:
    """From a fraction or a percentage."""
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        raise InputError(f"A share is a number such as 0.1 or 10%, not {text!r}.") from None
    return number / 100 if "%" in text else number
