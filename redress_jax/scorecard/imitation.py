"""Which columns a model uses, where there are only its scores.

Boosted trees learn to imitate the scores. Columns are dropped until the trees need every one, and
the trees are then probed in the model's place.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.pieces import Effect
from redress_jax.scorecard.probing import probe_columns

IMITATED_PEOPLE, IMITATED_OUTPUTS = 12_000, 4
FOLDS, ENOUGH_TESTED = 3, 2000  # Folds take turns to test an imitation, until enough people have.
# A column counts as used if it explains this share of the scores' variance beyond the other
# columns, by this many standard errors. Less may be what the imitation misses of the others.
MIN_IMPORTANCE, MIN_T = 0.001, 3.0
FIRST_TESTED, CLEAR_IMPORTANCE = 500, 0.004  # A column that has this on so many people is kept.
CODED_CATEGORIES = 16  # of each column, in the regression that finds like people
# With all its inputs, trees explain 80 to 97% of a boosted model's scores on real tables of some
# thousands of people. They fall short by about this much over the root of the number of people.
MIN_EXPLAINED, SHORTFALL = 0.8, 5.0
MAX_RIPPLE = 0.25  # of a column's whole rise. Falls that sum to more are real.


class Imitated(NamedTuple):
    effects: list[Effect]
    explained: float  # the share of the scores' variance that all the columns explain
    people: int

    @property
    def is_enough(self) -> bool:
        """Whether the columns can be all of the model's inputs. Few people teach trees less."""
        return self.explained >= MIN_EXPLAINED - SHORTFALL / self.people**0.5


def imitate(
    columns: Sequence[Column], values: np.ndarray, targets: np.ndarray, rng: np.random.Generator
) -> Imitated:
    """The effects of the columns that predict `targets` [people, outputs] beyond the others."""
    people = rng.permutation(len(values))[:IMITATED_PEOPLE]
    trees = _Imitation(list(columns), values[people], targets[people] - targets.mean(axis=0))
    # The trees are small, so on a busy machine their threads would spend most of the time waiting.
    with threadpool_limits(1, "openmp"):
        explained = _drop_unused(trees, rng)
        effects = probe_columns(trees.probe, trees.columns, trees.values, np.asarray, rng)
    return Imitated([_without_ripples(effect) for effect in effects], explained, len(people))


def _drop_unused(trees: "_Imitation", rng: np.random.Generator) -> float:
    """Returns the greatest share of the variance that the trees explained."""
    explained = 0.0
    while trees.columns:
        trees.fit()
        explained = max(explained, trees.explained())
        anybody = [rng.permutation(len(trees.tested)) for _ in trees.columns]
        alone = trees.importances(np.array(anybody))
        weak = np.flatnonzero(alone < MIN_IMPORTANCE)
        if not len(weak):
            # Trees also lean on a column that only stands in for others. Of two such columns
            # either may be the needed one, so they go one at a time.
            weak = np.flatnonzero(trees.importances(trees.like_people()) < MIN_IMPORTANCE)
            weak = weak[np.argsort(alone[weak])[:1]]
        if not len(weak):
            break
        trees.drop(weak)
    return explained


def _without_ripples(effect: Effect) -> Effect:
    """An imitation of a rising function falls a little here and there, which is no direction."""
    steps = effect.steps
    is_against = steps @ steps.sum(axis=0) < 0
    against = np.linalg.norm(steps[is_against].sum(axis=0))
    along = np.linalg.norm(steps[~is_against].sum(axis=0))
    if against > MAX_RIPPLE * along:
        return effect
    return effect._replace(steps=np.where(is_against[:, None], 0, steps))


