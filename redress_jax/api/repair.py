"""Making any outputs fairer: by a bounded move, or by a fair layer within a utility budget."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from redress_jax.api.audit_inputs import OutputOptions, is_regression, read_inputs
from redress_jax.api.audit_people import audit_people
from redress_jax.api.repair_layer import repair_by_layer
from redress_jax.api.results import RepairResult
from redress_jax.common import forks, notices
from redress_jax.common.atomic import ensure_folder
from redress_jax.common.checks import MAX_SEED, check_choice, check_number, check_whole
from redress_jax.core.oracles import Oracle
from redress_jax.errors import InputError
from redress_jax.files.outputs.decisions import turning_scores
from redress_jax.files.outputs.table import OutputTable
from redress_jax.files.outputs.writing import check_outputs_path, updated_frame
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import OracleOptions, SimilarityMeasure, build_similarity
from redress_jax.files.people.roles import Columns, Names
from redress_jax.files.storage.claims import check_writes
from redress_jax.files.tables.reading import TableLike
from redress_jax.files.tables.table import ReadOptions
from redress_jax.metrics.predictions import DecisionRule, Predictions
from redress_jax.peers.index import prepare_everybody
from redress_jax.peers.search import DEFAULT_SAMPLE, Sampling
from redress_jax.report.audit_page import PageOptions
from redress_jax.report.provenance import Call
from redress_jax.report.repair import describe_moves
from redress_jax.report.sections import Description
from redress_jax.scorecard.options import CardOptions
from redress_jax.training.moves import REPAIR_METHODS, relative_change, repair_outputs
from redress_jax.training.scope import Scope

# A move holds a few float64 copies of all outputs, and needs everybody's peers.
MAX_PEOPLE = 1_000_000
MAX_OUTPUTS = 30_000_000
DEFAULT_CHANGE = 0.1  # of the outputs' spread


@notices.collecting()
def repair(
    outputs: TableLike,
    nodes: TableLike = None,
    *,
    max_change: float | None = None,
    method: str = "plus",
    max_utility_drop: float | None = None,
    utility: str | None = None,
    max_group_widening: float | None = None,
    monotone: str | Mapping[str, Any] | None = None,
    max_odds_ratio: float | None = None,
    model_columns: Names = None,
    model: str | os.PathLike[str] | None = None,
    records: str | os.PathLike[str] | None = None,
    id: str | None = None,
    label: Any = None,
    task: str | None = None,
    unlabelled: Any = None,
    group: Any = None,
    bands: Any = None,
    split: Any = None,
    drop: Names = None,
    categorical: Names = None,
    fill: str | None = None,
    edges: TableLike = None,
    edge_ends: Names = None,
    bipartite: bool | None = None,
    oracle: str | Oracle | None = None,
    oracle_columns: str | Sequence[str] | Mapping[str, float] | None = None,
    judgements: TableLike = None,
    min_similarity: float | None = None,
    output_columns: Names = None,
    output_id: str | int | None = None,
    decision: str | None = None,
    threshold: float | None = None,
    top_share: float | None = None,
    positive: Any = None,
    favourable: str | None = None,
    k: int = 10,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    missing: Any = None,
    decimal: str | None = None,
    dates: str | None = None,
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
        that of the outputs less their column means. It is 0.1 by default, and a layer has none.
      method: "plus", or "inform" for InFoRM's post-processor.
      max_utility_drop: the points of utility that a layer may cost; 1 by default.
      utility, max_group_widening, monotone: a layer's, as in `train`.
      max_odds_ratio: how many times a layer may change anybody's odds; 3 by default.
      model_columns: the columns that your model uses. Only these can get a layer's points. They
        are needed if the table explains too little of the outputs to hold all its inputs.
      model: a folder to store the layer in, with its report. They list nobody.
      records: another folder, for the report's files on people, as in `train`.
      seed: fixes every random choice.
      out: a file to save the result in.
    """
    call = Call(locals())
    forks.refuse_if_forked()
    of_layer: dict[str, Any] = {
        "model": model,
        "max_utility_drop": max_utility_drop,
        "utility": utility,
        "max_group_widening": max_group_widening,
        "monotone": monotone,
        "max_odds_ratio": max_odds_ratio,
        "model_columns": model_columns,
    }
    method = check_choice("method", method, REPAIR_METHODS)
    seed = check_whole("seed", seed, 0, MAX_SEED)
    columns = Columns(
        id=id,
        label=label,
        group=group,
        split=split,
        unlabelled=unlabelled,
        drop=drop,
        categorical=categorical,
        fill=fill,
        task=task,
        is_continuous=is_regression(task),
        bands=bands,
    )
    folder = None if model is None else Path(model)
    # Any one of a layer's keywords asks for a layer.
    stated = {name: value for name, value in of_layer.items() if value is not None}
    options = None
    if stated:
        first_keyword = next(iter(stated))
        stated.pop("model", None)
        options = CardOptions(k=k, **stated)
        has_move_options = max_change is not None or method != "plus"
        _check_layer(first_keyword, options, nodes, columns, has_move_options)
    if max_change is not None:
        max_change = check_number("max_change", max_change, 1, ", such as 0.1 for 10%")
    check_writes(call.input_files, file=out, model=folder, records=records, is_layer=True)
    if out is not None:
        check_outputs_path(Path(out))
    for each in filter(None, (folder, records)):
        ensure_folder(Path(each))

    # A layer's report needs only a sample. Records list people, so they get the usual audit.
    is_sampled = options is not None and records is None
    sampling = Sampling(k, DEFAULT_SAMPLE if is_sampled else None, seed)
    rule = DecisionRule(threshold, top_share, favourable, positive)
    choice = OracleOptions(oracle, oracle_columns, judgements, min_similarity)
    reading = ReadOptions(
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        no_header=no_header,
        dates=dates,
        missing=missing,
        edge_ends=edge_ends,
        output_id=output_id,
        bipartite=bipartite,
    )
    people, choice, (given,), (before,) = read_inputs(
        outputs=[outputs],
        nodes=nodes,
        edges=edges,
        columns=columns,
        choice=choice,
        reading=reading,
        stated=OutputOptions(rule, output_columns, decision),
        for_layer=options is not None,
    )
    _check_size(given.values)
    if positive is not None and given.values.shape[1] > 2:
        raise InputError("In a repair, `positive` needs one score or two probabilities.")
    _refuse_own_decisions(given, before)
    job = _Repair(people, choice, given, before, sampling, rule, call)
    if options is not None:
        result = job.by_layer(options, folder)
    else:
        result = job.by_moves(DEFAULT_CHANGE if max_change is None else max_change, method)
    if out is not None:
        result.save(out)
    if records is not None:
        result.save_records(records)
    return result


