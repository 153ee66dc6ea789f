"""A repair within a utility budget, which also gives a layer for newcomers."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from redress_jax import progress
from redress_jax.api.layer import Layered, add_layer
from redress_jax.api.repair_columns import stated_names
from redress_jax.auditing.predictions import Predictions, true_decisions
from redress_jax.data.outputs import OutputTable
from redress_jax.errors import InputError
from redress_jax.files import model_folder
from redress_jax.files.atomic import refuse_overwriting
from redress_jax.fit.options import TrainOptions
from redress_jax.inputs import graphs
from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import OracleChoice
from redress_jax.keywords import gather
from redress_jax.metrics.utility import auc
from redress_jax.models.decision import Decision
from redress_jax.models.table_model import TableModel
from redress_jax.postprocess.layer import MAX_FITTED
from redress_jax.tasks.amounts import Amounts
from redress_jax.tasks.classes import Classes

MIN_VALIDATION_PEOPLE = 20


def layer_options(keywords: Mapping[str, Any], has_move_options: bool) -> TrainOptions | None:
    """None unless the keywords ask for a layer. What cannot serve one is refused."""
    names = ("model", "max_utility_drop", "utility", "max_group_widening", "monotone")
    if not (given := {name: keywords[name] for name in names if keywords[name] is not None}):
        return None
    asked = f"`{next(iter(given))}` asks for a fair layer, which"
    if keywords["label"] is None or keywords["nodes"] is None:
        raise InputError(
            f"{asked} needs the people's `nodes`, and a `label` to hold its budget on."
        )
    if has_move_options:
        raise InputError(f"{asked} takes no `max_change` or `method`.")
    options = gather(TrainOptions, {**given, "k": keywords["k"], "seed": keywords["seed"]})
    options.check_groups(keywords["group"])
    if keywords["model"] is not None:
        folder, read = Path(keywords["model"]), [keywords["nodes"], keywords["outputs"]]
        refuse_overwriting(read, [folder / name for name in model_folder.REPORTS])
        model_folder.claim(folder)
    return options


def repair_by_layer(
    people: People,
    choice: OracleChoice,
    given: OutputTable,
    before: Predictions,
    options: TrainOptions,
) -> tuple[TableModel, Layered, np.ndarray]:
    """The model, its fit, and the people to audit. `before` must be interpreted."""
    labels = people.labels
    assert labels is not None
    if given.kind == "embedding":
        raise InputError(
            "A fair layer takes one score, or probabilities that sum to 1, but the outputs are "
            f"{len(given.columns)} other columns. Choose with `output_columns`."
        )
    is_sorted = before.score_class in (None, labels.names[-1]) or len(given.columns) != 2
    if not (is_sorted or before.positive) and (before.threshold is not None or before.top_share):
        raise InputError("Say with `positive` which class's probability makes the decision.")
    parts, statement = _parts(people)
    _refuse_reversed(before, people, parts["validation"])
    progress.begin_job("Fitting a fair layer")
    layered = add_layer(people, choice, before, parts, options)
    columns = given.columns if given.table.has_header or len(given.columns) > 1 else ("score",)
    scorecard, similarity = layered.fitted.scorecard, layered.fitted.similarity
    inputs = graphs.describe_preprocessing(replace(people, edges=None), similarity, None)
    encoder = people.encoder and replace(people.encoder, columns=())
    model = TableModel(
        (Amounts if labels.is_continuous else Classes).name,
        () if labels.is_continuous else labels.names,
        replace(inputs, encoder=scorecard.encoder_from(people.encoder) if scorecard else encoder),
        None,
        scorecard,
        layered.decision and _in_users_words(layered.decision, given, before),
        columns,
        before.is_probability,
    )
    part = "test" if len(parts["test"]) else "validation"
    return model, layered._replace(statements=[statement, *layered.statements]), parts[part]


def _parts(people: People) -> tuple[dict[str, np.ndarray], str]:
    """Who holds the budget, who else is fitted on, and who only tests; and a statement of that."""
    assert people.labels is not None
    codes, split, test = people.labels.codes, people.split, np.zeros(0, np.intp)
    everybody = np.arange(len(people))
    if split is None:
        validation, who = everybody, "labelled people"
    elif len(split.validation):
        validation, test, who = split.validation, split.test, "people marked 'validation'"
    else:
        validation, who = split.test, "people marked 'test', who therefore test nothing"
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


def _refuse_reversed(outcomes: Predictions, people: People, rows: np.ndarray) -> None:
    """If the score ran the other way, ruining it would count as a gain."""
    assert people.labels is not None
    truth = true_decisions(outcomes, people.labels.codes[rows], people.labels.names)
    if outcomes.score is None or truth is None or len(np.unique(truth)) < 2:
        return
    if (value := auc(outcomes.score[rows], truth == 1).value) < 0.5:
        scored = outcomes.score_class or people.labels.names[-1]
        raise InputError(
            f"As a score for the label {scored!r}, the outputs have an AUC of {value:.1%}, "
            "below chance. Name the class that a high score stands for with `positive`."
        )


def _in_users_words(decision: Decision, given: OutputTable, before: Predictions) -> Decision:
    stated = stated_names(given, before) or {}
    names = [stated.get(code, name) for code, name in enumerate(decision.names)]
    is_taken = given.table.find(decision.heading) in given.columns
    return decision._replace(names=names, heading="decision" if is_taken else decision.heading)
