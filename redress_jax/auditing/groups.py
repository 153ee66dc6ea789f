"""Each group's figures, and whether it is scored below other people with the same features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from redress_jax.auditing.adjusted_gap import contrast, held_out_logits
from redress_jax.auditing.basis import linear_terms, select_basis
from redress_jax.auditing.consistency import Consistency
from redress_jax.auditing.misfit import Misfit
from redress_jax.metrics import intervals
from redress_jax.metrics.categories import Categories, intersect
from redress_jax.metrics.features import ScaledFeatures
from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.predictions import Predictions, true_decisions
from redress_jax.metrics.utility import auc

RATES = ("favourable_rate", "error_rate", "false_negative_rate", "false_positive_rate")

# An adjusted gap counts from this share of the gap between two of the people who are compared.
NOTABLE_GAP = 0.05
FOUR_FIFTHS = 0.8  # the ratio of favourable rates below which a group's is too low
MIN_COMPARED = 10  # people on each side of an adjusted gap
MIN_OVERLAP = 0.1  # With less, the gap would rest on a few people who could be on either side.
PROXY_AUC = 0.9  # From it on, the features are said to give a group away.

# These bound the time. More people, or more others for each member, add next to no precision.
MAX_TERMS = 400
MAX_COMPARED = 40_000
OTHERS_PER_MEMBER = 10
LEAST_OTHERS = 2000
SELECTING_GROUPS = 8  # So many of the largest groups help to select the regression's terms.


class Grouping(NamedTuple):
    """One way to divide people: by a group column, or by the intersection of several."""

    groups: Categories
    held: tuple[Categories, ...]  # the other group columns, which a comparison holds fixed
    is_intersection: bool


class Proxy(NamedTuple):
    auc: float  # with which the features tell the group from the others
    column: str  # the one that says most


@dataclass(frozen=True)
class Comparison:
    """A group beside the other people who have the same features."""

    not_compared: str | None = None  # why there are no gaps, such as "no_overlap"
    gaps: dict[str, Estimate] = field(default_factory=dict)  # by the names of the scores
    overlap: float | None = None
    proxy: Proxy | None = None
    small: frozenset[str] = frozenset()  # the scores whose gaps are too small to matter
    doubted: frozenset[str] = frozenset()  # and those that the regression's misfit could explain

    def sign(self, name: str, tests: int) -> int:
        """That of a gap which matters and, as one of so many `tests`, is beyond chance; else 0."""
        is_notable = name in self.gaps and name not in self.small
        return self.gaps[name].corrected_sign(tests) if is_notable else 0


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
    return [
        Grouping(intersect(some), tuple(one for one in columns if one not in some), count > 1)
        for count in range(1, len(columns) + 1)
        for some in combinations(columns, count)
    ]


def personal_values(
    predictions: Predictions, labels: np.ndarray | None, names: tuple[str, ...]
) -> dict[str, np.ndarray]:
    """For each of a group's plain means, everybody's value; NaN for those whom it is not about."""
    values = {}
    score = predictions.score
    decisions = predictions.decisions
    if score is not None:  # From 0 for the least favourable score to 1 for the most.
        values["mean_rank"] = (intervals.ranks(predictions.direction * score) - 0.5) / len(score)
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
            excess = predictions.values.max(axis=1) - (decisions == truth)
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
    peers = consistency.peers
    predictions = consistency.predictions
    found = []
    tests = sum(not each.not_compared for grouping in comparisons for each in grouping)
    for (groups, _, is_intersection), compared in zip(groupings, comparisons, strict=True):
        of_all = groups.codes[peers.among]
        of_audited = groups.codes[peers.rows]
        members = {code: peers.among[of_all == code] for code in np.unique(of_all[of_all >= 0])}
        ratios = _favourable_ratios(is_favoured := predictions.is_favoured, members)
        ends = [ratios]
        if is_favoured is not None and predictions.favourable is None:
            ends.append(_favourable_ratios(~is_favoured, members))
        for code, rows in members.items():
            figures = _means(values, rows)
            comparison = compared[code]
            if (measured := (of_audited == code) & peers.has_peer).any():
                for name in consistency.figure_names:
                    figures[name] = consistency.figure(name, measured)
            if ratios:
                figures["favourable_ratio"] = ratios[code]
            sign = comparison.sign(side, tests)
            if sign and side in comparison.doubted:
                comparison = replace(comparison, not_compared="misfit")
                sign = 0
            elif side in comparison.gaps:
                figures["adjusted_gap"] = comparison.gaps[side]
            is_behind = sign == -predictions.direction and predictions.favourable is not None
            is_low = any(_is_adverse(each[code]) for each in ends if each)
            is_impacted = is_low and len(rows) >= MIN_GROUP_SIZE
            who = groups.column, groups.names[code], is_intersection, len(rows), int(measured.sum())
            found.append(GroupFigures(*who, figures, comparison, sign, is_behind, is_impacted))
    return found


def _is_adverse(ratio: Estimate) -> bool:
    return ratio.value < FOUR_FIFTHS and ratio.interval is not None and ratio.interval[1] < 1


def _means(values: dict[str, np.ndarray], rows: np.ndarray) -> dict[str, Estimate]:
    known = {name: each[rows][~np.isnan(each[rows])] for name, each in values.items()}
    return {
        name: intervals.rate(each) if name in RATES else intervals.mean(each)
        for name, each in known.items()
        if len(each)
    }


def _favourable_ratios(
    is_favoured: np.ndarray | None, members: dict[int, np.ndarray]
) -> dict[int, Estimate]:
    """Each group's favourable rate, over the highest rate of a group that is not small."""
    if is_favoured is None or not members:
        return {}
    flags = {code: is_favoured[rows] for code, rows in members.items()}
    least = min(MIN_GROUP_SIZE, max(map(len, flags.values())))
    best = max((each for each in flags.values() if len(each) >= least), key=np.mean)
    if not best.any():
        return {}
    # Among many equal groups, some two would seem to differ.
    pairs = math.comb(max(sum(len(each) >= least for each in flags.values()), 2), 2)
    return {
        code: Estimate(1.0) if each is best else intervals.rate_ratio(each, best, pairs)
        for code, each in flags.items()
    }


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
    targets = np.column_stack([score[rows] for score in modelled])
    # On a busy machine, BLAS's threads wait for each other far longer than these products take.
    with threadpool_limits(1, "blas"):
        basis = select_basis(linear, targets, _indicators(columns, rows, SELECTING_GROUPS))
        return [_compare(grouping, features, linear, basis, rows, scores) for grouping in groupings]


