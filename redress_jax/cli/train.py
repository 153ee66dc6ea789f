"""`redress-jax train` and `redress-jax predict`: the commands on a model folder."""

from typing import Any

import redress_jax as rj
from redress_jax.cli.console import offer_records, say, show_notices
from redress_jax.cli.declare import with_flags
from redress_jax.cli.flags import files, fitting, people
from redress_jax.cli.gate import take_gate
from redress_jax.cli.reporter import reporting
from redress_jax.errors import InputError


@with_flags(
    "nodes",
    "edges",
    "edge_weight",
    "records",
    "fail_on",
    people.MEANING,
    people.COLUMNS,
    people.SIMILARITY,
    fitting.METHOD,
    fitting.TIME,
    files.READING,
    fitting.HOSTS,
    required=["out"],
    without=["max_change", "model_columns", "output_columns", "output_id", "decision"],
    out="The folder for the model and its report, which list nobody.",
)
def train(coordinator: str = "", processes: int = 1, process_id: int = 0, **keywords: Any) -> None:
    """Train a fair model on your own files: to predict --label, or without it, links."""
    from redress_jax.api.learners import checkpoints
    from redress_jax.training import devices

    # The report compares with vanilla, and has a utility of its own.
    implied = ["label"]
    if keywords.get("method") != "vanilla":
        implied.append("before")
    gate = take_gate(keywords, *implied)
    if coordinator:
        devices.join(coordinator, processes, process_id)
    elif processes != 1 or process_id:
        raise InputError("`processes` and `process_id` need `coordinator`.")
    out = keywords["out"]
    try:
        with reporting():
            result = rj.train(**keywords)
    except KeyboardInterrupt:
        if (out / checkpoints.NAME).exists():
            say("Stopped. The same command resumes the run.", err=True)
        raise
    if devices.is_leader():
        say(f"\n{result}\n\nWrote the model to {out}. Its report is {out / 'report.html'}.")
        if "records" in keywords:
            say(f"Wrote the people's records to {keywords['records']}.")
        offer_records(result.report.summary, keywords)
    gate(result.report.summary)


@with_flags(
    "nodes",
    "edges",
    "edge_ends",
    "pairs",
    "top",
    "output_id",
    "explain",
    files.READING,
    required=["model", "out"],
    out="A .csv, .tsv or .parquet to write.",
    outputs="For a layer from repair: your own model's outputs for these people.",
    id="The ids. Default: as in training.",
    edge_weight="The edges' weights. Default: as in training.",
    edge_time="The edges' times. Default: as in training.",
    backbone="Your own module as module:name, if training had one.",
)
def predict(**keywords: Any) -> None:
    """Apply a model or a fair layer: predictions by id, scores for --pairs, or --top partners."""
    frame = rj.predict(**keywords)
    show_notices(frame.attrs["notices"])
    if "rank" in frame and "target" in frame:
        kind = "recommendations"
    elif "pairs" in keywords:
        kind = "scores"
    elif "embedding_0" in frame:
        kind = "embeddings"
    else:
        kind = "predictions"
    say(f"Wrote {len(frame):,} {kind} to {keywords['out']}.")
