"""The weights of a distance's columns, learned from people's judgements of pairs.

The judged similarities are regressed on the pairs' distances in each column, by non-negative least
squares. Cross-validation then shows how well such weights agree with held-out judgements.
"""

from typing import NamedTuple

import numpy as np
import scipy  # It loads `scipy.optimize`, which is slow to import, only when that is first used.

from redress_jax.errors import InputError
from redress_jax.metrics.utility import rank_correlation

FOLDS = 5  # of the cross-validation
# With fewer judged pairs than these, no weights are learned.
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
    needed = max(PAIRS_PER_COLUMN * width, LEAST_PAIRS)
    if pairs < needed:
        raise InputError(
            f"Learning the weights of {width:,} columns takes {needed:,} judged pairs, but "
            f"`judgements` has {pairs:,}. Judge more, or choose fewer `oracle_columns`."
        )
    # Sorting by what was judged keeps the order of the rows out of the folds.
    order = np.lexsort((distances.sum(axis=1), similarities))
    distances = distances[order].astype(float)
    similarities = similarities[order]
    weights = _fit_weights(distances, similarities)
    if not weights.any():
        raise InputError(
            "The `judgements` teach no weight: in no column are the pairs that were judged more "
            "similar any closer. The third column must be a similarity, with 1 for alike."
        )
    held_out = _held_out_distances(distances, similarities)
    equally_weighted = distances.sum(axis=1)
    agreement = Agreement(
        pairs,
        learned=rank_correlation(-held_out, similarities).value,
        equal=rank_correlation(-equally_weighted, similarities).value,
    )
    return weights / weights.sum(), agreement


def _held_out_distances(distances: np.ndarray, similarities: np.ndarray) -> np.ndarray:
    """Each pair's centred distance, under the weights that the other folds teach."""
    folds = np.arange(len(distances)) % FOLDS
    held_out = np.zeros(len(distances))
    for fold in range(FOLDS):
        is_held = folds == fold
        training = distances[~is_held]
        weights = _fit_weights(training, similarities[~is_held])
        held_out[is_held] = (distances[is_held] - training.mean(axis=0)) @ weights
    return held_out


def _fit_weights(distances: np.ndarray, similarities: np.ndarray) -> np.ndarray:
    # Both sides are centred, because a judge's scale need not end at 1 for twins.
    centred_distances = distances - distances.mean(axis=0)
    dissimilarities = similarities.mean() - similarities
    weights, _ = scipy.optimize.nnls(centred_distances, dissimilarities)
    return weights
