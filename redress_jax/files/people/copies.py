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
LEAST_COPIES = 10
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
    profile = pd.factorize(hashes)[0]
    distinct = _without_repeated_columns(features[np.unique(profile, return_index=True)[1]])
    is_rare = _chance_twins(distinct) < RARE
    is_singular = is_rare & ~_has_near_miss(distinct)

    whole_row = pd.factorize(row_hashes(np.column_stack([profile, *others])))[0]
    firsts = np.unique(whole_row, return_index=True)[1][whole_row]
    rows = np.arange(len(features))
    evident = np.count_nonzero(is_singular[profile] & (firsts != rows))
    if evident < max(LEAST_SHARE * np.count_nonzero(is_singular), LEAST_COPIES):
        return None
    return np.where(is_rare[profile], firsts, rows)


def _without_repeated_columns(rows: np.ndarray) -> np.ndarray:
    """A column that only recodes another would make every tie look rarer than it is."""
    codes = np.array([pd.factorize(column)[0] for column in rows[:_FIRST_ROWS].T])
    return rows[:, np.unique(codes, axis=0, return_index=True)[1]]


def _chance_twins(distinct: np.ndarray) -> np.ndarray:
    """How many of the other rows would equal each one, if the columns were independent."""
    expected = np.full(len(distinct), float(len(distinct)))
    for column in distinct.T:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        expected *= np.bincount(codes)[codes] / len(distinct)
    return expected


def _has_near_miss(distinct: np.ndarray) -> np.ndarray:
    """Which rows equal another in all but one column."""
    variety = [len(np.unique(column)) for column in distinct[:_FIRST_ROWS].T]
    found = np.zeros(len(distinct), bool)
    for place in np.argsort(variety, kind="stable")[-FINEST_COLUMNS:]:
        blanked = distinct.copy()
        blanked[:, place] = 0
        found |= pd.Index(row_hashes(blanked)).duplicated(keep=False)
    return found
