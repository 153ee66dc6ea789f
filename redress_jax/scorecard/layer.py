"""From people and a model's outputs for them to a fair layer: who is similar, and the scorecard."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata

from redress_jax.checks import check_choice
from redress_jax.core.oracles import restrict
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import OracleOptions, SimilarityMeasure, build_similarity
from redress_jax.files.people.schema import by_column
from redress_jax.files.people.splits import sample_of
from redress_jax.metrics.predictions import Predictions
from redress_jax.peers.search import Sampling, find_peers
from redress_jax.scorecard.columns import Column, read_cells
from redress_jax.scorecard.drift import ScoreProfile
from redress_jax.scorecard.fitting import fit_scorecard
from redress_jax.scorecard.probing import Effect, Probe, imitated_effects, probe_columns
from redress_jax.scorecard.sample import Sample
from redress_jax.scorecard.scorecard import Scorecard, floored_logs, scores_of
from redress_jax.training.group_gaps import MAX_WIDENING
from redress_jax.training.loop import Trace
from redress_jax.training.options import TrainOptions

MAX_FITTED = 20_000  # people; a few hundred weights gain nothing from more
ANCHORS = 4096  # of those, whose peers are found
MAX_COLUMNS = 256  # Of more, only those that correlate most with the outputs are examined.
DIRECTIONS = {"up": 1, "+": 1, "1": 1, "+1": 1, "down": -1, "-": -1, "-1": -1, "none": 0, "0": 0}


class Scored(NamedTuple):
    """People with a model's outputs for them."""

    people: Dataset
    given: Predictions
    truth: np.ndarray  # the right decision or amount; -1 or NaN without a label
    validation: np.ndarray  # labelled people whom the model did not train on
    others: np.ndarray  # further people to fit on
    probe: Probe | None = None  # if the model itself is at hand
    weights: np.ndarray | None = None  # in the utility


class FittedLayer(NamedTuple):
    scorecard: Scorecard | None  # None if nothing fairer fits the budget
    trace: Trace
    similarity: SimilarityMeasure  # among everybody
    sample: Sample
    rows: np.ndarray  # who the people of the sample are
    results: np.ndarray  # their scores after the layer
    unused: list[str]  # the columns that the model was not seen to use


def fit_layer(
    scored: Scored, choice: OracleOptions, options: TrainOptions, excluded: Collection[str] = ()
) -> FittedLayer:
    """The `excluded` columns get no points, and do not decide who is similar by default."""
    people, rng = scored.people, np.random.default_rng(options.seed)
    measure = _utility_name(scored.given, options.utility)
    directions = read_directions(options.monotone, people)
    similarity = None if choice.reads == "features" else build_similarity(people, choice)
    rows = _fitted_rows(scored, similarity.judged if similarity else None, rng)
    given = replace(scored.given, values=scored.given.values[rows])
    if given.top_share:  # It becomes one threshold, so that no decision depends on the batch.
        cut = replace(given, values=scored.given.values[scored.validation]).cut
        given = replace(given, threshold=cut)

    some = people.subset(rows)
    names = [name for name in people.feature_names if name not in excluded]
    cells = {
        name: read_cells(some.source, some.encoder, name) for name in _likeliest(names, some, given)
    }
    effects = _find_effects(cells, given, scored.probe, rows, rng)
    used = [effect.column.name for effect in effects]
    if similarity is None:
        if choice.oracle_columns is None and used and used != people.feature_names:
            choice = replace(choice, oracle_columns=dict.fromkeys(used, 1.0))
        similarity = build_similarity(people, choice)

    anchors = (
        None if similarity.judged is None else np.flatnonzero(np.isin(rows, similarity.judged))
    )
    sampling = Sampling(options.k, ANCHORS, options.seed)
    sample = Sample(
        given,
        find_peers(restrict(similarity.oracle, rows), sampling, anchors),
        np.flatnonzero(np.isin(rows, scored.validation)),
        scored.truth[rows],
        measure,
        some.group_columns,
        None if scored.weights is None else scored.weights[rows],
    )
    effects = [_overridden(each, directions.get(each.column.name)) for each in effects]
    effects = [each for each in effects if each.steps.any() and options.method_name != "vanilla"]
    values = np.array([each.column.values(cells[each.column.name]) for each in effects]).T
    widening = MAX_WIDENING if options.max_group_widening is None else options.max_group_widening
    scorecard, trace = fit_scorecard(sample, effects, values, options.max_utility_drop, widening)
    unused = [name for name in names if name not in used]
    results = sample.scores
    if scorecard is not None:
        values = scorecard.read(some.source, some.encoder)[0]
        results = scorecard.results(results, scorecard.totals(results, values))
    return FittedLayer(scorecard, trace, similarity, sample, rows, results, unused)