def _compare(
    grouping: Grouping,
    features: ScaledFeatures,
    linear: np.ndarray,
    basis: np.ndarray,
    rows: np.ndarray,
    scores: dict[str, np.ndarray],
) -> list[Comparison]:
    codes = grouping.groups.codes[rows]
    held = _indicators(grouping.held, rows, MAX_TERMS // 4)
    all_terms = np.column_stack([basis, held / np.sqrt(held.sum(axis=0))])

    def compare(code: int) -> Comparison:
        inside = np.flatnonzero(codes == code)
        outside = np.flatnonzero((codes != code) & (codes >= 0))
        smaller = min(len(inside), len(outside))
        if smaller < MIN_COMPARED:
            return Comparison("too_few")
        most = max(OTHERS_PER_MEMBER * smaller, LEAST_OTHERS)
        used = np.r_[inside[:most], outside[:most]]
        is_member = codes[used] == code
        terms = all_terms[used] * (len(rows) / len(used)) ** 0.5
        between = contrast(terms, is_member)
        proxy = None
        # Features that explain under a tenth of membership are not worth testing as a proxy.
        if between.overlap < 0.9 and smaller >= MIN_GROUP_SIZE and not grouping.is_intersection:
            proxy = _proxy(features, terms[:, : basis.shape[1]], is_member, rows[used])
        if between.overlap < MIN_OVERLAP:
            return Comparison("no_overlap", {}, between.overlap, proxy)
        plain = np.column_stack([linear[used], held[used]])
        misfit = Misfit(between, terms, plain, is_member)
        gaps = {}
        small = set()
        doubted = set()
        for name, score in ((name, score[rows[used]]) for name, score in scores.items()):
            gap = gaps[name] = between.gap(score)
            if abs(gap.value) < NOTABLE_GAP * between.typical_gap(score):
                small.add(name)
            elif gap.sign and misfit.could_explain(score, gap):
                doubted.add(name)
        return Comparison(None, gaps, between.overlap, proxy, frozenset(small), frozenset(doubted))

    if len(grouping.groups.names) != 2:
        return [compare(code) for code in range(len(grouping.groups.names))]
    first = compare(0)  # Of two groups, each one's gaps are minus the other's.
    return [first, replace(first, gaps={name: gap.scaled(-1) for name, gap in first.gaps.items()})]


def _indicators(columns: Sequence[Categories], rows: np.ndarray, most: int) -> np.ndarray:
    """[rows, groups]: membership of the `most` largest groups."""
    codes = [column.codes[rows] for column in columns]
    groups = [
        (-count, place, code)
        for place, each in enumerate(codes)
        for code, count in zip(*np.unique(each, return_counts=True), strict=True)
    ]
    flags = [codes[place] == code for _, place, code in sorted(groups)[:most]]
    return np.array(flags, float).reshape(len(flags), len(rows)).T


def _proxy(
    features: ScaledFeatures, terms: np.ndarray, is_member: np.ndarray, rows: np.ndarray
) -> Proxy | None:
    """If the features give the group away, the column that explains most of its membership."""
    reached = auc(held_out_logits(terms, is_member), is_member).value
    if reached < PROXY_AUC:
        return None
    explained = []
    for column, values in zip(features.columns, features.values[rows].T, strict=True):
        values = np.where(np.isnan(values), np.inf, values)
        if column.kind != "category":
            deciles = np.quantile(values, np.linspace(0.1, 0.9, 9), method="lower")
            values = np.searchsorted(deciles, values)
        _, bins, counts = np.unique(values, return_inverse=True, return_counts=True)
        # The sum of squares between the bins, less what so many bins would explain by luck.
        between = (np.bincount(bins, is_member - is_member.mean()) ** 2 / counts).sum()
        explained.append(between - len(counts) * is_member.var())
    return Proxy(reached, features.columns[int(np.argmax(explained))].name)
