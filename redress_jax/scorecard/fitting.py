"""Fitting a layer on a model's outputs, and making a scorecard fair as a model of its own.

Both set up one `Problem` and search it. They differ in how weights become a model: a layer also
has points for the given score, and a cap. A scorecard alone also seeks certified decisions.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from redress_jax.metrics.trace import Trace
from redress_jax.scorecard.cap import MIN_PROBABILITY, Cap, floored_logs
from redress_jax.scorecard.card import POINTS, Curve, Scorecard
from redress_jax.scorecard.certificates import certify, spans_within
from redress_jax.scorecard.layer import Layer, Usual
from redress_jax.scorecard.options import CardOptions
from redress_jax.scorecard.pieces import Effect, Pieces
from redress_jax.scorecard.plain import PlainCard
from redress_jax.scorecard.problem import Candidate, Problem, sensitivity_of
from redress_jax.scorecard.promises import Promises
from redress_jax.scorecard.sample import MIN_VALIDATION_PEOPLE, Sample
from redress_jax.scorecard.search import Search, reference_check
from redress_jax.scorecard.segments import Segments
from redress_jax.scorecard.shares import class_offsets, result_curve

# A layer spends only this share of the budget. On real tables, newcomers lose about a fifth more
# than the people whom it was fitted on.
SPENT_BY_LAYER = 0.85
# A card alone is searched twice, with these weights on the gaps between peers and on the range
# within the tolerance. The first search favours peers, and the second certificates. The second's
# weight on peers gave the fairest cards in cross-validation on real tables.
MIXTURES = ((1.0, 0.1), (0.2, 1.0))
FEW_UNCERTIFIED = 0.01  # Added to their share, it keeps the last few from taking all the budget.
UNFAIRER = 1e6  # It ranks a card that is less fair than its rival behind all that are not.


class Outcome(NamedTuple):
    """What a fit found on its sample."""

    sample: Sample
    trace: Trace
    results: np.ndarray  # the people's scores under the model that was kept

    @staticmethod
    def unchanged(sample: Sample) -> "Outcome":
        check = reference_check(sample)
        return Outcome(sample, Trace((check,), check), sample.scores)


def fit_layer(
    sample: Sample,
    effects: Sequence[Effect],
    values: np.ndarray,
    is_kept: np.ndarray,
    segments: Segments,
    options: CardOptions,
) -> tuple[Layer | None, Outcome]:
    """The fairest layer within the budget, if any is fairer than the given outputs.

    Args:
      effects: of the columns that may get points. Each has a direction.
      values: [people, effects], those of the effects' columns.
      is_kept: marks the people who keep the model's score.
      segments: of the validation people, whose calibration is held.
    """
    movable = sample.validation[~is_kept[sample.validation]]
    if not effects or not sample.can_be_fitted or len(movable) < MIN_VALIDATION_PEOPLE:
        return None, Outcome.unchanged(sample)
    given = sample.scores
    cap = sample.cap(options.odds_ratio)
    score_curve = _score_curve(sample)
    if sample.is_score:
        targets = score_curve.at(given)
    else:
        targets = score_curve.at(floored_logs(given))
        targets -= targets.mean(axis=1, keepdims=True)
    pieces = Pieces(effects, values, given=targets)
    unit = _points_per_unit(sample)

    def build(weights: np.ndarray) -> Candidate:
        totals = pieces.totals(weights)
        card = _card(sample, pieces, weights, totals, rows=movable, cap=cap)
        score_points = Curve(score_curve.x, unit * weights[0] * score_curve.y)
        layer = Layer(card, score_points, cap)

        def results_at(totals: np.ndarray) -> np.ndarray:
            return layer.results(given, unit * totals + card.base, is_kept)

        return Candidate(layer, weights, totals, results_at(totals), results_at)

    promises = Promises(sample, options.max_utility_drop, options.widening, segments)
    problem = Problem(sample, pieces, promises, targets, _sensitivity(sample, given))
    search = Search(problem, build, unfairness=lambda _, ratio: ratio, spent=SPENT_BY_LAYER)
    score_alone = np.eye(len(pieces))[0]
    terms = [lambda last: problem.peer_term(last.totals)]
    best, trace = search.run(score_alone, terms, to_beat=sample.gap_ratio(given))
    if best is None:
        return None, Outcome(sample, trace, given)
    usual = _usual(sample, pieces, best.model.card)
    layer = replace(best.model, usual=usual)
    return layer, Outcome(sample, trace, best.results)


def fit_fair_card(
    sample: Sample,
    plain: PlainCard,
    values: np.ndarray,
    tolerance: np.ndarray,
    options: CardOptions,
    rival_ratio: float | None = None,
) -> tuple[Scorecard | None, Outcome]:
    """The fairest card near the `plain` one that is within the budget of the given outputs.

    It minimises the peer-gap ratio times the share of uncertified decisions, so that halving either
    counts the same. Its ratio is at most the `rival_ratio`. Without a rival, it must be fairer than
    the plain card.
    """
    pieces = Pieces(plain.effects, values, given=np.zeros_like(sample.scores))
    targets = pieces.totals(plain.weights)
    is_varied = np.ptp(targets, axis=0).any()
    if not (sample.can_be_fitted and is_varied):
        return None, Outcome.unchanged(sample)
    plain_scores = plain.card.scores(values)
    unit = _points_per_unit(sample)

    def build(weights: np.ndarray) -> Candidate:
        totals = pieces.totals(weights)
        card = _card(sample, pieces, weights, totals, rows=sample.validation, cap=None)

        def results_at(totals: np.ndarray) -> np.ndarray:
            return card.results(unit * totals + card.base)

        return Candidate(card, weights, totals, results_at(totals), results_at)

    def uncertified(card: Scorecard) -> float:
        certificates = certify(card, values[sample.peers.rows], tolerance, sample.thresholds)
        return 1 - certificates.is_certified.mean()

    plain_ratio = sample.gap_ratio(plain_scores)
    plain_uncertified = uncertified(plain.card)
    if rival_ratio is None:
        max_ratio = plain_ratio
        to_beat = plain_ratio * (plain_uncertified + FEW_UNCERTIFIED)
    else:
        max_ratio = rival_ratio
        to_beat = UNFAIRER

    def unfairness(candidate: Candidate, ratio: float) -> float:
        if ratio > max_ratio:
            return UNFAIRER + ratio
        return ratio * (uncertified(candidate.model) + FEW_UNCERTIFIED)

    promises = Promises(sample, options.max_utility_drop, options.widening)
    problem = Problem(sample, pieces, promises, targets, _sensitivity(sample, plain_scores))
    spans = spans_within(pieces, tolerance)

    def term(peer_weight: float, range_weight: float, last: Candidate) -> np.ndarray:
        peer_term = problem.peer_term(last.totals)
        range_term = problem.range_term(last, spans)
        return peer_weight * peer_term + range_weight * range_term

    # If every decision is certified already, only peers are left to gain on.
    mixtures = MIXTURES if plain_uncertified else [(1.0, 0.0)]
    terms = [partial(term, *mixture) for mixture in mixtures]
    search = Search(problem, build, unfairness)
    best, trace = search.run(plain.weights, terms, to_beat)
    if best is None:
        return None, Outcome(sample, trace, sample.scores)
    return best.model, Outcome(sample, trace, best.results)


def _score_curve(sample: Sample) -> Curve:
    """From the given score to log-odds, or for a score of any other scale to its normal score."""
    if not sample.is_score:
        # A bent curve could turn a class's probability against the model's.
        ends = np.log([MIN_PROBABILITY, 1])
        return Curve(ends, ends)
    knots = sample.levels
    if sample.given.is_probability:
        clipped = knots.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        return Curve(knots, logit(clipped))
    normal_scores = sample.profile.normal_scores(knots[:, None])
    return Curve(knots, normal_scores[:, 0])


def _points_per_unit(sample: Sample) -> int:
    """The totals of several classes stay logits, since a softmax takes them as they are."""
    return POINTS if sample.is_score else 1


def _sensitivity(sample: Sample, scores: np.ndarray) -> np.ndarray:
    if sample.given.is_probability:
        return sensitivity_of(scores)
    return np.ones(len(scores))


def _card(
    sample: Sample,
    pieces: Pieces,
    weights: np.ndarray,
    totals: np.ndarray,
    rows: np.ndarray,
    cap: Cap | None,
) -> Scorecard:
    """The card of these weights, under which the people `rows` keep their shares."""
    given = sample.scores[rows]
    points = pieces.points(_points_per_unit(sample) * weights)
    if not sample.is_score:
        offsets = class_offsets(totals[rows], given, cap)
        return Scorecard(pieces.columns, points, base=offsets, result=None)
    curve = result_curve(
        totals=POINTS * totals[rows, 0],
        given=given[:, 0],
        levels=sample.levels,
        thresholds=sample.thresholds,
        cap=cap,
    )
    return Scorecard(pieces.columns, points, base=np.zeros(1), result=curve)


def _usual(sample: Sample, pieces: Pieces, card: Scorecard) -> Usual:
    """How the given scores go with the columns: a ridge regression of their normal scores."""
    normal = sample.profile.normal_scores(sample.scores)
    normal -= normal.mean(axis=0)
    variances = np.maximum(normal.var(axis=0), 1e-12)  # A class's probability may be constant.

    ramps = pieces.ramps
    ridged_gram = ramps.T @ ramps + np.eye(ramps.shape[1])
    rises = np.linalg.solve(ridged_gram, ramps.T @ normal)
    residuals = normal - ramps @ rises
    explained = 1 - residuals.var(axis=0) / variances

    covariances = []
    for place, column in enumerate(card.columns):
        points = column.lookup(card.points[place], pieces.values[:, place])
        covariances.append(np.mean(points * normal, axis=0))
    return Usual(
        profile=replace(sample.profile, explained=explained),
        expected=pieces.tables(rises),
        trends=np.array(covariances) / variances,
        thresholds=sample.thresholds,
        shares=sample.decisions(sample.scores).mean(axis=0),
    )
