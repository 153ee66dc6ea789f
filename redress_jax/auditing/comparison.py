"""One group beside the other people who have the same features.

`compare_group` gives the group's adjusted gap in each score, and marks the gaps that are too small
to matter or that misfit could explain. It also says whether the features give the group away.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from redress_jax.auditing.adjusted_gap import contrast, held_out_logits
from redress_jax.auditing.misfit import Misfit
from redress_jax.metrics.features import Feature, ScaledFeatures
from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.utility import auc

# An adjusted gap counts from this share of the gap between two of the people who are compared.
NOTABLE_GAP = 0.05
MIN_COMPARED = 10  # people on each side of an adjusted gap
MIN_OVERLAP = 0.1  # With less, the gap would rest on a few people who could be on either side.
PROXY_AUC = 0.9  # From it on, the features are said to give a group away.
# Features that explain under a tenth of membership are not worth testing as a proxy.
PROXY_OVERLAP = 0.9
# These bound the time. More others for each member add next to no precision.
OTHERS_PER_MEMBER = 10
LEAST_OTHERS = 2000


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


class Regression(NamedTuple):
    """What all comparisons share. `features` and `scores` are everybody's."""

    features: ScaledFeatures
    scores: dict[str, np.ndarray]
    rows: np.ndarray  # the people who are compared, in random order
    linear: np.ndarray  # [rows, terms]: the plain columns
    basis: np.ndarray  # [rows, terms]: orthonormal, with the selected bends and products


def compare_group(
    regression: Regression, codes: np.ndarray, code: int, held: np.ndarray, seeks_proxy: bool
) -> Comparison:
    """The group `code` beside the other `codes`, with the indicators `held` fixed too.

    `codes` and `held` have a row for each of the regression's rows.
    """
    members = np.flatnonzero(codes == code)
    others = np.flatnonzero((codes != code) & (codes >= 0))
    smaller_side = min(len(members), len(others))
    if smaller_side < MIN_COMPARED:
        return Comparison("too_few")
    most = max(OTHERS_PER_MEMBER * smaller_side, LEAST_OTHERS)
    used = np.concatenate([members[:most], others[:most]])
    people = regression.rows[used]
    is_member = codes[used] == code

    # `contrast` needs terms whose lengths are near 1 among the people who are used.
    held_terms = held[used] / np.sqrt(held.sum(axis=0))
    stretch = (len(codes) / len(used)) ** 0.5
    terms = np.column_stack([regression.basis[used], held_terms]) * stretch
    between = contrast(terms, is_member)

    proxy = None
    if seeks_proxy and between.overlap < PROXY_OVERLAP and smaller_side >= MIN_GROUP_SIZE:
        feature_terms = terms[:, : regression.basis.shape[1]]
        proxy = _find_proxy(regression.features, feature_terms, is_member, people)
    if between.overlap < MIN_OVERLAP:
        return Comparison("no_overlap", overlap=between.overlap, proxy=proxy)

    plain_terms = np.column_stack([regression.linear[used], held[used]])
    misfit = Misfit(between, terms, plain_terms, is_member)
    gaps = {}
    small = set()
    doubted = set()
    for name, all_scores in regression.scores.items():
        score = all_scores[people]
        gap = between.gap(score)
        gaps[name] = gap
        if abs(gap.value) < NOTABLE_GAP * between.typical_gap(score):
            small.add(name)
        elif gap.sign and misfit.could_explain(score, gap):
            doubted.add(name)
    return Comparison(None, gaps, between.overlap, proxy, frozenset(small), frozenset(doubted))


def _find_proxy(
    features: ScaledFeatures, terms: np.ndarray, is_member: np.ndarray, people: np.ndarray
) -> Proxy | None:
    """If the features give the group away, the column that explains most of its membership."""
    held_out_auc = auc(held_out_logits(terms, is_member), is_member).value
    if held_out_auc < PROXY_AUC:
        return None
    explained = [
        _explained_membership(column, values, is_member)
        for column, values in zip(features.columns, features.values[people].T, strict=True)
    ]
    most_telling = features.columns[int(np.argmax(explained))]
    return Proxy(held_out_auc, most_telling.name)


def _explained_membership(column: Feature, values: np.ndarray, is_member: np.ndarray) -> float:
    """The sum of squares between a column's categories or deciles, less what luck would give."""
    values = np.where(np.isnan(values), np.inf, values)
    if column.kind != "category":
        deciles = np.quantile(values, np.linspace(0.1, 0.9, 9), method="lower")
        values = np.searchsorted(deciles, values)
    _, bins, counts = np.unique(values, return_inverse=True, return_counts=True)
    excess_members = np.bincount(bins, is_member - is_member.mean())
    between_bins = (excess_members**2 / counts).sum()
    by_luck = len(counts) * is_member.var()
    return between_bins - by_luck
