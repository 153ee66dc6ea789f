"""`redress-jax run`: train and compare methods on a benchmark graph."""

import inspect
from typing import Any

from redress_jax.cli import parsing
from redress_jax.cli.console import say, show_table
from redress_jax.cli.declare import with_flags
from redress_jax.cli.flags import Flag, benchmark
from redress_jax.cli.reporter import reporting


@with_flags(
    benchmark.BENCHMARK,
    max_utility_drop=Flag(
        "POINTS", "The budget, or several as in 0.5,1,2. Default: 1.", parse=parsing.budgets
    ),
    split=Flag("NAME", "published (default, if the file has masks) or random."),
    utility="accuracy, balanced-accuracy, auc or hits (links). "
    "Default: auc for two classes or links.",
    out="A folder for results.json, tables, outputs and plots.",
    task="node or link. Default: the dataset's.",
    oracle="cosine (default; for nodes, on features propagated two hops), raw-cosine or jaccard.",
    k="The length of the lists in training. Results are measured at the default, 10.",
    method="Any of vanilla, redress, plus, inform, pfr, gfairhint, gfairhint-redress, "
    "early-stopped, smooth, same-classes (nodes), degrees, allocation, untrained (links) and "
    "module:name. Default: vanilla,redress.",
    backbone="peer, sage, gcn, gat, sgc (nodes), gae (links) or module:name. "
    "Default: sgc, or for links gcn.",
    seed=Flag("SEEDS", "As in 0,1,2, for the split and the weights.", parse=parsing.seeds),
)
def run(**keywords: Any) -> None:
    """Train methods on a benchmark graph, and compare their utility and fairness."""
    # Only now, so that the help is quick.
    from redress_jax.api.compare import Request, compare, run_comparison

    arguments = inspect.signature(compare).bind(**keywords)
    arguments.apply_defaults()
    with reporting():
        comparison = run_comparison(Request(**arguments.arguments))
    show_table(**comparison.table._asdict())
    if "out" in keywords:
        say(f"Results are in {keywords['out']}.")
