"""`redress-jax audit`."""

from pathlib import Path
from typing import Any, cast

from redress_jax.cli import options
from redress_jax.cli.console import say, show_columns, show_notices
from redress_jax.data.atomic import ensure_folder
from redress_jax.errors import InputError


def audit(
    outputs: options.Outputs,
    out: options.OutFolder,
    nodes: options.Nodes = None,
    before: options.Before = None,
    edges: options.Edges = None,
    id_column: options.Id = None,
    label: options.Label = None,
    unlabelled: options.Unlabelled = None,
    group: options.Group = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    fill: options.Fill = None,
    oracle: options.Oracle = None,
    oracle_columns: options.OracleColumns = None,
    judgements: options.Judgements = None,
    k: options.K = 10,
    output_columns: options.OutputColumns = None,
    threshold: options.Threshold = None,
    favourable: options.Favourable = None,
    sample: options.Sample = None,
    seed: options.Seed = 0,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Check whether any model treats similar people alike, and report whom it does not."""
    from redress_jax.analysis.peers import Scope
    from redress_jax.data.table import ReadOptions
    from redress_jax.report.audit_page import PageOptions
    from redress_jax.workflows.audit import audit_people
    from redress_jax.workflows.audit_inputs import as_outcomes, read_inputs
    from redress_jax.workflows.audit_result import FILES
    from redress_jax.workflows.people import Columns
    from redress_jax.workflows.similarity import OracleChoice

    scope = Scope(k, sample, seed)
    written = [out / name for name in FILES]
    refuse_overwriting([nodes, outputs, before, edges, judgements], written)
    people, similarity, found = read_inputs(
        [outputs] if before is None else [outputs, before],
        nodes,
        edges,
        Columns(id_column, label, group, None, unlabelled, drop, categorical, fill),
        OracleChoice(oracle, oracle_columns, judgements),
        ReadOptions(cast(Any, decimal), encoding, sheet),
        output_columns,
    )
    outcomes = [as_outcomes(one, threshold, favourable) for one in found]
    ensure_folder(out)
    say(f"Read {len(people):,} people from {nodes or outputs}.", err=True)
    show_columns(people.column_notes())

    compared = "" if before is None else f", compared with {before.name}"
    whose = "" if nodes is None else f", for the people in {nodes.name}"
    page = PageOptions(subtitle=f"{outputs.name}{compared}{whose}")
    result = audit_people(people, similarity, *outcomes, scope=scope, page=page)
    result.save(out)
    show_notices(result.summary["notices"])
    say(f"\n{result}\n\nWrote {', '.join(map(str, written))}.")


def refuse_overwriting(inputs: list[Path | None], written: list[Path]) -> None:
    """A node table is often called nodes.csv, as one of the results is."""
    for path in written:
        if path.resolve() in [source.resolve() for source in inputs if source is not None]:
            raise InputError(f"The results would overwrite the input {path}. Choose another --out.")
