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
    is_continuous: bool = False  # For regression, the names are the targets in ascending order.

    @property
    def targets(self) -> np.ndarray:
        """Each person's name as a number, or NaN. It raises ValueError if they are words."""
        numbers = np.array([*self.names, "nan"], dtype=float)  # The code -1 takes the last.
        return numbers[self.codes]

    def among(self, rows: np.ndarray) -> "Categories":
        """The same column for only these people."""
        return replace(self, codes=self.codes[rows])

    @property
    def counts(self) -> dict[str, int]:
        """How many people have each name."""
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))
        return dict(zip(self.names, counts.tolist(), strict=True))

    @property
    def missing(self) -> int:
        """How many people have none."""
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
        found = _intersect_two(found, other)
    return found


def _intersect_two(first: Categories, second: Categories) -> Categories:
    has_both = (first.codes >= 0) & (second.codes >= 0)
    # Each pair of codes becomes one whole number.
    width = len(second.names)
    pairs = first.codes[has_both].astype(np.int64) * width + second.codes[has_both]
    present_pairs, pair_codes = np.unique(pairs, return_inverse=True)
    codes = np.full(len(has_both), -1, np.int32)
    codes[has_both] = pair_codes
    names = []
    for pair in present_pairs:
        first_code, second_code = divmod(pair, width)
        names.append(f"{first.names[first_code]} & {second.names[second_code]}")
    return Categories(f"{first.column} & {second.column}", codes, tuple(names))
