"""Making any outputs fairer: by a bounded move, or by a fair layer within a utility budget."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from redress_jax import progress
from redress_jax.api.audit_inputs import as_outcomes, read_inputs
from redress_jax.api.audit_people import audit_people
from redress_jax.api.repair_columns import follow_decisions
from redress_jax.api.repair_layer import layer_options, repair_by_layer
from redress_jax.api.repair_result import RepairResult
from redress_jax.api.train_result import save_with_reports
from redress_jax.auditing.findings import Findings
from redress_jax.auditing.predictions import DecisionRule, Predictions, interpret
from redress_jax.checks import MAX_SEED, check_choice, check_number, check_whole
from redress_jax.core.oracles import Oracle
from redress_jax.data.outputs import OutputTable, check_outputs_path
from redress_jax.data.reading import TableLike
from redress_jax.errors import InputError
from redress_jax.files.atomic import refuse_overwriting
from redress_jax.fit.options import TrainOptions
from redress_jax.fit.terms import Scope
from redress_jax.inputs.people import Names, People
from redress_jax.inputs.similarity import OracleChoice, Similarity, build_similarity
from redress_jax.keywords import gather, spell
from redress_jax.models.decision import at_stored_cut
from redress_jax.peers.index import prepare_everybody
from redress_jax.peers.search import Sampling
from redress_jax.postprocess.moves import REPAIR_METHODS, relative_change, repair_outputs
from redress_jax.report.audit_page import PageOptions, Section
from redress_jax.report.audit_text import alarms
from redress_jax.report.repair import (
    describe_move,
    describe_recall,
    outlier_warnings,
    recall_warnings,
)

MAX_PEOPLE = 1_000_000
MAX_OUTPUTS = 30_000_000
MAX_CHANGE = 0.1


def repair(
    outputs: TableLike,
    nodes: TableLike = None,
    *,
    max_change: float = MAX_CHANGE,
    method: str = "plus",
    max_utility_drop: float | None = None,
    utility: str | None = None,
    max_group_widening: float | None = None,
    monotone: str | Mapping[str, Any] | None = None,
    model: str | os.PathLike[str] | None = None,
    id: str | None = None,
    label: Any = None,
    task: str | None = None,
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
    With `max_utility_drop` or `model`, it fits a fair layer, which `predict` applies to newcomers.
    That needs the `label` of people whom your model did not train on: all of these, or those that
    `split` marks "validation". Otherwise labels, groups and decisions serve only the report.

    Args:
      outputs: a score, probabilities or an embedding per person: an array, data frame or path,
        or a dict by id.
      max_change: the most that they may move, from 0 to 1: the Frobenius norm of the change over
        that of the outputs less their column means. A layer has no such bound.
      method: "plus", or "inform" for InFoRM's post-processor.
      max_utility_drop: the points of utility that a layer may cost; 1 by default.
      utility, max_group_widening, monotone: a layer's, as in `train`.
      model: a folder to store the layer in, with its report.
      seed: fixes every random choice.
      out: a file to save the result in.
    """
    keywords = dict(locals())
    has_move_options = max_change is not MAX_CHANGE  # By identity, so a caller's own 0.1 counts.
    max_change = check_number("max_change", max_change, 1, ", such as 0.1 for 10%")
    method = check_choice("method", method, REPAIR_METHODS)
    sampling = Sampling(k, seed=check_whole("seed", seed, 0, MAX_SEED))
    meaning = gather(DecisionRule, keywords)
    if out is not None:
        refuse_overwriting([nodes, outputs, edges, judgements], [Path(out)])
        check_outputs_path(Path(out))
    options = layer_options(keywords, has_move_options or method != "plus")
    people, choice, (given,) = read_inputs([outputs], keywords, for_layer=options is not None)
    _check_size(given.values)
    before = as_outcomes(given, people)
    if positive is not None and given.values.shape[1] > 2:
        raise InputError("In a repair, `positive` needs one score or two probabilities.")
    decided = interpret(before, None, meaning, people.labels).after
    job = _Repair(people, choice, given, before, decided, sampling, meaning)
    if options is None:
        result = job.by_moves(max_change, method)
    else:
        result = job.by_layer(options, None if model is None else Path(model))
    if out is not None:
        result.save(out)
    return result


@dataclass(frozen=True, eq=False)
class _Repair:
    people: People
    choice: OracleChoice
    given: OutputTable
    before: Predictions
    decided: Predictions  # the same, as `meaning` reads them
    sampling: Sampling
    meaning: DecisionRule

    def by_moves(self, max_change: float, method: str) -> RepairResult:
        given, k, seed = self.given, self.sampling.k, self.sampling.seed
        similarity = build_similarity(self.people, self.choice)

        def result_of(values: np.ndarray, notes: list[str]) -> RepairResult:
            after = replace(self.decided, values=values)
            warnings = outlier_warnings(given, values, max_change) + recall_warnings(recall)
            notes, extras = notes + describe_recall(recall), {"index_recall": recall}
            sections = [Section("Move", notes)]
            return self._result(after, similarity, method, notes, sections, warnings, extras)

        def unchanged(reason: str) -> RepairResult:
            return result_of(given.values.copy(), [spell(f"The outputs are unchanged. {reason}")])

        oracle, recall = prepare_everybody(similarity.oracle, k, seed)
        progress.begin_job(f"Repairing by {method}")
        values = repair_outputs(self.before, Scope(oracle, k=k), max_change, method, seed)
        if (given.values == given.values[0]).all():
            return unchanged("They are the same for everybody.")
        if np.array_equal(values, given.values):
            return unchanged("There was no room to move.")
        result = result_of(values, describe_move(given, values, max_change))
        if _is_fairer(result.report.lookup.findings):
            return result
        return unchanged("No move within `max_change` that was tried made them fairer.")

    def by_layer(self, options: TrainOptions, folder: Path | None) -> RepairResult:
        model, found, among = repair_by_layer(
            self.people, self.choice, self.given, self.decided, options
        )
        after = at_stored_cut(replace(self.decided, values=found.values), found.decision)
        result = self._result(
            after,
            found.fitted.similarity,
            "a fair layer",
            found.statements,
            found.sections,
            found.warnings,
            found.extras,
            among,
        )
        if folder is not None:
            settings = options.to_json(None) | {"utility": found.fitted.sample.measure}
            save_with_reports(model, settings, result.report, result.table, folder)
        return replace(result, model=model)

    def _result(
        self,
        after: Predictions,
        similarity: Similarity,
        means: str,
        notes: list[str],
        sections: list[Section],
        warnings: list[str],
        extras: Mapping[str, Any] | None = None,
        among: np.ndarray | None = None,
    ) -> RepairResult:
        given, values = self.given, after.values
        predictions, outdated = follow_decisions(given, self.decided, after)
        report = audit_people(
            self.people.warning([*outdated, *warnings]),
            similarity,
            replace(
                self.before,
                values=values,
                threshold=after.threshold if self.meaning.top_share else None,
            ),
            self.before,
            sampling=self.sampling,
            page=PageOptions("Repair report", f"By {means}", "Before", "Repaired", sections),
            extras=extras,
            among=among,
            meaning=self.meaning,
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


def _is_fairer(findings: Findings) -> bool:
    """Whether the leading figure improved at all. The report says whether that is a clear gain."""
    change, lead = findings.change, findings.after.consistency.lead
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
