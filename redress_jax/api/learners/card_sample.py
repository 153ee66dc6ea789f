"""From people and a model's outputs to the `Sample` that a scorecard is fitted on.

People are drawn by a fixed generator, so the same data gives the same card whatever the seed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata

from redress_jax.common.checks import check_choice
from redress_jax.core.oracles import restrict
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import OracleOptions, SimilarityMeasure, build_similarity
from redress_jax.files.people.splits import sample_of, without_copies
from redress_jax.metrics.anonymous import MIN_PEOPLE_PER_VALUE
from redress_jax.metrics.predictions import Predictions
from redress_jax.peers.search import Sampling, find_peers
from redress_jax.scorecard.columns import Cells, Column, is_missing
from redress_jax.scorecard.options import CardOptions
from redress_jax.scorecard.probing import Probe
from redress_jax.scorecard.sample import Sample

MAX_FITTED = 20_000  # people; a few hundred weights gain nothing from more
ANCHORS = 4096  # of those, whose peers are found
MAX_COLUMNS = 256  # Of more, only those that correlate most with the outputs are examined.
SEED = 0


class Scored(NamedTuple):
    """People with a model's outputs for them."""

    people: Dataset
    given: Predictions
    truth: np.ndarray  # the right decision or amount; -1 or NaN without a label
    validation: np.ndarray  # labelled people whom the model did not train on
    others: np.ndarray  # further people to fit on
    probe: Probe | None = None  # if the model itself is at hand
    weights: np.ndarray | None = None  # in the utility


class Drawn(NamedTuple):
    """The people to fit on."""

    rows: np.ndarray
    people: Dataset  # those alone
    given: Predictions  # their outputs
    similarity: SimilarityMeasure | None  # among everybody; None if the columns will decide it


def draw(scored: Scored, choice: OracleOptions) -> Drawn:
    """Validation people come first. Those with a judgement come on top."""
    rng = np.random.default_rng(SEED)
    similarity = None if choice.reads == "features" else build_similarity(scored.people, choice)
    # Copies of a row would be each other's peers, and count as further evidence.
    validation = without_copies(scored.validation, scored.people.originals)
    others = without_copies(scored.others, scored.people.originals)
    rows = sample_of(validation, scored.truth, MAX_FITTED, SEED)
    rows = np.union1d(rows, rng.permutation(others)[: MAX_FITTED - len(rows)])
    if similarity is not None and similarity.judged is not None:
        judged = np.intersect1d(similarity.judged, np.union1d(validation, others))
        rows = np.union1d(rows, rng.permutation(judged)[:MAX_FITTED])

    given = replace(scored.given, values=scored.given.values[rows])
    if given.top_share:  # It becomes one threshold, so that no decision depends on the batch.
        validated = replace(given, values=scored.given.values[scored.validation])
        given = replace(given, threshold=_anonymous_cut(validated))
    return Drawn(rows, scored.people.subset(rows), given, similarity)


def _anonymous_cut(outputs: Predictions) -> float:
    """One that passes the same people as their top share does, and is nobody's score."""
    assert outputs.score is not None and outputs.cut is not None
    below = outputs.score[outputs.score < outputs.cut]
    return float(below.max() + outputs.cut) / 2 if len(below) else outputs.cut


def similarity_on(
    people: Dataset, drawn: Drawn, choice: OracleOptions, used: Sequence[str]
) -> SimilarityMeasure:
    """By default, only the `used` columns decide who is similar."""
    if drawn.similarity is not None:
        return drawn.similarity
    if choice.oracle_columns is None and used and list(used) != people.feature_names:
        choice = replace(choice, oracle_columns=dict.fromkeys(used, 1.0))
    return build_similarity(people, choice)


def make_sample(
    scored: Scored, drawn: Drawn, similarity: SimilarityMeasure, options: CardOptions
) -> Sample:
    rows = drawn.rows
    judged = None
    if similarity.judged is not None:
        judged = np.flatnonzero(np.isin(rows, similarity.judged))
    oracle = restrict(similarity.oracle, rows)
    sampling = Sampling(options.k, ANCHORS, SEED)
    return Sample(
        given=drawn.given,
        peers=find_peers(oracle, sampling, judged),
        validation=np.flatnonzero(np.isin(rows, scored.validation)),
        truth=scored.truth[rows],
        measure=utility_name(drawn.given, options.utility),
        groups=drawn.people.group_columns,
        weights=None if scored.weights is None else scored.weights[rows],
    )


def utility_name(given: Predictions, wanted: str | None) -> str:
    """`wanted`, if these outputs allow it, or else their usual utility."""
    if given.is_regression:
        allowed = ["r2"]
    elif given.score is None:
        allowed = ["accuracy", "balanced-accuracy", "auc"]
    elif given.decisions is None:
        allowed = ["auc"]
    else:
        allowed = ["auc", "accuracy", "balanced-accuracy"]
    if given.is_probability:
        allowed.append("log-loss")
    return check_choice("utility", wanted or allowed[0], allowed)


def columns_of(
    people: Dataset, cells: Mapping[str, Cells], least_missing: int = MIN_PEOPLE_PER_VALUE
) -> list[Column]:
    """Those that have a piece. A column takes missing values if so many people have one.

    With `fill`, the user has said that any value may be missing.
    """
    columns = []
    for name, own in cells.items():
        takes_missing = people.columns.fill is not None or is_missing(own).sum() >= least_missing
        columns.append(replace(Column.of(name, own), takes_missing=bool(takes_missing)))
    return [column for column in columns if len(column.knots) > 1]


def likeliest(names: list[str], people: Dataset, outputs: np.ndarray) -> list[str]:
    """As many of `names` as can be examined: those that go most with the `outputs`."""
    if len(names) <= MAX_COLUMNS:
        return names
    strengths = _squared_correlations(people.features, outputs)
    strongest_first = np.argsort(-strengths, kind="stable")
    sources = people.encoder.sources if people.encoder else people.feature_names
    ranked = dict.fromkeys(sources[place] for place in strongest_first)
    allowed = set(names)
    candidates = [name for name in ranked if name in allowed]
    best = set(candidates[:MAX_COLUMNS])
    return [name for name in names if name in best]


def _squared_correlations(features: Any, outputs: np.ndarray) -> np.ndarray:
    """Of each feature with the ranks of the outputs, up to a factor that all share."""
    rows = sp.csr_array(features, dtype=np.float64)
    rows.data = np.nan_to_num(rows.data)
    middle_rank = (len(outputs) + 1) / 2
    ranks = rankdata(outputs, axis=0) - middle_rank
    covariances = rows.T @ ranks
    mean_squares = rows.power(2).mean(axis=0)
    variances = mean_squares - rows.mean(axis=0) ** 2
    variances = np.maximum(variances, 1e-300)  # That of a constant is 0.
    return np.square(covariances).sum(axis=1) / variances
