"""Keywords that give a value to some columns, such as `oracle_columns="age=2,income"`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from redress_jax.errors import InputError
from redress_jax.files.tables.table import find_name, suggest

Weights = str | Mapping[str, float] | Iterable[str]


def by_column(
    keyword: str, given: Weights, names: list[str], descriptions: Mapping[str, str]
) -> dict[str, Any]:
    """A value for some of the columns `names`, from a mapping or a list such as "age=2,income"."""
    chosen = {}
    for wanted, value in weight_items(given, names):
        name = find_name(str(wanted), names) or find_name(feature_name(wanted), names)
        if name is None:
            dropped = find_name(wanted, descriptions)
            why = f"It was {descriptions[dropped]}." if dropped else suggest(wanted, names)
            raise InputError(f"`{keyword}`: {wanted!r} is not a feature column. {why}")
        chosen[name] = value
    return chosen


def column_weights(
    weights: Weights, names: list[str], descriptions: Mapping[str, str]
) -> dict[str, float]:
    chosen = {}
    for name, weight in by_column("oracle_columns", weights, names, descriptions).items():
        try:
            chosen[name] = float(weight)
        except ValueError:
            chosen[name] = np.nan
        if not 0 <= chosen[name] < np.inf:
            raise InputError(
                f"`oracle_columns`: the weight of {name!r} must be 0 or more, not {weight!r}."
            )
    if not any(chosen.values()):
        raise InputError("`oracle_columns` needs a column with a weight above 0.")
    return chosen


def feature_name(position: int | str) -> str:
    """What a column of a ready matrix is called."""
    return f"feature {position}"


def feature_position(name: str) -> int:
    return int(name.removeprefix("feature "))


def weight_items(weights: Weights, names: list[str]) -> Iterator[tuple[str, Any]]:
    """Each name with its weight. That of a column of lists stands for name_0, name_1 and so on."""
    for wanted, weight in _items(weights, names):
        parts = []
        if not find_name(wanted, names):
            pattern = re.compile(rf"{re.escape(str(wanted).strip())}_\d+")
            parts = [name for name in names if pattern.fullmatch(name)]
        for name in parts or [wanted]:
            yield name, weight


def _items(weights: Weights, names: list[str]) -> list[tuple[str, Any]]:
    if isinstance(weights, Mapping):
        return list(weights.items())
    texts = weights.split(",") if isinstance(weights, str) else [str(each) for each in weights]
    items: list[tuple[str, Any]] = []
    for text in texts:
        # A column's own name may hold the sign.
        if "=" in text and not find_name(text, names):
            name, _, weight = text.rpartition("=")
            items.append((name, weight))
        else:
            items.append((text, 1))
    return items
