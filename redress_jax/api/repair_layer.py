"""The half of `repair` that fits a fair layer, and makes a model of it for `predict`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from redress_jax.api.learners.card_fits import FittedLayer, fit_layer
from redress_jax.api.learners.card_sample import MAX_FITTED
from redress_jax.api.learners.layer import apply_layer, score_people
from redress_jax.api.models.card_columns import encoder_for
from redress_jax.api.models.inputs import Preprocessing
from redress_jax.api.models.model import Decision, Model, at_stored_cut
from redress_jax.common import notices
from redress_jax.errors import InputError
from redress_jax.files.outputs.table import OutputTable
from redress_jax.files.outputs.writing import decision_texts
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import OracleOptions, SimilarityMeasure
from redress_jax.metrics.predictions import Predictions, true_decisions
from redress_jax.metrics.utility import auc
from redress_jax.report.sections import Description
from redress_jax.scorecard.options import CardOptions
from redress_jax.scorecard.sample import MIN_VALIDATION_PEOPLE


class Layered(NamedTuple):
    model: Model
    settings: dict[str, Any]  # for model.json
    after: Predictions  # of everybody
    similarity: SimilarityMeasure
    description: Description
    audited: np.ndarray  # the test people, or else those who held the budget


def repair_by_layer(
    people: Dataset,
    choice: OracleOptions,
    given: OutputTable,
    before: Predictions,
    options: CardOptions,
) -> Layered:
    if given.kind == "embedding":
        raise InputError(
            "A fair layer takes one score, or probabilities that sum to 1, but the outputs are "
            f"{len(given.columns)} other columns. Choose with `output_columns`."
        )
    parts, statement = _parts(people)
    _refuse_reversed(before, people, parts["validation"])
    notices.begin_job("Fitting a fair layer")
    scored = score_people(people, before, parts)
    fitted = fit_layer(scored, choice, options)
    values, decision, description = apply_layer(scored, fitted, parts["test"], options)
    settings = options.to_json()
    settings["utility"] = fitted.fit.outcome.sample.measure
    return Layered(
        model=_model(people, given, before, fitted, decision),
        settings=settings,
        after=at_stored_cut(replace(before, values=values), decision),
        similarity=fitted.fit.similarity,
        description=description._replace(statements=[statement, *description.statements]),
        audited=parts["test"] if len(parts["test"]) else parts["validation"],
    )


def _model(
    people: Dataset,
    given: OutputTable,
    before: Predictions,
    fitted: FittedLayer,
    decision: Decision | None,
) -> Model:
    assert people.labels is not None
    inputs = Preprocessing.of(replace(people, edges=None), fitted.fit.similarity)
    written = {"decimal": given.table.decimal, "encoding": people.reading.encoding}
    # Of the people's columns, it keeps only those that it reads.
    encoder = encoder_for(fitted.layer.columns if fitted.layer else (), people.encoder)
    is_amount = people.labels.is_continuous
    return Model(
        task="regression" if is_amount else "classification",
        kind=given.kind,
        classes=() if is_amount else people.labels.names,
        inputs=replace(inputs, written=inputs.written | {"outputs": written}, encoder=encoder),
        predictor=None,
        layer=fitted.layer,
        decision=decision and _in_users_words(decision, given, before),
        given=given.columns if given.table.has_header or len(given.columns) > 1 else ("score",),
        takes_probabilities=before.is_probability,
    )


def _parts(people: Dataset) -> tuple[dict[str, np.ndarray], str]:
    """Who holds the budget, who else is fitted on, and who only tests; and a statement of that."""
    assert people.labels is not None
    codes = people.labels.codes
    split = people.split
    everybody = np.arange(len(people))
    test = np.zeros(0, np.intp)
    if split is None:
        validation = everybody
        who = "labelled people"
    elif len(split.validation):
        validation = split.validation
        test = split.test
        who = "people marked 'validation'"
    else:
        validation = split.test
        who = "people marked 'test', who therefore test nothing"
    validation = validation[codes[validation] >= 0]
    if len(validation) < MIN_VALIDATION_PEOPLE or not np.ptp(codes[validation]):
        raise InputError(
            f"A fair layer needs {MIN_VALIDATION_PEOPLE} people with different labels to hold its "
            f"budget. There are {len(validation)}."
        )
    others = split.train if split else np.setdiff1d(everybody, validation)
    count = f"{len(validation):,}"
    if len(validation) > MAX_FITTED:
        count = f"a random {MAX_FITTED:,} of the {count}"
    statement = (
        f"The layer's budget was held on {count} {who}. That is sound only if the model did not "
        "train on those."
    )
    return {"train": others, "validation": validation, "test": test}, statement


def _refuse_reversed(outcomes: Predictions, people: Dataset, rows: np.ndarray) -> None:
    """If the score ran the other way, ruining it would count as a gain."""
    assert people.labels is not None
    truth = true_decisions(outcomes, people.labels.codes[rows], people.labels.names)
    if outcomes.score is None or truth is None or len(np.unique(truth)) < 2:
        return
    value = auc(outcomes.score[rows], truth == 1).value
    if value < 0.5:
        scored = outcomes.score_class or people.labels.names[-1]
        raise InputError(
            f"As a score for the label {scored!r}, the outputs have an AUC of {value:.1%}, "
            "below chance. Name the class that a high score stands for with `positive`."
        )


def _in_users_words(decision: Decision, given: OutputTable, before: Predictions) -> Decision:
    stated = decision_texts(given, before)
    names = [stated.get(code, name) for code, name in enumerate(decision.names)]
    is_taken = given.table.find(decision.heading) in given.columns
    return decision._replace(names=names, heading="decision" if is_taken else decision.heading)
