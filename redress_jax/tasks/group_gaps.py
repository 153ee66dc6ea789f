"""The guard of `max_group_widening`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from redress_jax.analysis.group_rates import personal_values
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.widening import LEAST_COUNTED
from redress_jax.errors import InputError
from redress_jax.tables.labels import Categories

# Groups differ in their true-positive rates by as much as in their false-negative rates.
RATES = {"favourable_rate": "favourable", "false_negative_rate": "true-positive"}


@dataclass(frozen=True, eq=False)
class GroupGaps:
    """Among the people `rows`, whose outputs were `before`."""

    before: Outcomes  # of those people alone
    labels: Categories
    groups: Sequence[Categories]
    rows: np.ndarray

    def __post_init__(self) -> None:
        if self.before.is_favoured is None:
            raise InputError(
                "`max_group_widening` needs a yes-or-no decision: two classes, or one score with "
                "`threshold` or `top_share`."
            )

    def of(self, values: np.ndarray) -> dict[tuple[str, str], float]:
        """By group column and rate, the points between the highest group and the lowest."""
        outcomes, gaps = replace(self.before, values=values), {}
        personal = personal_values(outcomes, self.labels.codes[self.rows], self.labels.names)
        for column in self.groups:
            for rate in filter(personal.__contains__, RATES):
                known = (column.codes[self.rows] >= 0) & ~np.isnan(personal[rate])
                codes = column.codes[self.rows][known]
                counts, sums = np.bincount(codes), np.bincount(codes, personal[rate][known])
                if (counted := counts >= LEAST_COUNTED).sum() > 1:
                    gap = np.ptp(sums[counted] / counts[counted])
                    gaps[column.column, RATES[rate]] = 100 * float(gap)
        return gaps

    @cached_property
    def first(self) -> dict[tuple[str, str], float]:
        return self.of(self.before.values)

    def widen_at_most(self, points: float, values: np.ndarray) -> bool:
        if not self.first:
            raise InputError(
                f"`max_group_widening` needs two groups with {LEAST_COUNTED} validation people."
            )
        return all(gap <= self.first[key] + points + 1e-9 for key, gap in self.of(values).items())

    def statement(self, values: np.ndarray, part: str) -> str:
        changes = [
            f"in {rate} rates by {column!r} went from {self.first[column, rate]:.1f} to {gap:.1f}"
            for (column, rate), gap in self.of(values).items()
        ]
        if not changes:
            return f"No two groups have {LEAST_COUNTED} {part} people each, so no gap was measured."
        return f"On {part} data, the gap {' points, and that '.join(changes)} points."
