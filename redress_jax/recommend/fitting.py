"""Choosing a ranker and how far to reorder its lists, on validation links; and applying both.

`try_rankers` finds each ranker's best settings by Hits@50. `fairest_lists` then reorders the best
ranker's lists step by step, until a figure of `Usefulness` leaves the budget. A stored model holds
only the `Choice` and the number of steps, which `fair_lists` repeats on any links.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np

from redress_jax.metrics.recommendations import HITS_AT
from redress_jax.metrics.trace import Check, Trace
from redress_jax.metrics.utility import Utility
from redress_jax.recommend.blocks import row_blocks
from redress_jax.recommend.figures import Usefulness, hit_rate, overlap_gain, usefulness
from redress_jax.recommend.links import HeldOut, Links
from redress_jax.recommend.rankers import POPULARITIES, RANKERS, Scorer, with_popularity
from redress_jax.recommend.reordering import reorderings
from redress_jax.recommend.shortlists import LENGTH, Shortlists

# Rankers are compared on the held-out links of so many people, which tells apart half a point.
MAX_ASKED = 4096


class Choice(NamedTuple):
    """A ranker with its settings. It holds nothing about any person."""

    name: str  # a key of `RANKERS`
    setting: float  # EASE's penalty or a walk's discount. The others have none.
    popularity: float

    def scorer(self, links: Links) -> Scorer:
        plain = RANKERS[self.name].build(links, self.setting)
        return lambda people: with_popularity(plain(people), people, links, self.popularity)


class Tried(NamedTuple):
    choice: Choice
    hits: Utility  # on validation links
    test_hits: Utility | None  # for the report alone


class Budget(NamedTuple):
    max_utility_drop: float  # in points, for each figure of `Usefulness`
    max_narrowing: float
    measure: str


def try_rankers(
    links: Links, validation: HeldOut, test: HeldOut | None, rng: np.random.Generator
) -> dict[str, Tried]:
    """Each ranker that suits the links, at the settings with the most validation Hits@50."""
    validation_pairs = _sample(validation, rng)
    test_pairs = np.zeros((0, 2), int) if test is None else _sample(test, rng)
    # One pass over a ranker's scores serves both.
    pairs = np.vstack([validation_pairs, test_pairs])

    def try_setting(name: str, setting: float) -> Tried:
        scorer = RANKERS[name].build(links, setting)
        places = _places(scorer, links, pairs)
        validation_places, test_places = np.hsplit(places, [len(validation_pairs)])
        hits = [hit_rate(row, HITS_AT) for row in validation_places]
        level = _least_popularity(hits)
        choice = Choice(name, setting, POPULARITIES[level])
        test_hits = None if test is None else hit_rate(test_places[level], HITS_AT)
        return Tried(choice, hits[level], test_hits)

    best = {}
    for name, ranker in RANKERS.items():
        if ranker.suits(links):
            tried = [try_setting(name, setting) for setting in ranker.settings]
            best[name] = max(tried, key=lambda each: each.hits.value)
    return best


def best_choice(tried: dict[str, Tried]) -> Choice:
    return max(tried.values(), key=lambda each: each.hits.value).choice


def fairest_lists(
    lists: Shortlists,
    peers: np.ndarray,
    judging_peers: np.ndarray,
    validation: HeldOut,
    ranker_scores: np.ndarray,
    budget: Budget,
    most_steps: int | None = None,
) -> tuple[Shortlists, Trace]:
    """The lists with the highest overlap gain that fit the budget, and the steps that were tried.

    The `peers` vote, and the `judging_peers` measure. `ranker_scores` are of `validation.pairs`.
    """
    before = usefulness(lists, validation, ranker_scores, budget.measure)
    chosen = Check(
        epoch=0,
        gamma=0.0,
        utility=before.utility.value,
        fairness=overlap_gain(lists, judging_peers),
        error=0.0,
    )
    checks = [chosen]
    fairest = lists
    steps = islice(reorderings(lists, peers, budget.max_narrowing), most_steps)
    for number, step in enumerate(steps, 1):
        reordered = lists.reordered(step.order)
        after = usefulness(reordered, validation, ranker_scores, budget.measure)
        fits = _fits(before, after, budget.max_utility_drop / 100)
        check = Check(
            epoch=number,
            gamma=step.strength,
            utility=after.utility.value,
            fairness=overlap_gain(reordered, judging_peers),
            error=after.hits.error_against(before.hits),
            refused=not (fits and step.is_broad),
        )
        checks.append(check)
        if not fits:  # A later step could fit again only by luck.
            break
        if step.is_broad and check.fairness > chosen.fairness:
            chosen = check
            fairest = reordered
    return fairest, Trace(tuple(checks), chosen)


def fair_lists(
    lists: Shortlists, peers: np.ndarray, steps: int, max_narrowing: float
) -> Shortlists:
    """The lists after so many `steps`, or after the last of them that was broad enough."""
    fair = lists
    all_steps = reorderings(lists.first(LENGTH), peers, max_narrowing)
    for step in islice(all_steps, steps):
        if step.is_broad:
            fair = lists.reordered(step.order)
    return fair


def _fits(before: Usefulness, after: Usefulness, allowance: float) -> bool:
    """Whether no figure fell by more than the `allowance`, less a margin for noise."""
    for old, new in zip(before, after, strict=True):
        margin = min(new.error_against(old), allowance / 2)
        if old.value - new.value > allowance - margin:
            return False
    return True


def _least_popularity(hits: list[Utility]) -> int:
    """Popularity narrows the offers, so it counts only as far as it clearly finds more links."""
    best = max(hits, key=lambda each: each.value)
    is_as_good = [best.value - each.value <= best.error_against(each) for each in hits]
    return is_as_good.index(True)


def _sample(held_out: HeldOut, rng: np.random.Generator) -> np.ndarray:
    """The new links of up to `MAX_ASKED` people."""
    pairs = held_out.linked[held_out.is_new]
    owners = pairs[:, 0]
    people = rng.permutation(np.unique(owners))[:MAX_ASKED]
    return pairs[np.isin(owners, people)]


def _places(scorer: Scorer, links: Links, pairs: np.ndarray) -> np.ndarray:
    """[popularities, pairs]: each pair's place among all its person's candidates, from 1."""
    places = np.zeros((len(POPULARITIES), len(pairs)), int)
    people, candidates = pairs.T
    for block in row_blocks(np.unique(people), links.shape[1]):
        plain_scores = scorer(block)
        barred = links.barred[block].nonzero()
        inside = np.flatnonzero(np.isin(people, block))
        rows = np.searchsorted(block, people[inside])
        for level, popularity in enumerate(POPULARITIES):
            scores = with_popularity(plain_scores, block, links, popularity)
            scores[barred] = -np.inf
            for pair, row in zip(inside, rows, strict=True):
                places[level, pair] = _place_of(candidates[pair], scores[row])
    return places


def _place_of(candidate: int, scores: np.ndarray) -> int:
    """From 1, among one person's `scores`. Ties go to the earlier candidate, as on a shortlist."""
    own_score = scores[candidate]
    earlier = np.count_nonzero(scores[:candidate] >= own_score)
    later = np.count_nonzero(scores[candidate:] > own_score)
    return int(1 + earlier + later)
