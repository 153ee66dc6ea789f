"""`redress-jax train`."""

from typing import Any, cast

from redress_jax.cli import options
from redress_jax.cli.audit import refuse_overwriting
from redress_jax.cli.console import say, show_columns, show_notices
from redress_jax.errors import InputError


def train(
    out: options.OutFolder,
    nodes: options.Nodes = None,
    edges: options.Edges = None,
    edge_weight: options.EdgeWeight = None,
    id_column: options.Id = None,
    label: options.Label = None,
    unlabelled: options.Unlabelled = None,
    group: options.Group = None,
    split: options.Split = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    fill: options.Fill = None,
    oracle: options.Oracle = None,
    oracle_columns: options.OracleColumns = None,
    judgements: options.Judgements = None,
    k: options.K = 10,
    method: options.Method = "plus",
    backbone: options.Backbone = "sage",
    max_utility_drop: options.MaxUtilityDrop = 1.0,
    utility: options.Utility = None,
    seed: options.TrainingSeed = 0,
    favourable: options.Favourable = None,
    edge_time: options.EdgeTime = None,
    snapshots: options.Snapshots = None,
    period: options.Period = None,
    window: options.Window = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = 1,
    process_id: options.ProcessId = 0,
) -> None:
    """Train a fair model on your own files: to predict --label, or without it, links."""
    from redress_jax.cli.progress import job_progress
    from redress_jax.data import checkpoints, model_folder
    from redress_jax.data.snapshots import Timing
    from redress_jax.data.table import ReadOptions
    from redress_jax.learning import devices
    from redress_jax.workflows.fitting import Settings
    from redress_jax.workflows.people import Columns
    from redress_jax.workflows.similarity import OracleChoice
    from redress_jax.workflows.train import train_on
    from redress_jax.workflows.train_inputs import read_train_inputs

    settings = Settings(
        method.lower(), backbone.lower(), max_utility_drop, utility and utility.lower(), k, seed
    )
    timing = Timing(edge_time, snapshots, period, window)
    refuse_overwriting([nodes, edges, judgements], [out / name for name in model_folder.REPORTS])
    if coordinator:
        devices.join(coordinator, processes, process_id)
    elif processes != 1 or process_id:
        raise InputError("--processes and --process-id need --coordinator.")
    inputs = read_train_inputs(
        nodes,
        edges,
        Columns(id_column, label, group, split, unlabelled, drop, categorical, fill),
        OracleChoice(oracle, oracle_columns, judgements),
        settings,
        ReadOptions(cast(Any, decimal), encoding, sheet),
        edge_weight=edge_weight,
        timing=timing,
        favourable=favourable,
    )
    say(f"Read {len(inputs.people):,} people from {nodes or edges}.", err=True)
    show_columns(inputs.people.column_notes())
    show_notices(inputs.people.notices)
    try:
        with job_progress(1) as progress:
            progress.start(f"Training {settings.method} with {settings.backbone}")
            result = train_on(inputs, out, progress.count_epochs, progress.say)
    except KeyboardInterrupt:
        if (out / checkpoints.NAME).exists():
            say("Stopped. The same command resumes the run.", err=True)
        raise
    if devices.is_leader():
        say(f"\n{result}\n\nWrote the model to {out}. Its report is {out / 'report.html'}.")
