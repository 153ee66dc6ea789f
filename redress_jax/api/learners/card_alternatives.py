"""The simple things that a user could do in place of a layer or a scorecard, on the same people."""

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

AVERAGED_SHARES = np.linspace(0.1, 1, 10)
ALL_AVERAGED, AVERAGED_ANCHORS = 5000, 400  # Of more people, only so many anchors are measured.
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
    peers = fewer.peers
    scores = sample.scores
    rows = fewer.validation
    further = replace(peers, k=min(3 * peers.k, MAX_K, len(scores) - 1)).of(asked)
    lists = further.drawn.people[:, peers.k :]
    means = scores.copy()
    means[asked] = np.where(lists[..., None] < 0, scores[asked, None], scores[lists]).mean(axis=1)
    # Fewer people measure the given outputs a little differently, which is not averaging's doing.
    luck = fewer.utility(scores).value - sample.utility(scores).value
    scale = sample.gap_ratio(scores) / (fewer.gap_ratio(scores) or 1)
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
        results = scores.copy()
        results[asked] = mixed[asked]
        found.append(Point(fewer.utility(results).value - luck, -scale * fewer.gap_ratio(results)))
    return found


def _fewer(sample: Sample) -> tuple[Sample, np.ndarray]:
    """The sample as fewer anchors and validation people measure it, and whose scores that takes.

    Finding whom everybody would be averaged with takes longer than fitting the layer.
    """
    everybody = np.arange(len(sample.scores))
    if len(everybody) <= ALL_AVERAGED:
        return sample, everybody
    peers = sample.peers.of(np.sort(sample.peers.first(sample.peers.rows, AVERAGED_ANCHORS)))
    is_peer = np.isin(peers.ranking.blocks.of, peers.shares.block)
    validation = np.sort(sample_of(sample.validation, sample.truth, MAX_VALIDATED, SEED))
    asked = np.unique(np.r_[peers.rows, everybody[is_peer], validation])
    return replace(sample, peers=peers, validation=validation), asked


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
    examples = Examples(
        features, truth, classes, train, sample_of(judged, truth, MAX_VALIDATED, SEED)
    )
    for name, outputs in table_alternatives(
        examples, SEED, boosts=boosts, most_rounds=COMPARED_ROUNDS
    ).items():
        judge = fewer
        if classes:
            outputs = softmax(outputs, axis=1)
        if classes and not sample.given.is_probability:  # Its threshold says nothing about these.
            judge = replace(fewer, given=Predictions(outputs, "probabilities"))
        scores = scores_of(outputs)
        found[name] = [Point(judge.utility(scores).value - luck, -sample.gap_ratio(scores))]
    return found
