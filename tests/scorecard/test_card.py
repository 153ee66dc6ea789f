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
from redress_jax.scorecard.shares import result_curve
from redress_jax.scorecard.solver import minimise

SEEDS = range(4)


def random_card(rng, outputs):
    """Its points go up and down, which is harder than any fitted card. The last column is a job."""
    columns = [Column(f"x{place}", np.sort(rng.normal(size=6))) for place in range(3)]
    columns.append(Column("job", np.arange(3.0), ("a", "b", "c")))
    points = tuple(rng.normal(size=(len(column.knots), outputs)) for column in columns)
    totals = np.linspace(-9, 9, 40)
    curve = Curve(totals, expit(totals)) if outputs == 1 else None
    values = np.column_stack([rng.normal(size=(60, 3)), rng.integers(0, 3, 60)])
    return Scorecard(tuple(columns), points, rng.normal(size=outputs), curve), values


def decisions(scores):
    return scores[:, 0] >= 0.5 if scores.shape[1] == 1 else scores.argmax(axis=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_solver_agrees_with_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(12, 8))
    curvature, pull, limits = root.T @ root, 3 * rng.normal(size=8), rng.normal(size=(3, 8))
    least = np.array([0.2, 0, 0, 0, 0, 0, -100, -100])

    def cost(w):
        return w @ curvature @ w - 2 * pull @ w + np.sum(np.maximum(limits @ w, 0) ** 2)

    right = minimize(cost, np.ones(8), bounds=[(each, None) for each in least], tol=1e-14).x
    assert_allclose(minimise(curvature, pull, least, limits), right, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_plain_card_maximises_its_penalised_likelihood(classes):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 2))
    signal = np.tanh(2 * values[:, 0]) - values[:, 1] + rng.logistic(size=500)
    labels = Labels(np.digitize(signal, [0] if classes == 2 else [-1, 1]), classes)
    columns = [Column.of(name, own) for name, own in zip("ab", values.T, strict=True)]
    plain = fit_plain_card(linear_effects(columns, values, labels, {}), values, labels)
    pieces = Pieces(plain.effects, values, np.zeros((500, len(plain.card.base))))

    def chances(w):
        totals = w[len(pieces) :] + pieces.totals(w[: len(pieces)])
        return log_softmax(totals if classes > 2 else np.hstack([0 * totals, totals]), axis=1)

    def cost(w):
        return (
            RIDGE / 2 * np.sum(w[: len(pieces)] ** 2) - chances(w)[range(500), labels.truth].sum()
        )

    bounds = [(0, None)] * len(pieces) + [(None, None)] * len(plain.card.base)
    right = np.exp(chances(minimize(cost, np.zeros(len(bounds)), bounds=bounds).x))
    assert_allclose(plain.card.scores(values)[:, -1], right[:, -1], atol=2e-3)


@pytest.mark.parametrize("classes", [2, 3, 8])
@pytest.mark.parametrize("ratio", [1.2, 3])
def test_no_class_s_odds_leave_the_cap(classes, ratio):
    rng = np.random.default_rng(classes)
    given, wanted = softmax(3 * rng.normal(size=(2, 5000, classes)), axis=2)
    if classes == 2:
        given, wanted = given[:, 1:], wanted[:, 1:]
    moves = np.abs(logit(Cap(ratio).hold(given, wanted)) - logit(given))
    assert 0.99 * np.log(ratio) < moves.max() < np.log(ratio) + 1e-6
    ordinary = given[(given > 1e-3).all(axis=1)]
    assert_allclose(Cap(ratio).hold(ordinary, ordinary), ordinary)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_threshold_keeps_its_share_after_the_cap(seed):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-1, 2, 3000)
    given, totals, cap = expit(log_odds), log_odds + rng.normal(0, 2, 3000), Cap(3)
    levels = np.quantile(given, np.linspace(0.01, 0.99, 99))
    curve = result_curve(totals, given, levels, np.array([0.5]), cap)
    results = cap.hold(given[:, None], curve.at(totals)[:, None])[:, 0]
    assert (np.diff(curve.x) > 0).all() and (np.diff(curve.y) >= 0).all()
    assert np.sum(results >= 0.5) == np.sum(given >= 0.5)
    assert max(abs(np.mean(results >= t) - np.mean(given >= t)) for t in levels) < 0.012


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_search_cannot_break_a_certificate_and_reaches_its_bounds(seed, outputs):
    rng = np.random.default_rng(seed)
    card, values = random_card(rng, outputs)
    tolerance = np.array([0.1, 0.3, 0, np.inf if seed % 2 else 0])
    found = certify(card, values, tolerance, np.array([0.5]))
    assert 0 < found.is_certified.mean() < 1
    for person, own in enumerate(values):
        axes = []
        for column, value, amount in zip(card.columns[:3], own, tolerance, strict=False):
            tried = np.r_[column.knots, value + amount * rng.uniform(-1, 1, 4), -9, 9]
            axes.append(np.unique(tried.clip(value - amount, value + amount)))
        jobs = range(3) if seed % 2 else own[3:]
        scores = card.scores(np.array(list(itertools.product(*axes, jobs))))
        own_scores = card.scores(own[None])
        assert found.is_certified[person] == (decisions(scores) == decisions(own_scores)).all()
        shown = scores[:, own_scores.argmax()]
        assert found.low[person] - 1e-12 <= shown.min() <= shown.max() <= found.high[person] + 1e-12
        if outputs == 1:
            assert_allclose([shown.min(), shown.max()], [found.low[person], found.high[person]])


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_needed_value_changes_the_decision_and_no_nearer_one_does(seed, outputs):
    card, values = random_card(np.random.default_rng(seed), outputs)
    reasons, needed = reasons_for_decisions(card, values, 0.5, favourable=0)
    assert 0.05 < np.isfinite(needed).mean() < 0.9
    for person, rank in np.argwhere(reasons.columns >= 0):
        own, place = values[person], reasons.columns[person, rank]
        tried = np.arange(3.0) if place == 3 else np.linspace(-4, 4, 2001)
        tried = np.r_[tried, needed[person, rank]]
        changed = np.tile(own, (len(tried), 1))
        changed[:, place] = tried
        flips = decisions(card.scores(changed)) != decisions(card.scores(own[None]))
        if np.isnan(needed[person, rank]):
            assert not flips[:-1].any()
            continue
        distances = np.abs(tried - own[place])
        assert flips[-1] and (place == 3 or distances[-1] < distances[flips].min() + 0.002)


@pytest.mark.parametrize("favourable", [1, -1])
def test_the_reasons_for_a_refusal_are_the_columns_that_lost_most(favourable):
    card, values = random_card(np.random.default_rng(0), 1)
    reasons, _ = reasons_for_decisions(card, values, 0.5, favourable)
    tables = zip(card.columns, card.points, values.T, strict=True)
    lost = -favourable * np.hstack([column.lookup(table, own) for column, table, own in tables])
    is_refused = decisions(card.scores(values)) != (favourable > 0)
    assert (reasons.columns[~is_refused] == -1).all() and (
        reasons.columns[is_refused, 0] >= 0
    ).all()
    for person in np.flatnonzero(is_refused & (lost > 0).any(axis=1)):
        worst_first = [place for place in np.argsort(-lost[person]) if lost[person, place] > 0]
        assert [place for place in reasons.columns[person] if place >= 0] == worst_first
