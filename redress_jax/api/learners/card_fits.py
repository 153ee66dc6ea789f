"""Fitting a layer or a scorecard to people's columns. The verbs and the estimators share this."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from redress_jax.api.learners.card_keywords import (
    read_directions,
    read_model_columns,
    read_tolerance,
)
from redress_jax.api.learners.card_sample import (
    SEED,
    Drawn,
    Scored,
    columns_of,
    draw,
    likeliest,
    make_sample,
    similarity_on,
    utility_name,
)
from redress_jax.api.models.card_columns import read_cells
from redress_jax.api.models.card_model import CardModel
from redress_jax.api.models.fair_layer import FairLayer
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import OracleOptions, SimilarityMeasure
from redress_jax.files.people.splits import sample_of
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.scores import scores_of
from redress_jax.scorecard import fitting
from redress_jax.scorecard.cap import Cap, floored_logs
from redress_jax.scorecard.card import Scorecard
from redress_jax.scorecard.certificates import tolerance_of
from redress_jax.scorecard.columns import Cells, Column, unprovided, values_of
from redress_jax.scorecard.drift import ScoreProfile
from redress_jax.scorecard.fitting import Outcome
from redress_jax.scorecard.imitation import imitate
from redress_jax.scorecard.options import CardOptions
from redress_jax.scorecard.pieces import Effect, directed
from redress_jax.scorecard.plain import Labels, PlainCard, fit_plain_card, linear_effects
from redress_jax.scorecard.probing import Probe, probe_columns
from redress_jax.scorecard.segments import Segments

MAX_LABELLED = 50_000  # people whom a plain card learns from
MAX_UNPROVIDED = 0.1  # the share of people who may keep the model's score for one column's sake


class Fit(NamedTuple):
    """What a layer's and a scorecard's fits have in common."""

    outcome: Outcome
    drawn: Drawn  # who the people of its sample are
    similarity: SimilarityMeasure  # among everybody


class FittedLayer(NamedTuple):
    layer: FairLayer | None  # None if nothing fairer fits the budget
    fit: Fit
    segments: Segments  # of the validation people
    used: list[str]  # the columns that the model was seen to use
    unused: list[str]

    @property
    def cap(self) -> Cap | None:
        return self.layer.layer.cap if self.layer else None


class Plain(NamedTuple):
    """A scorecard with no term of fairness, and the tolerance of each of its columns."""

    fitted: PlainCard
    tolerance: np.ndarray


class FittedCard(NamedTuple):
    model: CardModel | None  # None if nothing fairer fits the budget
    fit: Fit


def fit_layer(
    scored: Scored,
    choice: OracleOptions,
    options: CardOptions,
    excluded: Collection[str] = (),
    *,
    is_wanted: bool = True,
) -> FittedLayer:
    """The `excluded` columns get no points, and do not decide who is similar by default.

    Unless it `is_wanted`, the given outputs are only measured.
    """
    people = scored.people
    utility_name(scored.given, options.utility)  # A bad one is refused before any work.
    directions = read_directions(options.monotone, people)
    inputs = read_model_columns(options.model_columns, people)
    drawn = draw(scored, choice)
    size = len(drawn.rows)

    names = [name for name in people.feature_names if name not in excluded]
    examined = likeliest(names, drawn.people, drawn.given.values)
    wanted = dict.fromkeys(examined + (inputs or []))
    cells = read_cells(drawn.people.source, people.encoder, wanted)
    columns = columns_of(people, cells)
    allowed = [column for column in columns if inputs is None or column.name in inputs]
    allowed_values = values_of(allowed, cells, size)
    effects = _effects(allowed, allowed_values, drawn, scored.probe, are_stated=bool(inputs))
    used = [effect.column.name for effect in effects]
    similarity = similarity_on(people, drawn, choice, used)
    sample = make_sample(scored, drawn, similarity, options)
    segments = Segments.of(columns, values_of(columns, cells, size)[sample.validation])

    effects = [directed(effect, directions.get(effect.column.name)) for effect in effects]
    effects = [effect for effect in effects if is_wanted and _gets_points(effect, cells)]
    with_points = [effect.column for effect in effects]
    values = values_of(with_points, cells, size)
    is_kept = np.any(unprovided(with_points, cells, size), axis=1)
    layer, outcome = fitting.fit_layer(sample, effects, values, is_kept, segments, options)
    return FittedLayer(
        layer=FairLayer(layer, drawn.given.score_column) if layer else None,
        fit=Fit(outcome, drawn, similarity),
        segments=segments,
        used=used,
        unused=[name for name in names if name not in used],
    )


def _gets_points(effect: Effect, cells: Mapping[str, Cells]) -> bool:
    """A column with many rare categories gets none, or their people would all go unmoved."""
    is_unprovided = effect.column.is_unprovided(cells[effect.column.name])
    return bool(effect.steps.any() and is_unprovided.mean() <= MAX_UNPROVIDED)


def _effects(
    columns: list[Column], values: np.ndarray, drawn: Drawn, probe: Probe | None, are_stated: bool
) -> list[Effect]:
    """Of the columns that the model uses. `are_stated` if the user named them as its inputs."""
    given = drawn.given
    if not columns or not np.ptp(given.values, axis=0).any():
        return []
    rng = np.random.default_rng(SEED)
    profile = ScoreProfile.of(scores_of(given.values, given.score_column))

    def link(outputs: np.ndarray) -> np.ndarray:
        """The scale on which effects are compared, whatever that of the outputs."""
        if given.score is not None:
            return profile.normal_scores(scores_of(outputs, given.score_column))
        logs = floored_logs(outputs)
        return logs - logs.mean(axis=1, keepdims=True)

    if probe is not None:

        def probe_drawn(people: np.ndarray, name: str, donors: np.ndarray) -> np.ndarray:
            return probe(drawn.rows[people], name, drawn.rows[donors])

        return probe_columns(probe_drawn, columns, values, link, rng)

    imitated = imitate(columns, values, link(given.values), rng)
    if not (are_stated or imitated.is_enough):
        raise InputError(
            f"The table's columns explain only {max(imitated.explained, 0):.0%} of the outputs, so "
            "the model seems to have inputs that the table lacks. Other columns could then get "
            "points in their place. Add those inputs, or name the columns that the model really "
            "uses in `model_columns`."
        )
    return imitated.effects


def fit_plain(
    people: Dataset, labels: Labels, train: np.ndarray, names: list[str], options: CardOptions
) -> Plain:
    """On the columns `names` of the people `train`. `labels` are everybody's."""
    directions = read_directions(options.monotone, people)
    stated = read_tolerance(options.tolerance, people)
    rows = sample_of(train, labels.truth, MAX_LABELLED, SEED)
    labels = labels._replace(truth=labels.truth[rows])
    some = people.subset(rows)
    targets = labels.truth[:, None]
    if labels.classes:
        targets = targets == np.arange(labels.classes)
    cells = read_cells(some.source, people.encoder, likeliest(names, some, targets))
    # A model of its own has no other score to fall back on, so any missing value provides for more.
    columns = columns_of(people, cells, least_missing=1)
    effects = linear_effects(columns, values_of(columns, cells, len(rows)), labels, directions)
    columns = [effect.column for effect in effects]
    values = values_of(columns, cells, len(rows))
    return Plain(fit_plain_card(effects, values, labels), tolerance_of(columns, values, stated))


