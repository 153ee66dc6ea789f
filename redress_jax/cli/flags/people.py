"""Flags that say who the people are, who is similar, and what outputs mean for them."""

from pathlib import Path

from redress_jax.cli.flags import Flag, Panel
from redress_jax.cli.parsing import share_of_one
from redress_jax.report.finding_names import FINDINGS

COLUMNS: Panel = (
    "Columns of the node table",
    {
        "id": Flag("COL", "The ids. Default: row numbers from 0."),
        "label": Flag("COL", "The true outcomes."),
        "task": Flag("NAME", "regression, if the label is an amount. Default: classification."),
        "unlabelled": Flag("VALUE", "The value that means no label."),
        "group": Flag("COLS", "The groups to report on, such as sex,race.", list[str]),
        "bands": Flag(
            "COL=EDGES",
            "For a group of amounts, where each next band begins: age=40,62. Repeatable.",
            list[str],
        ),
        "split": Flag("COL", "train, validation or test. Default: 60/20/20 by class."),
        "drop": Flag("COLS", "Columns to leave out, such as a,b.", list[str]),
        "categorical": Flag("COLS", "Numbers that are really categories.", list[str]),
        "fill": Flag("HOW", "Fill missing values: mean, median or zero."),
    },
)
SIMILARITY: Panel = (
    "Who is similar",
    {
        "oracle": Flag(
            "NAME",
            "distance or cosine on the features, or jaccard on --edges. Default: distance on a "
            "table, and cosine for embeddings and graph models.",
        ),
        "oracle_columns": Flag("COLS", "The oracle's columns and weights: age=2,income."),
        "judgements": Flag(
            "FILE",
            "Rows of id, id, similarity. With --oracle distance they teach its weights.",
            Path,
        ),
        "edge_ends": Flag("COLS", "The two columns of people in --edges, if more could be: 1,2."),
        "bipartite": Flag(
            "",
            "The edges link people with items, which have ids of their own. Default: as they show.",
            bool,
            has_opposite=True,
        ),
        "k": Flag("N", "How many peers each person has. Default: 10.", int),
        "min_similarity": Flag("S", "Less similar people are no peers. From 0 to 1.", float),
    },
)
MEANING: Panel = (
    "What the outputs mean",
    {
        "output_columns": Flag("COLS", "The columns that hold them.", list[str]),
        "output_id": Flag("COL", "Their ids, by name or position. Default: as --id is named."),
        "decision": Flag("COL", "The model's own decisions. Default: a column so named."),
        "threshold": Flag("SCORE", "Where the decision turns; 0.5 for probabilities.", float),
        "top_share": Flag(
            "SHARE", "Or it turns at this top share: 0.1 or 10%.", parse=share_of_one
        ),
        "positive": Flag("CLASS", "The class that the score stands for."),
        "favourable": Flag(
            "END", "The scores that help a person: high or low. It is never guessed."
        ),
    },
)
AUDITING: Panel = (
    "The audit",
    {
        "sample": Flag("N", "Audit N random people. Default: 5,000 if over 50,000.", int),
        "person": Flag("ID", "Also show this person beside their peers. Repeatable.", list[str]),
        "fail_on": Flag("FINDINGS", f"Exit with 3 on any of: {', '.join(FINDINGS)}.", list[str]),
    },
)
