"""Written text never runs as a formula, and still joins back."""

import csv

import numpy as np
import pandas as pd
import pytest
from table_samples import named

from redress_jax.files.outputs.table import read_outputs
from redress_jax.files.outputs.writing import updated_frame
from redress_jax.files.tables.writing import write_table
from redress_jax.metrics.predictions import Predictions


def test_formulas_stay_text_and_ids_stay_as_typed(tmp_path):
    ids = ["007", "NA", "-5", "725731259612196865", "<script>"]
    write_table(tmp_path / "t.csv", pd.DataFrame({"=name": [*ids, "=1+1", "@x", "-1+1"]}))
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == [f'"{text}"' for text in ["'=name", *ids, "'=1+1", "'@x", "'-1+1"]]


RUNNING = ["a;=1+1", "x\r=1+1", "\n=1+1", "＝1+1", " =1+1", "a\t@x", 'a;"+cmd', "a,=1+1", "=1+1"]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv"])
def test_no_cell_runs_whichever_separator_a_spreadsheet_expects(tmp_path, name):
    write_table(tmp_path / name, pd.DataFrame({"score": 0.5, "note": RUNNING, "more": RUNNING}))
    for separator in ";\t" + "," * (name == "t.csv"):
        with (tmp_path / name).open(newline="", encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=＝+@"))]


def test_marked_text_joins_back_and_is_not_marked_again(tmp_path):
    ids = named([*dict.fromkeys(text.strip() for text in RUNNING)], "user")
    frame = pd.DataFrame({"user": ids.values, "score": np.arange(len(ids)), "note": "=A1"})
    write_table(tmp_path / "first.csv", frame[::-1])
    outputs = read_outputs(tmp_path / "first.csv", ids)
    assert outputs.values[:, 0].tolist() == frame.score.tolist()
    scores = Predictions(outputs.values, "score")
    write_table(tmp_path / "second.csv", updated_frame(outputs, scores, scores))
    assert (tmp_path / "second.csv").read_bytes() == (tmp_path / "first.csv").read_bytes()
