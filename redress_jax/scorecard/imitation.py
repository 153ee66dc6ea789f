"""Which columns a model uses, where there are only its scores.

Boosted trees learn to imitate the scores. Columns are dropped until the trees need every one, and
the trees are then probed in the model's place.

A column's need is its permutation importance: how much worse the trees do when each person has a
*donor's* value in that column. Donors are first anybody, and then people who are otherwise alike,
which finds the columns that only stand in for others.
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

# These bound the time. Several classes are imitated along their main principal axes.
IMITATED_PEOPLE = 12_000
IMITATED_OUTPUTS = 4
CODED_CATEGORIES = 16  # of each column, in the regression that finds like people
# Folds take turns to test an imitation, until enough people have.
FOLDS = 3
ENOUGH_TESTED = 2000
# A column counts as used if it explains this share of the scores' variance beyond the other
# columns, by this many standard errors. Less may be what the imitation misses of the others.
MIN_IMPORTANCE = 0.001
MIN_ERRORS = 3.0
# A column that has this importance on the first so many people is not tried on the others.
CLEAR_IMPORTANCE = 0.004
FIRST_TESTED = 500
# With all its inputs, trees explain 80 to 97% of a boosted model's scores on real tables of some
# thousands of people. They fall short by about `SHORTFALL` over the root of the number of people.
MIN_EXPLAINED = 0.8
SHORTFALL = 5.0
MAX_RIPPLE = 0.25  # Falls that sum to more than this share of a column's whole rise are real.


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
    centred_targets = targets[people] - targets.mean(axis=0)
    trees = _Imitation(list(columns), values[people], centred_targets)
    # The trees are small, so on a busy machine their threads would spend most of the time waiting.
    with threadpool_limits(1, "openmp"):
        explained = _drop_unused(trees, rng)
        effects = probe_columns(trees.probe, trees.columns, trees.values, link=np.asarray, rng=rng)
    effects = [_without_ripples(effect) for effect in effects]
    return Imitated(effects, explained, len(people))


def _drop_unused(trees: "_Imitation", rng: np.random.Generator) -> float:
    """Drop the unneeded columns. Returns the greatest share of variance that was explained."""
    explained = 0.0
    while trees.columns:
        trees.fit()
        explained = max(explained, trees.explained())
        unneeded = _unneeded_columns(trees, rng)
        if not len(unneeded):
            break
        trees.drop(unneeded)
    return explained


def _unneeded_columns(trees: "_Imitation", rng: np.random.Generator) -> np.ndarray:
    """The places of the columns to drop next."""
    random_donors = [rng.permutation(len(trees.tested)) for _ in trees.columns]
    importances = trees.importances(np.array(random_donors))
    unimportant = np.flatnonzero(importances < MIN_IMPORTANCE)
    if len(unimportant):
        return unimportant
    # Trees also lean on a column that only stands in for others. Of two such columns either may be
    # the needed one, so they go one at a time.
    beyond_others = trees.importances(trees.like_people())
    stand_ins = np.flatnonzero(beyond_others < MIN_IMPORTANCE)
    weakest_first = stand_ins[np.argsort(importances[stand_ins])]
    return weakest_first[:1]


def _without_ripples(effect: Effect) -> Effect:
    """An imitation of a rising function falls a little here and there, which is no direction."""
    steps = effect.steps
    whole_rise = steps.sum(axis=0)
    is_against = steps @ whole_rise < 0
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
        principal_axes = np.linalg.svd(targets, full_matrices=False).Vh
        self.axes = principal_axes[:IMITATED_OUTPUTS]
        self.targets = targets @ self.axes.T
        self.variance = self.targets.var(axis=0).sum()
        folds = np.array_split(np.arange(len(values)), FOLDS)
        needed_folds = math.ceil(ENOUGH_TESTED / len(folds[0]))
        self.folds = folds[:needed_folds]
        self.tested = np.concatenate(self.folds)
        self.models: list[list[Any]] = []  # for each fold and axis
        self.errors = np.zeros(0)  # the squared errors for the tested people

    def fit(self) -> None:
        size = len(self.values) - len(self.folds[0])
        # Fewer people get smaller leaves, so that trees can still split, and fewer trees.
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
        self.errors = self._errors(place=0, donors=self.tested)  # Everybody is their own donor.

    def explained(self) -> float:
        return float(1 - self.errors.mean() / self.variance)

    def drop(self, places: np.ndarray) -> None:
        self.columns = [column for place, column in enumerate(self.columns) if place not in places]
        self.values = np.delete(self.values, places, axis=1)

    def probe(self, people: np.ndarray, name: str, donors: np.ndarray) -> np.ndarray:
        """A `Probe`, with the outputs of the imitated model."""
        names = [column.name for column in self.columns]
        along_axes = self._predict(people, names.index(name), donors)
        return along_axes @ self.axes

    def importances(self, donors: np.ndarray) -> np.ndarray:
        """The share of the variance that each column's `donors` lose; 0 unless that is sure."""
        importances = []
        for place, column_donors in enumerate(donors):
            # Most columns are plainly needed, which a few people show.
            importance = self._importance(place, column_donors[:FIRST_TESTED])
            if importance < CLEAR_IMPORTANCE:
                importance = self._importance(place, column_donors)
            importances.append(importance)
        return np.array(importances)

    def _importance(self, place: int, donors: np.ndarray) -> float:
        """On as many of the tested people as there are `donors`."""
        people = len(donors)
        added_errors = self._errors(place, donors) - self.errors[:people]
        noise = MIN_ERRORS * added_errors.std() / people**0.5
        if added_errors.mean() <= noise:
            return 0.0
        # A donor's value is wrong by twice the variance that leaving the column out would lose.
        return float(added_errors.mean() / 2 / self.variance)

    def like_people(self) -> np.ndarray:
        """[columns, tested]: a donor of whose value the other columns say nearly the same."""
        blocks = []
        for column, values in zip(self.columns, self.values.T, strict=True):
            blocks.append(_coded(column, values))
        widths = [block.shape[1] for block in blocks]
        owners = np.repeat(np.arange(len(blocks)), widths)
        design = np.hstack(blocks)
        design -= design.mean(axis=0)
        ridge = 1e-3 * np.eye(design.shape[1])  # The flags of one column's categories sum to 1.
        precision = np.linalg.inv(design.T @ design + ridge)

        # In the order of what the other columns say, the first two swap, then the next two.
        tested = len(self.tested)
        partners = np.minimum(np.arange(tested) ^ 1, tested - 1)
        donors = np.empty((len(blocks), tested), int)
        for place in range(len(blocks)):
            is_own = owners == place
            own_design = design[:, is_own]
            # Each column's regression on all the others can be read from one inverse.
            own_precision = precision[is_own][:, is_own]
            residuals = design @ precision[:, is_own] @ np.linalg.inv(own_precision)
            from_others = own_design - residuals
            slopes = np.linalg.lstsq(own_design, self.targets[:, 0])[0]
            order = np.argsort(from_others[self.tested] @ slopes)
            donors[place, order] = order[partners]
        return donors

    def _errors(self, place: int, donors: np.ndarray) -> np.ndarray:
        people = self.tested[: len(donors)]
        predicted = self._predict(people, place, donors)
        return np.square(predicted - self.targets[people]).sum(axis=1)

    def _predict(self, people: np.ndarray, place: int, donors: np.ndarray) -> np.ndarray:
        """[people, axes], with the donors' values in one column."""
        changed = self.values[people]
        changed[:, place] = self.values[donors, place]
        fold_starts = [fold[0] for fold in self.folds]
        folds = np.searchsorted(fold_starts, people, "right") - 1
        predicted = np.empty((len(people), len(self.axes)))
        for fold in np.unique(folds):
            is_in_fold = folds == fold
            rows = changed[is_in_fold]
            for axis, model in enumerate(self.models[fold]):
                predicted[is_in_fold, axis] = model.predict(rows)
        return predicted


def _coded(column: Column, values: np.ndarray) -> np.ndarray:
    """Flags for the commonest categories, or a number's rank from 0 to 1."""
    if column.categories:
        flags = values[:, None] == column.knots
        commonest = np.argsort(-flags.sum(axis=0))[:CODED_CATEGORIES]
        return flags[:, commonest].astype(float)
    ranks = rankdata(values, nan_policy="omit")
    shares = np.nan_to_num(ranks / np.nanmax(ranks), nan=0.5)
    return shares[:, None]
