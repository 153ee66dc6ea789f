"""Which columns a model uses, and which way its outputs go with each.

A model that can be called is probed: some people are given other people's values in one column.
Where there are only its scores, boosted trees learn to imitate them, and are probed in its place.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from redress_jax.scorecard.columns import Column

Probe = Callable[[np.ndarray, str, np.ndarray], np.ndarray]
"""From people, a column's name and a donor for each: their outputs with the donor's value."""

PROBED_PEOPLE = 200
ROUNDING = 1e-6  # Outputs that move by less than this share of their spread have not moved.
# A piece of a column has a direction if its net effect is at least this share of its whole effect,
# which is to say that three quarters of the movement go one way.
AGREEMENT = 0.5

IMITATED_PEOPLE, IMITATED_OUTPUTS = 12_000, 4
FOLDS, ENOUGH_TESTED = 3, 2000  # Folds take turns to test an imitation, until enough people have.
# With only scores, a column counts as used if it explains this share of their variance beyond the
# other columns, by this many standard errors. Less may be what the imitation misses of the others.
MIN_IMPORTANCE, MIN_T = 0.001, 3.0
CODED_CATEGORIES = 16  # of each column, in the regression that finds like people


class Effect(NamedTuple):
    """What a used column does to the outputs."""

    column: Column  # with its categories in the order of their effect
    steps: np.ndarray  # [pieces, outputs]: the mean change along each; 0 without a direction


def probe_columns(
    probe: Probe,
    columns: Sequence[Column],
    values: np.ndarray,
    link: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> list[Effect]:
    """The effect of each column that moves the outputs, on the scale that `link` gives them."""
    people, effects = rng.permutation(len(values))[:PROBED_PEOPLE], []
    for column, own in zip(columns, values.T, strict=True):
        donors = np.array([np.nanargmin(np.abs(own - knot)) for knot in column.knots])
        outputs = probe(np.tile(people, len(donors)), column.name, np.repeat(donors, len(people)))
        at_knots = outputs.reshape(len(donors), len(people), -1)
        if np.ptp(at_knots, axis=0).max() > ROUNDING * np.ptp(outputs, axis=0).max():
            effects.append(_effect(column, link(outputs).reshape(len(donors), len(people), -1)))
    return effects


def _effect(column: Column, at_knots: np.ndarray) -> Effect:
    if column.categories:
        means = at_knots.mean(axis=1)
        leading = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[2][0]
        order = np.argsort(means @ leading * np.sign(leading[-1] or 1), kind="stable")
        column = Column(column.name, column.knots, tuple(column.categories[i] for i in order))
        at_knots = at_knots[order]
    changes = np.diff(at_knots, axis=0)
    net, whole = changes.mean(axis=1), np.linalg.norm(changes, axis=2).mean(axis=1)
    has_direction = np.linalg.norm(net, axis=1) > AGREEMENT * whole + ROUNDING
    return Effect(column, np.where(has_direction[:, None], net, 0))


def imitated_effects(
    columns: Sequence[Column], values: np.ndarray, targets: np.ndarray, rng: np.random.Generator
) -> list[Effect]:
    """The effects of the columns that predict `targets` [people, outputs] beyond the others."""
    people = rng.permutation(len(values))[:IMITATED_PEOPLE]
    imitation = _Imitation(list(columns), values[people], targets[people] - targets.mean(axis=0))
    while imitation.columns:
        imitation.fit()
        alone = imitation.importances(lambda place: rng.permutation(len(imitation.tested)))
        weak = np.flatnonzero(alone < MIN_IMPORTANCE)
        if not len(weak):
            # Trees also lean on a column that only stands in for others. Of two such columns
            # either may be the needed one, so they go one at a time.
            beyond = imitation.importances(imitation.like_people().__getitem__)
            weak = np.flatnonzero(beyond < MIN_IMPORTANCE)
            weak = weak[np.argsort(alone[weak])[:1]]
        if not len(weak):
            break
        imitation.drop(weak)
    effects = probe_columns(imitation.probe, imitation.columns, imitation.values, np.asarray, rng)
    return [_without_ripples(effect) for effect in effects]


def _without_ripples(effect: Effect) -> Effect:
    """An imitation of a rising function falls a little here and there, which is no direction."""
    steps = effect.steps
    is_against = steps @ steps.sum(axis=0) < 0
    against, along = (np.linalg.norm(steps[side].sum(axis=0)) for side in (is_against, ~is_against))
    if against > along / 4:
        return effect
    return effect._replace(steps=np.where(is_against[:, None], 0, steps))


class _Imitation:
    """Boosted trees for the main directions of the targets. Nobody tests trees that they taught."""

    def __init__(self, columns: list[Column], values: np.ndarray, targets: np.ndarray) -> None:
        self.columns, self.values, self.targets = columns, values, targets
        self.axes = np.linalg.svd(targets, full_matrices=False)[2][:IMITATED_OUTPUTS]
        folds = np.array_split(np.arange(len(values)), FOLDS)
        self.folds = folds[: math.ceil(ENOUGH_TESTED / len(folds[0]))]
        self.tested = np.concatenate(self.folds)
        self.models: list[list[Any]] = []  # for each fold and axis

    def fit(self) -> None:
        from sklearn.ensemble import HistGradientBoostingRegressor

        size = len(self.values) - len(self.folds[0])
        settings = {
            "categorical_features": [bool(column.categories) for column in self.columns],
            "min_samples_leaf": int(np.clip(size // 20, 3, 20)),
            "max_iter": int(np.clip(size // 10, 25, 100)),
            "max_leaf_nodes": 15,
            "learning_rate": 0.2,
            "early_stopping": False,
        }
        self.models = [
            [
                HistGradientBoostingRegressor(**settings).fit(np.delete(self.values, fold, 0), own)
                for own in self.axes @ np.delete(self.targets, fold, 0).T
            ]
            for fold in self.folds
        ]

    def drop(self, places: np.ndarray) -> None:
        self.columns = [column for place, column in enumerate(self.columns) if place not in places]
        self.values = np.delete(self.values, places, axis=1)

    def probe(self, people: np.ndarray, name: str, donors: np.ndarray) -> np.ndarray:
        place = [column.name for column in self.columns].index(name)
        changed = self.values[people]
        changed[:, place] = self.values[donors, place]
        found = np.empty((len(people), len(self.axes)))
        turns = np.searchsorted([fold[0] for fold in self.folds], people, "right") - 1
        for turn in np.unique(turns):
            rows = changed[turns == turn]
            found[turns == turn] = np.transpose(
                [model.predict(rows) for model in self.models[turn]]
            )
        return found @ self.axes

    def importances(self, donors_for: Callable[[int], np.ndarray]) -> np.ndarray:
        """The share of the variance that each column's donors lose; 0 unless that is sure."""

        def errors(column: Column, donors: np.ndarray) -> np.ndarray:
            found = self.probe(self.tested, column.name, donors)
            return np.square(found - self.targets[self.tested]).sum(axis=1)

        own = errors(self.columns[0], self.tested)
        rises = np.array([errors(c, donors_for(i)) - own for i, c in enumerate(self.columns)])
        is_sure = rises.mean(axis=1) > MIN_T * rises.std(axis=1) / len(own) ** 0.5
        # A donor's value is wrong by twice the variance that leaving the column out would lose.
        return np.where(is_sure, rises.mean(axis=1) / 2 / self.targets.var(axis=0).sum(), 0)

    def like_people(self) -> np.ndarray:
        """[columns, tested]: a donor of whose value the other columns say nearly the same."""
        blocks = [self._coded(*pair) for pair in zip(self.columns, self.values.T, strict=True)]
        design = np.hstack(blocks)
        design -= design.mean(axis=0)
        precision = np.linalg.inv(design.T @ design + 1e-3 * np.eye(design.shape[1]))
        owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        donors = np.empty((len(blocks), len(self.tested)), int)
        for place in range(len(blocks)):
            own = owners == place
            # Each column's regression on all the others can be read from one inverse.
            residuals = design @ precision[:, own] @ np.linalg.inv(precision[own][:, own])
            worth = np.linalg.lstsq(design[:, own], self.targets @ self.axes[0])[0]
            order = np.argsort((design[:, own] - residuals)[self.tested] @ worth)
            donors[place, order] = order[np.minimum(np.arange(len(order)) ^ 1, len(order) - 1)]
        return donors

    @staticmethod
    def _coded(column: Column, values: np.ndarray) -> np.ndarray:
        if not column.categories:
            ranks = rankdata(values, nan_policy="omit")
            return np.nan_to_num(ranks / np.nanmax(ranks), nan=0.5)[:, None]
        flags = values[:, None] == column.knots
        return 1.0 * flags[:, np.argsort(-flags.sum(axis=0))[:CODED_CATEGORIES]]
