"""The ordinary models of a table: gradient boosting, and logistic or linear regression."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.metrics.utility import log_likelihood, r2
from redress_jax.models.trees import Trees

# A round of boosting takes time by the features times the trees that it grows: one for each of
# more than two classes. These bound that product for a model, and for a mere comparison.
MAX_WORK, MAX_COMPARED_WORK = 1000, 250
ROUNDS, MAX_ROUNDS, PATIENCE = 100, 800, 30
NEVER = -30.0  # the logit of a class that nobody in training has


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


def fit_boosting(examples: Examples, seed: int, directions: list[int] | None = None) -> Trees:
    """With as many rounds as give the least loss on the validation people.

    The sums only rise with a feature whose direction is 1, and only fall with one of -1.
    """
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
        if rounds + PATIENCE <= model.max_iter or model.max_iter >= MAX_ROUNDS:
            break
        model.max_iter *= 2
    trees = Trees.of(model, rounds, features[validation])
    if not classes:
        return trees
    # A class without trees gets stumps that add nothing.
    grown = (examples.as_logits(part, model.classes_, 0) for part in trees[:-1])
    return Trees(*grown, examples.as_logits(trees.start[None], model.classes_)[0])  # type: ignore[call-arg]


def table_alternatives(examples: Examples, seed: int, *, boosts: bool = True) -> dict[str, Any]:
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
    return found | ({"boosting": fit_boosting(examples, seed).sums(features)} if boosts else {})