@dataclass(frozen=True, eq=False)
class _Repair:
    """What was read, and the two ways to repair it."""

    people: Dataset
    choice: OracleOptions
    given: OutputTable
    before: Predictions
    sampling: Sampling
    rule: DecisionRule
    call: Call

    def by_moves(self, max_change: float, method: str) -> RepairResult:
        given = self.given
        k = self.sampling.k
        seed = self.sampling.seed
        similarity = build_similarity(self.people, self.choice)
        oracle, recall = prepare_everybody(similarity.oracle, k, seed)

        def result_of(values: np.ndarray, unchanged_because: str = "") -> RepairResult:
            description = describe_moves(given, values, max_change, recall, unchanged_because)
            return self._result(
                replace(self.before, values=values), similarity, method, description
            )

        notices.begin_job(f"Repairing by {method}")
        values = repair_outputs(self.before, Scope(oracle, k=k), max_change, method, seed)
        if (given.values == given.values[0]).all():
            reason = "They are the same for everybody."
        elif np.array_equal(values, given.values):
            reason = "There was no room to move."
        else:
            result = result_of(values)
            if _is_fairer(result.report.summary):
                return result
            reason = "No move within `max_change` that was tried made them fairer."
        return result_of(given.values.copy(), reason)

    def by_layer(self, options: CardOptions, folder: Path | None) -> RepairResult:
        layered = repair_by_layer(self.people, self.choice, self.given, self.before, options)
        result = self._result(
            layered.after, layered.similarity, "a fair layer", layered.description, layered.audited
        )
        if folder is not None:
            layered.model.save(folder, layered.settings, result.report.write_report)
        return replace(result, model=layered.model)

    def _result(
        self,
        after: Predictions,
        similarity: SimilarityMeasure,
        means: str,
        description: Description,
        among: np.ndarray | None = None,
    ) -> RepairResult:
        given = self.given
        values = after.values
        with notices.collecting() as outdated:
            table = updated_frame(given, self.before, after)
        threshold = after.threshold
        report = audit_people(
            self.people,
            similarity,
            replace(self.before, values=values, threshold=threshold),
            self.before,
            call=self.call,
            sampling=self.sampling,
            page=PageOptions(
                title="Repair report",
                subtitle=f"By {means}",
                after_name="Repaired",
                sections=description.sections,
            ),
            description=description._replace(warnings=[*outdated.warnings, *description.warnings]),
            among=among,
            rule=self.rule,
        )
        outputs = values[:, 0] if values.shape[1] == 1 else values
        return RepairResult(
            outputs=outputs[given.people],
            table=table,
            change=relative_change(given.values, values),
            largest_move=float(np.abs(values - given.values).max()),
            report=report,
            text=report.text_with(description.statements),
            given=given,
        )


