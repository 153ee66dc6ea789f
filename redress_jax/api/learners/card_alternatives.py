"""The simple things that a user could do in place of a layer or a scorecard, on the same people.

Each gives points of utility and fairness, which the report draws beside the candidates of the fit.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from redress_jax.api.learners.card_fits import Fit
from redress_jax.api.learners.card_sample import SEED
from redress_jax.api.models.boosting import Examples, suits_table_models, table_alternatives
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.splits import sample_of
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.scores import scores_of
from redress_jax.peers.search import MAX_K
from redress_jax.report.trade_off import Point
from redress_jax.scorecard.cap import floored_logs
from redress_jax.scorecard.sample import Sample
from redress_jax.scorecard.shares import class_offsets, result_curve

AVERAGED_SHARES = np.linspace(0.1, 1, 10)  # of the way from a score to its neighbours' mean
# Averaging is measured on everybody up to the first number, and beyond it on so many anchors.
ALL_AVERAGED = 5000
AVERAGED_ANCHORS = 400
NEIGHBOURS_PER_PEER = 3  # The search goes this far, so that twice k remain beyond the peers.
MAX_VALIDATED = 3000  # people, who measure averaging's utility and stop boosting
COMPARED_ROUNDS = 100  # of boosting, at most, as scikit-learn has by default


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
    fewer, asked = _fewer(sample)
    scores = sample.scores
    means = scores.copy()
    means[asked] = _neighbours_means(fewer, asked)
    # Fewer people measure the given outputs a little differently, which is not averaging's doing.
    offset = _utility_offset(fewer, sample)
    scale = sample.gap_ratio(scores) / (fewer.gap_ratio(scores) or 1)

    points = []
    for share in AVERAGED_SHARES:
        mixed = scores + share * (means - scores)
        rescaled = _at_given_shares(mixed, sample, fewer.validation)
        results = scores.copy()
        results[asked] = rescaled[asked]
        utility = fewer.utility(results).value - offset
        gap_ratio = scale * fewer.gap_ratio(results)
        points.append(Point(utility, fairness=-gap_ratio))
    return points


def _neighbours_means(sample: Sample, asked: np.ndarray) -> np.ndarray:
    """The mean score of those who come next after each of these people's peers."""
    scores = sample.scores
    k = sample.peers.k
    length = min(NEIGHBOURS_PER_PEER * k, MAX_K, len(scores) - 1)
    further = replace(sample.peers, k=length).of(asked)
    neighbours = further.drawn.people[:, k:]
    is_empty_place = neighbours[..., None] < 0
    own_scores = scores[asked, None]
    of_neighbours = np.where(is_empty_place, own_scores, scores[neighbours])
    return of_neighbours.mean(axis=1)


def _at_given_shares(mixed: np.ndarray, sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Rescaled as a layer's results are, so that each decision keeps its share of the `rows`."""
    scores = sample.scores
    if not sample.is_score:
        logs = floored_logs(mixed)
        offsets = class_offsets(logs[rows], scores[rows])
        return softmax(logs + offsets, axis=1)
    # The curve tells totals apart from a ten-millionth up, whatever the scores' scale.
    spread = scores.std() or 1
    totals = (mixed - scores.mean()) / spread
    curve = result_curve(totals[rows, 0], scores[rows, 0], sample.levels, sample.thresholds)
    return curve.at(totals)


def _utility_offset(fewer: Sample, sample: Sample) -> float:
    """How much more useful the given outputs look on `fewer` people."""
    on_fewer = fewer.utility(sample.scores)
    on_all = sample.utility(sample.scores)
    return on_fewer.value - on_all.value


def _fewer(sample: Sample) -> tuple[Sample, np.ndarray]:
    """The sample as fewer anchors and validation people measure it, and whose scores that takes.

    Finding whom everybody would be averaged with takes longer than fitting the layer.
    """
    everybody = np.arange(len(sample.scores))
    if len(everybody) <= ALL_AVERAGED:
        return sample, everybody
    anchors = sample.peers.first(sample.peers.rows, AVERAGED_ANCHORS)
    peers = sample.peers.of(np.sort(anchors))
    is_peer = np.isin(peers.ranking.blocks.of, peers.shares.block)
    validation = sample_of(sample.validation, sample.truth, MAX_VALIDATED, SEED)
    validation = np.sort(validation)
    needed = np.concatenate([peers.rows, everybody[is_peer], validation])
    fewer = replace(sample, peers=peers, validation=validation)
    return fewer, np.unique(needed)


def _ordinary_models(
    sample: Sample, features: np.ndarray, classes: int, boosts: bool
) -> dict[str, list[Point]]:
    """They learn from the other labelled people, or where those are fewer, from half as well."""
    truth = sample.truth
    judged = sample.validation
    is_labelled = truth >= 0 if classes else ~np.isnan(truth)
    labelled = np.flatnonzero(is_labelled)
    if len(labelled) < 2 * len(judged):
        shuffled = np.random.default_rng(SEED).permutation(judged)
        judged = np.sort(shuffled[::2])
    train = np.setdiff1d(labelled, judged)
    labels_vary = np.ptp(truth[train]) and np.ptp(truth[judged])
    if not labels_vary:
        return {}

    examples = Examples(
        features=features,
        targets=truth,
        classes=classes,
        train=train,
        validation=sample_of(judged, truth, MAX_VALIDATED, SEED),
    )
    by_model = table_alternatives(examples, SEED, boosts=boosts, most_rounds=COMPARED_ROUNDS)
    # Fewer people measure the given outputs a little differently, and that is no model's doing.
    fewer = replace(sample, validation=judged)
    offset = _utility_offset(fewer, sample)
    found = {}
    for name, outputs in by_model.items():
        judge = fewer
        if classes:
            outputs = softmax(outputs, axis=1)
        if classes and not sample.given.is_probability:  # Its threshold says nothing about these.
            judge = replace(fewer, given=Predictions(outputs, "probabilities"))
        scores = scores_of(outputs)
        utility = judge.utility(scores).value - offset
        gap_ratio = sample.gap_ratio(scores)
        found[name] = [Point(utility, fairness=-gap_ratio)]
    return found
