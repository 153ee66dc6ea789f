"""What a user could do in place of a fair layer, judged on the layer's own sample."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from redress_jax.auditing.predictions import Predictions
from redress_jax.peers.search import MAX_K, Sampling, find_peers
from redress_jax.postprocess.fitting import class_offsets, result_curve
from redress_jax.postprocess.layer import FittedLayer, Scored
from redress_jax.postprocess.sample import Sample
from redress_jax.postprocess.scorecard import log_probabilities, scores_of
from redress_jax.tasks.table_models import Examples, suits_table_models, table_alternatives

AVERAGED_SHARES = np.linspace(0.05, 1, 20)

Figures = tuple[float, float]
"""Utility, and minus the peer-gap ratio."""


def layer_alternatives(
    scored: Scored, layer: FittedLayer, seed: int, *, boosts: bool
) -> dict[str, list[Figures]]:
    """Averaging over peers, at each strength; linear regression; and perhaps boosting."""
    sample, features = layer.sample, scored.people.features
    found = {"averaging": _averaging(sample)}
    classes = 0 if sample.given.is_regression else max(2, sample.scores.shape[1])
    if suits_table_models(features, classes):
        found |= _ordinary_models(
            sample, np.nan_to_num(features[layer.rows]), classes, seed, boosts
        )
    return found


def _averaging(sample: Sample) -> list[Figures]:
    """Over the next nearest people. A newcomer's own peers would not be there to average over."""
    peers, scores, rows = sample.peers, sample.scores, sample.validation
    everybody = Sampling(min(3 * peers.k, MAX_K), len(scores), peers.seed)
    lists = find_peers(peers.oracle, everybody).drawn.people[:, peers.k :]
    means = np.where(lists[..., None] < 0, scores[:, None], scores[lists]).mean(axis=1)
    found = []
    for share in AVERAGED_SHARES:
        mixed = scores + share * (means - scores)
        if sample.is_score:
            curve = result_curve(mixed[rows], sample.profile)
            mixed = np.interp(mixed, curve.x, curve.y[:, 0])
        else:
            logs = log_probabilities(mixed)
            mixed = softmax(logs + class_offsets(logs[rows], scores[rows]), axis=1)
        found.append((sample.utility(mixed).value, -sample.gap_ratio(mixed)))
    return found


def _ordinary_models(
    sample: Sample, features: np.ndarray, classes: int, seed: int, boosts: bool
) -> dict[str, list[Figures]]:
    """They learn from the other labelled people, or where those are fewer, from half as well."""
    truth, judged = sample.truth, sample.validation
    labelled = np.flatnonzero(truth >= 0 if classes else ~np.isnan(truth))
    if len(labelled) < 2 * len(judged):
        judged = judged[::2]
    train = np.setdiff1d(labelled, judged)
    if not (np.ptp(truth[train]) and np.ptp(truth[judged])):
        return {}
    # Fewer people measure the given outputs a little differently, and that is no model's doing.
    fewer = replace(sample, validation=judged)
    luck = fewer.utility(sample.scores).value - sample.utility(sample.scores).value
    found = {}
    examples = Examples(features, truth, classes, train, judged)
    for name, outputs in table_alternatives(examples, seed, boosts=boosts).items():
        judge = fewer
        if classes:
            outputs = softmax(outputs, axis=1)
        if classes and not sample.given.is_probability:  # Its threshold says nothing about these.
            judge = replace(fewer, given=Predictions(outputs, "probabilities"))
        scores = scores_of(outputs)
        found[name] = [(judge.utility(scores).value - luck, -sample.gap_ratio(scores))]
    return found