def _check_layer(
    keyword: str, options: CardOptions, nodes: TableLike, columns: Columns, has_move_options: bool
) -> None:
    asked = f"`{keyword}` asks for a fair layer, which"
    if columns.label is None or nodes is None:
        raise InputError(
            f"{asked} needs the people's `nodes`, and a `label` to hold its budget on."
        )
    if has_move_options:
        raise InputError(f"{asked} takes no `max_change` or `method`.")
    if options.max_group_widening is not None and columns.group is None:
        raise InputError("`max_group_widening` needs `group`.")


def _is_fairer(summary: dict[str, Any]) -> bool:
    """Whether the leading figure improved at all. The report says whether that is a clear gain."""
    change = summary["change"]
    lead = summary["leading_figure"]
    if change["keeps_order"] or change[lead] is None:
        return False
    higher_is_fairer = lead == "ndcg"
    return change[lead] > 0 if higher_is_fairer else change[lead] < 0


def _refuse_own_decisions(given: OutputTable, outputs: Predictions) -> None:
    """New outputs need new decisions, and only a rule can give those."""
    if outputs.own_decisions is None:
        return
    problem = (
        f"The decisions in the column {outputs.decision_column!r} of {given.table.name} must be "
        "made again from the repaired outputs"
    )
    if outputs.score is None:
        raise InputError(f"{problem}, but they are not the likeliest classes. Remove that column.")
    turns = turning_scores(outputs.score, outputs.own_decisions == 1)
    how = "No threshold gives exactly those."
    if turns is not None:
        how = f"They turn between the scores {turns[0]:.6g} and {turns[1]:.6g}."
    raise InputError(f"{problem}. {how} Say where with `threshold`.")


def _check_size(values: np.ndarray) -> None:
    if len(values) > MAX_PEOPLE:
        raise InputError(f"There are {len(values):,} people, and repair takes {MAX_PEOPLE:,}.")
    if values.size > MAX_OUTPUTS:
        raise InputError(
            f"The outputs hold {values.size:,} numbers, and repair takes {MAX_OUTPUTS:,}."
        )
