"""Learning from a table: boosted trees under a fair layer, or a scorecard that matches them.

The trees come first, and then a layer on their outputs. If the user left the backbone open, a
scorecard is tried too, and is kept if it is within the trees' budget and as fair as the layer.
"""

from dataclasses import replace

import numpy as np

from redress_jax.api.learners import scorecard
from redress_jax.api.learners.card_fits import fit_layer, fit_rival_card
from redress_jax.api.learners.card_keywords import read_directions
from redress_jax.api.learners.layer import apply_layer, score_people
from redress_jax.api.learners.plan import Learned, Plan
from redress_jax.api.models.boosting import BOOSTING, Examples, fit_boosting
from redress_jax.api.models.inputs import Preprocessing
from redress_jax.api.models.model import Model, to_predictions
from redress_jax.files.people.dataset import Dataset
from redress_jax.metrics.predictions import Predictions
from redress_jax.report.scorecard import choice_statement
from redress_jax.report.training import describe_boosting
from redress_jax.training.task import Task


def learn(people: Dataset, plan: Plan) -> Learned:
    task = plan.make_task(people)
    labels = people.labels
    features = people.features
    assert labels is not None
    plan.announce(BOOSTING)
    sources = np.array(people.encoder.sources if people.encoder else people.feature_names)
    examples = Examples(
        features=features,
        targets=labels.targets if labels.is_continuous else labels.codes,
        classes=scorecard.classes_of(people),
        train=task.parts["train"],
        validation=task.parts["validation"],
    )
    directions = _constraints(people, plan, task, sources)
    trees = fit_boosting(examples, plan.options.seed, directions)
    rounds = len(trees.value)

    def probe(rows: np.ndarray, name: str, donors: np.ndarray) -> np.ndarray:
        changed = np.where(sources == name, features[donors], features[rows])
        return to_predictions(task.kind, trees.sums(changed))

    outputs = to_predictions(task.kind, trees.sums(features))
    vanilla = Predictions(outputs, task.kind, task.classes or None)
    decided = plan.rule.apply(vanilla, labels)
    scored = score_people(people, decided, task.parts)._replace(probe=probe)
    choice = plan.oracle.suiting(people)
    fitted = fit_layer(scored, choice, plan.card, is_wanted=not plan.is_vanilla)
    inputs = Preprocessing.of(people, fitted.fit.similarity)
    boosting = Model(plan.task, task.kind, task.classes, inputs, trees)

    # Whoever bounds the layer has asked for one.
    is_open = plan.options.backbone is None and plan.card.max_odds_ratio is None
    if is_open and not plan.is_vanilla:
        plain = scorecard.plain_card(people, plan, task, fitted.used)
        rival = fit_rival_card(fitted.fit, plain, plan.card)
        if rival.model is not None:
            of_card = rival.fit.outcome.trace
            of_layer = fitted.fit.outcome.trace
            why = choice_statement(of_card, of_layer, task.measure)
            learned = scorecard.as_learned(scored, plain, rival, plan, task, vanilla, why)
            return learned._replace(vanilla_params=boosting.params, vanilla_epochs=rounds)

    applied = apply_layer(scored, fitted, task.parts["test"], plan.card)
    decision = applied.decision if plan.rule.moves_cut else None
    return Learned(
        model=replace(boosting, layer=fitted.layer, decision=decision),
        predictions=applied.values,
        backbone=BOOSTING,
        measure=task.measure,
        vanilla_params=boosting.params,
        vanilla_epochs=rounds,
        trace=fitted.fit.outcome.trace,
        people=people,
        similarity=fitted.fit.similarity,
        test=task.parts["test"],
        fair=replace(vanilla, values=applied.values),
        vanilla=vanilla,
        description=describe_boosting(applied.description, rounds if plan.is_vanilla else None),
    )


def _constraints(people: Dataset, plan: Plan, task: Task, sources: np.ndarray) -> list[int] | None:
    """The directions of `monotone`, for each feature. Trees of more classes cannot have any."""
    directions = read_directions(plan.card.monotone, people)
    if len(task.classes) > 2:
        return None
    # The trees rise and fall with the second class, and the score may be for the first.
    sign = -1 if scorecard.score_column(plan, task) == 0 else 1
    return [sign * directions.get(name, 0) for name in sources]
