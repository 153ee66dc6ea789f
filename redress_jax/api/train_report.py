"""How every kind of training begins and ends."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from redress_jax import progress
from redress_jax.api.audit_result import AuditResult
from redress_jax.api.train_result import TrainResult
from redress_jax.fit import devices
from redress_jax.fit.loop import Fit
from redress_jax.inputs.people import People
from redress_jax.models.stored import StoredModel
from redress_jax.report.audit_page import PageOptions


def announce_training(
    people: People, keywords: Mapping[str, Any], settings: Mapping[str, Any]
) -> None:
    people.announce(keywords["edges" if keywords["nodes"] is None else "nodes"])
    progress.tell(*(f"Note: {notice}" for notice in people.notices))
    progress.begin_job(f"Training {settings['method']} with {settings['backbone']}")


def training_page(settings: Mapping[str, Any], ending: str) -> PageOptions:
    subtitle = f"The {settings['backbone']} backbone, trained by {settings['method']}{ending}"
    return PageOptions("Training report", subtitle, "Vanilla", "Fair model")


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
    result = TrainResult(
        model.params,
        fitted.vanilla.params,
        trace.assign(chosen=trace.epoch == fitted.chosen.epoch),
        training,
        predictions,
        report,
        "\n".join([*statements, report.text]),
        model,
    )
    if folder is not None and devices.is_leader():
        result.save(folder)
    return result
