"""`redress-jax predict`."""

from typing import Any, cast

from redress_jax.cli import options
from redress_jax.cli.audit import refuse_overwriting
from redress_jax.cli.console import say, show_notices


def predict(
    model: options.Model,
    out: options.OutFile,
    nodes: options.Nodes = None,
    edges: options.Edges = None,
    pairs: options.Pairs = None,
    id_column: options.IdAsInTraining = None,
    edge_weight: options.EdgeWeightAsInTraining = None,
    edge_time: options.EdgeTimeAsInTraining = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Apply a trained model: classes and probabilities by id, or scores for --pairs."""
    from redress_jax.data.model_folder import MANIFEST
    from redress_jax.data.table import ReadOptions
    from redress_jax.data.writing import write_table
    from redress_jax.workflows.model import load_model
    from redress_jax.workflows.predict import apply_model

    refuse_overwriting([nodes, edges, pairs, model / MANIFEST, *model.glob("*.safetensors")], [out])
    reading = ReadOptions(cast(Any, decimal), encoding, sheet)
    loaded = load_model(model)
    frame, notices = apply_model(
        loaded, nodes, edges, pairs, id_column, edge_weight, edge_time, reading
    )
    show_notices(notices)
    write_table(out, frame)
    written = "predictions" if loaded.classes else "scores" if pairs else "embeddings"
    say(f"Wrote {len(frame):,} {written} to {out}.")
