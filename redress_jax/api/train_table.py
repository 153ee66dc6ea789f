"""Training without a graph: boosted trees, and a fair layer on them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from redress_jax.api.layer import add_layer
from redress_jax.api.predict import predictions_frame
from redress_jax.api.train_inputs import Posed
from redress_jax.api.train_report import (
    announce_training,
    audit_test_people,
    finish_training,
    training_page,
)
from redress_jax.api.train_result import TrainResult
from redress_jax.auditing.predictions import DecisionRule, Predictions, interpret
from redress_jax.files import model_folder
from redress_jax.fit import devices
from redress_jax.fit.loop import Vanilla
from redress_jax.fit.options import TrainOptions
from redress_jax.inputs import graphs
from redress_jax.keywords import gather
from redress_jax.models.decision import at_stored_cut
from redress_jax.models.table_model import BOOSTING, TableModel
from redress_jax.postprocess.layer import read_directions
from redress_jax.tasks.labelled import LabelledTask
from redress_jax.tasks.table_models import Examples, fit_boosting


def train_table(
    posed: Posed, options: TrainOptions, keywords: Mapping[str, Any], folder: Path | None
) -> TrainResult:
    people, task = posed.people, posed.task
    labels, meaning = people.labels, gather(DecisionRule, keywords)
    assert isinstance(task, LabelledTask) and labels is not None
    settings, parts = options.to_json(BOOSTING) | {"utility": task.measure}, task.parts
    announce_training(people, keywords, settings)
    if folder is not None and devices.is_leader():
        model_folder.claim(folder)

    targets = labels.targets if labels.is_continuous else labels.codes
    classes = task.classes
    examples = Examples(people.features, targets, len(classes), parts["train"], parts["validation"])
    sources = np.array(people.encoder.sources if people.encoder else people.feature_names)
    directions = read_directions(options.monotone, people)
    # The trees rise and fall with the last class, and the score may be for the first.
    sign = -1 if len(classes) == 2 and meaning.positive_among(classes) == classes[0] else 1
    constraints = [sign * directions.get(name, 0) for name in sources]
    trees = fit_boosting(examples, options.seed, constraints if len(classes) <= 2 else None)

    def boosted(features: np.ndarray) -> np.ndarray:
        return softmax(trees.sums(features), axis=1) if classes else trees.sums(features)

    def probe(rows: np.ndarray, name: str, donors: np.ndarray) -> np.ndarray:
        return boosted(np.where(sources == name, people.features[donors], people.features[rows]))

    kind = "probabilities" if classes else "score"
    before = Predictions(boosted(people.features), kind, classes or None)  # type: ignore[arg-type]
    decided = interpret(before, None, meaning, labels).after
    layered = add_layer(people, posed.choice, decided, parts, options, probe)
    decision, similarity = (
        layered.decision if meaning.moves_cut else None,
        layered.fitted.similarity,
    )
    preprocessing = graphs.describe_preprocessing(people, similarity, None)
    plain = TableModel(task.name, classes, preprocessing, trees, None, None)
    model = replace(plain, layer=layered.fitted.scorecard, decision=decision)

    page = training_page(settings, f" and tested on {task.tested_on}")
    rounds = len(trees.value)
    sides, statements = [before], [f"Trained for utility alone, and kept {rounds} rounds of trees."]
    if options.method_name != "vanilla":
        sides, statements = [replace(before, values=layered.values), before], layered.statements
        people, page = people.warning(layered.warnings), replace(page, sections=layered.sections)
    extras = {"alternatives": None, **layered.extras}
    sides[0] = at_stored_cut(sides[0], decision)
    report = audit_test_people(people, task, similarity, sides, options, page, meaning, extras)
    vanilla = Vanilla(plain.params, layered.fitted.trace.checks[0].utility, rounds)
    predictions = predictions_frame(model, people.ids, layered.values)
    trace = layered.fitted.trace
    return finish_training(model, vanilla, trace, settings, predictions, report, statements, folder)
