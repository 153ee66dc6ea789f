"""`redress-jax audit` and `redress-jax repair`: the commands on anybody's outputs."""

from typing import Any

import redress_jax as rj
from redress_jax.cli.console import offer_records, say, show_notices
from redress_jax.cli.declare import with_flags
from redress_jax.cli.flags import files, people
from redress_jax.cli.gate import take_gate
from redress_jax.cli.reporter import reporting

SHARED = (
    "nodes",
    "edges",
    "seed",
    people.COLUMNS,
    people.SIMILARITY,
    people.MEANING,
    files.READING,
    "fail_on",
)
SPLIT = "train, validation or test. Utility is then that of the test people."


@with_flags(
    *SHARED,
    "before",
    people.AUDITING,
    required=["outputs", "out"],
    split=SPLIT,
    out="The folder for the report.",
)
def audit(**keywords: Any) -> None:
    """Check whether any model treats similar people alike, and report whom it does not."""
    gate = take_gate(keywords)
    with reporting():
        result = rj.audit(**keywords)
    show_notices(result.summary["notices"])
    # Only now, so that the other commands do not load it.
    from redress_jax.files.storage.audit_folder import FILES

    written = [str(keywords["out"] / name) for name in FILES]
    say(f"\n{result}\n\nWrote {', '.join(written)}.")
    gate(result.summary)


@with_flags(
    *SHARED,
    "max_change",
    "max_group_widening",
    "monotone",
    "max_odds_ratio",
    "model_columns",
    "records",
    required=["outputs", "out"],
    split=SPLIT,
    utility="Fit a layer, with a budget in accuracy, balanced-accuracy, auc, log-loss or r2.",
    out="A .csv, .tsv, .parquet or .npy to write.",
    model="A folder for a fair layer, which predict applies to newcomers. Needs --label.",
    max_utility_drop="Fit a fair layer that costs at most this. Default with --model: 1.",
    method="plus (default), or the baseline inform.",
)
def repair(**keywords: Any) -> None:
    """Make any scores, probabilities or embeddings fairer: by a small move, or within a budget."""
    gate = take_gate(keywords, "before")
    with reporting():
        result = rj.repair(**keywords)
    show_notices(result.report.summary["notices"])
    written = [str(keywords[name]) for name in ("out", "model", "records") if name in keywords]
    say(f"\n{result}\n\nWrote {' and '.join(written)}.")
    offer_records(result.report.summary, keywords)
    gate(result.report.summary)
