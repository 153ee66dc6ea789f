"""Fitting a scorecard, with the step that trains every model.

Each weight is the rise along one piece of the given score or of a column, and cannot be negative.
So the points go only the way that the model goes. The weight of fairness grows until the budget is
well overspent or buys too little, and the fairest checkpoint within the budget is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.metrics.anonymous import anonymous_quantiles
from redress_jax.scorecard.drift import SHARES, ScoreProfile, merge_ties
from redress_jax.scorecard.objective import scorecard_objective
from redress_jax.scorecard.probing import Effect
from redress_jax.scorecard.sample import Sample
from redress_jax.scorecard.scorecard import (
    MIN_PROBABILITY,
    Curve,
    Scorecard,
    ScoredColumn,
    floored_logs,
)
from redress_jax.training.loop import EPOCHS_PER_CHECK, Check, Trace
from redress_jax.training.step import Problem, advance, initial_state

SCORE_PIECES = 8
MIN_SCORE_SLOPE = 0.02  # so that the given score always counts
MAX_PIECES = 600  # of all columns together: those with the largest effects
POINTS = 100  # for a standard deviation of the given normal score, which makes the table readable

RATE = 0.02
FIRST_GAMMA, GAMMA_RISE = 0.05, 1.25  # from each check to the next
# Gamma is the price of fairness in utility. Smoothing a noisy model gains utility, and beyond this
# price gamma rises only while that lasts. Spending the gain would buy next to nothing, and make
# decisions depend on the seed.
GAMMA_PER_POINT = 1.2
MAX_CHECKS = 30
BISECTIONS = 5  # between the last checkpoint within the budget and the next
TRACED_LOSS = 0.04  # The report shows what other budgets would buy, up to this utility.


def result_curve(totals: np.ndarray, profile: ScoreProfile) -> Curve:
    """From each quantile of the totals to the same quantile of the given scores."""
    return Curve(*merge_ties(anonymous_quantiles(totals[:, 0], SHARES), profile.quantiles))


def class_offsets(totals: np.ndarray, given: np.ndarray) -> np.ndarray:
    """What to add to each class's total, so that it wins for as many people as it did."""
    size, width = totals.shape
    wanted, offsets = np.bincount(given.argmax(axis=1), minlength=width), np.zeros(width)
    for _ in range(50):
        moved = totals + offsets
        counts = np.bincount(moved.argmax(axis=1), minlength=width)
        if np.abs(counts - wanted).max() <= size // 1000:
            break
        second, first = np.partition(moved, -2, axis=1)[:, -2:].T[:, :, None]
        behind = np.sort(np.where(moved == first, second, first) - moved, axis=0)
        behind = np.vstack([behind[0] - 0.1, behind, behind[-1] + 0.1])
        needed = (behind[wanted, np.arange(width)] + behind[wanted + 1, np.arange(width)]) / 2
        # All classes move at once, so a whole step would overshoot.
        offsets += 0.6 * np.where(counts == wanted, 0, needed)
    return offsets


class Design(NamedTuple):
    """What the weights act on, for the step."""

    score: Array  # [people, outputs, pieces]
    ramps: Array  # [people, pieces], each centred
    directions: Array  # [pieces, outputs]


@dataclass(frozen=True)
class Totals:
    """The model that the step trains. It starts as the given score alone."""

    def init(self, key: Array, design: Design) -> dict[str, Array]:
        first = jnp.full(design.score.shape[2], 1 - MIN_SCORE_SLOPE, jnp.float32)
        return {"score": first, "columns": jnp.zeros(len(design.directions), jnp.float32)}

    def apply(self, params: Any, design: Design, key: Array | None = None) -> tuple[Array, float]:
        with jax.default_matmul_precision("highest"):
            of_columns = design.ramps @ (params["columns"][:, None] * design.directions)
            return design.score @ (params["score"] + MIN_SCORE_SLOPE) + of_columns, 0.0


