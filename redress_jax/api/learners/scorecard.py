"""Learning a scorecard as the model of a table."""

from dataclasses import replace

from redress_jax.api.learners.card_alternatives import alternatives
from redress_jax.api.learners.card_fits import (
    FittedCard,
    Plain,
    as_model,
    card_values,
    fit_card,
    fit_plain,
)
from redress_jax.api.learners.card_sample import Scored
from redress_jax.api.learners.layer import (
    class_names,
    decision_of,
    held_out_gap_statements,
    score_people,
)
from redress_jax.api.learners.plan import Learned, Plan
from redress_jax.api.models.card_columns import date_columns, encoder_for
from redress_jax.api.models.card_model import SCORECARD
from redress_jax.api.models.inputs import Preprocessing
from redress_jax.api.models.model import Model
from redress_jax.files.people.dataset import Dataset
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.scores import outputs_of
from redress_jax.report import scorecard as report
from redress_jax.report.card_plots import points_section
from redress_jax.report.card_trade_off import card_trade_off, describe_trade_off
from redress_jax.report.training import decision_statements
from redress_jax.scorecard.plain import Labels
from redress_jax.training.task import Task


def learn(people: Dataset, plan: Plan) -> Learned:
    """Its budget is held against the same scorecard with no term of fairness."""
    task = plan.make_task(people)
    plan.announce(SCORECARD)
    plain = plain_card(people, plan, task, people.feature_names)
    scores = plain.fitted.card.scores(card_values(plain, people))
    outputs = outputs_of(scores, len(task.classes) or 1, score_column(plan, task))
    vanilla = Predictions(outputs, task.kind, task.classes or None)
    decided = plan.rule.apply(vanilla, people.labels)
    scored = score_people(people, decided, task.parts)
    choice = plan.oracle.suiting(people)
    fitted = fit_card(scored, plain, choice, plan.card, is_wanted=not plan.is_vanilla)
    plain_model = as_model(plain.fitted.card, plain.tolerance, fitted.fit.outcome.sample.given)
    fitted = fitted._replace(model=fitted.model or plain_model)
    learned = as_learned(scored, plain, fitted, plan, task, vanilla)
    return learned._replace(vanilla_params={"card": plain_model.to_stored()})


def plain_card(people: Dataset, plan: Plan, task: Task, names: list[str]) -> Plain:
    labels = people.labels
    assert labels is not None
    truth = labels.targets if labels.is_continuous else labels.codes
    if score_column(plan, task) == 0:
        truth = 1 - truth
    return fit_plain(
        people, Labels(truth, classes_of(people)), task.parts["train"], names, plan.card
    )


def as_learned(
    scored: Scored,
    plain: Plain,
    fitted: FittedCard,
    plan: Plan,
    task: Task,
    vanilla: Predictions,
    why: str | None = None,
) -> Learned:
    """With no `vanilla_params` yet. `why` says why the card was chosen, if the user did not ask."""
    people = scored.people
    card = fitted.model
    fit = fitted.fit
    assert card is not None
    values = card_values(plain, people)
    outputs = card.predict(values)
    decision = decision_of(people, fit)
    inputs = Preprocessing.of(people, fit.similarity)
    inputs = replace(inputs, encoder=encoder_for(card.card.columns, people.encoder))
    stored_decision = decision if plan.rule.moves_cut else None
    model = Model(plan.task, task.kind, task.classes, inputs, card, decision=stored_decision)

    test = task.parts["test"]
    held_out = {}
    for part in ("validation", "test"):
        rows = task.parts[part]
        if len(rows):
            held_out[part] = values[rows]
    plain_model = as_model(plain.fitted.card, plain.tolerance, fit.outcome.sample.given)
    certified = card.certified_beside(plain_model, held_out)
    statements = [why] if why else []
    statements += report.card_statements(
        fit.outcome, plan.card, "group", is_wanted=not plan.is_vanilla
    )
    of_certificates = report.certified_statements(certified)
    statements += of_certificates
    statements += held_out_gap_statements(scored, fit, outputs, test)
    statements += decision_statements(decision and decision.threshold, scored.given.top_share)
    sections = [
        report.certificates_section(card.named_tolerance, of_certificates),
        points_section(card.card, date_columns(people.encoder), class_names(scored)),
    ]
    others = alternatives(people, fit, boosts=why is None)
    trade_off = card_trade_off(fit.outcome, plan.card, "the scorecard", others)
    extras = {
        "alternatives": None,
        "certificates": report.certified_summary(card.named_tolerance, certified),
    }
    description = describe_trade_off(trade_off, statements, sections, extras)
    return Learned(
        model=model,
        predictions=outputs,
        backbone=SCORECARD,
        measure=task.measure,
        vanilla_params=None,
        vanilla_epochs=0,
        trace=fit.outcome.trace,
        people=people,
        similarity=fit.similarity,
        test=test,
        fair=replace(vanilla, values=outputs),
        vanilla=vanilla,
        description=description._replace(ending=" and tested on the test people"),
    )


def classes_of(people: Dataset) -> int:
    """Their number, which is 0 for amounts."""
    assert people.labels is not None
    return 0 if people.labels.is_continuous else len(people.labels.names)


def score_column(plan: Plan, task: Task) -> int:
    """Of two classes, the one whose probability is the score."""
    is_first = len(task.classes) == 2 and plan.rule.scored_class(task.classes) == task.classes[0]
    return 0 if is_first else -1
