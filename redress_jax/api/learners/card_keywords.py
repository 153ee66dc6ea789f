"""A scorecard's keywords that name columns, checked against the people's table."""

import math
from typing import Any

from redress_jax.api.models.card_model import ANY
from redress_jax.errors import InputError
from redress_jax.files.people.column_keywords import by_column
from redress_jax.files.people.dataset import Dataset

DIRECTIONS = {
    **dict.fromkeys(("up", "+", "1", "+1"), 1),
    **dict.fromkeys(("down", "-", "-1"), -1),
    **dict.fromkeys(("none", "0"), 0),
}


def read_directions(monotone: Any, people: Dataset) -> dict[str, int]:
    """By column: 1 if the user wants points that rise with it, -1 to fall, and 0 for none."""
    found = {}
    for name, word in _by_column("monotone", monotone, people).items():
        direction = DIRECTIONS.get(str(word).strip().lower())
        if direction is None:
            raise InputError(f"`monotone`: {name!r} must be up, down or none, not {word!r}.")
        if direction and _holds_categories(people, name):
            raise InputError(f"`monotone`: {name!r} holds categories, which have no order.")
        found[name] = direction
    return found


def read_tolerance(tolerance: Any, people: Dataset) -> dict[str, float]:
    """By column: the difference that should not matter, which is infinite for "any"."""
    items = tolerance.split(",") if isinstance(tolerance, str) else tolerance
    if isinstance(items, list | tuple) and not all("=" in str(item) for item in items):
        raise InputError("`tolerance` needs an amount for each column, as in income=2000,city=any.")
    found = {}
    for name, given in _by_column("tolerance", tolerance, people).items():
        amount = _amount(given)
        if not amount >= 0:
            raise InputError(f"`tolerance`: {name!r} takes 0 or more, or 'any', not {given!r}.")
        if 0 < amount < math.inf and _holds_categories(people, name):
            raise InputError(f"`tolerance`: {name!r} holds categories, so it takes 0 or 'any'.")
        found[name] = amount
    return found


def _amount(given: Any) -> float:
    """NaN if it is none."""
    if str(given).strip().lower() == ANY:
        return math.inf
    try:
        return float(given)
    except (TypeError, ValueError):
        return math.nan


def read_model_columns(model_columns: Any, people: Dataset) -> list[str] | None:
    if model_columns is None:
        return None
    names = list(_by_column("model_columns", model_columns, people))
    if not names:
        raise InputError("`model_columns` needs at least one column.")
    return names


def _by_column(keyword: str, given: Any, people: Dataset) -> dict[str, Any]:
    if given is None:
        return {}
    if not hasattr(given, "__iter__"):
        raise InputError(f"`{keyword}` goes by column, as in a dict, but is {given!r}.")
    descriptions = people.encoder.descriptions if people.encoder else {}
    return by_column(keyword, given, people.feature_names, descriptions)


def _holds_categories(people: Dataset, name: str) -> bool:
    return people.encoder is not None and people.encoder.column(name).kind == "category"
