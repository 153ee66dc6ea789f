"""Simple rankers, which score every candidate for a person and need no gradient.

Each has been the best on some data. `RANKERS` lists them with the settings that are tried.
A ranker is a function from `Links` and a setting to a `Scorer`. Most are linear in a person's own
links: scores = weights[people] @ B, for some matrix B of candidates by candidates.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from redress_jax.recommend.blocks import largest_entries, row_blocks
from redress_jax.recommend.links import Links

Scorer = Callable[[np.ndarray], np.ndarray]
"""From some people to their scores, [people, candidates] in float32."""

# EASE inverts a matrix of the people or of the candidates, which takes about 4 seconds and 150 MB
# for so many. If there are more of both, it scores the candidates with the most links.
MAX_SOLVED = 6000
# A walk keeps so many weights between candidates in all, and for each candidate its largest.
MAX_WALK_WEIGHTS = 10_000_000
# How much of a person's scores is added again by popularity alone. The first only settles ties.
POPULARITIES = (1e-4, 1.0, 4.0)


def allocation(links: Links, _: float) -> Scorer:
    """Resource allocation (Zhou et al. 2009): each shared neighbour counts 1 over its degree."""
    shares = _discounts(links.person_degrees, 1) @ links.pattern
    return lambda people: (links.weights[people] @ shares).toarray()


def walk(links: Links, discount: float) -> Scorer:
    """Paths of three links: to a candidate, to somebody who has it too, and on to theirs.

    Each step counts less by its degree to the power `discount`. At 1, this is resource allocation
    for users and items (Zhou et al. 2007).
    """
    candidates = links.shape[1]
    candidate_discounts = _discounts(links.candidate_degrees, discount)
    to_people = sp.csr_array(candidate_discounts @ links.pattern.T)
    to_candidates = _discounts(links.person_degrees, discount) @ links.pattern
    kept_per_candidate = MAX_WALK_WEIGHTS // candidates
    parts = []
    for block in row_blocks(np.arange(candidates), candidates):
        weights = to_people[block] @ to_candidates
        parts.append(largest_entries(weights, kept_per_candidate, firsts=block))
    between_candidates = sp.vstack(parts, format="csr")
    return lambda people: (links.weights[people] @ between_candidates).toarray()


def ease(links: Links, penalty: float) -> Scorer:
    """EASE (Steck 2019): a ridge regression of each candidate's links on all the others'.

    With P = inverse(X.T @ X + penalty * I), B[i, j] = -P[i, j] / P[j, j], and B's diagonal is 0.
    """
    person_count, candidates = links.shape
    if person_count < candidates and person_count <= MAX_SOLVED:
        return _ease_through_people(links, penalty)
    by_degree = np.argsort(-links.candidate_degrees, kind="stable")
    solved = np.sort(by_degree[:MAX_SOLVED])
    columns = links.pattern[:, solved]
    coefficients = _ridge_inverse(columns.T @ columns, penalty)
    coefficients /= -coefficients.diagonal().copy()
    np.fill_diagonal(coefficients, 0)
    given = links.weights[:, solved]

    def scores(people: np.ndarray) -> np.ndarray:
        found = np.zeros((len(people), candidates), np.float32)
        found[:, solved] = given[people] @ coefficients
        return found

    return scores


def _ease_through_people(links: Links, penalty: float) -> Scorer:
    """The same scores from the smaller matrix of the people, by Woodbury's identity."""
    holders = sp.csr_array(links.pattern.T)
    inverse = _ridge_inverse(links.pattern @ holders, penalty)
    # How far each candidate would predict itself, which EASE forbids.
    person_count, candidates = links.shape
    parts = []
    for block in row_blocks(np.arange(candidates), person_count):
        rows = holders[block]
        products = rows * (rows @ inverse)
        parts.append(products.sum(axis=1))
    leverages = np.concatenate(parts)

    def scores(people: np.ndarray) -> np.ndarray:
        given = links.weights[people]
        shared_links = (given @ holders).toarray()
        predicted = shared_links @ inverse @ links.pattern
        from_others = predicted - given.toarray() * leverages
        return np.ascontiguousarray(from_others / (1 - leverages))

    return scores


