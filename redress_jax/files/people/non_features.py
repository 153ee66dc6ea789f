"""Columns that must not decide who is alike: a recoded group, a serial number, a copied score.

With a recoded group among the features, everybody's peers are of their own group. With a copy of
the score, peers have alike scores by construction. Either would clear any model.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.common.words import fold
from redress_jax.errors import InputError
from redress_jax.files.tables.parsing import parse_numbers
from redress_jax.files.tables.table import Table, factorize, is_unnamed
from redress_jax.metrics.categories import Categories, intersect
from redress_jax.metrics.intervals import ranks

ID_NAME = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z]I[dD]")
# A pattern counts once so many people bear it out. Chance would give it less than once in 1,000.
LEAST_EVIDENCE = 10
# So many numbers without a gap or a repeat are no measurement, in whatever order.
LEAST_CONSECUTIVE = 100
# A column with this rank correlation is the score up to rounding. Real features stay far below.
COPY_CORRELATION = 0.999
# A column of two values with this correlation is the decisions with a few overrides.
DECISION_CORRELATION = 0.9
MOST_BLANK = 0.05  # A recoded group may have this share of its cells left empty.
_FIRST_ROWS = 500  # They rule out nearly every column, at no cost.


def why_no_feature(
    table: Table, name: str, groups: Sequence[Categories], is_stated: bool
) -> str | None:
    """Why a column is dropped unread. It `is_stated` if the user has said that it is a feature."""
    if is_unnamed(name):
        return "it has no name, like a row index"
    for group in _divisions(groups):
        if _recodes(table, name, group):
            return f"it only restates the group {group.column!r}"
    if not is_stated and not table.about(name).is_index and _is_serial_number(table, name):
        return "it is a serial number. If it holds the ids, pass it to `id`"
    return None


def recoding_columns(matrix: Any, groups: Sequence[Categories]) -> np.ndarray:
    """The places of the columns of a ready matrix that only restate a group."""
    found = np.zeros(0, np.intp)
    for group in _divisions(groups):
        members, firsts = _beside_first_members(group.codes)
        if len(members) - len(group.names) < LEAST_EVIDENCE:
            continue
        some_members = matrix[members[:_FIRST_ROWS]]
        some_firsts = matrix[firsts[:_FIRST_ROWS]]
        places = np.flatnonzero(~_differ(some_members, some_firsts))
        columns = matrix[:, places]
        is_fixed = ~_differ(columns[members], columns[firsts])
        very_first = np.full(len(firsts), firsts[0])
        is_varying = _differ(columns[firsts], columns[very_first])
        found = np.union1d(found, places[is_fixed & is_varying])
    return found


def refuse_score_copies(
    columns: Iterable[tuple[str, str, np.ndarray]], score: np.ndarray, decisions: np.ndarray | None
) -> None:
    """`columns` gives each feature's name, kind and values, with NaN for a missing one."""
    for name, kind, values in columns:
        is_known = ~np.isnan(values)
        values = values[is_known]
        scores = score[is_known]
        is_decision = decisions is not None and _nearly_agree(values, decisions[is_known])
        if kind == "category":  # Bands of the score have an order that their names may hide.
            values = pd.Series(scores).groupby(values).transform("mean").to_numpy()
        if is_decision or _rise_together(values, scores) or _rise_together(-values, scores):
            raise InputError(
                f"The column {name!r} follows the score or the decision closely. If it is made "
                "from them, it would make any model look fair: remove it, or name it in `drop`. If "
                "the model rests on it alone, list it with the others in `oracle_columns`."
            )


def _divisions(groups: Sequence[Categories]) -> list[Categories]:
    return [*groups, intersect(groups)] if len(groups) > 1 else list(groups)


def _beside_first_members(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Everybody who has a group, and for each the first person of that group."""
    members = np.flatnonzero(codes >= 0)
    _, firsts, group = np.unique(codes[members], return_index=True, return_inverse=True)
    return members, members[firsts[group]]


def _differ(first: Any, second: Any) -> np.ndarray:
    """For each column, whether two matrices differ in it."""
    if sp.issparse(first):
        return np.asarray((first != second).sum(axis=0)).ravel() > 0
    return np.count_nonzero(first != second, axis=0) > 0


def _recodes(table: Table, name: str, group: Categories) -> bool:
    """Whether a column varies between the groups, and within none."""
    for rows in (slice(_FIRST_ROWS), slice(None)):
        cells = table.cells[name][rows]
        codes, texts = factorize(cells.cast("string").fill_null(""))
        is_blank = (texts.to_numpy(zero_copy_only=False) == "")[codes]
        # A few cells that were left empty make no feature of it.
        is_ignored = is_blank & (is_blank.mean() <= MOST_BLANK)
        group_codes = np.where(is_ignored, -1, group.codes[rows])
        members, firsts = _beside_first_members(group_codes)
        may_be_spellings = len(texts) <= 2 * len(group.names) + LEAST_EVIDENCE
        if may_be_spellings:
            folded = [fold(text) for text in texts.to_pylist()]
            folded_codes, _ = pd.factorize(np.array(folded))
            codes = folded_codes[codes]
        if (codes[members] != codes[firsts]).any():
            return False
    is_varying = len(np.unique(codes[members])) > 1
    return is_varying and len(members) - len(group.names) >= LEAST_EVIDENCE


def _is_serial_number(table: Table, name: str) -> bool:
    """Whether whole numbers merely number the rows. Where they could be amounts, it asks."""
    first = table.cells[name][:_FIRST_ROWS]
    if len(table) < 2 * LEAST_EVIDENCE or len(first.unique()) < len(first):
        return False
    numbers = parse_numbers(table, name)
    values = numbers.values
    if numbers.has_fractions or not np.isfinite(values).all() or not pd.Index(values).is_unique:
        return False
    is_consecutive = np.ptp(values) == len(values) - 1 and len(values) >= LEAST_CONSECUTIVE
    if is_consecutive or ID_NAME.fullmatch(name):
        return True
    steps = np.diff(values)
    if (steps > 0).all() or (steps < 0).all():
        raise InputError(
            f"The column {name!r} of {table.name} runs in order down the rows, as a serial number "
            "does. If it is one, pass it to `id` or `drop`. If it is an amount by which the rows "
            "are sorted, list it with the other features in `oracle_columns`."
        )
    return False


def _nearly_agree(values: np.ndarray, decisions: np.ndarray) -> bool:
    _, counts = np.unique(values, return_counts=True)
    if len(counts) != 2 or counts.min() < LEAST_EVIDENCE or not np.ptp(decisions):
        return False
    correlation = np.corrcoef(values, decisions)[0, 1]
    return bool(abs(correlation) >= DECISION_CORRELATION)


def _rise_together(values: np.ndarray, score: np.ndarray) -> bool:
    """Whether a higher score never goes with a lower value, or only by rounding."""
    if len(values) < 2 * LEAST_EVIDENCE:
        return False
    for each in (values, score):
        if np.count_nonzero(each != np.median(each)) < LEAST_EVIDENCE:
            return False
    in_order = values[np.lexsort((values, score))]
    if (np.diff(in_order) >= 0).all():
        return True
    correlation = np.corrcoef(ranks(values), ranks(score))[0, 1]
    return bool(correlation >= COPY_CORRELATION)
