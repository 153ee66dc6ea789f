"""Flags for the benchmark graphs and the paper's protocol."""

from pathlib import Path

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
        "gamma": Flag("WEIGHT", "Of redress's fairness loss. Default: 1.", float),
        "alpha": Flag("SLOPE", "Of redress's sigmoid. Default: the paper's, or 10.", float),
        "fair_nodes": Flag(
            "NODES",
            "Whom training applies the oracle to: train, not-test or all. Default: train for the "
            "paper's methods, and all for the others.",
        ),
    },
)
