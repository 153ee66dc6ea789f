"""The weights of a distance's columns, learned from people's judgements of pairs."""

from typing import NamedTuple

import numpy as np
import scipy  # It loads `scipy.optimize`, which is slow to import, only when that is first used.

from redress_jax.errors import InputError
from redress_jax.metrics.utility import rank_correlation

FOLDS = 5
PAIRS_PER_COLUMN = 5
LEAST_PAIRS = 30


class Agreement(NamedTuple):
    """Spearman's correlation with judgements that the weights were not learned from."""

    pairs: int
    learned: float
    equal: float  # that of equal weights


def learn_weights(distances: np.ndarray, similarities: np.ndarray) -> tuple[np.ndarray, Agreement]:
    """From each judged pair's distance in each column. The weights sum to 1."""
    pairs, width = distances.shape
    if pairs < (needed := max(PAIRS_PER_COLUMN * width, LEAST_PAIRS)):
        raise InputError(
            f"Learning the weights of {width:,} columns takes {needed:,} judged pairs, but "
            f"`judgements` has {pairs:,}. Judge more, or choose fewer `oracle_columns`."
        )
    # Sorting by what was judged keeps the order of the rows out of the folds.
    order = np.lexsort((distances.sum(axis=1), similarities))
    distances = distances[order].astype(float)
    similarities = similarities[order]
    if not (weights := _fitted(distances, similarities)).any():
        raise InputError(
            "The `judgements` teach no weight: in no column are the pairs that were judged more "
            "similar any closer. The third column must be a similarity, with 1 for alike."
        )
    folds = np.arange(pairs) % FOLDS
    held_out = np.zeros(pairs)
    for is_held in folds == np.arange(FOLDS)[:, None]:
        own = _fitted(distances[~is_held], similarities[~is_held])
        held_out[is_held] = (distances[is_held] - distances[~is_held].mean(axis=0)) @ own
    learned, equal = (
        rank_correlation(-each, similarities).value for each in (held_out, distances.sum(axis=1))
    )
    return weights / weights.sum(), Agreement(pairs, learned, equal)


def _fitted(distances: np.ndarray, similarities: np.ndarray) -> np.ndarray:
    """Centred, because a judge's scale need not end at 1 for twins."""
    centred = distances - distances.mean(axis=0)
    return scipy.optimize.nnls(centred, similarities.mean() - similarities)[0]
