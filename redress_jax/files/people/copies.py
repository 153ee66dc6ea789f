"""Rows that are copies of others, as oversampling and careless joins make them.

A copy in the test part makes any model look right, and a copy among a person's peers makes any
model look fair. But people also tie by chance. So a table has copies only if many of its rows are
repeated although their values are rare, and nobody differs from them in just one column. In such a
table, every repeat of a rare row is a copy.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.peers.ties import row_hashes

# If its columns were independent, a row would have a twin by chance less often than this.
RARE = 0.01
# In tables without copies, such as the Adult census, under 1% of such rare rows have a twin.
LEAST_SHARE = 0.02
LEAST_COPIES = 10  # Fewer repeats do not count as evidence, however small the table.
# Leaving out a column with many values is what brings near misses to light.
FINEST_COLUMNS = 8
_FIRST_ROWS = 2000  # They show which columns those are.


def find_originals(features: np.ndarray, others: Sequence[np.ndarray] = ()) -> np.ndarray | None:
    """For each row the first one of which it is a copy, or else itself. None without copies.

    Copies also agree in the `others`, such as labels, groups and outputs.
    """
    if sp.issparse(features):  # Equal sets of a few words or items are ordinary.
        return None
    hashes = row_hashes(features)
    is_tied = pd.Index(hashes).duplicated(keep=False)
    if np.count_nonzero(is_tied) < LEAST_COPIES:
        return None
    # A profile is a distinct row of features.
    profiles, _ = pd.factorize(hashes)
    _, first_of_profile = np.unique(profiles, return_index=True)
    distinct = _without_repeated_columns(features[first_of_profile])
    is_rare = _chance_twins(distinct) < RARE
    is_isolated = is_rare & ~_has_near_miss(distinct)

    originals = _first_equal_rows(np.column_stack([profiles, *others]))
    rows = np.arange(len(features))
    is_repeat = originals != rows
    evident_copies = np.count_nonzero(is_isolated[profiles] & is_repeat)
    needed = max(LEAST_SHARE * np.count_nonzero(is_isolated), LEAST_COPIES)
    if evident_copies < needed:
        return None
    return np.where(is_rare[profiles], originals, rows)


def _first_equal_rows(rows: np.ndarray) -> np.ndarray:
    """For each row, the position of the first one that equals it."""
    codes, _ = pd.factorize(row_hashes(rows))
    _, first_of_code = np.unique(codes, return_index=True)
    return first_of_code[codes]


def _without_repeated_columns(rows: np.ndarray) -> np.ndarray:
    """A column that only recodes another would make every tie look rarer than it is."""
    codes = np.array([pd.factorize(column)[0] for column in rows[:_FIRST_ROWS].T])
    _, kept_columns = np.unique(codes, axis=0, return_index=True)
    return rows[:, kept_columns]


def _chance_twins(distinct: np.ndarray) -> np.ndarray:
    """How many of the other rows would equal each one, if the columns were independent."""
    expected = np.full(len(distinct), float(len(distinct)))
    for column in distinct.T:
        codes, _ = pd.factorize(column, use_na_sentinel=False)
        shares = np.bincount(codes) / len(distinct)
        expected *= shares[codes]
    return expected


def _has_near_miss(distinct: np.ndarray) -> np.ndarray:
    """Which rows equal another in all but one column."""
    variety = [len(np.unique(column)) for column in distinct[:_FIRST_ROWS].T]
    finest_columns = np.argsort(variety, kind="stable")[-FINEST_COLUMNS:]
    found = np.zeros(len(distinct), bool)
    for place in finest_columns:
        blanked = distinct.copy()
        blanked[:, place] = 0
        found |= pd.Index(row_hashes(blanked)).duplicated(keep=False)
    return found
