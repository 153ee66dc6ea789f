"""Each group's figures, and whether it is scored below other people with the same features.

`make_groupings` lists the group columns and their intersections. `compare_groups` selects one
regression, and with it compares every group with like people. `measure_groups` then adds the plain
rates and the figures on peers, and decides what is a finding.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from redress_jax.auditing.basis import linear_terms, select_basis
from redress_jax.auditing.comparison import Comparison, Regression, compare_group
from redress_jax.auditing.consistency import Consistency
from redress_jax.metrics import intervals
from redress_jax.metrics.categories import Categories, intersect
from redress_jax.metrics.features import ScaledFeatures
from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.predictions import Predictions, true_decisions

RATES = ("favourable_rate", "error_rate", "false_negative_rate", "false_positive_rate")
FOUR_FIFTHS = 0.8  # the ratio of favourable rates below which a group's is too low

# These bound the time. More people add next to no precision.
MAX_TERMS = 400
MAX_COMPARED = 40_000
MAX_HELD_GROUPS = 100  # So many of the other columns' largest groups are held fixed.
SELECTING_GROUPS = 8  # So many of the largest groups help to select the regression's terms.


class Grouping(NamedTuple):
    """One way to divide people: by a group column, or by the intersection of several."""

    groups: Categories
    held: tuple[Categories, ...]  # the other group columns, which a comparison holds fixed
    is_intersection: bool


@dataclass(frozen=True)
class GroupFigures:
    column: str
    name: str
    is_intersection: bool
    people: int
    measured: int  # those who were audited and have a peer
    figures: dict[str, Estimate]
    comparison: Comparison
    stands_apart: int  # the sign of its adjusted gap, if that is a finding
    is_disadvantaged: bool  # never unless the favourable end is known
    # Whether its favourable rate is under four fifths of the highest, and lower beyond chance.
    # If the favourable end is not known, either decision counts.
    is_impacted: bool

    @property
    def not_compared(self) -> str | None:
        """Why it has no adjusted gap."""
        if "adjusted_gap" in self.figures:
            return None
        return self.comparison.not_compared or "constant"


def make_groupings(columns: Sequence[Categories]) -> list[Grouping]:
    """Each column alone, and then every intersection of two or more."""
    groupings = []
    for count in range(1, len(columns) + 1):
        for chosen in combinations(columns, count):
            held = tuple(column for column in columns if column not in chosen)
            groupings.append(Grouping(intersect(chosen), held, is_intersection=count > 1))
    return groupings


def compare_groups(
    groupings: Sequence[Grouping],
    features: ScaledFeatures,
    rows: np.ndarray,
    scores: dict[str, np.ndarray],
    modelled: Sequence[np.ndarray],
) -> list[list[Comparison]] | None:
    """For each group of each grouping, among `rows` in random order; None with too many features.

    The terms are selected for the scores `modelled`. Each of `scores` is a weighted sum of those.
    """
    linear = linear_terms(features, rows, min(MAX_TERMS, len(rows) // 2))
    if linear is None:
        return None
    columns = [grouping.groups for grouping in groupings if not grouping.is_intersection]
    memberships = _indicators(columns, rows, SELECTING_GROUPS)
    targets = np.column_stack([score[rows] for score in modelled])
    # On a busy machine, BLAS's threads wait for each other far longer than these products take.
    with threadpool_limits(1, "blas"):
        basis = select_basis(linear, targets, memberships)
        regression = Regression(features, scores, rows, linear, basis)
        return [_compare_grouping(regression, grouping) for grouping in groupings]


def _compare_grouping(regression: Regression, grouping: Grouping) -> list[Comparison]:
    codes = grouping.groups.codes[regression.rows]
    held = _indicators(grouping.held, regression.rows, MAX_HELD_GROUPS)
    seeks_proxy = not grouping.is_intersection
    count = len(grouping.groups.names)
    if count != 2:
        return [compare_group(regression, codes, code, held, seeks_proxy) for code in range(count)]
    # Of two groups, each one's gaps are minus the other's.
    first = compare_group(regression, codes, 0, held, seeks_proxy)
    opposite_gaps = {name: gap.scaled(-1) for name, gap in first.gaps.items()}
    return [first, replace(first, gaps=opposite_gaps)]


def _indicators(columns: Sequence[Categories], rows: np.ndarray, most: int) -> np.ndarray:
    """[rows, groups]: membership of the `most` largest groups."""
    column_codes = [column.codes[rows] for column in columns]
    groups = []
    for codes in column_codes:
        present, sizes = np.unique(codes, return_counts=True)
        for code, size in zip(present, sizes, strict=True):
            groups.append((size, codes, code))
    groups.sort(key=lambda group: -group[0])
    flags = [codes == code for _, codes, code in groups[:most]]
    return np.array(flags, float).reshape(len(flags), len(rows)).T


def personal_values(
    predictions: Predictions, labels: np.ndarray | None, names: tuple[str, ...]
) -> dict[str, np.ndarray]:
    """For each of a group's plain means, everybody's value; NaN for those whom it is not about."""
    values = {}
    score = predictions.score
    decisions = predictions.decisions
    if score is not None:
        # This runs from 0 for the least favourable score to 1 for the most.
        ranks = intervals.ranks(predictions.direction * score)
        values["mean_rank"] = (ranks - 0.5) / len(score)
    if predictions.is_favoured is not None:
        values["favourable_rate"] = predictions.is_favoured.astype(float)

    truth = None if labels is None else true_decisions(predictions, labels, names)
    if truth is None:
        return values
    if decisions is not None:
        values["error_rate"] = np.where(truth >= 0, decisions != truth, np.nan)
        if score is not None:
            values["false_negative_rate"] = np.where(truth == 1, decisions == 0, np.nan)
            values["false_positive_rate"] = np.where(truth == 0, decisions == 1, np.nan)
    if predictions.is_probability:
        if score is not None:
            excess = score - truth
        else:
            confidence = predictions.values.max(axis=1)
            excess = confidence - (decisions == truth)
        values["calibration_gap"] = np.where(truth >= 0, excess, np.nan)
    return values


def measure_groups(
    consistency: Consistency,
    groupings: Sequence[Grouping],
    comparisons: Sequence[Sequence[Comparison]],
    side: str,
    values: dict[str, np.ndarray],
) -> list[GroupFigures]:
    """`side` names the score among the gaps of `comparisons`. `values` are `personal_values`."""
    tests = 0
    for compared in comparisons:
        tests += sum(not comparison.not_compared for comparison in compared)
    found = []
    for grouping, compared in zip(groupings, comparisons, strict=True):
        found += _measure_grouping(consistency, grouping, compared, side, values, tests)
    return found


def _measure_grouping(
    consistency: Consistency,
    grouping: Grouping,
    comparisons: Sequence[Comparison],
    side: str,
    values: dict[str, np.ndarray],
    tests: int,
) -> list[GroupFigures]:
    peers = consistency.peers
    predictions = consistency.predictions
    groups = grouping.groups
    members = _members(groups, peers.among)
    ratios = _favourable_ratios(predictions.is_favoured, members)
    impacted = _impacted_groups(predictions, members)
    audited_codes = groups.codes[peers.rows]

    found = []
    for code, rows in members.items():
        figures = _means(values, rows)
        is_measured = (audited_codes == code) & peers.has_peer
        if is_measured.any():
            for name in consistency.figure_names:
                figures[name] = consistency.figure(name, is_measured)
        if ratios:
            figures["favourable_ratio"] = ratios[code]

        comparison = comparisons[code]
        sign = comparison.sign(side, tests)
        if sign and side in comparison.doubted:
            comparison = replace(comparison, not_compared="misfit")
            sign = 0
        elif side in comparison.gaps:
            figures["adjusted_gap"] = comparison.gaps[side]

        group = GroupFigures(
            column=groups.column,
            name=groups.names[code],
            is_intersection=grouping.is_intersection,
            people=len(rows),
            measured=int(is_measured.sum()),
            figures=figures,
            comparison=comparison,
            stands_apart=sign,
            is_disadvantaged=predictions.favourable is not None and sign == -predictions.direction,
            is_impacted=code in impacted,
        )
        found.append(group)
    return found


def _members(groups: Categories, people: np.ndarray) -> dict[int, np.ndarray]:
    """Those of `people` who are in each group, by its code."""
    codes = groups.codes[people]
    present = np.unique(codes[codes >= 0])
    return {code: people[codes == code] for code in present}


def _means(values: dict[str, np.ndarray], rows: np.ndarray) -> dict[str, Estimate]:
    means = {}
    for name, of_everybody in values.items():
        of_group = of_everybody[rows]
        known = of_group[~np.isnan(of_group)]
        if len(known):
            means[name] = intervals.rate(known) if name in RATES else intervals.mean(known)
    return means


def _impacted_groups(predictions: Predictions, members: dict[int, np.ndarray]) -> set[int]:
    """The codes of the groups that fail the four-fifths rule beyond chance."""
    if predictions.is_favoured is None:
        return set()
    maybe_favourable = [predictions.is_favoured]
    if predictions.favourable is None:  # Either decision could be the good one.
        maybe_favourable.append(~predictions.is_favoured)
    impacted = set()
    for is_favoured in maybe_favourable:
        for code, ratio in _favourable_ratios(is_favoured, members).items():
            if _is_adverse(ratio) and len(members[code]) >= MIN_GROUP_SIZE:
                impacted.add(code)
    return impacted


def _is_adverse(ratio: Estimate) -> bool:
    is_surely_below_one = ratio.interval is not None and ratio.interval[1] < 1
    return ratio.value < FOUR_FIFTHS and is_surely_below_one


def _favourable_ratios(
    is_favoured: np.ndarray | None, members: dict[int, np.ndarray]
) -> dict[int, Estimate]:
    """Each group's favourable rate, over the highest rate of a group that is not small."""
    if is_favoured is None or not members:
        return {}
    flags = {code: is_favoured[rows] for code, rows in members.items()}
    largest_size = max(len(rows) for rows in members.values())
    least_size = min(MIN_GROUP_SIZE, largest_size)
    large_groups = [code for code, rows in members.items() if len(rows) >= least_size]
    best = max(large_groups, key=lambda code: flags[code].mean())
    if not flags[best].any():
        return {}
    # Among many equal groups some two would seem to differ, so the intervals allow for all pairs.
    pairs = math.comb(max(len(large_groups), 2), 2)
    ratios = {code: intervals.rate_ratio(flags[code], flags[best], pairs) for code in flags}
    ratios[best] = Estimate(1.0)
    return ratios
