"""The fair layer, which moves a newcomer's score towards those of their peers among fixed people.

With t the given score, q_j the peers' stored ones and g an increasing link, the result q solves
`g(q) - g(t) + strength * mean(sign(q - q_j)) = 0`. It depends on nobody else in the batch.
"""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from redress_jax.models.likeness import Likeness


class Link(NamedTuple):
    """A piecewise linear, increasing function. A move costs its squared length in `levels`."""

    knots: np.ndarray
    levels: np.ndarray

    def pull(self, scores: np.ndarray, peers: np.ndarray, strength: float) -> np.ndarray:
        """The solution for `scores` [n] and their `peers`' [n, k], which are infinite for none."""
        k, inside = peers.shape[1], np.clip(scores, self.knots[0], self.knots[-1])
        # Column j is the solution if j peers lie below it. These fall with j, and the sorted peers
        # rise, so the true one is where they cross.
        slopes = (2 * np.arange(k + 1) - np.isfinite(peers).sum(axis=1, keepdims=True)) / k
        wanted = np.interp(inside, *self)[:, None] - strength * slopes
        solutions = np.interp(wanted, self.levels, self.knots) + (scores - inside)[:, None]
        return np.minimum(solutions[:, 0], np.maximum(solutions[:, 1:], np.sort(peers)).min(axis=1))


def free_columns(values: np.ndarray) -> np.ndarray:
    """Of two probabilities, only the second moves freely."""
    return values[:, 1:] if values.shape[1] == 2 else values


@dataclass(frozen=True, eq=False)
class FairLayer:
    likeness: Likeness
    rows: np.ndarray  # of the reference people
    ids: np.ndarray
    scores: np.ndarray  # [people, free columns], made fair among themselves
    links: tuple[Link, ...]  # one for each free column
    count: int  # of a newcomer's peers
    strength: float

    def peers(self, rows: np.ndarray) -> np.ndarray:
        return self.likeness.nearest(rows, self.rows, self.count)

    def apply(self, values: np.ndarray, peers: np.ndarray) -> np.ndarray:
        """One score or class probabilities [n, width], after the layer."""
        columns = zip(self.links, free_columns(values).T, self.scores.T, strict=True)
        moved = np.column_stack(
            [
                link.pull(own, np.where(peers < 0, np.inf, stored[peers]), self.strength)
                for link, own, stored in columns
            ]
        )
        if values.shape[1] == 2:
            return np.hstack([1 - moved, moved])
        return moved if values.shape[1] == 1 else moved / moved.sum(axis=1, keepdims=True)

    def count_outside(self, values: np.ndarray) -> int:
        """Those beyond the reference people's range by more than half of its width."""
        low, high = np.transpose([link.knots[[0, -1]] for link in self.links])
        return int((np.abs(free_columns(values) - (low + high) / 2) > high - low).sum())

    def movers(self, before: np.ndarray, after: np.ndarray, peers: np.ndarray) -> list[str]:
        """For each person, the ids of the peers who lie the way that the score went."""
        old, new = free_columns(before), free_columns(after)
        pulls = np.einsum("nkc,nc->nk", self.scores[peers] - old[:, None], new - old)
        pulled = (pulls > 0) & (peers >= 0)
        return ["; ".join(self.ids[own[did]]) for own, did in zip(peers, pulled, strict=True)]

    def to_json(self) -> dict[str, Any]:
        return {"likeness": self.likeness.to_json(), "count": self.count, "strength": self.strength}

    def to_arrays(self) -> dict[str, Any]:
        return {
            "rows": self.rows.astype(np.float32),
            "ids": np.frombuffer(json.dumps(self.ids.tolist()).encode(), np.uint8),
            "scores": self.scores,
            "links": {str(place): np.array(link) for place, link in enumerate(self.links)},
        }

    @staticmethod
    def from_stored(content: dict[str, Any], arrays: dict[str, Any]) -> "FairLayer":
        likeness, scores = Likeness.from_json(content["likeness"]), arrays["scores"]
        ids = np.array(json.loads(arrays["ids"].tobytes()), dtype=object)
        links = tuple(Link(*arrays["links"][str(place)]) for place in range(scores.shape[1]))
        rows = likeness.widened(arrays["rows"])
        return FairLayer(likeness, rows, ids, scores, links, content["count"], content["strength"])
