"""People's labels, groups and parts of a split, as plain arrays that every wing can take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Categories:
    """A column as `codes`: each person's index into `names`, or -1 for none."""

    column: str
    codes: np.ndarray
    names: tuple[str, ...]
    notices: tuple[str, ...] = ()
    is_continuous: bool = False  # For regression, the names are the targets in ascending order.

    @property
    def targets(self) -> np.ndarray:
        """Each person's name as a number, or NaN. It raises ValueError if they are words."""
        return np.array([*self.names, "nan"], dtype=float)[self.codes]

    def among(self, rows: np.ndarray) -> "Categories":
        return replace(self, codes=self.codes[rows])

    @property
    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))
        return dict(zip(self.names, counts.tolist(), strict=True))

    @property
    def missing(self) -> int:
        return int(np.count_nonzero(self.codes < 0))


@dataclass(frozen=True, eq=False)
class Split:
    """Row indices. A row whose cell is empty is in none of the three."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def intersect(columns: Sequence[Categories]) -> Categories:
    """The combinations that occur, such as "female & west". Whoever lacks a part is in none."""
    found = columns[0]
    for other in columns[1:]:
        has_both = (found.codes >= 0) & (other.codes >= 0)
        width = len(other.names)
        pairs = found.codes[has_both].astype(np.int64) * width + other.codes[has_both]
        codes = np.full(len(has_both), -1, np.int32)
        pairs, codes[has_both] = np.unique(pairs, return_inverse=True)
        names = (f"{found.names[pair // width]} & {other.names[pair % width]}" for pair in pairs)
        found = Categories(f"{found.column} & {other.column}", codes, tuple(names))
    return found
