"""Scores from scorecard.csv, by the queries that the manual shows."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd

ENGINES = ["sqlite", "duckdb"]
MANUAL = Path(__file__).parents[1] / "docs" / "scorecard.md"


def recomputed(engine, folder, people, scores=None):
    """Those of a layer if there are given `scores`, and otherwise those of a scorecard alone."""
    blocks = re.findall(r"```sql\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    loading, sums, of_card, of_layer = blocks
    numbers = people.set_index("person").select_dtypes("number")
    texts = people.set_index("person").drop(columns=numbers.columns)
    parts = [
        part.melt(var_name="column", value_name=name, ignore_index=False)
        for part, name in ((numbers, "x"), (texts, "category"))
    ]
    tables = {"cells": pd.concat(parts).reset_index()}
    if scores is not None:
        tables["scores"] = scores
    path = folder / "scorecard.csv"
    if engine == "duckdb":
        database = duckdb.connect()
        database.execute(loading.replace("scorecard.csv", str(path)))
        for name, table in tables.items():
            database.register(name, table)
    else:
        database = sqlite3.connect(":memory:")
        for name, table in (
            tables | {"scorecard": pd.read_csv(path, dtype={"value": str})}
        ).items():
            table.to_sql(name, database)
    with closing(database):
        database.execute(sums)
        results = dict(database.execute(of_card if scores is None else of_layer).fetchall())
    return people.person.map(results)
