"""The ordinary models of a table: gradient boosting, and logistic or linear regression.

Trees are kept as plain arrays, so that they are stored without a pickle and applied by NumPy.
"""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.errors import TrainingError
from redress_jax.metrics.utility import log_likelihood, r2

BOOSTING = "boosting"  # as `backbone` names it
BLOCK_WALKS = 2**18  # pairs of a person and a tree that are followed at once, to bound the memory
CHECKED_PEOPLE = 2000  # on whom our sums are compared with scikit-learn's

# A round of boosting takes time by the features times the trees that it grows: one for each of
# more than two classes. These bound that product for a model, and for a mere comparison.
MAX_WORK = 1000
MAX_COMPARED_WORK = 250
# The rounds double from the first number, until the best one lies `PATIENCE` rounds back.
ROUNDS = 100
MAX_ROUNDS = 800
PATIENCE = 30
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
        itself = np.arange(size)
        trees = Trees(
            feature=np.ascontiguousarray(nodes["feature_idx"]),
            threshold=np.ascontiguousarray(nodes["num_threshold"]),
            left=np.where(nodes["is_leaf"], itself, nodes["left"]),
            right=np.where(nodes["is_leaf"], itself, nodes["right"]),
            value=np.ascontiguousarray(nodes["value"]),
            start=model._baseline_prediction.ravel(),
        )
        checked = features[:CHECKED_PEOPLE]
        after_rounds = next(islice(_stages(model, checked), rounds - 1, None))
        own = after_rounds.reshape(len(checked), -1)
        if not np.allclose(trees.sums(checked), own, rtol=1e-9, atol=1e-9 * np.abs(own).max()):
            raise TrainingError(
                "The trees that were read from scikit-learn do not predict as it does, so they "
                "cannot be stored. Install another version of scikit-learn."
            )
        return trees

    def sums(self, features: np.ndarray) -> np.ndarray:
        """[people, outputs]: logits, or amounts."""
        rounds, outputs, _ = self.value.shape
        step = max(1, BLOCK_WALKS // (rounds * outputs))
        found = []
        for block in np.split(features, range(step, len(features), step)):
            values = self.value.ravel()[self._leaves(block)]
            found.append(values.reshape(-1, rounds, outputs).sum(axis=1))
        return self.start + np.vstack(found)

    def _leaves(self, features: np.ndarray) -> np.ndarray:
        """For each person and then each tree, the leaf reached, as an index into all nodes."""
        rounds, outputs, size = self.value.shape
        trees = rounds * outputs
        at = np.tile(size * np.arange(trees), len(features))
        walking = np.arange(len(at))
        while len(walking):
            here = at[walking]
            own_values = features[walking // trees, self.feature.ravel()[here]]
            goes_left = own_values <= self.threshold.ravel()[here]
            child = np.where(goes_left, self.left.ravel()[here], self.right.ravel()[here])
            root = here - here % size
            at[walking] = root + child
            walking = walking[at[walking] != here]
        return at


def _stages(model: Any, features: np.ndarray) -> Iterator[np.ndarray]:
    """A classifier's logits or a regressor's amounts, after each round."""
    return getattr(model, "staged_decision_function", model.staged_predict)(features)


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
        # Of two classes, scikit-learn gives only the second one's lead over the first.
        logits[:, seen[0]] = 0
        logits[:, seen[-sums.shape[1] :]] = sums
        return logits


def suits_table_models(features: Any, classes: int, most: int = MAX_COMPARED_WORK) -> bool:
    is_dense = features is not None and not sp.issparse(features)
    trees_per_round = classes if classes > 2 else 1
    return is_dense and features.shape[1] * trees_per_round <= most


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
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    model = kind(
        max_iter=ROUNDS,
        min_samples_leaf=int(np.clip(len(train) // 20, 1, 20)),
        l2_regularization=1.0,  # Without it, the leaves of a rare class can grow without bound.
        monotonic_cst=directions,
        early_stopping=False,
        warm_start=True,
        random_state=seed,
    )
    while True:
        model.fit(features[train], targets[train])
        stages = _stages(model, features[validation])
        if classes:
            logits = (examples.as_logits(stage, model.classes_) for stage in stages)
            utilities = [log_likelihood(each, targets[validation]).value for each in logits]
        else:
            utilities = [r2(stage, targets[validation]).value for stage in stages]
        rounds = 1 + int(np.argmax(utilities))
        if rounds + PATIENCE <= model.max_iter or model.max_iter >= most_rounds:
            break
        model.max_iter *= 2
    trees = Trees.of(model, rounds, features[validation])
    return _for_every_class(trees, examples, model.classes_) if classes else trees


def _for_every_class(trees: Trees, examples: Examples, seen: np.ndarray) -> Trees:
    """A class without trees gets stumps that add nothing."""
    parts = trees._asdict()
    start = examples.as_logits(parts.pop("start")[None], seen)[0]
    padded = {name: examples.as_logits(part, seen, 0) for name, part in parts.items()}
    return Trees(**padded, start=start)


def table_alternatives(
    examples: Examples, seed: int, *, boosts: bool = True, most_rounds: int | None = None
) -> dict[str, Any]:
    """The logits or amounts that each gives everybody."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    features, targets, classes, train, _ = examples
    wide = features.astype(np.float64)
    # One scale for all, since the features of a table are standardised already.
    scale = wide[train].std(axis=0).max() or 1
    scaled = (wide - wide[train].mean(axis=0)) / scale
    if classes:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(max_iter=300).fit(scaled[train], targets[train])
        found = {"logistic": examples.as_logits(model.decision_function(scaled), model.classes_)}
    else:
        model = Ridge().fit(scaled[train], targets[train])
        found = {"linear": model.predict(scaled)[:, None]}
    if boosts:
        found["boosting"] = fit_boosting(examples, seed, None, most_rounds).sums(features)
    return found
