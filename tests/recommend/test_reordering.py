"""Reordering raises the overlap, holds exposure and stays within the budget."""

import numpy as np
import pytest
from scipy.stats import entropy

from redress_jax.metrics.recommendations import Breadth
from redress_jax.metrics.utility import Utility
from redress_jax.recommend import fitting
from redress_jax.recommend.figures import overlap_gain, usefulness
from redress_jax.recommend.links import HeldOut
from redress_jax.recommend.reordering import STRENGTHS, reorderings
from redress_jax.recommend.shortlists import Shortlists, highest

PEOPLE = 400
ITEMS = 600
CLUBS = 20
RNG = np.random.default_rng(0)
CLUB = np.arange(PEOPLE) % CLUBS
SCORES = RNG.normal(size=(CLUBS, ITEMS))[CLUB] + RNG.normal(size=ITEMS)
SCORES += 2 * RNG.normal(size=(PEOPLE, ITEMS))
LISTS = Shortlists(*highest(SCORES, 200), ITEMS)
# A person's peers are the next ten members of their club.
PEERS = (np.arange(PEOPLE)[:, None] + CLUBS * np.arange(1, 11)) % PEOPLE


def narrowing(lists):
    before = Breadth.of(LISTS.offers)
    return Breadth.of(lists.offers).narrowing_from(before)


def test_token_offers_keep_the_reach_but_not_the_effective_reach():
    even = Breadth.of(np.full(100, 50))
    offers = np.r_[np.full(10, 491), np.ones(90, int)]
    tokens = Breadth.of(offers)
    assert tokens.reach == even.reach == 1
    assert tokens.effective_reach == pytest.approx(np.exp(entropy(offers)) / 100)
    assert tokens.narrowing_from(even) > 0.8


def test_exposure_is_held_where_votes_alone_would_narrow_the_offers():
    steps = len(STRENGTHS)
    held = fitting.fair_lists(LISTS, PEERS, steps, 0.1)
    free = fitting.fair_lists(LISTS, PEERS, steps, 1.0)
    assert narrowing(held) <= 0.1
    assert narrowing(free) > 0.3
    assert overlap_gain(held, PEERS) > overlap_gain(LISTS, PEERS) + 0.15


@pytest.mark.parametrize("max_narrowing", [0, 0.02, 0.3])
def test_any_limit_holds_and_nobody_gets_a_candidate_from_beyond_their_shortlist(max_narrowing):
    fair = fitting.fair_lists(LISTS, PEERS, 10, max_narrowing)
    assert narrowing(fair) <= max_narrowing
    assert (np.sort(fair.candidates) == np.sort(LISTS.candidates)).all()


def test_without_peers_nothing_moves():
    step = next(reorderings(LISTS, np.full_like(PEERS, -1), 0.1))
    assert (step.order == np.arange(200)).all()


@pytest.mark.parametrize("places", [(0, 10), (40, 50)])
def test_the_budget_holds_the_hits_among_ten_and_among_fifty(places):
    rng = np.random.default_rng(1)
    people = np.repeat(np.arange(PEOPLE), 5)
    linked_places = rng.integers(*places, len(people))
    linked = np.column_stack([people, LISTS.candidates[people, linked_places]])
    unlinked = rng.integers(0, PEOPLE, linked.shape)
    held_out = HeldOut(linked, unlinked, is_new=np.ones(len(linked), bool))
    scores = SCORES[held_out.pairs[:, 0], held_out.pairs[:, 1]]
    budget = fitting.Budget(max_utility_drop=10, max_narrowing=0.1, measure="auc")
    fair, trace = fitting.fairest_lists(LISTS, PEERS, PEERS, held_out, scores, budget)
    before = usefulness(LISTS, held_out, scores, "auc")
    after = usefulness(fair, held_out, scores, "auc")
    for old, new in zip(before, after, strict=True):
        assert old.value - new.value <= 0.1
    assert trace.is_changed
    assert trace.checks[-1].refused
    assert trace.checks[-1].utility > before.utility.value - 0.05  # AUC alone would have gone on.
    replayed = fitting.fair_lists(LISTS, PEERS, trace.chosen.epoch, 0.1)
    assert (replayed.candidates == fair.candidates).all()


@pytest.mark.parametrize(("lost", "fits"), [(7, True), (9, False)])
def test_a_standard_error_of_the_budget_is_held_back(lost, fits):
    # Of 1,000 links, these are 0.7 and 0.9 points, each with a standard error of about 0.3.
    links = np.arange(1000)
    before = Utility.mean_of(links < 500)
    after = Utility.mean_of(links < 500 - lost)
    assert fitting._fits([before], [after], allowance=0.01) == fits
