"""People and their edges as the recommender takes them, alike in training and in predicting.

People and candidates are put in the order of a hash of their ids. Ties go by that order, so the
order of a file's rows changes nothing.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.common.limits import check_size
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import EdgeList
from redress_jax.files.edges.graphs import freshness, is_link
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.ids import Ids
from redress_jax.files.people.oracles import OracleOptions, build_similarity, cosine_features
from redress_jax.recommend.links import Links
from redress_jax.recommend.peers import Similarity, cosine, find_peers, jaccard

# Everybody is compared with everybody, and scores every candidate. Both take quadratic time.
MAX_PEOPLE = 200_000
MAX_PAIRS = 10**10
JUDGED_PEOPLE = 5000  # They measure an overlap to about a quarter of a point.
ORACLES = ("jaccard", "cosine", "distance")  # Only these can be applied to other people later.


@dataclass(frozen=True, eq=False)
class LinkData:
    links: Links
    people: Dataset  # those of the links' rows, in that order
    candidate_ids: Ids  # of the links' columns
    # The row of each of everybody, and the column of each target. It is -1 for those left out.
    rows: np.ndarray
    columns: np.ndarray

    @staticmethod
    def of(everybody: Dataset, edges: EdgeList, older: EdgeList | None = None) -> "LinkData":
        """Over time, only those with one of the `edges` take part. No `older` link is offered."""
        check_size(len(edges.ids), len(edges.pairs))
        edges = edges.take(is_link(edges))
        sources, targets = _both_ways(edges).T
        people = _in_hash_order(edges.ids)
        candidates = _in_hash_order(edges.targets)
        is_timed = edges.times is not None
        if is_timed:
            people = people[np.isin(people, sources)]
            candidates = candidates[np.isin(candidates, targets)]
        check_pairs(len(people), len(candidates))

        rows = _places(people, len(edges.ids))
        columns = _places(candidates, len(edges.targets))
        pairs = np.column_stack([rows[sources], columns[targets]])
        shape = (len(people), len(candidates))
        subset = everybody.subset(people)
        weights = _weights(edges, pairs, shape)
        links = Links(weights, edges.is_two_sided, subset.features)
        if is_timed:
            links = replace(links, recency=_recency(edges, pairs, links))
        data = LinkData(
            links=links,
            people=subset,
            candidate_ids=edges.targets.take(candidates, table=None),
            rows=rows,
            columns=columns,
        )
        return data if older is None else data._with_older(older)

    def _with_older(self, older: EdgeList) -> "LinkData":
        older = older.take(is_link(older))
        pairs = self.placed(_both_ways(older))
        ones = np.ones(len(pairs))
        older_links = sp.csr_array((ones, pairs.T), self.links.shape)
        links = replace(self.links, older=older_links)
        return replace(self, links=links)

    def takes_part(self, pairs: np.ndarray) -> np.ndarray:
        """For pairs that are numbered as the edges are, whether both ends are in the links."""
        people, targets = pairs.T
        has_row = self.rows[people] >= 0
        is_known_target = targets >= 0
        has_column = self.columns[targets] >= 0
        return has_row & is_known_target & has_column

    def placed(self, pairs: np.ndarray) -> np.ndarray:
        """The rows and columns of those of such pairs that take part."""
        people, targets = pairs[self.takes_part(pairs)].T
        return np.column_stack([self.rows[people], self.columns[targets]])

    def peers(self, oracle: OracleOptions, k: int) -> np.ndarray:
        """[people, k]: everybody's peers. Empty places hold -1."""
        everybody = np.arange(len(self.people))
        return self._peers_of(everybody, oracle, k, lot=0)

    def judging_peers(self, oracle: OracleOptions, k: int) -> np.ndarray:
        """The same for a sample, with ties broken anew, so that fitting the ties gains nothing."""
        sample = np.arange(min(len(self.people), JUDGED_PEOPLE))  # The rows are in random order.
        return self._peers_of(sample, oracle, k, lot=1)

    def _peers_of(self, rows: np.ndarray, oracle: OracleOptions, k: int, lot: int) -> np.ndarray:
        floor = oracle.min_similarity or 0
        return find_peers(self._similarity(oracle), rows, len(self.people), k, floor, lot)

    def _similarity(self, oracle: OracleOptions) -> Similarity:
        if oracle.kind == "jaccard":
            return jaccard(self.links)
        if oracle.kind == "cosine":
            return cosine(cosine_features(self.people, oracle))
        distance = build_similarity(self.people, oracle).oracle
        everybody = np.arange(len(self.people))
        return lambda rows: np.asarray(distance.similarity(rows, everybody))


def fits_limits(people: int, candidates: int) -> bool:
    return people <= MAX_PEOPLE and people * candidates <= MAX_PAIRS


def check_pairs(people: int, candidates: int) -> None:
    if not fits_limits(people, candidates):
        raise InputError(
            f"There are {people:,} people and {candidates:,} candidates. The backbone ranker takes "
            f"{MAX_PEOPLE:,} people, and {MAX_PAIRS:,} pairs of a person and a candidate."
        )


def _both_ways(edges: EdgeList) -> np.ndarray:
    """The pairs, and between people also each pair reversed."""
    if edges.is_two_sided:
        return edges.pairs
    backwards = edges.pairs[:, ::-1]
    return np.vstack([edges.pairs, backwards])


def _in_hash_order(ids: Ids) -> np.ndarray:
    hashes = pd.util.hash_array(ids.values, categorize=False)
    return np.argsort(hashes)


def _places(order: np.ndarray, size: int) -> np.ndarray:
    places = np.full(size, -1)
    places[order] = np.arange(len(order))
    return places


def _weights(edges: EdgeList, pairs: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    """A pair that is listed again keeps its largest weight."""
    given = np.ones(len(pairs))
    if edges.weights is not None:
        given = np.resize(edges.weights, len(pairs))  # Reversed pairs repeat the weights.
    people, candidates = pairs.T
    _, width = shape
    keys, key_of_pair = np.unique(people * width + candidates, return_inverse=True)
    weights = np.zeros(len(keys))
    np.maximum.at(weights, key_of_pair, given)
    if len(weights):
        # Counts such as plays have a long tail. The logarithm keeps one link from outweighing all.
        relative = weights / np.median(weights)
        weights = np.log2(1 + relative)
    rows, columns = np.divmod(keys, width)
    ends = (rows.astype(np.int32), columns.astype(np.int32))
    return sp.csr_array((weights.astype(np.float32), ends), shape)


def _recency(edges: EdgeList, pairs: np.ndarray, links: Links) -> tuple[np.ndarray, np.ndarray]:
    """Each person's and each candidate's recent activity for each link that they have."""
    assert edges.times is not None
    fresh = np.resize(freshness(edges.times), len(pairs))
    usual = fresh.sum() / max(links.pattern.nnz, 1)

    def per_link(ends: np.ndarray, degrees: np.ndarray) -> np.ndarray:
        activity = np.bincount(ends, fresh, minlength=len(degrees))
        return (activity / degrees / usual).astype(np.float32)

    people, candidates = pairs.T
    of_people = per_link(people, links.person_degrees)
    of_candidates = per_link(candidates, links.candidate_degrees)
    return of_people, of_candidates
