"""Ids, and a pandas index that is followed or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from table_samples import NODES, read_saved

from redress_jax.errors import InputError
from redress_jax.files.outputs.table import read_outputs
from redress_jax.files.people.ids import read_ids
from redress_jax.files.people.reading import dataset_of_outputs, read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions


def test_ids():
    table = read_saved("id,x\n725731259612196864,1\n725731259612196865,1\n")
    assert read_ids(table, "ID").values.tolist() == ["725731259612196864", "725731259612196865"]
    assert read_ids(table).values.tolist() == ["0", "1"]
    with pytest.raises(InputError, match=r"line 3.*repeats the id of line 2"):
        read_ids(table, "x")
    with pytest.raises(InputError, match="Did you mean 'id'"):
        read_ids(table, "idd")
    with pytest.raises(InputError, match="too large to be exact"):
        read_ids(read_table(pd.DataFrame({"id": [7.25e17, 1.0]})), "id")


ORDER = [3, 0, 5, 1, 4, 2]


VALUES = pd.Series([0, 1, 2, 3, 4, 5])


BY_ID = VALUES.set_axis(NODES.person.tolist())


def found_as(role, given, nodes, **columns):
    """The number that reaches each person."""
    if role == "outputs":
        ids = read_dataset(nodes, Columns(**columns)).ids
        return read_outputs(given, ids).values[:, 0].tolist()
    if role == "split":
        parts = given.map(lambda number: ["train", "val", "test"][number // 2])
        split = read_dataset(nodes, Columns(split=parts, **columns)).split
        return np.concatenate([split.train, split.validation, split.test]).tolist()
    people = read_dataset(nodes, Columns(**{role: given}, **columns))
    return (people.labels or people.groups).codes.tolist()


ROLES = pytest.mark.parametrize("role", ["label", "group", "split", "outputs"])


@ROLES
@pytest.mark.parametrize(
    ("given", "nodes", "columns"),
    [
        (VALUES.iloc[ORDER], NODES, {}),
        (VALUES[::-1], NODES, {"id": "person"}),
        (BY_ID.iloc[ORDER], NODES, {"id": "person"}),
        (BY_ID.iloc[ORDER].rename_axis("person"), NODES, {"id": "person"}),
        (BY_ID.iloc[ORDER].rename_axis("person"), NODES.set_index("person"), {}),
        (VALUES.set_axis(ORDER), NODES.set_axis(ORDER), {}),
        (VALUES.set_axis(ORDER).iloc[ORDER], NODES.set_axis(ORDER).iloc[:], {"id": "person"}),
        (VALUES.set_axis([0, 2, 3, 7, 8, 9]), NODES, {}),
        (VALUES.set_axis([0, 2, 3, 7, 8, 9]), np.eye(6), {}),
        (VALUES, NODES.set_index("person"), {}),
    ],
    ids=range(10),
)
def test_a_series_follows_its_index(role, given, nodes, columns):
    assert found_as(role, given, nodes, **columns) == VALUES.tolist()


@ROLES
@pytest.mark.parametrize(
    ("given", "nodes", "columns", "message"),
    [
        (VALUES.iloc[ORDER], np.eye(6), {}, "sort_index"),
        (VALUES.iloc[ORDER], pl.DataFrame(NODES.to_dict("list")), {}, "sort_index"),
        (VALUES, NODES.iloc[ORDER], {}, "different orders"),
        (BY_ID.iloc[ORDER], NODES, {}, "`id='person'`"),
        (BY_ID.rename({"f": "z"}), NODES, {"id": "person"}, r"lacks the id\(s\) 'f'"),
        (
            VALUES[::-1],
            NODES.assign(person=ORDER),
            {"id": "person"},
            "both the ids and the node table's rows",
        ),
        (VALUES.set_axis(range(10, 16)), NODES.iloc[ORDER], {}, "neither"),
    ],
    ids=range(7),
)
def test_an_index_that_does_not_settle_the_order_is_refused(role, given, nodes, columns, message):
    with pytest.raises(InputError, match=message):
        found_as(role, given, nodes, **columns)


def test_a_longer_series_or_a_dict_serves_the_people_that_are_there():
    assert found_as("label", VALUES, NODES.iloc[[4, 1, 2]]) == [2, 0, 1]
    assert found_as("group", BY_ID.iloc[ORDER].to_dict(), NODES, id="person") == VALUES.tolist()


def test_without_nodes_a_series_follows_the_outputs():
    table = read_table(BY_ID.rename_axis("id"))
    people = dataset_of_outputs(table, Columns(group=BY_ID.iloc[ORDER]), ReadOptions())
    assert people.groups.codes.tolist() == VALUES.tolist()


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_a_saved_index_is_followed_like_one_in_memory(tmp_path, save):
    nodes, scores = NODES.iloc[ORDER], VALUES.to_frame("score")
    getattr(nodes, save)(tmp_path / "nodes")
    for rows in (ORDER, ORDER[::-1]):
        getattr(scores.iloc[rows], save)(tmp_path / "scores")
        for source in (nodes, tmp_path / "nodes"):
            assert found_as("outputs", tmp_path / "scores", source) == ORDER


@pytest.mark.parametrize("name", ["person", None])
def test_ids_in_a_stored_range_index(tmp_path, name):
    scores = pd.DataFrame({"score": VALUES.to_numpy()}, pd.RangeIndex(106, 100, -1, name=name))
    scores.to_parquet(tmp_path / "scores")
    nodes = NODES.assign(person=range(101, 107))
    assert found_as("outputs", tmp_path / "scores", nodes, id="person") == [5, 4, 3, 2, 1, 0]
