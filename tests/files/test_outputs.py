"""Which columns are outputs, whose they are, and writing them back."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from table_samples import named, saved

from redress_jax.errors import InputError
from redress_jax.files.outputs.meaning import read_meaning
from redress_jax.files.outputs.names import probability_columns
from redress_jax.files.outputs.table import read_outputs
from redress_jax.files.outputs.writing import updated_frame, write_outputs
from redress_jax.files.people.ids import Ids, read_ids
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions
from redress_jax.files.tables.writing import write_table
from redress_jax.metrics.predictions import DecisionRule

ABC = named(["a", "b", "c"], "user")


def with_values(given, values):
    (before,) = read_meaning([given], DecisionRule(), None)
    return updated_frame(given, before, replace(before, values=values.reshape(given.values.shape)))


@pytest.mark.parametrize("heading", ["id", "person"])
def test_ids_under_another_name_are_joined_only_when_named(heading):
    path = saved(f"{heading},score\nc,3\na,1\nb,2\n")
    with pytest.raises(InputError, match=f"'{heading}'.*`output_id`"):
        read_outputs(path, ABC, columns=["score"])
    for stated in (heading, 1):
        outputs = read_outputs(path, ABC, ReadOptions(output_id=stated))
        assert outputs.values.tolist() == [[1], [2], [3]]


@pytest.mark.parametrize("heading", ["user", "USER", ""])
def test_rows_are_joined_by_id(heading):
    outputs = read_outputs(saved(f"{heading},score\nc,3\na,1\nb,2\n"), ABC)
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
        ("0,1\n1,0\n.5,.5\n", "2 rows for 3 people.*needs a header"),
    ],
)
def test_rows_that_do_not_fit_are_named(content, message):
    with pytest.raises(InputError, match=message):
        read_outputs(saved(content), ABC)


@pytest.mark.parametrize(
    "content", ["0.0,1\n1,0\n.5,.5\n", "0,1\n0,1\n1,0\n.5,.5\n", "0\n0\n1\n.5\n"]
)
def test_without_ids_rows_go_by_order(content):
    assert read_outputs(saved(content), ABC).values[:, 0].tolist() == [0, 1, 0.5]


def test_columns_can_be_chosen_or_excluded():
    path = saved(",x1,x2,age\n0,1.5,4.5,30.5\n1,2,5,41\n2,3,6,25\n")
    assert read_outputs(path, ABC, exclude=["age", "absent", None]).columns == ("x1", "x2")
    assert read_outputs(path, ABC, columns=["x2"]).values.tolist() == [[4.5], [5], [6]]
    with pytest.raises(InputError, match=r"'x1', 'x2', 'age'.*`output_columns`"):
        read_outputs(path, ABC)


def test_npy_is_read_and_written_but_never_unpickled(tmp_path):
    path = tmp_path / "scores.npy"
    np.save(path, np.arange(3, dtype=np.float32))
    given, values = read_outputs(path, ABC), np.array([3.0, 4, 5])
    write_outputs(path, given, with_values(given, values), values)
    assert read_outputs(path, ABC).values.tolist() == [[3], [4], [5]]
    np.save(path, np.array([{}, {}, {}]), allow_pickle=True)
    with pytest.raises(InputError, match="never unpickled"):
        read_outputs(path, ABC)


@pytest.mark.parametrize("name", ["p.csv", "p.tsv.gz", "p.parquet"])
@pytest.mark.parametrize(
    "ids",
    [
        named(["007", "7", "NA", "-5", "725731259612196865", "=1+1", "'=1+1"], "user"),
        Ids.row_numbers(7),
    ],
)
def test_our_predictions_read_back_as_probabilities(tmp_path, ids, name):
    probabilities = np.random.default_rng(0).dirichlet([1, 1], size=7)
    columns = {ids.heading: ids.values, **probability_columns(["-1", "1"], probabilities)}
    write_table(tmp_path / name, pd.DataFrame(columns)[::-1])
    outputs = read_outputs(tmp_path / name, ids)
    assert read_meaning([outputs], DecisionRule(), None)[0].classes == ("-1", "1")
    np.testing.assert_array_equal(outputs.values, probabilities)


def test_new_values_are_written_in_the_original_layout():
    header = "note,user,prediction,probability_no,probability_yes\n"
    path = saved(header + "01,c,no,0.6,0.4\n02,a,no,1,0\n,b,yes,0,1\n")
    outputs, values = read_outputs(path, ABC), np.array([[0.9, 0.1], [0.2, 0.8], [0.4, 0.6]])
    frame = with_values(outputs, values)
    write_outputs(path, outputs, frame, values)
    rows = "01,c,yes,0.4,0.6\n02,a,no,0.9,0.1\n,b,yes,0.2,0.8\n"
    assert path.read_text().replace('"', "") == header + rows


def test_outputs_keep_their_header_beside_nodes_without_one():
    reading = ReadOptions(no_header=True, output_id=1)
    ids = read_dataset(saved("ann,30\nbo,41\ncy,25\n"), Columns(id="1"), reading).ids
    rows = "cy,2\nann,0\nbo,1\n"
    for content in (f"1,score\n{rows}", rows, "ann,0\ncy,2\nbo,1\n"):
        outputs = read_outputs(saved(content, "scores.csv"), ids, reading, exclude=["2"])
        assert outputs.values.tolist() == [[0], [1], [2]]


def test_boolean_outputs_are_decisions(tmp_path):
    truths = np.array([True, False, True])
    (tmp_path / "o.csv").write_text("approved\nTRUE\nFALSE\nTRUE\n")
    sources = (truths, truths.tolist(), pd.Series(truths), pl.Series(truths), tmp_path / "o.csv")
    for source in sources:
        assert read_outputs(source, Ids.row_numbers(3)).values.tolist() == [[1], [0], [1]]


@pytest.mark.parametrize("decision", ["prediction", "approved"])
def test_decisions_beside_a_score_are_no_outputs(decision):
    frame = pd.DataFrame({"score": [0.2, 0.7, 0.6], decision: [0, 1, 1]})
    assert read_outputs(frame, Ids.row_numbers(3)).columns == ("score",)


def test_new_decisions_keep_the_type_of_their_column():
    given = read_outputs(pd.DataFrame({"s": [0.2, 0.7], "prediction": [0, 1]}), Ids.row_numbers(2))
    frame = with_values(given, np.array([0.6, 0.4]))
    assert frame.prediction.tolist() == [1, 0]


def test_the_keys_of_a_dict_or_an_unnamed_index_are_ids():
    scores = {"c": 3.0, "a": 1.0, "b": 2.0}
    for source in (scores, pd.Series(scores)):
        outputs = read_outputs(source, ABC)
        assert outputs.values.tolist() == [[1], [2], [3]]
        assert with_values(outputs, outputs.values).user.tolist() == ["c", "a", "b"]


@pytest.mark.parametrize("keys", [[7, 8, 9], [9, 7, 8]])
def test_a_column_of_ids_in_both_tables_needs_id(keys):
    ids = read_ids(read_table(pd.DataFrame({"key": [7, 8, 9], "age": [30, 41, 25]})))
    with pytest.raises(InputError, match="`id='key'`"):
        read_outputs(pd.DataFrame({"key": keys, "score": [0.1, 0.2, 0.3]}), ids)