class _Imitation:
    """Boosted trees for the main directions of the targets. Nobody tests trees that they taught."""

    def __init__(self, columns: list[Column], values: np.ndarray, targets: np.ndarray) -> None:
        self.columns = columns
        self.values = values
        self.axes = np.linalg.svd(targets, full_matrices=False)[2][:IMITATED_OUTPUTS]
        self.targets = targets @ self.axes.T
        folds = np.array_split(np.arange(len(values)), FOLDS)
        self.folds = folds[: math.ceil(ENOUGH_TESTED / len(folds[0]))]
        self.tested = np.concatenate(self.folds)
        self.models: list[list[Any]] = []  # for each fold and axis
        self.errors = np.zeros(0)  # the squared errors for the tested people

    def fit(self) -> None:
        size = len(self.values) - len(self.folds[0])
        settings = {
            "categorical_features": [bool(column.categories) for column in self.columns],
            "min_samples_leaf": int(np.clip(size // 20, 3, 20)),
            "max_iter": int(np.clip(size // 10, 25, 100)),
            "max_leaf_nodes": 15,
            "learning_rate": 0.2,
            "early_stopping": False,
        }
        self.models = []
        for fold in self.folds:
            values = np.delete(self.values, fold, axis=0)
            targets = np.delete(self.targets, fold, axis=0)
            fitted = [HistGradientBoostingRegressor(**settings).fit(values, y) for y in targets.T]
            self.models.append(fitted)
        self.errors = self._errors(0, self.tested)

    def explained(self) -> float:
        return float(1 - self.errors.mean() / self.targets.var(axis=0).sum())

    def drop(self, places: np.ndarray) -> None:
        self.columns = [column for place, column in enumerate(self.columns) if place not in places]
        self.values = np.delete(self.values, places, axis=1)

    def probe(self, people: np.ndarray, name: str, donors: np.ndarray) -> np.ndarray:
        place = [column.name for column in self.columns].index(name)
        return self._predict(people, place, donors) @ self.axes

    def importances(self, donors: np.ndarray) -> np.ndarray:
        """The share of the variance that each column's `donors` lose; 0 unless that is sure."""
        found = []
        for place, own in enumerate(donors):
            # Most columns are plainly needed, which a few people show.
            importance = self._importance(place, own[:FIRST_TESTED])
            if importance < CLEAR_IMPORTANCE:
                importance = self._importance(place, own)
            found.append(importance)
        return np.array(found)

    def _importance(self, place: int, donors: np.ndarray) -> float:
        """On as many of the tested people as there are `donors`."""
        rises = self._errors(place, donors) - self.errors[: len(donors)]
        if rises.mean() <= MIN_T * rises.std() / len(rises) ** 0.5:
            return 0.0
        # A donor's value is wrong by twice the variance that leaving the column out would lose.
        return float(rises.mean() / 2 / self.targets.var(axis=0).sum())

    def like_people(self) -> np.ndarray:
        """[columns, tested]: a donor of whose value the other columns say nearly the same."""
        blocks = [_coded(*pair) for pair in zip(self.columns, self.values.T, strict=True)]
        design = np.hstack(blocks)
        design -= design.mean(axis=0)
        precision = np.linalg.inv(design.T @ design + 1e-3 * np.eye(design.shape[1]))
        owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        # In the order of what the other columns say, the first two swap, then the next two.
        partners = np.minimum(np.arange(len(self.tested)) ^ 1, len(self.tested) - 1)
        donors = np.empty((len(blocks), len(self.tested)), int)
        for place in range(len(blocks)):
            own = owners == place
            # Each column's regression on all the others can be read from one inverse.
            residuals = design @ precision[:, own] @ np.linalg.inv(precision[own][:, own])
            slopes = np.linalg.lstsq(design[:, own], self.targets[:, 0])[0]
            order = np.argsort((design[:, own] - residuals)[self.tested] @ slopes)
            donors[place, order] = order[partners]
        return donors

    def _errors(self, place: int, donors: np.ndarray) -> np.ndarray:
        people = self.tested[: len(donors)]
        found = self._predict(people, place, donors)
        return np.square(found - self.targets[people]).sum(axis=1)

    def _predict(self, people: np.ndarray, place: int, donors: np.ndarray) -> np.ndarray:
        """[people, axes], with the donors' values in one column."""
        changed = self.values[people]
        changed[:, place] = self.values[donors, place]
        found = np.empty((len(people), len(self.axes)))
        turns = np.searchsorted([fold[0] for fold in self.folds], people, "right") - 1
        for turn in np.unique(turns):
            rows = changed[turns == turn]
            found[turns == turn] = np.column_stack(
                [each.predict(rows) for each in self.models[turn]]
            )
        return found


def _coded(column: Column, values: np.ndarray) -> np.ndarray:
    if not column.categories:
        ranks = rankdata(values, nan_policy="omit")
        return np.nan_to_num(ranks / np.nanmax(ranks), nan=0.5)[:, None]
    flags = values[:, None] == column.knots
    return 1.0 * flags[:, np.argsort(-flags.sum(axis=0))[:CODED_CATEGORIES]]