class Pieces:
    """The pieces that get a weight, and the scorecard that any weights make of them."""

    def __init__(self, sample: Sample, effects: Sequence[Effect], values: np.ndarray) -> None:
        self.sample, self.values = sample, values
        self.columns = [effect.column for effect in effects]
        steps = np.vstack([effect.steps for effect in effects])
        sizes = np.linalg.norm(steps, axis=1)
        self.chosen = np.sort(np.argsort(-sizes, kind="stable")[:MAX_PIECES])
        self.chosen = self.chosen[sizes[self.chosen] > 0]
        self.directions = steps[self.chosen] / sizes[self.chosen, None]
        self.owners = np.repeat(np.arange(len(effects)), [len(each.steps) for each in effects])

        is_chosen, ramps, self.means = np.isin(np.arange(len(steps)), self.chosen), [], []
        for place, (column, own) in enumerate(zip(self.columns, values.T, strict=True)):
            found = column.ramps(own)
            self.means.append(np.nanmean(found, axis=0))
            found = np.nan_to_num(found - self.means[-1])
            ramps.append(found[:, is_chosen[self.owners == place]].astype(np.float32))
        self.ramps = np.hstack(ramps)
        self.normal = sample.profile.normal_scores(sample.scores)

        if sample.is_score:
            self.knots = np.unique(sample.profile.quantiles)
            normal = sample.profile.normal_scores(self.knots[:, None])
            bounds = np.quantile(self.normal, np.linspace(0, 1, SCORE_PIECES + 1))
            self.score_pieces = np.clip(normal, bounds[:-1], bounds[1:])
            self.score_pieces -= self.score_pieces[len(normal) // 2]
        else:  # A curve on logarithms could turn a class's probability against the model's.
            self.knots = np.log([MIN_PROBABILITY, 1])
            self.score_pieces = self.knots[:, None]

    def design(self) -> Design:
        scores = self.sample.scores
        inputs = scores if self.sample.is_score else floored_logs(scores)
        score = np.stack([np.interp(inputs, self.knots, y) for y in self.score_pieces.T], axis=2)
        # Idle pieces round the shapes up, so that like fits share one compiled step.
        idle = (0, -len(self.directions) % 64)
        ramps = np.pad(self.ramps, ((0, 0), idle))
        directions = np.pad(self.directions, (idle, (0, 0)))
        return jax.device_put(Design(np.float32(score), ramps, np.float32(directions)))  # type: ignore[arg-type]

    def results(self, params: Any) -> np.ndarray:
        card = self._scorecard(params)
        return card.results(self.sample.scores, card.totals(self.sample.scores, self.values))

    def scorecard(self, params: Any) -> Scorecard:
        """With what explanations and the check of a batch need."""
        card, normal = self._scorecard(params), self.normal - self.normal.mean(axis=0)
        ramps = self.ramps.astype(float)
        slopes = np.linalg.solve(ramps.T @ ramps + np.eye(ramps.shape[1]), ramps.T @ normal)
        variances = np.maximum(normal.var(axis=0), 1e-12)
        explained = 1 - (normal - ramps @ slopes).var(axis=0) / variances
        columns = []
        for column, own, expected in zip(
            card.columns, self.values.T, self._tables(slopes), strict=True
        ):
            trend = (column.lookup(column.points, own) * normal).mean(axis=0) / variances
            if expected.any():
                columns.append(replace(column, expected=expected, trend=trend))
        profile = card.profile._replace(explained=explained)
        return replace(card, columns=tuple(columns), profile=profile)

    def _scorecard(self, params: Any) -> Scorecard:
        sample, width = self.sample, self.directions.shape[1]
        unit = POINTS if sample.is_score else 1
        rises = (
            unit * params["columns"][: len(self.directions), None].astype(float) * self.directions
        )
        columns = tuple(
            ScoredColumn(**vars(column), points=table, expected=table, trend=np.zeros(width))
            for column, table in zip(self.columns, self._tables(rises), strict=True)
        )
        points = unit * self.score_pieces @ (params["score"].astype(float) + MIN_SCORE_SLOPE)
        score = Curve(self.knots, np.tile(points[:, None], width))
        card = Scorecard(columns, score, None, sample.profile, sample.given.score_column)
        given = sample.scores[sample.validation]
        totals = card.totals(given, self.values[sample.validation])
        if sample.is_score:
            return replace(card, result=result_curve(totals, sample.profile))
        return replace(card, score=score._replace(y=score.y + class_offsets(totals, given)))

    def _tables(self, rises: np.ndarray) -> list[np.ndarray]:
        """Each column's values at its knots, from the rises along the chosen pieces."""
        all_rises, tables = np.zeros((len(self.owners), rises.shape[1])), []
        all_rises[self.chosen] = rises
        for place, means in enumerate(self.means):
            own = all_rises[self.owners == place]
            tables.append(np.cumulative_sum(own, axis=0, include_initial=True) - means @ own)
        return tables


def fit_scorecard(
    sample: Sample,
    effects: Sequence[Effect],
    values: np.ndarray,
    max_utility_drop: float,
    max_group_widening: float,
) -> tuple[Scorecard | None, Trace]:
    """The fairest scorecard within the budget, if any is fairer than the given outputs.

    `values` [people, effects] are those of the effects' columns. Each effect has a direction.
    """
    reference, budget = sample.utility(sample.scores), max_utility_drop / 100
    checks = [Check(0, 0.0, reference.value, -sample.gap_ratio(sample.scores), 0.0)]
    if not effects or not np.ptp(sample.profile.quantiles, axis=0).any():
        return None, Trace(tuple(checks), checks[0])
    pieces = Pieces(sample, effects, values)

    def check_of(params: Any, epoch: int, gamma: float) -> Check:
        results = pieces.results(params)
        utility, fairness = sample.utility(results), -sample.gap_ratio(results)
        is_refused = not sample.keeps_promises(max_utility_drop, max_group_widening, results)
        error = utility.error_against(reference)
        return Check(epoch, gamma, utility.value, fairness, error, is_refused)

    def is_allowed(check: Check) -> bool:
        # The best of many noisy checks flatters, so a standard error of the budget is held back.
        return not check.refused and check.utility - check.error >= reference.value - budget

    problem = Problem(Totals(), pieces.design())
    first_totals = np.sum(np.asarray(problem.inputs.score), axis=2)
    objective = scorecard_objective(sample, first_totals, max_group_widening)
    state = initial_state(problem, objective.optimiser, 0)
    path = [jax.device_get(state.params)]
    for gamma in (FIRST_GAMMA * GAMMA_RISE**count for count in range(MAX_CHECKS)):
        state = advance(problem, objective, state, EPOCHS_PER_CHECK, RATE, gamma)
        check = check_of(params := jax.device_get(state.params), int(state.epoch), gamma)
        # A checkpoint that broke a promise is no place to stop, since the next one may keep it.
        is_dear = gamma > GAMMA_PER_POINT * max(max_utility_drop, 1)
        if is_dear and check.utility <= checks[-1].utility and not checks[-1].refused:
            break
        checks.append(check)
        path.append(params)
        if reference.value - check.utility > max(TRACED_LOSS, 2 * budget):
            break

    allowed = [place for place, check in enumerate(checks) if is_allowed(check)]
    best = max(allowed, key=lambda place: checks[place].fairness)
    chosen, params = checks[best], path[best]
    if best + 1 < len(path):
        # Any mixture of two checkpoints is a scorecard too, so the budget can be spent in full.
        beyond, (epoch, gamma) = path[best + 1], checks[best + 1][:2]
        for _ in range(BISECTIONS):
            middle = jax.tree.map(lambda one, other: (one + other) / 2, params, beyond)
            check = check_of(middle, epoch, gamma)
            if is_allowed(check) and check.fairness > chosen.fairness:
                chosen, params = check, middle
            else:
                beyond = middle
    if chosen is not checks[best]:
        checks.insert(best + 1, chosen)
    trace = Trace(tuple(checks), chosen)
    return pieces.scorecard(params) if trace.is_changed else None, trace
