"""`redress-jax repair`."""

from typing import Any, cast

from redress_jax.cli import options, parsing
from redress_jax.cli.audit import refuse_overwriting
from redress_jax.cli.console import say, show_columns, show_notices


def repair(
    outputs: options.Outputs,
    out: options.RepairedFile,
    nodes: options.Nodes = None,
    max_change: options.MaxChange = "0.1",
    method: options.RepairMethod = "plus",
    seed: options.RepairSeed = 0,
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
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Make any scores, probabilities or embeddings fairer, moving them by at most a set share."""
    from redress_jax.cli.progress import job_progress
    from redress_jax.data.outputs import check_outputs_path
    from redress_jax.data.table import ReadOptions
    from redress_jax.workflows.audit_inputs import read_inputs
    from redress_jax.workflows.people import Columns
    from redress_jax.workflows.repair import RepairSettings, repair_on
    from redress_jax.workflows.similarity import OracleChoice

    share = parsing.share("--max-change", max_change)
    settings = RepairSettings(share, method.lower(), k, seed, threshold, favourable)
    refuse_overwriting([nodes, outputs, edges, judgements], [out])
    check_outputs_path(out)
    inputs = read_inputs(
        [outputs],
        nodes,
        edges,
        Columns(id_column, label, group, None, unlabelled, drop, categorical, fill),
        OracleChoice(oracle, oracle_columns, judgements),
        ReadOptions(cast(Any, decimal), encoding, sheet),
        output_columns,
    )
    say(f"Read {len(inputs.people):,} people from {nodes or outputs}.", err=True)
    show_columns(inputs.people.column_notes())
    with job_progress(1) as progress:
        progress.start(f"Repairing by {settings.method}")
        result = repair_on(inputs, settings, progress.count_epochs)
    result.save(out)
    show_notices(result.report.summary["notices"])
    say(f"\n{result}\n\nWrote {out}.")
