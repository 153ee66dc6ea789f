"""A repair within a utility budget, which also gives a layer for newcomers."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from redress_jax import progress
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.utility import auc_estimate, true_decisions
from redress_jax.api.layer import LAYER_ORACLES, Layered, add_layer, affordable
from redress_jax.api.repair_columns import stated_names
from redress_jax.errors import InputError
from redress_jax.files import model_folder
from redress_jax.files.atomic import refuse_overwriting
from redress_jax.fit.options import TrainOptions
from redress_jax.inputs import graphs
from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import OracleChoice, Similarity
from redress_jax.keywords import gather
from redress_jax.models.decision import Decision
from redress_jax.models.table_model import TableModel
from redress_jax.tables.outputs import Outputs
from redress_jax.tasks.amounts import Amounts
from redress_jax.tasks.classes import Classes
from redress_jax.tasks.newcomers import hold_out
from redress_jax.tasks.splits import strata

LEAST_VALIDATION_PEOPLE = 10


def layer_options(keywords: Mapping[str, Any], has_move_options: bool) -> TrainOptions | None:
    """None unless the keywords ask for a layer. What cannot serve one is refused."""
    names = ("model", "max_utility_drop", "utility", "max_group_widening")
    if not (given := {name: keywords[name] for name in names if keywords[name] is not None}):
        return None
    asked = f"`{next(iter(given))}` asks for a fair layer, which"
    if keywords["label"] is None or keywords["nodes"] is None:
        raise InputError(
            f"{asked} needs the people's `nodes`, and a `label` to hold its budget on."
        )
    if has_move_options:
        raise InputError(f"{asked} takes no `max_change` or `method`.")
    if gather(OracleChoice, keywords).kind not in LAYER_ORACLES:
        raise InputError(f"{asked} compares newcomers by features: `oracle` is cosine or distance.")
    options = gather(TrainOptions, {**given, "k": keywords["k"], "seed": keywords["seed"]})
    options.check_groups(keywords["group"])
    if keywords["model"] is not None:
        folder, read = Path(keywords["model"]), [keywords["nodes"], keywords["outputs"]]
        refuse_overwriting(read, [folder / name for name in model_folder.REPORTS])
        model_folder.claim(folder)
    return options


def repair_by_layer(
    people: People, similarity: Similarity, given: Outputs, before: Outcomes, options: TrainOptions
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
    parts, statement = _parts(people, options.seed)
    _refuse_reversed(before, people, parts["validation"])
    progress.begin_job("Fitting a fair layer")
    layered = add_layer(people, similarity, before, parts, options)
    columns = given.columns if given.table.has_header or len(given.columns) > 1 else ("score",)
    model = TableModel(
        (Amounts if labels.are_amounts else Classes).name,
        () if labels.are_amounts else labels.names,
        graphs.describe_preprocessing(replace(people, edges=None), similarity, None),
        None,
        layered.layer,
        layered.decision and _in_users_words(layered.decision, given, before),
        columns,
        before.is_probability,
    )
    part = "test" if len(parts["test"]) else "validation"
    scope = (
        f"The audit below is of the {part} people, beside peers among everybody. Those are "
        "closer and may be stored, so its figures differ, and newcomers may gain less."
    )
    return model, layered._replace(statements=[statement, *layered.statements, scope]), parts[part]


def _parts(people: People, seed: int) -> tuple[dict[str, np.ndarray], str]:
    """Who is stored, who holds the budget, and who only tests; and a statement of that."""
    assert people.labels is not None
    codes, split, test = strata(people.labels, people.split), people.split, np.zeros(0, np.intp)
    if split is None:
        validation, who = hold_out(codes, np.random.default_rng(seed)), "random labelled people"
    elif len(split.validation):
        validation, test, who = split.validation, split.test, "people marked 'validation'"
    else:
        validation, who = split.test, "people marked 'test', who therefore test nothing"
    validation = validation[codes[validation] >= 0]
    stored = split.train if split else np.setdiff1d(np.arange(len(people)), validation)
    has_two = len(np.unique(codes[validation])) > 1
    if min(len(validation), len(stored)) < LEAST_VALIDATION_PEOPLE or not has_two:
        raise InputError(
            f"A fair layer needs {LEAST_VALIDATION_PEOPLE} people to store, and as many with "
            f"different labels to hold its budget. There are {len(stored)} and {len(validation)}."
        )
    parts = affordable({"train": stored, "validation": validation, "test": test}, codes, seed)
    stores, holds = (
        f"{len(parts[part]):,}" + f" (at random, of {len(rows):,})" * (len(parts[part]) < len(rows))
        for part, rows in (("train", stored), ("validation", validation))
    )
    return parts, (
        f"The layer's peers are {stores} people. Its budget was held on {holds} {who}. That is "
        "sound only if the model did not train on those."
    )


def _refuse_reversed(outcomes: Outcomes, people: People, rows: np.ndarray) -> None:
    """If the score ran the other way, ruining it would count as a gain."""
    assert people.labels is not None
    truth = true_decisions(outcomes, people.labels.codes[rows], people.labels.names)
    if outcomes.score is None or truth is None or len(np.unique(truth)) < 2:
        return
    if (value := auc_estimate(outcomes.score[rows], truth == 1).value) < 0.5:
        scored = outcomes.score_class or people.labels.names[-1]
        raise InputError(
            f"As a score for the label {scored!r}, the outputs have an AUC of {value:.1%}, "
            "below chance. Name the class that a high score stands for with `positive`."
        )


def _in_users_words(decision: Decision, given: Outputs, before: Outcomes) -> Decision:
    stated = stated_names(given, before) or {}
    names = [stated.get(code, name) for code, name in enumerate(decision.names)]
    is_taken = given.table.find(decision.heading) in given.columns
    return decision._replace(names=names, heading="decision" if is_taken else decision.heading)
