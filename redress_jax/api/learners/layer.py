"""A fair layer for `repair` and `train`: applied to everybody, and described."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from redress_jax.api.learners.card_alternatives import alternatives
from redress_jax.api.learners.card_fits import Fit, FittedLayer
from redress_jax.api.learners.card_sample import Scored
from redress_jax.api.models.card_columns import date_columns
from redress_jax.api.models.model import Decision
from redress_jax.common import notices
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.metrics.predictions import Predictions, true_decisions
from redress_jax.metrics.scores import scores_of
from redress_jax.report import layer as report
from redress_jax.report.card_plots import points_section
from redress_jax.report.card_trade_off import card_trade_off, describe_trade_off
from redress_jax.report.sections import Description
from redress_jax.report.training import decision_statements, gap_statement
from redress_jax.scorecard.impact import impact_of
from redress_jax.scorecard.options import CardOptions


class Applied(NamedTuple):
    values: np.ndarray  # everybody's outputs, as `predict` gives them
    decision: Decision | None
    description: Description


def score_people(people: Dataset, given: Predictions, parts: Mapping[str, np.ndarray]) -> Scored:
    """`given` must be interpreted."""
    labels = people.labels
    assert labels is not None
    if labels.is_continuous:
        return Scored(people, given, labels.targets, parts["validation"], parts["train"])
    truth = true_decisions(given, labels.codes, labels.names)
    if truth is None:
        raise InputError(
            f"The outputs do not match the {len(labels.names):,} values of the label "
            f"{labels.column!r}. If those are amounts, pass `task='regression'`. Otherwise name "
            "each column probability_<class>, or the class of a single score with `positive`."
        )
    return Scored(people, given, truth, parts["validation"], parts["train"])


def apply_layer(
    scored: Scored, fitted: FittedLayer, test: np.ndarray, options: CardOptions
) -> Applied:
    people = scored.people
    fit = fitted.fit
    values = scored.given.values.copy()
    statements = report.layer_statements(fit.outcome, fitted.cap, fitted.unused, options, "group")
    sections = []
    extras = {}
    if fitted.layer is not None:
        with notices.without_notes():  # They are meant for newcomers.
            rows = fitted.layer.read(people.source, people.encoder)
        values = fitted.layer.apply(values, rows)
        layer = fitted.layer.layer
        sample = fit.outcome.sample
        dates = date_columns(people.encoder)
        wording = report.Wording(sample.given, class_names(scored), dates)
        impact = impact_of(sample, fit.outcome.results, fitted.segments)
        statements += report.impact_statements(impact, wording)
        sections = [
            report.who_pays_section(impact, wording),
            points_section(layer.card, wording.dates, wording.classes, layer),
        ]
        extras = {"who_pays": report.impact_summary(impact)}
    decision = decision_of(people, fit)
    statements += held_out_gap_statements(scored, fit, values, test)
    statements += decision_statements(decision and decision.threshold, scored.given.top_share)
    others = alternatives(people, fit, boosts=scored.probe is None)
    trade_off = card_trade_off(fit.outcome, options, "the layer", others)
    description = describe_trade_off(trade_off, statements, sections, extras)
    return Applied(values, decision, description)


def decision_of(people: Dataset, fit: Fit) -> Decision | None:
    assert people.labels is not None
    classes = () if people.labels.is_continuous else people.labels.names
    return Decision.of(fit.outcome.sample.given, classes)


def held_out_gap_statements(
    scored: Scored, fit: Fit, values: np.ndarray, test: np.ndarray
) -> list[str]:
    """What everybody's new `values` did to the gaps between groups among the `test` people."""
    groups = [column.among(test) for column in scored.people.group_columns]
    if not groups or not len(test):
        return []
    sample = fit.outcome.sample
    given = scored.given
    old = scores_of(given.values[test], given.score_column)
    new = scores_of(values[test], given.score_column)
    before = sample.group_gaps(old, scored.truth[test], groups)
    gaps = before.gaps(sample.decisions(new))
    return [gap_statement(gaps, "test")]


def class_names(scored: Scored) -> tuple[str, ...]:
    labels = scored.people.labels
    assert labels is not None
    return () if labels.is_continuous else scored.given.classes or labels.names
