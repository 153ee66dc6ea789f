"""The scorecard wing on arrays, against independent references and by seeded search."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax

from redress_jax.scorecard.cap import Cap
from redress_jax.scorecard.card import Curve, Scorecard
from redress_jax.scorecard.certificates import certify
from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.pieces import Pieces
from redress_jax.scorecard.plain import RIDGE, Labels, fit_plain_card, linear_effects
from redress_jax.scorecard.reasons import reasons_for_decisions
from redress_jax.scorecard.shares import class_offsets, result_curve
from redress_jax.scorecard.solver import minimise

SEEDS = range(4)
JOB = 3  # the place of a random card's one column of categories
JOBS = np.arange(3.0)


def random_card(rng, outputs):
    """A card and 60 people. Its points go up and down, which is harder than any fitted card."""
    columns = []
    for place in range(JOB):
        knots = np.sort(rng.normal(size=6))
        columns.append(Column(f"x{place}", knots))
    columns.append(Column("job", JOBS, ("a", "b", "c")))
    points = [rng.normal(size=(len(column.knots), outputs)) for column in columns]
    totals = np.linspace(-9, 9, 40)
    curve = Curve(totals, expit(totals)) if outputs == 1 else None
    numbers = rng.normal(size=(60, JOB))
    jobs = rng.integers(0, len(JOBS), 60)
    base = rng.normal(size=outputs)
    card = Scorecard(tuple(columns), tuple(points), base, curve)
    return card, np.column_stack([numbers, jobs])


def decisions(scores):
    if scores.shape[1] == 1:
        return scores[:, 0] >= 0.5
    return scores.argmax(axis=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_solver_agrees_with_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(12, 8))
    quadratic = root.T @ root
    linear = 3 * rng.normal(size=8)
    limits = rng.normal(size=(3, 8))
    lower_bounds = np.array([0.2, 0, 0, 0, 0, 0, -100, -100])

    def cost(weights):
        excesses = np.maximum(limits @ weights, 0)
        return weights @ quadratic @ weights - 2 * linear @ weights + np.sum(excesses**2)

    bounds = [(lower, None) for lower in lower_bounds]
    expected = minimize(cost, np.ones(8), bounds=bounds, tol=1e-14).x
    found = minimise(quadratic, linear, lower_bounds, limits)
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_plain_card_maximises_its_penalised_likelihood(classes):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 2))
    first, second = values.T
    signal = np.tanh(2 * first) - second + rng.logistic(size=500)
    truth = np.digitize(signal, [0] if classes == 2 else [-1, 1])
    labels = Labels(truth, classes)
    columns = [Column.of("a", first), Column.of("b", second)]
    effects = linear_effects(columns, values, labels, directions={})
    card = fit_plain_card(effects, values, labels).card
    outputs = len(card.base)
    pieces = Pieces(effects, values, given=np.zeros((500, outputs)))

    def log_probabilities(parameters):
        weights, base = np.split(parameters, [len(pieces)])
        totals = base + pieces.totals(weights)
        if classes == 2:
            totals = np.hstack([np.zeros_like(totals), totals])
        return log_softmax(totals, axis=1)

    def cost(parameters):
        weights = parameters[: len(pieces)]
        of_truth = log_probabilities(parameters)[range(500), truth]
        return RIDGE / 2 * np.sum(weights**2) - of_truth.sum()

    bounds = [(0, None)] * len(pieces) + [(None, None)] * outputs
    best = minimize(cost, np.zeros(len(bounds)), bounds=bounds).x
    expected = np.exp(log_probabilities(best))
    assert_allclose(card.scores(values)[:, -1], expected[:, -1], atol=2e-3)


@pytest.mark.parametrize("direction", [1, -1])
def test_points_go_only_the_stated_way_where_the_labels_turn(direction):
    values = np.random.default_rng(0).normal(size=(500, 1))
    is_extreme = np.abs(values[:, 0]) > 0.7
    labels = Labels(is_extreme.astype(int), classes=2)
    columns = [Column.of("x", values[:, 0])]
    effects = linear_effects(columns, values, labels, directions={"x": direction})
    (points,) = fit_plain_card(effects, values, labels).card.points
    rises = direction * np.diff(points[:, 0])
    assert rises.min() == 0
    assert rises.max() > 50


@pytest.mark.parametrize("classes", [2, 3, 8])
@pytest.mark.parametrize("ratio", [1.2, 3])
def test_no_class_s_odds_leave_the_cap(classes, ratio):
    rng = np.random.default_rng(classes)
    logits = 3 * rng.normal(size=(2, 5000, classes))
    if classes == 2:
        given, wanted = expit(logits[..., :1])
    else:
        given, wanted = softmax(logits, axis=2)
    cap = Cap(ratio)
    moves = logit(cap.hold(given, wanted)) - logit(given)
    for largest_move in (moves.max(), -moves.min()):
        assert 0.99 * np.log(ratio) < largest_move < np.log(ratio) + 1e-6

    is_ordinary = np.all(given > 1e-3, axis=1)
    ordinary = given[is_ordinary]
    assert_allclose(cap.hold(ordinary, ordinary), ordinary)


def test_an_amount_moves_by_at_most_the_largest_move_either_way():
    given = np.full((3, 1), 100.0)
    wanted = np.array([[0.0], [103.0], [900.0]])
    held = Cap(3, largest_move=5).hold(given, wanted)
    assert held.ravel().tolist() == [95, 103, 105]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_threshold_keeps_its_share_after_the_cap(seed):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-1, 2, 3000)
    given = expit(log_odds)
    totals = log_odds + rng.normal(0, 2, 3000)
    cap = Cap(3)
    levels = np.quantile(given, np.linspace(0.01, 0.99, 99))
    curve = result_curve(totals, given, levels, np.array([0.5]), cap)
    assert np.all(np.diff(curve.x) > 0)
    assert np.all(np.diff(curve.y) >= 0)

    wanted = curve.at(totals)
    results = cap.hold(given[:, None], wanted[:, None])
    assert np.sum(results >= 0.5) == np.sum(given >= 0.5)
    for level in levels:
        share = np.mean(given >= level)
        assert np.mean(results >= level) == pytest.approx(share, abs=0.012)


def test_each_class_keeps_its_share_after_the_cap():
    rng = np.random.default_rng(0)
    logits = rng.normal([0, -1, -2], 1.5, (3000, 3))
    given = softmax(logits, axis=1)
    totals = logits / 2 + rng.normal(size=logits.shape)
    cap = Cap(3)
    offsets = class_offsets(totals, given, cap)
    results = cap.hold(given, softmax(totals + offsets, axis=1))
    counts = np.bincount(decisions(results))
    assert_allclose(counts, np.bincount(decisions(given)), atol=3)


def people_within(card, own_values, tolerance, rng):
    """Every combination of the knots, the ends and some random values within the tolerance."""
    axes = []
    for place in range(JOB):
        value = own_values[place]
        amount = tolerance[place]
        at_random = value + amount * rng.uniform(-1, 1, 4)
        tried = np.r_[card.columns[place].knots, at_random, -9, 9]
        axes.append(np.unique(tried.clip(value - amount, value + amount)))
    axes.append(JOBS if np.isinf(tolerance[JOB]) else [own_values[JOB]])
    return np.array(list(itertools.product(*axes)))


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_search_cannot_break_a_certificate_and_reaches_its_bounds(seed, outputs):
    rng = np.random.default_rng(seed)
    card, values = random_card(rng, outputs)
    tolerance = np.array([0.1, 0.3, 0, np.inf if seed % 2 else 0])
    found = certify(card, values, tolerance, thresholds=np.array([0.5]))
    assert 0 < found.is_certified.mean() < 1
    for own_values, low, high, is_certified in zip(values, *found, strict=True):
        own_scores = card.scores(own_values[None])
        scores = card.scores(people_within(card, own_values, tolerance, rng))
        is_unchanged = decisions(scores) == decisions(own_scores)
        assert is_certified == is_unchanged.all()

        shown = scores[:, own_scores.argmax()]
        assert shown.min() >= low - 1e-12
        assert shown.max() <= high + 1e-12
        if outputs == 1:  # Rival classes need not reach their extremes together.
            assert_allclose([shown.min(), shown.max()], [low, high])


def changes_decision(card, own_values, place, tried):
    """Which of the values `tried` in one column would give this person another decision."""
    changed = np.tile(own_values, (len(tried), 1))
    changed[:, place] = tried
    own_decision = decisions(card.scores(own_values[None]))
    return decisions(card.scores(changed)) != own_decision


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_needed_value_changes_the_decision_and_no_nearer_one_does(seed, outputs):
    card, values = random_card(np.random.default_rng(seed), outputs)
    reasons, needed_values = reasons_for_decisions(card, values, 0.5, favourable=0)
    assert 0.05 < np.isfinite(needed_values).mean() < 0.9
    for person, rank in np.argwhere(reasons.columns >= 0):
        own_values = values[person]
        place = reasons.columns[person, rank]
        needed = needed_values[person, rank]
        grid = JOBS if place == JOB else np.linspace(-4, 4, 2001)
        changing = grid[changes_decision(card, own_values, place, grid)]
        if np.isnan(needed):
            assert not len(changing)
            continue
        assert changes_decision(card, own_values, place, [needed]).all()
        if place != JOB:
            distances = np.abs(changing - own_values[place])
            assert np.all(abs(needed - own_values[place]) < distances + 0.002)


@pytest.mark.parametrize("favourable", [1, -1])
def test_the_reasons_for_a_refusal_are_the_columns_that_lost_most(favourable):
    card, values = random_card(np.random.default_rng(0), outputs=1)
    reasons, _ = reasons_for_decisions(card, values, 0.5, favourable)
    is_high = decisions(card.scores(values))
    is_refused = ~is_high if favourable > 0 else is_high
    assert np.all(reasons.columns[~is_refused] == -1)
    assert np.all(reasons.columns[is_refused, 0] >= 0)

    points = []
    for place, column in enumerate(card.columns):
        points.append(column.lookup(card.points[place], values[:, place]))
    losses = -favourable * np.hstack(points)
    has_loss = np.any(losses > 0, axis=1)
    for person in np.flatnonzero(is_refused & has_loss):
        worst_first = np.argsort(-losses[person])
        expected = worst_first[losses[person, worst_first] > 0]
        given = reasons.columns[person]
        assert given[given >= 0].tolist() == expected.tolist()
