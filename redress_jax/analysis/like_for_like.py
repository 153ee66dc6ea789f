"""Each group beside the other people who have the same features, where there are any."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from redress_jax.analysis.adjusted import LEAST_OVERLAP, LEAST_PEOPLE, contrast, propensity
from redress_jax.analysis.basis import linear_terms, select_basis
from redress_jax.analysis.groupings import Grouping
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.traits import Traits
from redress_jax.analysis.utility import auc_estimate
from redress_jax.tables.labels import Categories

MAX_COMPARED = 40_000  # people
MAX_TERMS = 400
# More of the others would add time, and next to no precision.
OTHERS_PER_MEMBER, LEAST_OTHERS = 10, 2000
SELECTED_GROUPS = 8  # The largest groups help to select the terms.
GIVEN_AWAY_FROM, GIVEN_AWAY_AMONG = 0.9, 30  # an AUC, and the people on each side

OBSTACLES = {
    "no_score": "the outputs are not one score (choose a class with `positive`)",
    "constant": "everybody has the same score",
    "no_features": "there are no features to say who is alike (pass `nodes`)",
    "too_many_features": "there are too many features for this number of people (choose some "
    "with `oracle_columns`)",
    "too_few": f"it takes {LEAST_PEOPLE} people in a group, and as many outside it",
    "no_overlap": "hardly anybody in another group has the same features",
}


class Proxy(NamedTuple):
    auc: float  # with which the features tell the group from the others
    column: str  # the one that says most


@dataclass(frozen=True)
class LikeForLike:
    obstacle: str | None = None  # a key of OBSTACLES, if there are no gaps
    gaps: dict[str, Estimate] = field(default_factory=dict)  # by the names of the scores
    overlap: float | None = None
    proxy: Proxy | None = None

    def mirrored(self) -> "LikeForLike":
        """That of the other of two groups."""
        gaps = {
            name: Estimate(-value, interval and (-interval[1], -interval[0]), chance)
            for name, (value, interval, chance) in self.gaps.items()
        }
        return replace(self, gaps=gaps)


def compare_groups(
    groupings: Sequence[Grouping],
    traits: Traits,
    rows: np.ndarray,
    scores: dict[str, np.ndarray],
    modelled: Sequence[np.ndarray],
) -> list[list[LikeForLike]] | None:
    """For each group of each grouping, among `rows` in random order; None with too many features.

    Each of `scores` is a weighted sum of those `modelled`.
    """
    linear = linear_terms(traits, rows, min(MAX_TERMS, len(rows) // 2))
    if linear is None:
        return None
    columns = [grouping.groups for grouping in groupings if not grouping.is_intersection]
    targets = np.column_stack([score[rows] for score in modelled])
    # On a busy machine, BLAS's threads wait for each other far longer than these products take.
    with threadpool_limits(1, "blas"):
        basis = select_basis(linear, targets, _indicators(columns, rows, SELECTED_GROUPS))
        return [list(_compare(grouping, traits, basis, rows, scores)) for grouping in groupings]


def _compare(
    grouping: Grouping,
    traits: Traits,
    basis: np.ndarray,
    rows: np.ndarray,
    scores: dict[str, np.ndarray],
) -> Iterator[LikeForLike]:
    codes, held = grouping.groups.codes[rows], _indicators(grouping.held, rows, MAX_TERMS // 4)
    terms = np.column_stack([basis, held / np.sqrt(held.sum(axis=0))])
    found = LikeForLike()
    for code in range(len(grouping.groups.names)):
        if code == 1 and len(grouping.groups.names) == 2:
            yield found.mirrored()
            continue
        inside, outside = (
            np.flatnonzero(codes == code),
            np.flatnonzero((codes != code) & (codes >= 0)),
        )
        smaller = min(len(inside), len(outside))
        found = LikeForLike("too_few")
        if smaller >= LEAST_PEOPLE:
            most = max(OTHERS_PER_MEMBER * smaller, LEAST_OTHERS)
            used = np.r_[inside[:most], outside[:most]]
            is_member, described = codes[used] == code, terms[used] * (len(rows) / len(used)) ** 0.5
            between = contrast(described, is_member, rows[used])
            found = LikeForLike("no_overlap", overlap=between.overlap)
            if between.overlap >= LEAST_OVERLAP:
                gaps = {name: between.gap(score) for name, score in scores.items()}
                found = LikeForLike(None, gaps, between.overlap)
            # With an AUC of 0.9, the features explain a good part of membership.
            if (
                not grouping.is_intersection
                and smaller >= GIVEN_AWAY_AMONG
                and between.overlap < 0.9
            ):
                by_features = described[:, : basis.shape[1]]
                found = replace(found, proxy=_proxy(traits, by_features, is_member, rows[used]))
        yield found


def _indicators(columns: Sequence[Categories], rows: np.ndarray, most: int) -> np.ndarray:
    """[rows, groups]: membership of the largest groups."""
    codes = [column.codes[rows] for column in columns]
    groups = [
        (-count, place, code)
        for place, each in enumerate(codes)
        for code, count in zip(*np.unique(each, return_counts=True), strict=True)
    ]
    flags = [codes[place] == code for _, place, code in sorted(groups)[:most]]
    return np.array(flags, float).reshape(len(flags), len(rows)).T


def _proxy(
    traits: Traits, basis: np.ndarray, is_member: np.ndarray, rows: np.ndarray
) -> Proxy | None:
    telling = auc_estimate(propensity(basis, is_member).held_out(basis, is_member), is_member).value
    if telling < GIVEN_AWAY_FROM:
        return None
    explained = []
    for trait, values in zip(traits.columns, traits.values[rows].T, strict=True):
        values = np.where(np.isnan(values), np.inf, values)
        if trait.kind != "category":
            deciles = np.quantile(values, np.linspace(0.1, 0.9, 9), method="lower")
            values = np.searchsorted(deciles, values)
        _, bins, counts = np.unique(values, return_inverse=True, return_counts=True)
        between = (np.bincount(bins, is_member - is_member.mean()) ** 2 / counts).sum()
        explained.append(between - len(counts) * is_member.var())
    return Proxy(telling, traits.columns[int(np.argmax(explained))].name)
