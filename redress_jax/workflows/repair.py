"""Making any outputs fairer while moving them little, with no model and no labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from redress_jax.analysis import peers
from redress_jax.analysis.repair import METHODS, repair_outputs
from redress_jax.core.oracles import Oracle
from redress_jax.data.reading import Source
from redress_jax.data.table import ReadOptions
from redress_jax.errors import InputError
from redress_jax.learning.terms import Scope
from redress_jax.learning.train import Progress
from redress_jax.report.audit_page import PageOptions, Section
from redress_jax.workflows.audit import audit_people
from redress_jax.workflows.audit_inputs import AuditInputs, as_outcomes, read_inputs
from redress_jax.workflows.people import Columns, Names
from redress_jax.workflows.repair_columns import follow_decisions
from redress_jax.workflows.repair_result import RepairResult, describe_move, outlier_warnings
from redress_jax.workflows.similarity import OracleChoice

# Everybody's peers are found once, by an exact search that is quadratic.
MAX_PEOPLE = 200_000
MAX_OUTPUTS = 30_000_000


@dataclass(frozen=True)
class RepairSettings:
    max_change: float = 0.1
    method: str = "plus"
    k: int = 10
    seed: int = 0
    threshold: float | None = None
    favourable: str | None = None

    def __post_init__(self) -> None:
        change = self.max_change
        if not (isinstance(change, Real) and math.isfinite(change) and 0 <= float(change) <= 1):
            raise InputError(
                f"--max-change is a share from 0 to 1, such as 0.1 for 10%, not {change!r}."
            )
        if self.method not in METHODS:
            raise InputError(f"--method is {' or '.join(METHODS)}, not {self.method!r}.")
        peers.check_whole("--k", self.k, 1, peers.MAX_K)
        peers.check_whole("--seed", self.seed, 0, 2**31 - 1)
        object.__setattr__(self, "max_change", float(change))


def repair(
    outputs: Source,
    nodes: Source = None,
    *,
    max_change: float = 0.1,
    method: str = "plus",
    id: str | None = None,
    label: Any = None,
    unlabelled: Any = None,
    group: Any = None,
    drop: Names = None,
    categorical: Names = None,
    fill: str | None = None,
    edges: Source = None,
    oracle: str | Oracle | None = None,
    oracle_columns: str | Sequence[str] | Mapping[str, float] | None = None,
    judgements: Source = None,
    output_columns: Names = None,
    threshold: float | None = None,
    favourable: str | None = None,
    k: int = 10,
    seed: int = 0,
) -> RepairResult:
    """Move any outputs a little, so that they treat similar people more alike.

    The keywords are the flags of `redress-jax repair`. Those not listed here are as in `audit`.
    `label`, `group`, `threshold` and `favourable` serve only the report.

    Args:
      outputs: a score, probabilities or an embedding per person: an array, data frame or path,
        or a dict by id.
      max_change: the most that they may move, from 0 to 1: the Frobenius norm of the change over
        that of the outputs less their column means.
      method: "plus", or "inform" for InFoRM's post-processor.
      seed: fixes every random choice.

    Returns:
      A result with `outputs` (a float64 array) and `table` (a data frame), both in the given order;
      `change`, `largest_move`, `report` (as `audit` returns it) and `save(path)`.
    """
    settings = RepairSettings(max_change, method, k, seed, threshold, favourable)
    inputs = read_inputs(
        [outputs],
        nodes,
        edges,
        Columns(id, label, group, None, unlabelled, drop, categorical, fill),
        OracleChoice(oracle, oracle_columns, judgements),
        ReadOptions(),
        output_columns,
    )
    return repair_on(inputs, settings)


def repair_on(
    inputs: AuditInputs, settings: RepairSettings, progress: Progress | None = None
) -> RepairResult:
    people, similarity, (given,) = inputs
    _check_size(given.values)
    before = as_outcomes(given, settings.threshold, settings.favourable)
    # The report asks for one peer more, to find ties.
    similarity = replace(similarity, oracle=similarity.oracle.prepare(settings.k + 1))
    audited = peers.Scope(settings.k, seed=settings.seed)
    peers.find_peers(similarity.oracle, audited)  # Refuses an oracle that gives no peers.

    def result(values: np.ndarray, why_kept: str | None) -> RepairResult:
        notes = [why_kept] if why_kept else describe_move(given, values, settings.max_change)
        after = replace(before, values=values)
        predictions, warnings = follow_decisions(given, before, after)
        warnings += outlier_warnings(given, values, settings.max_change)
        page = PageOptions(
            "Repair report", f"By {settings.method}", "Before", "Repaired", [Section("Move", notes)]
        )
        report = audit_people(
            people.warning(warnings), similarity, after, before, scope=audited, page=page
        )
        return RepairResult(given, values, predictions, report, notes)

    scope = Scope(similarity.oracle, k=settings.k)
    values = repair_outputs(
        before, scope, settings.max_change, settings.method, settings.seed, progress
    )
    if np.array_equal(values, given.values):
        is_constant = (given.values == given.values[0]).all()
        reason = "They are the same for everybody." if is_constant else "There was no room to move."
    elif _is_fairer((repaired := result(values, None)).report.summary):
        return repaired
    else:
        reason = "No move within --max-change that was tried made them fairer."
    return result(given.values.copy(), f"The outputs are unchanged. {reason}")


def _is_fairer(summary: dict[str, Any]) -> bool:
    change = summary["change"]
    if change["verdict"] in ("rescaled", "constant"):
        return False
    if change["peer_gap_ratio"] is not None:
        return change["peer_gap_ratio"] < 0
    return change["ndcg"] > 0


def _check_size(values: np.ndarray) -> None:
    if len(values) > MAX_PEOPLE:
        raise InputError(f"There are {len(values):,} people, and repair takes {MAX_PEOPLE:,}.")
    if values.size > MAX_OUTPUTS:
        raise InputError(
            f"The outputs hold {values.size:,} numbers, and repair takes {MAX_OUTPUTS:,}."
        )
