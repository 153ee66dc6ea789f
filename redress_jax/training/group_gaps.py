"""Gaps between groups in their rates of a decision: measured, and as a term in a loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.auditing.groups import MIN_GROUP_SIZE
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Predictions

MAX_WIDENING = 1.0  # in points, unless the user says
GROUP_WEIGHT = 25.0  # of `WideningTerm`, beside a ratio between peers; chosen on Adult
MAX_HELD_GROUPS = 32  # of each column: the largest ones
RATES = ("decision", "true-positive")


class Gap(NamedTuple):
    """In points, between the groups with the highest and the lowest rate."""

    column: str
    rate: str
    before: float
    after: float
    one_person: float  # what a single decision in the smallest group is worth


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class WideningTerm:
    """The squares by which gaps between two groups exceed their limits, from soft decisions."""

    members: Array  # [groups, people]
    cases: Array  # [rates, people, decisions]: each person's weight in each rate
    limits: Array  # [rates, groups, groups, decisions]; 1 for a pair that is not compared

    def gaps(self, decisions: Array) -> Array:
        with jax.default_matmul_precision("highest"):
            hits = self.members @ (self.cases * decisions[None])
            totals = self.members @ self.cases
        rates = hits / jnp.maximum(totals, 1)
        return jnp.abs(rates[:, :, None] - rates[:, None, :])

    def __call__(self, decisions: Array) -> Array:
        excess = jnp.maximum(self.gaps(decisions) - self.limits, 0)
        return GROUP_WEIGHT * jnp.square(excess).sum() / len(self.members)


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
        members, owners = self._members
        cases = np.stack([np.ones(after.shape), self.deserved == 1])
        totals = members @ cases
        found = []
        totals[totals < MIN_GROUP_SIZE] = np.nan
        old, new = (members @ (cases * each) / totals for each in (self.before, after))
        for place, column in enumerate(self.groups):
            for rate, name in enumerate(RATES):
                ranges = np.array([_ranges(each[rate, owners == place]) for each in (old, new)])
                if not np.isnan(ranges).all():
                    widest = np.nanargmax(ranges[1] - ranges[0])
                    before, now = (100 * ranges[:, widest]).tolist()
                    smallest = np.nanmin(totals[rate, owners == place, widest])
                    found.append(Gap(column.column, name, before, now, 100 / float(smallest)))
        return found

    def widen_at_most(self, points: float, after: np.ndarray) -> bool:
        """A rate of a few dozen people cannot move by less than one person's worth."""
        gaps = self.gaps(after)
        return all(gap.after - gap.before <= max(points, gap.one_person) + 1e-9 for gap in gaps)

    def term(self, soft_before: Any, expected: np.ndarray, points: float) -> WideningTerm | None:
        """Holds the gaps of `soft_before`; None if no two groups can be compared.

        Labels are few and noisy, so each rate is also held with people weighted by how likely they
        are `expected` to deserve the decision. It aims a point inside the bound of `points`.
        """
        members, owners = self._members
        kinds = np.ones(expected.shape), self.deserved == 1, self.deserved == 0
        cases = np.stack([*kinds, expected, 1 - expected]).astype(np.float32)
        is_counted = members @ cases >= MIN_GROUP_SIZE
        is_pair = (owners[:, None] == owners) & ~np.eye(len(owners), dtype=bool)
        is_compared = is_counted[:, :, None] & is_counted[:, None, :] & is_pair[:, :, None]
        if not is_compared.any():
            return None
        term = WideningTerm(*jax.device_put((np.float32(members), cases, np.float32(0))))
        limits = np.asarray(jax.jit(WideningTerm.gaps)(term, soft_before))
        limits = np.where(is_compared, limits + max(points - MAX_WIDENING, 0) / 100, 1)
        return WideningTerm(term.members, term.cases, jax.device_put(np.float32(limits)))

    @cached_property
    def _members(self) -> tuple[np.ndarray, np.ndarray]:
        """[groups, people] for the groups that are large enough, and each one's column."""
        members = []
        owners = []
        for place, column in enumerate(self.groups):
            counts = np.bincount(column.codes[column.codes >= 0])
            for code in np.argsort(-counts, kind="stable")[:MAX_HELD_GROUPS]:
                if counts[code] >= MIN_GROUP_SIZE:
                    members.append(column.codes == code)
                    owners.append(place)
        return np.array(members, float).reshape(len(owners), len(self.before)), np.array(owners)


def decision_codes(predictions: Predictions) -> np.ndarray:
    """The decisions whose rates are compared: a score's positive one, or else every class."""
    return np.arange(predictions.values.shape[1]) if predictions.score is None else np.array([1])


def deserved_decisions(truth: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """[people, codes], from each person's right decision, or -1 for none."""
    return np.where(truth[:, None] < 0, np.nan, truth[:, None] == codes)


def _ranges(rates: np.ndarray) -> np.ndarray:
    """Of `rates` [groups, decisions], where at least two groups have one."""
    highest = np.fmax.reduce(rates, initial=0)
    lowest = np.fmin.reduce(rates, initial=1)
    return np.where((~np.isnan(rates)).sum(axis=0) > 1, highest - lowest, np.nan)
