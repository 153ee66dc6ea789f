"""Gaps between groups in their rates of a decision, before and after a change of model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Predictions

MIN_GROUP_SIZE = 30  # The rate of a smaller group is mostly noise.
MAX_WIDENING = 1.0  # in points, unless the user says
MAX_HELD_GROUPS = 32  # It bounds the time and the memory. Each column's largest groups are held.
ROUNDING = 1e-9  # A gap that widens by exactly one person must not fail by the rounding of floats.
RATES = ("decision", "true-positive")


class Gap(NamedTuple):
    """In points, between the groups with the highest and the lowest rate."""

    column: str
    rate: str
    before: float
    after: float
    one_person: float  # what a single decision in the smallest group changes


@dataclass(frozen=True, eq=False)
class GroupGaps:
    """Each array has a row per person, and a column per decision: a threshold, or a class."""

    groups: Sequence[Categories]
    before: np.ndarray  # whether the person got the decision
    deserved: np.ndarray  # whether their label says that they should; NaN without a label

    def among(self, rows: np.ndarray) -> "GroupGaps":
        groups = [each.among(rows) for each in self.groups]
        return GroupGaps(groups, self.before[rows], self.deserved[rows])

    def gaps(self, after: np.ndarray) -> list[Gap]:
        """For each group column and rate that two groups have, the gap that widened most."""
        members, owners = self.members
        # [rates, people, decisions]: who counts in each of the `RATES`.
        everybody = np.ones(after.shape)
        cases = np.stack([everybody, self.deserved == 1])
        totals = members @ cases
        totals[totals < MIN_GROUP_SIZE] = np.nan
        old_rates = members @ (cases * self.before) / totals
        new_rates = members @ (cases * after) / totals
        found = []
        for place, column in enumerate(self.groups):
            is_own = owners == place
            for rate, name in enumerate(RATES):
                old = 100 * _ranges(old_rates[rate, is_own])
                new = 100 * _ranges(new_rates[rate, is_own])
                if np.isnan(old).all():
                    continue
                widest = np.nanargmax(new - old)
                one_person = 100 / float(np.nanmin(totals[rate, is_own, widest]))
                gap = Gap(column.column, name, float(old[widest]), float(new[widest]), one_person)
                found.append(gap)
        return found

    def widen_at_most(self, points: float, after: np.ndarray) -> bool:
        """A rate of a few dozen people cannot move by less than one person's share."""
        for gap in self.gaps(after):
            allowed = max(points, gap.one_person) + ROUNDING
            if gap.after - gap.before > allowed:
                return False
        return True

    @cached_property
    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """[groups, people] for the groups that are large enough, and each one's column."""
        members = []
        owners = []
        for place, column in enumerate(self.groups):
            counts = np.bincount(column.codes[column.codes >= 0])
            for code in np.argsort(-counts, kind="stable")[:MAX_HELD_GROUPS]:
                if counts[code] >= MIN_GROUP_SIZE:
                    members.append(column.codes == code)
                    owners.append(place)
        shape = (len(owners), len(self.before))  # It is given, since there may be no group.
        return np.array(members, float).reshape(shape), np.array(owners)


def decision_codes(predictions: Predictions) -> np.ndarray:
    """The decisions whose rates are compared: a score's positive one, or else every class."""
    if predictions.score is not None:
        return np.array([1])
    return np.arange(predictions.values.shape[1])


def deserved_decisions(truth: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """[people, codes], from each person's right decision, or -1 for none."""
    return np.where(truth[:, None] < 0, np.nan, truth[:, None] == codes)


def _ranges(rates: np.ndarray) -> np.ndarray:
    """Of `rates` [groups, decisions], where at least two groups have one."""
    highest = np.fmax.reduce(rates, initial=0)
    lowest = np.fmin.reduce(rates, initial=1)
    groups_with_rate = np.sum(~np.isnan(rates), axis=0)
    return np.where(groups_with_rate > 1, highest - lowest, np.nan)
