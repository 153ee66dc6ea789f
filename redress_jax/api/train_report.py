"""What training tells: at its start, in its report, and in its result."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from redress_jax import progress
from redress_jax.api.audit_people import audit_people
from redress_jax.api.audit_result import AuditResult
from redress_jax.api.train_decisions import Decider
from redress_jax.api.train_inputs import TrainInputs
from redress_jax.api.train_result import TrainResult
from redress_jax.auditing.predictions import DecisionRule, Predictions
from redress_jax.errors import InputError
from redress_jax.fit import devices, terms
from redress_jax.fit.comparing import beside_alternatives
from redress_jax.fit.loop import Fit, Trace, Vanilla
from redress_jax.fit.options import TrainOptions
from redress_jax.fit.task import Task
from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import Similarity
from redress_jax.keywords import spell
from redress_jax.models.decision import at_stored_cut
from redress_jax.models.oracle_view import OracleView
from redress_jax.models.storing import AnyModel
from redress_jax.peers.search import NoPeersError, Sampling
from redress_jax.report.alternatives import alternative_warnings, alternatives_section
from redress_jax.report.audit_page import PageOptions, Section
from redress_jax.report.audit_text import alarms
from redress_jax.report.plots import png
from redress_jax.report.training import (
    TradeOff,
    overspending_warnings,
    resolution_warnings,
    trace_frame,
    whole_validation_statement,
)
from redress_jax.tasks.labelled import LabelledTask
from redress_jax.tasks.table_models import Examples, suits_table_models, table_alternatives


def announce_training(
    people: People, keywords: Mapping[str, Any], settings: Mapping[str, Any]
) -> None:
    people.announce(keywords["edges" if keywords["nodes"] is None else "nodes"])
    progress.tell(*(f"Note: {notice}" for notice in people.notices))
    progress.begin_job(f"Training {settings['method']} with {settings['backbone']}")


def training_page(settings: Mapping[str, Any], ending: str) -> PageOptions:
    subtitle = f"The {settings['backbone']} backbone, trained by {settings['method']}{ending}"
    return PageOptions("Training report", subtitle, "Vanilla", "Fair model")


def audit_training(
    inputs: TrainInputs,
    fair: np.ndarray,
    vanilla: np.ndarray,
    view: OracleView,
    fitted: Fit,
    options: TrainOptions,
    page: PageOptions,
    decider: Decider,
    in_batches: bool,
) -> tuple[list[str], AuditResult]:
    """What training chose, and the audit of the test people."""
    assert fitted.vanilla is not None
    people, task, _, similarity, scope = inputs
    budget = options.max_utility_drop
    models, warnings, rows = [fair], resolution_warnings(fitted.trace.error, budget), None
    statements = [f"Trained for utility alone, and kept epoch {fitted.vanilla.epoch}."]
    statements += decider.statements(fair, vanilla)
    if options.method_name != "vanilla":
        fairness = task.fairness_name.format(metric=f"NDCG@{scope.length}")
        # With fewer rivals, NDCG comes out higher than among everybody.
        fairness += " within a sample" * in_batches
        trade_off = TradeOff(fitted.trace, options.max_utility_drop, task.measure, fairness)
        statements[0], models = spell(trade_off.statement()), [fair, vanilla]
        if in_batches:
            had, has = (task.utility(each, "validation").value for each in (vanilla, fair))
            statements.insert(1, whole_validation_statement(task.measure, had, has))
            warnings += overspending_warnings(had - has, budget)
        section = Section("What training chose", statements, png(trade_off.plot()))
        page = replace(page, sections=[section])
    tested = replace(scope, oracle=similarity.oracle)
    # Without labels of two classes among the test people there is nothing to compare.
    with suppress(InputError):
        if scope.size <= terms.MAX_FULL_BATCH:  # They need everybody's peers.
            ordinary = _ordinary_models(people, task, options.seed)
            rows = beside_alternatives(task, tested, view, fair, vanilla, budget, ordinary)
    if rows is not None:
        warnings += alternative_warnings(rows, task.measure, budget / 100)
        page = replace(page, sections=[*page.sections, alternatives_section(rows, task.measure)])
    sides, extras = list(map(task.outcomes, models)), {"alternatives": rows}
    sides[0] = at_stored_cut(sides[0], decider.decision(fair))
    people, meaning = people.warning(warnings), decider.meaning
    report = audit_test_people(people, task, similarity, sides, options, page, meaning, extras)
    return statements, report


def audit_test_people(
    people: People,
    task: Task,
    similarity: Similarity,
    sides: Sequence[Predictions],
    options: TrainOptions,
    page: PageOptions,
    meaning: DecisionRule,
    extras: Mapping[str, Any],
) -> AuditResult:
    sampling = Sampling(options.k, seed=options.seed)
    audit = partial(
        audit_people, people, similarity, *sides, sampling=sampling, meaning=meaning, extras=extras
    )
    try:
        return audit(among=task.nodes("test"), page=page)
    except NoPeersError:
        note = "No test person has a peer, so this covers everybody, training people included."
        return audit(page=replace(page, subtitle=note))


def _ordinary_models(people: People, task: Task, seed: int) -> dict[str, Any]:
    if not (isinstance(task, LabelledTask) and suits_table_models(people.features, task.width)):
        return {}
    parts = task.parts["train"], task.parts["validation"]
    examples = Examples(people.features, task.targets, len(task.classes), *parts)
    return table_alternatives(examples, seed)


def finish_training(
    model: AnyModel,
    vanilla: Vanilla,
    trace: Trace,
    settings: dict[str, Any],
    predictions: pd.DataFrame,
    report: AuditResult,
    statements: Sequence[str],
    folder: Path | None,
) -> TrainResult:
    training = settings | {
        "oracle": report.summary["oracle"]["description"],
        "vanilla_epochs": vanilla.epoch,
        "fair_epochs": trace.chosen.epoch,
        "gamma": trace.chosen.gamma,
    }
    is_alarming = bool(alarms(report.lookup.findings))
    result = TrainResult(
        model.params,
        vanilla.params,
        trace_frame(trace),
        training,
        predictions,
        report,
        "\n".join([report.text, *statements] if is_alarming else [*statements, report.text]),
        model,
    )
    if folder is not None and devices.is_leader():
        result.save(folder)
    return result