def _ridge_inverse(gram: sp.sparray, penalty: float) -> np.ndarray:
    matrix = gram.toarray(order="F")
    matrix[np.diag_indices_from(matrix)] += penalty
    # LAPACK inverts in place, and fills only the upper triangle.
    factor, _ = lapack.spotrf(matrix, overwrite_a=True)
    upper, _ = lapack.spotri(factor, overwrite_c=True)
    inverse = np.add(upper, upper.T, order="C")
    np.fill_diagonal(inverse, upper.diagonal())
    return inverse


def alike_features(links: Links, _: float) -> Scorer:
    """The cosine of people's features, after each has taken in those of their neighbours."""
    size = links.shape[0]
    features = unit_rows(_weighed_by_rarity(links.features))
    discounts = _discounts(links.person_degrees + 1, 0.5)
    with_self_loops = links.pattern + sp.eye_array(size, dtype=np.float32)
    mixing = discounts @ with_self_loops @ discounts

    # The mixed features of everybody at once would be dense, so they are made by blocks.
    blocks = row_blocks(np.arange(size), features.shape[1])
    lengths = np.concatenate([_lengths(mixing[block] @ features) for block in blocks])
    mixing = _discounts(lengths, 1) @ mixing

    def scores(people: np.ndarray) -> np.ndarray:
        own = mixing[people] @ features
        if sp.issparse(own):
            own = own.toarray()
        cosines = mixing @ (features @ own.T)
        return np.ascontiguousarray(cosines.T)

    return scores


def degree_product(links: Links) -> Scorer:
    """The yardstick, which offers everybody the most popular candidates."""
    return lambda people: np.outer(links.person_degrees[people], links.candidate_degrees)


class Ranker(NamedTuple):
    build: Callable[[Links, float], Scorer]
    settings: tuple[float, ...]
    suits: Callable[[Links], bool]


RANKERS = {
    "allocation": Ranker(
        build=allocation,
        settings=(0.0,),
        suits=lambda links: not links.is_two_sided,
    ),
    "walk": Ranker(
        build=walk,
        settings=(0.5, 1.0),
        suits=lambda links: True,
    ),
    "ease": Ranker(
        build=ease,
        settings=(30.0, 100.0, 400.0, 1600.0),
        suits=lambda links: True,
    ),
    "features": Ranker(
        build=alike_features,
        settings=(0.0,),
        suits=lambda links: links.features is not None and not links.is_two_sided,
    ),
}


def with_popularity(
    scores: np.ndarray, people: np.ndarray, links: Links, popularity: float
) -> np.ndarray:
    """A ranker's `scores`, plus `popularity` times their sum, shared out by candidates' degrees.

    Over time, recent people and candidates then count for more.
    """
    shares = links.candidate_degrees / max(links.candidate_degrees.sum(), 1)
    totals = np.maximum(scores, 0).sum(axis=1)
    totals[totals == 0] = 1e-6  # Somebody without links gets the most popular candidates.
    blended = scores + np.outer(popularity * totals, shares)
    if links.recency is not None:
        of_people, of_candidates = links.recency
        blended *= of_people[people, None]
        blended *= of_candidates
    return blended


def _discounts(amounts: np.ndarray, power: float) -> sp.csr_array:
    """A diagonal matrix that divides rows by `amounts` to the `power`, and leaves those of 0."""
    divisors = np.where(amounts > 0, amounts, 1)
    factors = divisors ** -float(power)
    return sp.diags_array(factors.astype(np.float32), format="csr")


def _weighed_by_rarity(features: Any) -> Any:
    """As for words in texts, a feature counts for more if few people have it.

    One that everybody has, as a table's amounts are, keeps a weight of 1.
    """
    people = features.shape[0]
    is_held = features != 0
    holders = np.ravel(is_held.sum(axis=0))
    rarity = 1 + np.log((1 + people) / (1 + holders))
    return features @ sp.diags_array(rarity, format="csr")


def _lengths(rows: Any) -> np.ndarray:
    squared_lengths = (rows * rows).sum(axis=1)
    return np.sqrt(np.ravel(squared_lengths))


def unit_rows(rows: Any) -> Any:
    """Dense or sparse `rows`, scaled to length 1. Rows of zeros stay."""
    scaled = _discounts(_lengths(rows), 1) @ rows
    return scaled.astype(np.float32)
