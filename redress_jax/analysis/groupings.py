"""The ways in which an audit divides people: by each group column, and by their intersections."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from redress_jax.errors import InputError
from redress_jax.tables.labels import Categories, intersect

MAX_GROUPS = 1000


class Grouping(NamedTuple):
    groups: Categories
    held: tuple[Categories, ...]  # the other group columns, which a comparison holds fixed
    is_intersection: bool


def make_groupings(columns: Sequence[Categories]) -> list[Grouping]:
    return [
        Grouping(intersect(some), tuple(one for one in columns if one not in some), count > 1)
        for count in range(1, len(columns) + 1)
        for some in combinations(columns, count)
    ]


def check_group_count(count: int) -> None:
    if count > MAX_GROUPS:
        raise InputError(
            f"`group` has {count:,} different values, over the limit of {MAX_GROUPS:,}. "
            "Choose a column of categories, or put the values into bands."
        )
