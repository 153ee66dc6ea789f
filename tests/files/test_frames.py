"""Data frames and arrays keep their types."""

import datetime as dt

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from jax.experimental.sparse import BCOO
from table_samples import NODES, both_ways

from redress_jax.errors import InputError
from redress_jax.files.edges.edges import read_edges
from redress_jax.files.outputs.table import read_outputs
from redress_jax.files.people.ids import Ids
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.people.schema import EncodedColumn, Encoder
from redress_jax.files.tables.dates import parse_dates
from redress_jax.files.tables.parsing import read_numbers
from redress_jax.files.tables.reading import read_table


def test_categories_stay_categories_and_an_index_is_no_feature(tmp_path):
    frame = NODES.assign(
        person=[7, 3, 9, 1, 5, 8],
        postcode=pd.Categorical([10, 20, 30] * 2),
        band=pd.cut(NODES.age, [0, 40, 99]),
    ).set_index("person")
    for source in both_ways(frame.drop(columns="band"), tmp_path):
        encoder = read_dataset(source).with_features().encoder
        assert encoder.sources == ["age", *["postcode"] * 3]
    assert read_dataset(frame, Columns(group="band")).groups.names == ("(0, 40]", "(40, 99]")


def test_a_model_that_took_them_for_numbers_still_does():
    frame = pd.DataFrame({"code": pd.Categorical([10, 20])}, pd.Index([1, 2], name="person"))
    columns = tuple(EncodedColumn(name, "number") for name in ("person", "code"))
    assert Encoder(columns, None, {}).transform(read_table(frame)).tolist() == [[1, 10], [2, 20]]


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_a_missing_value_in_a_list_is_no_group(missing):
    for first, second in (("x", "y"), (1, 2)):
        group = [first, missing, second, second, first, missing]
        assert read_dataset(NODES, Columns(group=group)).groups.codes.tolist() == [
            0,
            -1,
            1,
            1,
            0,
            -1,
        ]


def test_a_list_of_numbers_becomes_a_column_each(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(6, 3))
    frame = NODES.assign(embedding=list(vectors))
    fixed = pl.DataFrame(
        {"person": list("abcdef"), "age": NODES.age.tolist(), "embedding": vectors}
    )
    for source in (*both_ways(frame, tmp_path), fixed):
        people = read_dataset(source, Columns(id="person")).with_features()
        assert people.encoder.sources == ["age", "embedding_0", "embedding_1", "embedding_2"]
        assert len(people.encoder.column_weights("embedding=2")) == 3
        outputs = read_outputs(source, people.ids, columns=["embedding"])
        np.testing.assert_array_equal(outputs.values, vectors)
        without = read_dataset(source, Columns(id="person", drop="embedding")).with_features()
        assert without.encoder.sources == ["age"]


def test_periods_and_zoned_times_are_dates(tmp_path):
    months = pd.period_range("1970-01", periods=2, freq="M")
    frame = pd.DataFrame({"month": months, "zoned": months.to_timestamp().tz_localize("Etc/GMT-2")})
    for source in both_ways(frame, tmp_path):
        table = read_table(source)
        assert parse_dates(table, "month")[0].tolist() == [0, 31 * 86400]
        assert parse_dates(table, "zoned")[0].tolist() == [-7200, 31 * 86400 - 7200]


def test_a_stored_model_that_took_periods_as_numbers_still_does(tmp_path):
    months = pd.period_range("1970-03", periods=3, freq="M")
    encoder = read_dataset(pd.DataFrame({"month": months.asi8})).with_features().encoder
    expected = encoder.transform(read_table(pd.DataFrame({"month": [2, 3, 4]})))
    for source in both_ways(pd.DataFrame({"month": months}), tmp_path):
        assert encoder.transform(read_table(source)).tolist() == expected.tolist()


def test_durations_count_the_same_in_any_unit():
    waits = pd.DataFrame({"wait": [dt.timedelta(days=1), dt.timedelta(days=3)]})
    encoder = read_dataset(waits.astype("timedelta64[s]")).with_features().encoder
    found = encoder.transform(read_table(waits.astype("timedelta64[ns]")))
    assert found.tolist() == [[-1], [1]]


@pytest.mark.parametrize("cells", [[{"a": 1}] * 6, [[1.0], [1.0, 2.0]] * 3, [["x"]] * 6, [1j] * 6])
def test_a_column_of_another_type_is_refused_only_if_it_is_used(cells):
    frame = NODES.assign(odd=cells)
    with pytest.raises(InputError, match=r"'odd'.*holds.*`drop`"):
        read_dataset(frame).with_features()
    assert read_dataset(frame, Columns(drop="odd")).with_features().encoder.sources == ["age"]


@pytest.mark.parametrize(
    "source",
    [BCOO.fromdense(jnp.eye(3)), pl.LazyFrame({"a": [1]}), iter([1, 2]), {1, 2}, b"a,b", object()],
    ids=lambda source: type(source).__name__,
)
def test_an_unknown_type_is_refused_by_name(source):
    three = Ids.row_numbers(3)
    for read in (
        lambda: read_dataset(source),
        lambda: read_dataset(NODES, Columns(label=source)),
        lambda: read_outputs(source, three),
        lambda: read_edges(source, three),
    ):
        with pytest.raises(InputError, match=f"Cannot read a .*{type(source).__name__}"):
            read()


def test_arrays_of_other_libraries():
    assert read_numbers(read_table(list(jnp.array([1, 2]))), "1").tolist() == [1, 2]
    for source in (
        jnp.array([1, 2], jnp.bfloat16),
        pa.array([1, 2]),
        pd.Index([1, 2]),
        range(1, 3),
    ):
        assert read_numbers(read_table(source), "1").tolist() == [1, 2]
    with pytest.raises(InputError, match=r"row 1.*empty"):
        read_numbers(read_table(np.ma.array([1.0, 2.0], mask=[False, True])), "1")
