"""A stored recommender. It holds only settings, and fits its ranker to each graph anew."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.api.models.link_data import LinkData
from redress_jax.files.people.oracles import OracleOptions
from redress_jax.metrics.recommendations import PARTNERS
from redress_jax.recommend.fitting import Choice, fair_lists
from redress_jax.recommend.shortlists import LENGTH, Shortlists, make_shortlists

_NO_PAIRS = np.zeros((0, 2), int)


@dataclass(frozen=True)
class Recommender:
    choice: Choice
    oracle: OracleOptions
    k: int
    steps: int  # of reordering; 0 for the ranker's own lists
    max_narrowing: float
    links: int  # how many it was fitted on, where one between people counts for both

    def lists(
        self, data: LinkData, pairs: np.ndarray = _NO_PAIRS, length: int = LENGTH
    ) -> tuple[Shortlists, np.ndarray]:
        """Everybody's fair list of at least so many candidates, and the scores of `pairs`."""
        scorer = self.choice.scorer(data.links)
        lists, ranker_scores = make_shortlists(scorer, data.links, pairs, max(length, LENGTH))
        if self.steps:
            peers = data.peers(self.oracle, self.k)
            lists = fair_lists(lists, peers, self.steps, self.max_narrowing)
        return lists, lists.scores_of(pairs, ranker_scores)

    def offers(self, data: LinkData, top: int = PARTNERS) -> pd.DataFrame:
        """Each person's `top` candidates, with the people in the order in which they were given."""
        lists, _ = self.lists(data, length=top)
        rows = data.rows[data.rows >= 0]
        people, places = np.nonzero(lists.candidates[rows, :top] >= 0)
        rows = rows[people]
        sources = pd.Series(data.people.ids.values).take(rows)
        candidates = lists.candidates[rows, places]
        targets = pd.Series(data.candidate_ids.values).take(candidates)
        offers = {
            "source": sources.array,
            "target": targets.array,
            "score": _from_0_to_1(lists.scores[rows, places], lists),
            "rank": places + 1,
        }
        return pd.DataFrame(offers)

    def scores(self, data: LinkData, pairs: np.ndarray) -> np.ndarray:
        """Of pairs that are numbered as the edges are; NaN where one end takes no part."""
        lists, found = self.lists(data, data.placed(pairs))
        scores = np.full(len(pairs), np.nan)
        scores[data.takes_part(pairs)] = _from_0_to_1(found, lists)
        return scores

    def to_stored(self) -> dict[str, Any]:
        return {
            "ranker": self.choice._asdict(),
            "oracle": self.oracle.kind,
            "oracle_columns": self.oracle.oracle_columns,
            "min_similarity": self.oracle.min_similarity,
            "k": self.k,
            "steps": self.steps,
            "max_narrowing": self.max_narrowing,
            "links": self.links,
        }

    @staticmethod
    def from_stored(stored: dict[str, Any]) -> "Recommender":
        oracle = OracleOptions(
            stored["oracle"], stored["oracle_columns"], min_similarity=stored["min_similarity"]
        )
        return Recommender(
            choice=Choice(**stored["ranker"]),
            oracle=oracle,
            k=stored["k"],
            steps=stored["steps"],
            max_narrowing=stored["max_narrowing"],
            links=stored["links"],
        )


def _from_0_to_1(scores: np.ndarray, lists: Shortlists) -> np.ndarray:
    """A rising map, under which a usual person's best candidate gets 0.75."""
    best = lists.scores[:, 0]
    usual = np.median(best[best > 0]) if (best > 0).any() else 1.0
    scores = scores.astype(np.float64)
    return 0.5 + 0.5 * scores / (np.abs(scores) + usual)
