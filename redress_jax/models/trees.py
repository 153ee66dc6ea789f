"""Boosted trees as plain arrays, so that they are stored and applied without a pickle."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from redress_jax.errors import TrainingError

BLOCK_WALKS = 2**18
CHECKED_PEOPLE = 2000


class Trees(NamedTuple):
    """Arrays [rounds, outputs, nodes], with the root first. A leaf is its own child."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    start: np.ndarray  # [outputs], before any tree

    @staticmethod
    def of(model: Any, rounds: int, features: np.ndarray) -> "Trees":
        """The first `rounds` of a scikit-learn histogram boosting, fitted on finite numbers.

        It has no public way to its trees, so our sums must equal its own on these `features`.
        """
        grown = model._predictors[:rounds]
        size = max(len(tree.nodes) for each in grown for tree in each)
        nodes = np.array([[np.resize(tree.nodes, size) for tree in each] for each in grown])
        children = (
            np.where(nodes["is_leaf"], np.arange(size), nodes[side]) for side in ("left", "right")
        )
        parts = nodes["feature_idx"], nodes["num_threshold"], *children, nodes["value"]
        trees = Trees(*map(np.ascontiguousarray, (*parts, model._baseline_prediction.ravel())))
        features = features[:CHECKED_PEOPLE]
        stages = getattr(model, "staged_decision_function", model.staged_predict)(features)
        own = next(islice(stages, rounds - 1, None)).reshape(len(features), -1)
        if not np.allclose(trees.sums(features), own, rtol=1e-9, atol=1e-9 * np.abs(own).max()):
            raise TrainingError(
                "The trees that were read from scikit-learn do not predict as it does, so they "
                "cannot be stored. Install another version of scikit-learn."
            )
        return trees

    def sums(self, features: np.ndarray) -> np.ndarray:
        """[people, outputs]: logits, or amounts."""
        rounds, outputs, size = self.value.shape
        roots, found = size * np.arange(rounds * outputs), []
        feature, threshold, left, right, value = (part.ravel() for part in self[:-1])
        step = max(1, BLOCK_WALKS // len(roots))
        for block in np.split(features, range(step, len(features), step)):
            at, walking = np.tile(roots, len(block)), np.arange(len(block) * len(roots))
            while len(walking):
                here = at[walking]
                goes_left = block[walking // len(roots), feature[here]] <= threshold[here]
                at[walking] = here - here % size + np.where(goes_left, left[here], right[here])
                walking = walking[at[walking] != here]
            found.append(value[at].reshape(-1, rounds, outputs).sum(axis=1))
        return self.start + np.vstack(found)
