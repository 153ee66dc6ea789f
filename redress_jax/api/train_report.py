"""What training tells: at its start, in its report, and in its result."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from redress_jax import progress
from redress_jax.analysis.meaning import Meaning
from redress_jax.analysis.peers import NoPeersError, Sampling
from redress_jax.api.audit_people import audit_people
from redress_jax.api.audit_result import AuditResult
from redress_jax.api.train_inputs import TrainInputs
from redress_jax.api.train_result import TrainResult
from redress_jax.errors import InputError
from redress_jax.fit import devices, terms
from redress_jax.fit.comparing import beside_alternatives
from redress_jax.fit.loop import Fit
from redress_jax.fit.options import TrainOptions
from redress_jax.fit.step import Problem
from redress_jax.inputs.people import People
from redress_jax.keywords import spell
from redress_jax.models.oracle_view import OracleView
from redress_jax.models.stored import StoredModel
from redress_jax.report.alternatives import alternative_warnings, alternatives_section
from redress_jax.report.audit_page import PageOptions, Section
from redress_jax.report.headline import alarms
from redress_jax.report.plots import png
from redress_jax.report.training import TradeOff, resolution_warnings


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
    problem: Problem,
    view: OracleView,
    fitted: Fit,
    options: TrainOptions,
    page: PageOptions,
    meaning: Meaning,
) -> tuple[str, AuditResult]:
    """What training chose, and the audit of the test people."""
    assert fitted.vanilla is not None
    task, budget = inputs.task, options.max_utility_drop
    fair, vanilla = (
        task.calibration(outputs).factor * outputs
        for outputs in map(problem.outputs, (fitted.params, fitted.vanilla.params))
    )
    models, warnings, rows = [fair], resolution_warnings(fitted.error, budget), None
    statement = f"Trained for utility alone, and kept epoch {fitted.vanilla.epoch}."
    if options.method_name != "vanilla":
        fairness = task.fairness_name.format(metric=f"NDCG@{inputs.scope.length}")
        trade_off = TradeOff(fitted, options.max_utility_drop, task.measure, fairness)
        statement, models = spell(trade_off.statement()), [fair, vanilla]
        section = Section("What training chose", [statement], png(trade_off.plot()))
        page = replace(page, sections=[section])
    tested = replace(inputs.scope, oracle=inputs.similarity.oracle)
    # Without labels of two classes among the test people there is nothing to compare.
    with suppress(InputError):
        if inputs.scope.size <= terms.MAX_FULL_BATCH:  # They need everybody's peers.
            rows = beside_alternatives(task, tested, view, fair, vanilla, budget)
    if rows is not None:
        warnings += alternative_warnings(rows, task.measure, budget / 100)
        page = replace(page, sections=[*page.sections, alternatives_section(rows, task.measure)])
    audit = partial(
        audit_people,
        inputs.people.warning(warnings),
        inputs.similarity,
        *(task.outcomes(outputs, meaning.favourable) for outputs in models),
        sampling=Sampling(options.k, seed=options.seed),
        meaning=meaning,
        extras={"alternatives": rows},
    )
    try:
        return statement, audit(among=task.nodes("test"), page=page)
    except NoPeersError:
        note = "No test person has a peer, so this covers everybody, training people included."
        return statement, audit(page=replace(page, subtitle=note))


def finish_training(
    model: StoredModel,
    fitted: Fit,
    settings: dict[str, Any],
    predictions: pd.DataFrame,
    report: AuditResult,
    statements: Sequence[str],
    folder: Path | None,
) -> TrainResult:
    assert fitted.vanilla is not None
    trace = pd.DataFrame(fitted.checks)
    training = settings | {
        "oracle": report.summary["oracle"]["description"],
        "vanilla_epochs": fitted.vanilla.epoch,
        "fair_epochs": fitted.chosen.epoch,
        "gamma": fitted.chosen.gamma,
    }
    is_alarming = bool(alarms(report.lookup.findings))
    result = TrainResult(
        model.params,
        fitted.vanilla.params,
        trace.assign(chosen=trace.epoch == fitted.chosen.epoch),
        training,
        predictions,
        report,
        "\n".join([report.text, *statements] if is_alarming else [*statements, report.text]),
        model,
    )
    if folder is not None and devices.is_leader():
        result.save(folder)
    return result
