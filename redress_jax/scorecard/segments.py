"""The segments of a table, and what a change of scores does to each.

A segment is the people in one category, or in one piece of a column of numbers, which is about a
tenth of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.scorecard.columns import Column

MIN_SEGMENT_SIZE = 150  # The rate of so many people has a standard error of up to 4 points.


class Segment(NamedTuple):
    """A `category`, or the numbers above `low` and up to `high`."""

    column: str
    people: int
    category: str | None = None
    low: float = -np.inf
    high: float = np.inf


@dataclass(frozen=True, eq=False)
class Segments:
    listed: list[Segment]
    shares: sp.csr_array  # [segments, people]: each member's share in their segment

    @staticmethod
    def of(
        columns: Sequence[Column], values: np.ndarray, least: int = MIN_SEGMENT_SIZE
    ) -> "Segments":
        """Those with at `least` so many of the people in `values` [people, columns]."""
        listed = []
        members = []
        for column, column_values in zip(columns, values.T, strict=True):
            for segment, rows in _parts(column, column_values):
                if least <= segment.people < len(values):
                    listed.append(segment)
                    members.append(rows)
        sizes = np.array([segment.people for segment in listed], int)
        starts = np.cumulative_sum(sizes, include_initial=True)
        people = np.concatenate([np.zeros(0, int), *members])
        shares = np.repeat(1 / sizes, sizes)
        shape = (len(listed), len(values))
        return Segments(listed, sp.csr_array((shares, people, starts), shape))

    def means(self, figures: np.ndarray) -> np.ndarray:
        """[segments, outputs], from `figures` [people, outputs]."""
        return self.shares @ figures


def _parts(column: Column, values: np.ndarray) -> list[tuple[Segment, np.ndarray]]:
    """Each segment of a column, with its members."""
    found = []
    if column.categories:
        for category, knot in zip(column.categories, column.knots, strict=True):
            rows = np.flatnonzero(values == knot)
            segment = Segment(column.name, len(rows), category=category)
            found.append((segment, rows))
        return found
    # The lowest knot is a border too, since it may be a value that most people share.
    borders = [-np.inf, *column.knots[:-1].tolist(), np.inf]
    for low, high in pairwise(borders):
        rows = np.flatnonzero((low < values) & (values <= high))
        segment = Segment(column.name, len(rows), low=low, high=high)
        found.append((segment, rows))
    return found
