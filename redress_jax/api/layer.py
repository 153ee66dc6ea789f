"""Fitting a fair layer on people who are already read, for `repair` and for `train`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.utility import true_decisions
from redress_jax.errors import InputError
from redress_jax.fit.loop import Fit
from redress_jax.fit.options import TrainOptions
from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import Similarity
from redress_jax.keywords import spell
from redress_jax.models.decision import Decision
from redress_jax.models.layer import FairLayer
from redress_jax.models.likeness import Likeness
from redress_jax.report.audit_page import Section
from redress_jax.report.layer import trade_off_section, trade_off_summary, trade_off_warnings
from redress_jax.report.training import Point, TradeOff, decision_statements, resolution_warnings
from redress_jax.tasks.group_gaps import GroupGaps
from redress_jax.tasks.layer import MOST_STORED, LayerFit, Scored, fit_layer
from redress_jax.tasks.newcomers import MOST_HELD_OUT
from redress_jax.tasks.splits import sample_of
from redress_jax.tasks.table_models import Examples, suits_table_models, table_alternatives

LAYER_ORACLES = ("cosine", "distance")
AVERAGED_SHARES = np.linspace(0.025, 1, 40)


class Layered(NamedTuple):
    layer: FairLayer | None
    fit: Fit
    measure: str
    values: np.ndarray  # everybody's outputs, as `predict` gives them
    decision: Decision | None
    statements: list[str]
    warnings: list[str]
    section: Section
    extras: dict[str, object]  # for the summary


def add_layer(
    people: People,
    similarity: Similarity,
    before: Outcomes,
    parts: Mapping[str, np.ndarray],
    options: TrainOptions,
    *,
    is_boosted: bool = False,
) -> Layered:
    """The "train" people of `parts` are stored. `before` must be interpreted."""
    scored, labels = _scored(people, similarity, before), people.labels
    assert labels is not None
    gaps, accepts = {}, None
    if options.max_group_widening is not None:
        gaps = {
            part: GroupGaps(scored.outcomes_of(rows), labels, people.group_columns, rows)
            for part, rows in parts.items()
            if part != "train" and len(rows)
        }
        accepts = partial(gaps["validation"].widen_at_most, options.max_group_widening)
    found = fit_layer(scored, parts["train"], parts["validation"], options, accepts)
    layer, fitted, newcomers, _ = found
    values = layer.apply(before.values, layer.peers(scored.rows)) if layer else before.values.copy()
    validated = replace(before, values=values[parts["validation"]])
    decision = Decision.of(validated, () if labels.are_amounts else labels.names)

    others = _alternatives(found, people, scored, parts, options.seed, boosts=not is_boosted)
    budget = options.max_utility_drop
    trade_off = TradeOff(fitted, budget, newcomers.measure, "peer-gap ratio", others, "the layer")
    statements = [
        spell(trade_off.statement()),
        *(each.statement(values[each.rows], part) for part, each in gaps.items()),
        *decision_statements(decision, before.top_share),
    ]
    return Layered(
        *(layer, fitted, newcomers.measure, values, decision, statements),
        [*resolution_warnings(fitted.error, budget), *trade_off_warnings(trade_off)],
        trade_off_section(trade_off, statements),
        {"trade_off": trade_off_summary(trade_off)},
    )


def affordable(
    parts: Mapping[str, np.ndarray], labels: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """The parts, with no more to store and to validate on than keeps a layer's cost linear."""
    most = {"train": MOST_STORED, "validation": MOST_HELD_OUT, "test": len(labels)}
    return {part: sample_of(rows, labels, most[part], seed) for part, rows in parts.items()}


def likeness_of(people: People, similarity: Similarity) -> tuple[Likeness, np.ndarray]:
    """The oracle as a layer stores it, and these people's rows."""
    source = people.features if people.table is None else people.table
    likeness = Likeness.of(
        source, people.encoder, similarity.kind, similarity.weights, similarity.floor or 0.0
    )
    return likeness, likeness.rows(source)[0]


def _scored(people: People, similarity: Similarity, outcomes: Outcomes) -> Scored:
    labels = people.labels
    assert labels is not None
    truth = true_decisions(outcomes, labels.codes, labels.names)
    if labels.are_amounts:
        truth = labels.amounts
    if truth is None:
        raise InputError(
            f"The outputs do not match the {len(labels.names):,} values of the label "
            f"{labels.column!r}. If those are amounts, pass `task='regression'`. Otherwise name "
            "each column probability_<class>, or the class of a single score with `positive`."
        )
    return Scored(*likeness_of(people, similarity), people.ids.values, outcomes, truth)


def _alternatives(
    found: LayerFit,
    people: People,
    scored: Scored,
    parts: Mapping[str, np.ndarray],
    seed: int,
    *,
    boosts: bool,
) -> dict[str, list[Point]]:
    """Averaging over the layer's own peers, and ordinary models of its reference people."""
    newcomers, given = found.newcomers, found.newcomers.outcomes
    averaged = ((1 - share) * given.values + share * found.peer_means for share in AVERAGED_SHARES)
    points = {"averaging": [Point(*newcomers.figures(values)) for values in averaged]}
    assert people.labels is not None
    train = parts["train"][people.labels.codes[parts["train"]] >= 0]
    classes = 0 if given.is_amount else max(2, given.values.shape[1])
    can_learn = len(np.unique(scored.truth[train])) > 1
    if not (can_learn and suits_table_models(people.features, classes)):
        return points
    features = np.nan_to_num(people.features)
    examples = Examples(features, scored.truth, classes, train, parts["validation"])
    for name, outputs in table_alternatives(examples, seed, boosts=boosts).items():
        values, judge = outputs[parts["validation"]], newcomers
        if classes:  # A threshold on other scores than probabilities says nothing about these.
            values, cut = softmax(values, axis=1), given.threshold if given.is_probability else None
            outcomes = Outcomes(values, "probabilities", threshold=cut, top_share=given.top_share)
            judge = replace(newcomers, outcomes=outcomes)
        points[name] = [Point(*judge.figures(values))]
    return points