def card_values(plain: Plain, people: Dataset) -> np.ndarray:
    """[people, columns] of the plain card. Whoever it is fitted on may lack a value."""
    columns = plain.fitted.card.columns
    cells = read_cells(people.source, people.encoder, [column.name for column in columns])
    return values_of(columns, cells, len(people))


def as_model(card: Scorecard, tolerance: np.ndarray, given: Predictions) -> CardModel:
    """A model whose outputs are read as the `given` ones are."""
    return CardModel(
        card=card,
        tolerance=tolerance,
        outputs=given.values.shape[1],
        score_column=given.score_column,
        threshold=given.cut,
        favourable=given.favourable,
    )


def fit_card(
    scored: Scored, plain: Plain, choice: OracleOptions, options: CardOptions, *, is_wanted: bool
) -> FittedCard:
    """The fairest card within the budget of the `plain` one, whose outputs are the given ones.

    Unless it `is_wanted`, the plain card is only measured.
    """
    drawn = draw(scored, choice)
    used = [column.name for column in plain.fitted.card.columns]
    similarity = similarity_on(scored.people, drawn, choice, used)
    sample = make_sample(scored, drawn, similarity, options)
    fit = Fit(Outcome.unchanged(sample), drawn, similarity)
    return _fair_card(fit, plain, options, None) if is_wanted else FittedCard(None, fit)


def fit_rival_card(layered: Fit, plain: Plain, options: CardOptions) -> FittedCard:
    """A card within the budget of the model beneath a layer, and at least as fair as the layer."""
    gap_ratio = -layered.outcome.trace.chosen.fairness
    return _fair_card(layered, plain, options, to_beat=gap_ratio)


def _fair_card(fit: Fit, plain: Plain, options: CardOptions, to_beat: float | None) -> FittedCard:
    sample = fit.outcome.sample
    values = card_values(plain, fit.drawn.people)
    card, outcome = fitting.fit_fair_card(
        sample, plain.fitted, values, plain.tolerance, options, to_beat
    )
    model = as_model(card, plain.tolerance, sample.given) if card else None
    return FittedCard(model, fit._replace(outcome=outcome))