def _utility_name(given: Predictions, wanted: str | None) -> str:
    """`wanted`, if these outputs allow it, or else their usual utility."""
    if given.is_regression:
        allowed = ["r2"]
    elif given.score is None:
        allowed = ["accuracy", "auc"]
    else:
        allowed = ["auc"] if given.decisions is None else ["auc", "accuracy"]
    if given.is_probability:
        allowed.append("log-loss")
    return check_choice("utility", wanted or allowed[0], allowed)


def _fitted_rows(scored: Scored, judged: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Validation people first, in random order. Those with a judgement come on top."""
    rows = sample_of(scored.validation, scored.truth, MAX_FITTED, int(rng.integers(2**31)))
    rows = np.union1d(rows, rng.permutation(scored.others)[: MAX_FITTED - len(rows)])
    if judged is not None:
        allowed = np.intersect1d(judged, np.union1d(scored.validation, scored.others))
        rows = np.union1d(rows, rng.permutation(allowed)[:MAX_FITTED])
    return rng.permutation(rows)


def _likeliest(names: list[str], people: Dataset, given: Predictions) -> list[str]:
    """As many of `names` as can be examined: those most likely to be used."""
    if len(names) <= MAX_COLUMNS:
        return names
    features = sp.csr_array(people.features, dtype=np.float64)
    features.data = np.nan_to_num(features.data)
    ranks = rankdata(given.values, axis=0) - (len(people) + 1) / 2
    variances = features.power(2).mean(axis=0) - features.mean(axis=0) ** 2
    strengths = np.square(features.T @ ranks).sum(axis=1) / np.maximum(variances, 1e-300)
    sources = people.encoder.sources if people.encoder else people.feature_names
    ranked = dict.fromkeys(sources[place] for place in np.argsort(-strengths, kind="stable"))
    allowed = set(names)
    best = set([name for name in ranked if name in allowed][:MAX_COLUMNS])
    return [name for name in names if name in best]


def _find_effects(
    cells: Mapping[str, Any],
    given: Predictions,
    probe: Probe | None,
    rows: np.ndarray,
    rng: np.random.Generator,
) -> list[Effect]:
    columns = [column for name in cells if len((column := Column.of(name, cells[name])).knots) > 1]
    if not columns or not np.ptp(given.values, axis=0).any():
        return []
    values = np.column_stack([column.values(cells[column.name]) for column in columns])
    profile = ScoreProfile.of(scores_of(given.values, given.score_column))

    def link(outputs: np.ndarray) -> np.ndarray:
        """The scale on which effects are compared, whatever that of the outputs."""
        if given.score is not None:
            return profile.normal_scores(scores_of(outputs, given.score_column))
        logs = floored_logs(outputs)
        return logs - logs.mean(axis=1, keepdims=True)

    if probe is None:
        return imitated_effects(columns, values, link(given.values), rng)

    def probe_rows(people: np.ndarray, name: str, donors: np.ndarray) -> np.ndarray:
        return probe(rows[people], name, rows[donors])

    return probe_columns(probe_rows, columns, values, link, rng)


def read_directions(monotone: Any, people: Dataset) -> dict[str, int]:
    """By column: 1 if the user wants points that rise with it, -1 to fall, and 0 for none."""
    if monotone is None:
        return {}
    descriptions = people.encoder.descriptions if people.encoder else {}
    given = by_column("monotone", monotone, people.feature_names, descriptions)
    for name, word in given.items():
        direction = DIRECTIONS.get(str(word).strip().lower())
        if direction is None:
            raise InputError(f"`monotone`: {name!r} must be up, down or none, not {word!r}.")
        if direction and people.encoder and people.encoder.column(name).kind == "category":
            raise InputError(f"`monotone`: {name!r} holds categories, which have no order.")
        given[name] = direction
    return given


def _overridden(effect: Effect, direction: int | None) -> Effect:
    if direction is None:
        return effect
    if direction and effect.steps.shape[1] > 1:
        raise InputError("With more than two classes, `monotone` takes only the direction none.")
    return effect._replace(steps=np.full_like(effect.steps, direction))
