import csv

import numpy as np
import pandas as pd
import pytest

from redress_jax.errors import InputError
from redress_jax.tables.ids import Ids, read_ids
from redress_jax.tables.outputs import probability_columns, read_outputs, write_outputs
from redress_jax.tables.reading import read_table
from redress_jax.tables.writing import write_table


def named(*ids):
    return read_ids(read_table(pd.DataFrame({"user": ids})), "user")


ABC = named("a", "b", "c")


@pytest.fixture
def file(tmp_path):
    def file(content):
        (tmp_path / "scores.csv").write_text(content)
        return tmp_path / "scores.csv"

    return file


@pytest.mark.parametrize("heading", ["user", "id", "person", ""])
def test_rows_are_joined_by_id(file, heading):
    outputs = read_outputs(file(f"{heading},score\nc,3\na,1\nb,2\n"), ABC)
    assert outputs.values.tolist() == [[1], [2], [3]]
    assert outputs.kind == "score"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,s\n,points\na,1\nb,1\nc,2\n", "line 2.*units or a second row of the header"),
        ("user,s\ntext,%\na,1\nb,1\nc,2\n", "line 2.*units or a second row of the header"),
        ("user,p,q\n,0,1\na,1,0\nb,1,0\nc,0,1\n", "line 2.*units or a second row of the header"),
        ("s\npoints\n1\n1\n2\n", "line 2.*units or a second row of the header"),
        ("user,s\nz,3\na,1\nb,1\nc,2\n", "line 2.*'z' is not an id"),
        ("user,s\na,1\nc,2\n", r"no row for the id\(s\) 'b'"),
        ("user,s\na,1\nb,1\nc,2\nb,3\n", "line 5.*'b' repeats the id of line 3"),
        ("user,s\na,1\nb,1\nz,2\n", "line 4.*'z' is not an id"),
        ("user,s\na,1\nb,nan\nc,2\n", "line 3.*not a finite number"),
        ("s\n1\n2\n", "2 rows for 3 people"),
    ],
)
def test_rows_that_do_not_fit_are_named(file, content, message):
    with pytest.raises(InputError, match=message):
        read_outputs(file(content), ABC)


@pytest.mark.parametrize(
    "content", ["0,1\n1,0\n.5,.5\n", "0,1\n0,1\n1,0\n.5,.5\n", "0 1\n1 0\n.5 .5\n", "0\n0\n1\n.5\n"]
)
def test_without_ids_rows_go_by_order(file, content):
    assert read_outputs(file(content), ABC).values[:, 0].tolist() == [0, 1, 0.5]


def test_columns_can_be_chosen_or_excluded(file):
    path = file(",x,y,label\n0,1,4,0\n1,2,5,1\n2,3,6,0\n")
    assert read_outputs(path, ABC, exclude=["label", "absent", None]).columns == ("x", "y")
    assert read_outputs(path, ABC, columns=["y"]).values.tolist() == [[4], [5], [6]]


def test_npy_is_read_and_written_but_never_unpickled(tmp_path):
    path = tmp_path / "scores.npy"
    np.save(path, np.arange(3, dtype=np.float32))
    given, values = read_outputs(path, ABC), np.array([3.0, 4, 5])
    write_outputs(path, given, given.to_frame(values), values)
    assert read_outputs(path, ABC).values.tolist() == [[3], [4], [5]]
    np.save(path, np.array([{}, {}, {}]), allow_pickle=True)
    with pytest.raises(InputError, match="never unpickled"):
        read_outputs(path, ABC)


@pytest.mark.parametrize("name", ["p.csv", "p.tsv.gz", "p.parquet"])
@pytest.mark.parametrize(
    "ids",
    [named("007", "7", "NA", "-5", "725731259612196865", "=1+1", "'=1+1"), Ids.row_numbers(7)],
)
def test_our_predictions_read_back_as_probabilities(tmp_path, ids, name):
    probabilities = np.random.default_rng(0).dirichlet([1, 1], size=7)
    columns = {ids.heading: ids.values, **probability_columns(["-1", "1"], probabilities)}
    write_table(tmp_path / name, pd.DataFrame(columns)[::-1])
    outputs = read_outputs(tmp_path / name, ids)
    assert (outputs.kind, outputs.classes) == ("probabilities", ("-1", "1"))
    np.testing.assert_array_equal(outputs.values, probabilities)


def test_formulas_stay_text_and_ids_stay_as_typed(tmp_path):
    ids = ["007", "NA", "-5", "725731259612196865", "<script>"]
    write_table(tmp_path / "t.csv", pd.DataFrame({"=name": [*ids, "=1+1", "@x", "-1+1"]}))
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == [f'"{text}"' for text in ["'=name", *ids, "'=1+1", "'@x", "'-1+1"]]


def test_new_values_are_written_in_the_original_layout(file):
    header = "note,user,prediction,probability_no,probability_yes\n"
    path = file(header + "01,c,no,0.6,0.4\n02,a,no,1,0\n,b,yes,0,1\n")
    outputs, values = read_outputs(path, ABC), np.array([[0.9, 0.1], [0.2, 0.8], [0.4, 0.6]])
    frame = outputs.to_frame(values, np.array(["no", "yes", "yes"], dtype=object))
    write_outputs(path, outputs, frame, values)
    rows = "01,c,yes,0.4,0.6\n02,a,no,0.9,0.1\n,b,yes,0.2,0.8\n"
    assert path.read_text().replace('"', "") == header + rows


RUNNING = ["a;=1+1", "x\r=1+1", "\n=1+1", "＝1+1", " =1+1", "a\t@x", 'a;"+cmd', "a,=1+1", "=1+1"]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv"])
def test_no_cell_runs_whichever_separator_a_spreadsheet_expects(tmp_path, name):
    write_table(tmp_path / name, pd.DataFrame({"score": 0.5, "note": RUNNING, "more": RUNNING}))
    for separator in ";\t" + "," * (name == "t.csv"):
        with (tmp_path / name).open(newline="", encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=＝+@"))]


def test_marked_text_joins_back_and_is_not_marked_again(tmp_path):
    ids = named(*dict.fromkeys(text.strip() for text in RUNNING))
    frame = pd.DataFrame({"user": ids.values, "score": np.arange(len(ids)), "note": "=A1"})
    write_table(tmp_path / "first.csv", frame[::-1])
    outputs = read_outputs(tmp_path / "first.csv", ids)
    assert outputs.values[:, 0].tolist() == frame.score.tolist()
    write_table(tmp_path / "second.csv", outputs.to_frame(outputs.values))
    assert (tmp_path / "second.csv").read_bytes() == (tmp_path / "first.csv").read_bytes()
