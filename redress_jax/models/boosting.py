"""The ordinary models of a table: gradient boosting, and logistic or linear regression.

Trees are kept as plain arrays, so that they are stored without a pickle and applied by NumPy.
"""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.errors import TrainingError
from redress_jax.metrics.utility import log_likelihood, r2

BOOSTING = "boosting"  # as `backbone` names it
BLOCK_WALKS = 2**18  # pairs of a person and a tree that are followed at once
CHECKED_PEOPLE = 2000

# A round of boosting takes time by the features times the trees that it grows: one for each of
# more than two classes. These bound that product for a model, and for a mere comparison.
MAX_WORK, MAX_COMPARED_WORK = 1000, 250
ROUNDS, MAX_ROUNDS, PATIENCE = 100, 800, 30
# On fewer people, threads gain little, and on a busy machine they spend most of the time waiting.
FEW_FOR_THREADS = 50_000
NEVER = -30.0  # the logit of a class that nobody in training has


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


class Examples(NamedTuple):
    features: np.ndarray
    targets: np.ndarray  # codes of classes, or amounts
    classes: int  # 0 for amounts
    train: np.ndarray
    validation: np.ndarray

    def as_logits(self, sums: np.ndarray, seen: np.ndarray, absent: float = NEVER) -> np.ndarray:
        """A column on the second axis for every class, from scikit-learn's for the `seen` ones."""
        sums = sums[:, None] if sums.ndim == 1 else sums
        logits = np.full((len(sums), self.classes, *sums.shape[2:]), absent, sums.dtype)
        logits[:, seen[0]] = 0
        logits[:, seen[-sums.shape[1] :]] = sums
        return logits


def suits_table_models(features: Any, classes: int, most: int = MAX_COMPARED_WORK) -> bool:
    is_dense = features is not None and not sp.issparse(features)
    return is_dense and features.shape[1] * (classes if classes > 2 else 1) <= most


def fit_boosting(
    examples: Examples,
    seed: int,
    directions: list[int] | None = None,
    most_rounds: int | None = None,
) -> Trees:
    """With as many rounds as give the least loss on the validation people.

    The sums only rise with a feature whose direction is 1, and only fall with one of -1.
    """
    import sklearn.ensemble  # noqa: F401  The limit applies only to libraries that are loaded.
    from threadpoolctl import threadpool_limits

    with threadpool_limits(None if len(examples.train) > FEW_FOR_THREADS else 1, "openmp"):
        return _boost(examples, seed, directions, most_rounds or MAX_ROUNDS)


def _boost(examples: Examples, seed: int, directions: list[int] | None, most_rounds: int) -> Trees:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    features, targets, classes, train, validation = examples
    model = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
        max_iter=ROUNDS,
        min_samples_leaf=int(np.clip(len(train) // 20, 1, 20)),
        l2_regularization=1.0,  # Without it, the leaves of a rare class can grow without bound.
        monotonic_cst=directions,
        early_stopping=False,
        warm_start=True,
        random_state=seed,
    )
    utility: Callable[..., Any] = partial(r2, amounts=targets[validation])
    while True:
        model.fit(features[train], targets[train])
        if classes:
            staged = model.staged_decision_function(features[validation])
            stages = (examples.as_logits(each, model.classes_) for each in staged)
            utility = partial(log_likelihood, labels=targets[validation])
        else:
            stages = model.staged_predict(features[validation])
        rounds = 1 + int(np.argmax([utility(each).value for each in stages]))
        if rounds + PATIENCE <= model.max_iter or model.max_iter >= most_rounds:
            break
        model.max_iter *= 2
    trees = Trees.of(model, rounds, features[validation])
    if not classes:
        return trees
    # A class without trees gets stumps that add nothing.
    grown = (examples.as_logits(part, model.classes_, 0) for part in trees[:-1])
    return Trees(*grown, examples.as_logits(trees.start[None], model.classes_)[0])  # type: ignore[call-arg]


def table_alternatives(
    examples: Examples, seed: int, *, boosts: bool = True, most_rounds: int | None = None
) -> dict[str, Any]:
    """The logits or amounts that each gives everybody."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    features, targets, classes, train, _ = examples
    wide = features.astype(np.float64)
    scaled = (wide - wide[train].mean(axis=0)) / (wide[train].std(axis=0).max() or 1)
    if classes:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(max_iter=300).fit(scaled[train], targets[train])
        found = {"logistic": examples.as_logits(model.decision_function(scaled), model.classes_)}
    else:
        found = {"linear": Ridge().fit(scaled[train], targets[train]).predict(scaled)[:, None]}
    if boosts:
        found["boosting"] = fit_boosting(examples, seed, None, most_rounds).sums(features)
    return found
