"""A fair layer for `repair` and `train`: fitted, applied to everybody, and described."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from redress_jax.auditing.predictions import Predictions, true_decisions
from redress_jax.errors import InputError
from redress_jax.fit.options import TrainOptions
from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import OracleChoice
from redress_jax.models.decision import Decision
from redress_jax.postprocess.alternatives import layer_alternatives
from redress_jax.postprocess.layer import FittedLayer, Scored, fit_layer
from redress_jax.postprocess.probing import Probe
from redress_jax.postprocess.scorecard import Scorecard, scores_of
from redress_jax.report import layer as report
from redress_jax.report.audit_page import Section
from redress_jax.report.training import (
    Point,
    decision_statements,
    gap_statement,
    resolution_warnings,
)

MOVERS_SHOWN = 10


class Layered(NamedTuple):
    fitted: FittedLayer
    values: np.ndarray  # everybody's outputs, as `predict` gives them
    decision: Decision | None
    statements: list[str]
    warnings: list[str]
    sections: list[Section]
    extras: dict[str, object]  # for the summary


def add_layer(
    people: People,
    choice: OracleChoice,
    before: Predictions,
    parts: Mapping[str, np.ndarray],
    options: TrainOptions,
    probe: Probe | None = None,
) -> Layered:
    """`before` must be interpreted. With a `probe`, the outputs are those of our own boosting."""
    labels, test = people.labels, parts["test"]
    assert labels is not None
    truth = _truth(people, before)
    scored = Scored(people, before, truth, parts["validation"], parts["train"], probe)
    layer = fit_layer(scored, choice, options)
    values, sections = before.values.copy(), []
    if scorecard := layer.scorecard:
        columns = scorecard.read(people.source, people.encoder)[0]
        values = scorecard.apply(before.values, columns)
        classes = before.classes or labels.names
        kinds = {each.name: each.kind for each in people.encoder.columns} if people.encoder else {}
        sections = [
            report.points_section(scorecard, kinds, classes),
            _movers(people, scorecard, before.values, values, columns),
        ]
    validated = replace(before, values=values[parts["validation"]])
    decision = Decision.of(validated, () if labels.is_continuous else labels.names)

    statements = report.layer_statements(layer, options, "group")
    if people.group_columns and len(test):
        old, new = (scores_of(each[test], before.score_column) for each in (before.values, values))
        gaps = layer.sample.group_gaps(old, truth[test], people.subset(test).group_columns)
        statements.append(gap_statement(gaps.gaps(layer.sample.decisions(new)), "test"))
    statements += decision_statements(decision, before.top_share)
    others = layer_alternatives(scored, layer, options.seed, boosts=probe is None)
    points = {name: [Point(*each) for each in found] for name, found in others.items()}
    trade_off = report.layer_trade_off(layer, options, points)
    warnings = resolution_warnings(layer.trace.error, options.max_utility_drop)
    return Layered(
        layer,
        values,
        decision,
        statements,
        [*warnings, *report.trade_off_warnings(trade_off)],
        [report.trade_off_section(trade_off, statements), *sections],
        {"trade_off": report.trade_off_summary(trade_off)},
    )


def _truth(people: People, outcomes: Predictions) -> np.ndarray:
    labels = people.labels
    assert labels is not None
    if labels.is_continuous:
        return labels.targets
    truth = true_decisions(outcomes, labels.codes, labels.names)
    if truth is None:
        raise InputError(
            f"The outputs do not match the {len(labels.names):,} values of the label "
            f"{labels.column!r}. If those are amounts, pass `task='regression'`. Otherwise name "
            "each column probability_<class>, or the class of a single score with `positive`."
        )
    return truth


def _movers(
    people: People, scorecard: Scorecard, before: np.ndarray, after: np.ndarray, columns: np.ndarray
) -> Section:
    rows = np.argsort(-np.abs(after - before).sum(axis=1), kind="stable")[:MOVERS_SHOWN]
    shown = after[rows].argmax(axis=1) if after.shape[1] > 2 else scorecard.score_column
    moves = pd.DataFrame({"before": before[rows, shown], "after": after[rows, shown]})
    moves = moves.join(scorecard.explain(before[rows], columns[rows]))
    return report.moves_section(people.ids.column or "Row", people.ids.values[rows], moves)
