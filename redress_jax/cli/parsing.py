"""Checks on the values of flags, made before anything slow is loaded."""

from collections.abc import Collection

from redress_jax.errors import InputError


def choice(flag: str, value: str, allowed: Collection[str]) -> str:
    if value.lower() not in allowed:
        raise InputError(f"{flag} must be one of {', '.join(allowed)}, not {value!r}.")
    return value.lower()


def choices(flag: str, text: str, allowed: Collection[str]) -> list[str]:
    """The distinct items of a comma-separated list."""
    return list(dict.fromkeys(choice(flag, item.strip(), allowed) for item in text.split(",")))


def seeds(text: str) -> list[int]:
    items = [item.strip() for item in text.split(",")]
    if not all(item.isdecimal() and int(item) < 2**31 for item in items):
        raise InputError(
            f"--seed takes whole numbers from 0 to 2^31 - 1, as in 0,1,2, not {text!r}."
        )
    return list(dict.fromkeys(map(int, items)))


def share(flag: str, text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        raise InputError(f"{flag} is a share such as 0.1 or 10%, not {text!r}.") from None
