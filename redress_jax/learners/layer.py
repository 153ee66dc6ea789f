"""A fair layer for `repair` and `train`: fitted, applied, and set beside the alternatives."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import OracleOptions
from redress_jax.metrics.predictions import Predictions, true_decisions
from redress_jax.models.boosting import Examples, suits_table_models, table_alternatives
from redress_jax.models.model import Decision
from redress_jax.peers.search import MAX_K, Sampling, find_peers
from redress_jax.report import layer as report
from redress_jax.report.audit_page import Description, Section
from redress_jax.report.training import Point, decision_statements, gap_statement
from redress_jax.scorecard.fitting import class_offsets, result_curve
from redress_jax.scorecard.layer import FittedLayer, Scored, fit_layer
from redress_jax.scorecard.probing import Probe
from redress_jax.scorecard.sample import Sample
from redress_jax.scorecard.scorecard import Scorecard, floored_logs, scores_of
from redress_jax.training.options import TrainOptions

MOVERS_SHOWN = 10

AVERAGED_SHARES = np.linspace(0.05, 1, 20)


class Layered(NamedTuple):
    fitted: FittedLayer
    values: np.ndarray  # everybody's outputs, as `predict` gives them
    decision: Decision | None
    description: Description


def add_layer(
    people: Dataset,
    choice: OracleOptions,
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
        gaps = layer.sample.group_gaps(
            old, truth[test], [each.among(test) for each in people.group_columns]
        )
        statements.append(gap_statement(gaps.gaps(layer.sample.decisions(new)), "test"))
    statements += decision_statements(decision, before.top_share)
    others = _alternatives(scored, layer, options.seed, boosts=probe is None)
    trade_off = report.layer_trade_off(layer, options, others)
    return Layered(layer, values, decision, report.describe_layer(trade_off, statements, sections))


def _truth(people: Dataset, outcomes: Predictions) -> np.ndarray:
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
    people: Dataset,
    scorecard: Scorecard,
    before: np.ndarray,
    after: np.ndarray,
    columns: np.ndarray,
) -> Section:
    rows = np.argsort(-np.abs(after - before).sum(axis=1), kind="stable")[:MOVERS_SHOWN]
    shown = after[rows].argmax(axis=1) if after.shape[1] > 2 else scorecard.score_column
    moves = pd.DataFrame({"before": before[rows, shown], "after": after[rows, shown]})
    moves = moves.join(scorecard.explain(before[rows], columns[rows]))
    return report.moves_section(people.ids.column or "Row", list(people.ids.values[rows]), moves)


def _alternatives(
    scored: Scored, layer: FittedLayer, seed: int, *, boosts: bool
) -> dict[str, list[Point]]:
    """Averaging over peers, at each strength; linear regression; and perhaps boosting."""
    sample, features = layer.sample, scored.people.features
    found = {"averaging": _averaging(sample)}
    classes = 0 if sample.given.is_regression else max(2, sample.scores.shape[1])
    if suits_table_models(features, classes):
        found |= _ordinary_models(
            sample, np.nan_to_num(features[layer.rows]), classes, seed, boosts
        )
    return found


def _averaging(sample: Sample) -> list[Point]:
    """Over the next nearest people. A newcomer's own peers would not be there to average over."""
    peers, scores, rows = sample.peers, sample.scores, sample.validation
    everybody = Sampling(min(3 * peers.k, MAX_K), len(scores), peers.seed)
    lists = find_peers(peers.oracle, everybody).drawn.people[:, peers.k :]
    means = np.where(lists[..., None] < 0, scores[:, None], scores[lists]).mean(axis=1)
    found = []
    for share in AVERAGED_SHARES:
        mixed = scores + share * (means - scores)
        if sample.is_score:
            curve = result_curve(mixed[rows], sample.profile)
            mixed = np.interp(mixed, curve.x, curve.y[:, 0])
        else:
            logs = floored_logs(mixed)
            mixed = softmax(logs + class_offsets(logs[rows], scores[rows]), axis=1)
        found.append(Point(sample.utility(mixed).value, -sample.gap_ratio(mixed)))
    return found


def _ordinary_models(
    sample: Sample, features: np.ndarray, classes: int, seed: int, boosts: bool
) -> dict[str, list[Point]]:
    """They learn from the other labelled people, or where those are fewer, from half as well."""
    truth, judged = sample.truth, sample.validation
    labelled = np.flatnonzero(truth >= 0 if classes else ~np.isnan(truth))
    if len(labelled) < 2 * len(judged):
        judged = judged[::2]
    train = np.setdiff1d(labelled, judged)
    if not (np.ptp(truth[train]) and np.ptp(truth[judged])):
        return {}
    # Fewer people measure the given outputs a little differently, and that is no model's doing.
    fewer = replace(sample, validation=judged)
    luck = fewer.utility(sample.scores).value - sample.utility(sample.scores).value
    found = {}
    examples = Examples(features, truth, classes, train, judged)
    for name, outputs in table_alternatives(examples, seed, boosts=boosts).items():
        judge = fewer
        if classes:
            outputs = softmax(outputs, axis=1)
        if classes and not sample.given.is_probability:  # Its threshold says nothing about these.
            judge = replace(fewer, given=Predictions(outputs, "probabilities"))
        scores = scores_of(outputs)
        found[name] = [Point(judge.utility(scores).value - luck, -sample.gap_ratio(scores))]
    return found
