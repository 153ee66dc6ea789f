"""The simple things that a user could do in place of a layer or a scorecard, on the same people."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from redress_jax.files.people.dataset import Dataset
from redress_jax.learners.card_fits import Fit
from redress_jax.learners.card_sample import SEED
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.scores import scores_of
from redress_jax.models.boosting import Examples, suits_table_models, table_alternatives
from redress_jax.peers.search import MAX_K, Sampling, find_peers
from redress_jax.report.trade_off import Point
from redress_jax.scorecard.cap import floored_logs
from redress_jax.scorecard.sample import Sample
from redress_jax.scorecard.shares import class_offsets, result_curve

AVERAGED_SHARES = np.linspace(0.1, 1, 10)


def alternatives(people: Dataset, fit: Fit, *, boosts: bool) -> dict[str, list[Point]]:
    """Averaging over peers, at each strength; linear regression; and perhaps boosting."""
    sample = fit.outcome.sample
    found = {"averaging": _averaging(sample)}
    classes = 0 if sample.given.is_regression else max(2, sample.scores.shape[1])
    if suits_table_models(people.features, classes):
        features = np.nan_to_num(people.features[fit.drawn.rows])
        found |= _ordinary_models(sample, features, classes, boosts)
    return found


def _averaging(sample: Sample) -> list[Point]:
    """Over the next nearest people. A newcomer's own peers would not be there to average over."""
    peers = sample.peers
    scores = sample.scores
    rows = sample.validation
    everybody = Sampling(min(3 * peers.k, MAX_K), len(scores), peers.seed)
    lists = find_peers(peers.oracle, everybody).drawn.people[:, peers.k :]
    means = np.where(lists[..., None] < 0, scores[:, None], scores[lists]).mean(axis=1)
    found = []
    for share in AVERAGED_SHARES:
        mixed = scores + share * (means - scores)
        if sample.is_score:
            # The curve tells totals apart from a ten-millionth up, whatever the scores' scale.
            totals = (mixed - scores.mean()) / (scores.std() or 1)
            curve = result_curve(totals[rows, 0], scores[rows, 0], sample.levels, sample.thresholds)
            mixed = curve.at(totals)
        else:
            logs = floored_logs(mixed)
            mixed = softmax(logs + class_offsets(logs[rows], scores[rows]), axis=1)
        found.append(Point(sample.utility(mixed).value, -sample.gap_ratio(mixed)))
    return found


def _ordinary_models(
    sample: Sample, features: np.ndarray, classes: int, boosts: bool
) -> dict[str, list[Point]]:
    """They learn from the other labelled people, or where those are fewer, from half as well."""
    truth = sample.truth
    judged = sample.validation
    labelled = np.flatnonzero(truth >= 0 if classes else ~np.isnan(truth))
    if len(labelled) < 2 * len(judged):
        judged = np.sort(np.random.default_rng(SEED).permutation(judged)[::2])
    train = np.setdiff1d(labelled, judged)
    if not (np.ptp(truth[train]) and np.ptp(truth[judged])):
        return {}
    # Fewer people measure the given outputs a little differently, and that is no model's doing.
    fewer = replace(sample, validation=judged)
    luck = fewer.utility(sample.scores).value - sample.utility(sample.scores).value
    found = {}
    examples = Examples(features, truth, classes, train, judged)
    for name, outputs in table_alternatives(examples, SEED, boosts=boosts).items():
        judge = fewer
        if classes:
            outputs = softmax(outputs, axis=1)
        if classes and not sample.given.is_probability:  # Its threshold says nothing about these.
            judge = replace(fewer, given=Predictions(outputs, "probabilities"))
        scores = scores_of(outputs)
        found[name] = [Point(judge.utility(scores).value - luck, -sample.gap_ratio(scores))]
    return found
