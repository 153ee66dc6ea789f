"""Flags for the benchmark graphs and the paper's protocol."""

from pathlib import Path

from redress_jax.cli import parsing
from redress_jax.cli.flags import Flag, Panel

BENCHMARK: Panel = (
    "Benchmark",
    {
        "dataset": Flag(
            "NAME",
            "generated (default), cs, phy, acm, cora, citeseer, blogcatalog, flickr, facebook, or "
            "the path of an .npz or .mat file.",
        ),
        "data_dir": Flag("FOLDER", "Where dataset files are. Default: REDRESS_DATA.", Path),
        "metric": Flag("NAME", "What the fairness loss optimises: ndcg (default) or err."),
        "recipe": Flag(
            "NAME",
            "tuned scales the features and tunes vanilla, from which every method goes on. paper "
            "is the paper's protocol. Default: paper in the paper's own cells, and else tuned.",
        ),
        "gamma": Flag(
            "WEIGHTS",
            "A fixed weight of the fairness term in place of the budget, or several as in "
            "0.1,1,10. Default: 1 for redress under the paper's recipe, and else none.",
            parse=parsing.gammas,
        ),
        "alpha": Flag(
            "SLOPE",
            "Of redress's sigmoid. Default: the paper's, or 10; when steered, 10 or 80.",
            float,
        ),
        "select_by": Flag(
            "FIGURE",
            "What picks a checkpoint or a weight: ranking (default: the metric), disagreement "
            "(nodes) or overlap-gain (links, and the default for peer). plus then seeks it.",
        ),
        "fair_nodes": Flag(
            "NODES",
            "Whom training applies the oracle to: train, not-test or all. Default: train for the "
            "paper's methods under its recipe, and else all.",
        ),
    },
)
