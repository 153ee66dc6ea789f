"""Making any outputs fairer while moving them little, with no model and no labels."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from redress_jax import progress
from redress_jax.analysis.findings import Findings
from redress_jax.analysis.meaning import Meaning, interpret
from redress_jax.analysis.peers import Sampling
from redress_jax.analysis.spreading import prepare_spread
from redress_jax.api.audit_inputs import as_outcomes, read_inputs
from redress_jax.api.audit_people import audit_people
from redress_jax.api.repair_columns import follow_decisions
from redress_jax.api.repair_result import RepairResult
from redress_jax.checks import MAX_SEED, check_choice, check_number, check_whole
from redress_jax.core.oracles import Oracle
from redress_jax.errors import InputError
from redress_jax.files.atomic import refuse_overwriting
from redress_jax.fit.terms import Scope
from redress_jax.inputs.people import Names
from redress_jax.keywords import gather, spell
from redress_jax.report.audit_page import PageOptions, Section
from redress_jax.report.headline import alarms
from redress_jax.report.repair import describe_move, outlier_warnings
from redress_jax.tables.outputs import check_outputs_path
from redress_jax.tables.reading import TableLike
from redress_jax.tasks.move_bounds import relative_change
from redress_jax.tasks.moves import REPAIR_METHODS, repair_outputs

# Everybody's peers are found once, by an exact search that is quadratic.
MAX_PEOPLE = 200_000
MAX_OUTPUTS = 30_000_000


def repair(
    outputs: TableLike,
    nodes: TableLike = None,
    *,
    max_change: float = 0.1,
    method: str = "plus",
    id: str | None = None,
    label: Any = None,
    unlabelled: Any = None,
    group: Any = None,
    split: Any = None,
    drop: Names = None,
    categorical: Names = None,
    fill: str | None = None,
    edges: TableLike = None,
    oracle: str | Oracle | None = None,
    oracle_columns: str | Sequence[str] | Mapping[str, float] | None = None,
    judgements: TableLike = None,
    min_similarity: float | None = None,
    output_columns: Names = None,
    threshold: float | None = None,
    top_share: float | None = None,
    positive: Any = None,
    favourable: str | None = None,
    k: int = 10,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
) -> RepairResult:
    """Move any outputs a little, so that they treat similar people more alike.

    The keywords are the flags of `redress-jax repair`. Those not listed here are as in `audit`.
    `label`, `group`, `split` and what the outputs mean serve only the report.

    Args:
      outputs: a score, probabilities or an embedding per person: an array, data frame or path,
        or a dict by id.
      max_change: the most that they may move, from 0 to 1: the Frobenius norm of the change over
        that of the outputs less their column means.
      method: "plus", or "inform" for InFoRM's post-processor.
      seed: fixes every random choice.
      out: a file to save the result in.
    """
    keywords = dict(locals())
    max_change = check_number("max_change", max_change, 1, ", such as 0.1 for 10%")
    method = check_choice("method", method, REPAIR_METHODS)
    sampling = Sampling(k, seed=check_whole("seed", seed, 0, MAX_SEED))
    meaning = gather(Meaning, keywords)
    if out is not None:
        refuse_overwriting([nodes, outputs, edges, judgements], [Path(out)])
        check_outputs_path(Path(out))
    people, similarity, (given,) = read_inputs([outputs], keywords)
    _check_size(given.values)
    before = as_outcomes(given, people)
    if positive is not None and given.values.shape[1] > 2:
        raise InputError("In a repair, `positive` needs one score or two probabilities.")
    decided = interpret(before, None, meaning, people.labels).after
    scope = Scope(prepare_spread(similarity.oracle, k, seed), k=k)

    def result_of(values: np.ndarray, notes: list[str]) -> RepairResult:
        after = replace(before, values=values)
        predictions, warnings = follow_decisions(given, decided, replace(decided, values=values))
        warnings += outlier_warnings(given, values, max_change)
        sections = [Section("Move", notes)]
        page = PageOptions("Repair report", f"By {method}", "Before", "Repaired", sections)
        report = audit_people(
            people.warning(warnings),
            similarity,
            after,
            before,
            sampling=sampling,
            page=page,
            meaning=meaning,
        )
        is_alarming = bool(alarms(report.lookup.findings))
        return RepairResult(
            (values[:, 0] if values.shape[1] == 1 else values)[given.people],
            given.to_frame(values, predictions),
            relative_change(given.values, values),
            float(np.abs(values - given.values).max()),
            report,
            "\n".join([report.text, *notes] if is_alarming else [*notes, report.text]),
            given,
        )

    def unchanged(reason: str) -> RepairResult:
        return result_of(given.values.copy(), [spell(f"The outputs are unchanged. {reason}")])

    progress.begin_job(f"Repairing by {method}")
    values = repair_outputs(before, scope, max_change, method, seed)
    if (given.values == given.values[0]).all():
        result = unchanged("They are the same for everybody.")
    elif np.array_equal(values, given.values):
        result = unchanged("There was no room to move.")
    else:
        result = result_of(values, describe_move(given, values, max_change))
        if not _is_fairer(result.report.lookup.findings):
            result = unchanged("No move within `max_change` that was tried made them fairer.")
    if out is not None:
        result.save(out)
    return result


def _is_fairer(findings: Findings) -> bool:
    """Whether the leading figure improved at all. The report says whether that is a clear gain."""
    change, lead = findings.change, findings.after.treatment.lead
    if change is None or change.keeps_order or not change.figures:
        return False
    return change.figures[lead].value * (1 if lead == "ndcg" else -1) > 0


def _check_size(values: np.ndarray) -> None:
    if len(values) > MAX_PEOPLE:
        raise InputError(f"There are {len(values):,} people, and repair takes {MAX_PEOPLE:,}.")
    if values.size > MAX_OUTPUTS:
        raise InputError(
            f"The outputs hold {values.size:,} numbers, and repair takes {MAX_OUTPUTS:,}."
        )
