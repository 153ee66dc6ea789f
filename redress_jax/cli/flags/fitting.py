"""Flags for what is fitted, and how."""

from redress_jax.cli import parsing
from redress_jax.cli.flags import Flag, Panel

METHOD: Panel = (
    "Method",
    {
        "method": Flag("NAME", "plus (default), redress, vanilla, or your own as module:name."),
        "backbone": Flag(
            "NAME",
            "peer, sage, gcn, gat, sgc (no links), ranker or gae (links), boosting or scorecard "
            "(no edges), or module:name. Default: ranker for links, sage for other graphs, and for "
            "a table the scorecard if it matches boosting.",
        ),
        "max_utility_drop": Flag(
            "POINTS", "The utility that fairness may cost. Default: 1.", float
        ),
        "utility": Flag(
            "NAME",
            "accuracy, balanced-accuracy, auc, log-loss, hits (links) or r2 (regression). "
            "Default: auc for two classes or links.",
        ),
        "max_group_widening": Flag(
            "POINTS",
            "How far gaps between groups' rates may grow. Default: 1.",
            float,
        ),
        "max_narrowing": Flag(
            "SHARE",
            "For links, how many fewer candidates may be offered: 0.1 (default) or 10%.",
            parse=parsing.share_of_one,
        ),
        "monotone": Flag("COLS", "Directions of the points: income=up,debt=down,age=none."),
        "max_odds_ratio": Flag(
            "TIMES", "How far a fair layer may change anybody's odds. Default: 3.", float
        ),
        "model_columns": Flag("COLS", "The columns that your model uses. Only they get points."),
        "tolerance": Flag(
            "COLS",
            "For a scorecard, differences that should not matter: income=2000,city=any. "
            "Default: 0.3 standard deviations for numbers.",
        ),
        "max_change": Flag(
            "SHARE",
            "The share of their spread that outputs may move: 0.1 (default) or 10%.",
            parse=parsing.share_of_one,
        ),
        "seed": Flag("N", "Fixes every random choice. Default: 0.", int),
    },
)
TIME: Panel = (
    "Links over time",
    {
        "edge_time": Flag("COL", "The edges' dates or times, by name or position."),
        "snapshots": Flag("N", "Cut into N with as many edges each. Default: 10.", int),
        "period": Flag("LENGTH", "Or cut by time, such as 30d, 2w or 12h."),
        "window": Flag("N", "How many snapshots the model sees. Default: 3.", int),
    },
)
HOSTS: Panel = (
    "Several hosts",
    {
        "coordinator": Flag("HOST:PORT", "Where process 0 listens."),
        "processes": Flag("N", "How many take part.", int),
        "process_id": Flag("N", "This one's number, from 0.", int),
    },
)
