"""A strong vanilla model: features of a sensible size, and weight decay chosen on validation data.

Adam moves each weight by about the learning rate, whatever the features' size. So tiny features
leave a model underfitted when its epochs run out, and large ones make it jump past the optimum.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.training.loop import Fit
from redress_jax.training.methods import EpochLimits, fit_vanilla
from redress_jax.training.settings import Setup
from redress_jax.training.task import Task
from redress_jax.training.tasks.links import LinkPrediction

# At this length of a row of features, a linear model converges within vanilla's epochs. It was
# chosen on the validation data of Cora, Citeseer and CS.
ROW_LENGTH = 4.0
# Rows of such lengths train well as they are. Up to a thousand standardised columns have them.
USABLE_LENGTHS = (2.0, 32.0)
# From next to no effect to too much. Links have far more examples than nodes have labels.
NODE_WEIGHT_DECAYS = (1e-5, 1e-4, 1e-3, 1e-2)
LINK_WEIGHT_DECAYS = (0.0, 1e-5, 1e-4, 1e-3)


class TunedVanilla(NamedTuple):
    fit: Fit
    weight_decay: float
    utilities: dict[float, float]  # on validation data, by weight decay


def weight_decays(task: Task) -> Sequence[float]:
    """The values that are worth trying."""
    if not isinstance(task, LinkPrediction):
        return NODE_WEIGHT_DECAYS
    # `peer` learns a dozen numbers, which cannot overfit.
    return (0.0,) if task.ranks_edges else LINK_WEIGHT_DECAYS


def tune_vanilla(setup: Setup, start: Fit, limits: EpochLimits) -> TunedVanilla:
    """Train from `start` at each weight decay, stop early, and keep the most useful model."""
    fits = {}
    utilities = {}
    for decay in weight_decays(setup.task):
        fit = fit_vanilla(replace(setup, weight_decay=decay), start, limits)
        assert fit.vanilla is not None
        fits[decay] = fit
        utilities[decay] = fit.vanilla.utility
    # Of equally useful models, the one with more decay is the simpler.
    best = max(utilities, key=lambda decay: (utilities[decay], decay))
    return TunedVanilla(fits[best], best, utilities)


def scaled_features(features: Any) -> Any:
    """Features whose rows have `ROW_LENGTH` on average, whatever unit they came in.

    A column in which most nodes have a value is an amount, and is standardised. The other columns
    are counts or marks, such as of words. Each node's counts get one length, so that a long text
    weighs as much as a short one. Sparse features stay sparse.
    """
    columns = sp.csc_array(features, dtype=np.float64)
    columns.eliminate_zeros()
    size = columns.shape[0]
    is_amount = np.diff(columns.indptr) > size / 2

    amounts = columns[:, is_amount].toarray()
    varies = np.ptp(amounts, axis=0) > 0
    amounts = (amounts - amounts.mean(axis=0)) / np.where(varies, amounts.std(axis=0), np.inf)
    if is_amount.all():
        return at_row_length(amounts)

    counts = columns[:, ~is_amount]
    # A typical count then has the size of a typical amount.
    counts = unit_length_rows(counts) * np.sqrt(counts.nnz / size)
    joined = sp.hstack([sp.csr_array(amounts), counts], format="csc")
    places = np.concatenate([np.flatnonzero(is_amount), np.flatnonzero(~is_amount)])
    return at_row_length(sp.csr_array(joined[:, np.argsort(places)]))


def unit_length_rows(features: Any) -> Any:
    """A row of zeros stays as it is."""
    lengths = np.sqrt((features * features).sum(axis=1))
    return sp.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ features


def at_row_length(features: Any) -> Any:
    """All features times the one factor that gives their rows `ROW_LENGTH` on average."""
    length = typical_row_length(features)
    factor = ROW_LENGTH / length if length else 1.0
    return (features * factor).astype(np.float32)


def rescaling_factor(features: Any) -> float:
    """1 for features of a usable size, or else about the factor of `at_row_length`.

    It is a power of 2, so it can be moved into the trained weights without any rounding.
    """
    length = typical_row_length(features)
    shortest, longest = USABLE_LENGTHS
    if not length or shortest <= length <= longest:
        return 1.0
    return float(2.0 ** np.round(np.log2(ROW_LENGTH / length)))


def typical_row_length(features: Any) -> float:
    """The root mean square of the rows' lengths."""
    values = features.data[None, :] if sp.issparse(features) else features
    squares = np.einsum("ij,ij->", values, values, dtype=np.float64, casting="same_kind")
    return float(np.sqrt(squares / features.shape[0]))
