"""Data frames and typed files: types are kept, and an index is followed or refused."""

import datetime as dt
import io
import zipfile
from decimal import Decimal

import jax.numpy as jnp
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from jax.experimental.sparse import BCOO

from redress_jax.errors import InputError
from redress_jax.inputs.matching import with_index_as_ids
from redress_jax.inputs.people import Columns, people_of_outputs, read_people
from redress_jax.tables.dates import parse_dates
from redress_jax.tables.edges import read_edges
from redress_jax.tables.features import EncodedColumn, Encoder
from redress_jax.tables.ids import Ids
from redress_jax.tables.numerals import read_numbers
from redress_jax.tables.outputs import read_outputs
from redress_jax.tables.reading import read_table
from redress_jax.tables.table import ReadOptions

NODES = pd.DataFrame({"person": list("abcdef"), "age": [30, 41, 25, 38, 52, 47]})
ORDER = [3, 0, 5, 1, 4, 2]
VALUES = pd.Series([0, 1, 2, 3, 4, 5])
BY_ID = VALUES.set_axis(NODES.person.tolist())


def found_as(role, given, nodes, **columns):
    """The number that reaches each person."""
    if role == "outputs":
        ids = read_people(nodes, Columns(**columns)).ids
        return read_outputs(with_index_as_ids(given, nodes, ids), ids).values[:, 0].tolist()
    if role == "split":
        parts = given.map(lambda number: ["train", "val", "test"][number // 2])
        split = read_people(nodes, Columns(split=parts, **columns)).split
        return np.concatenate([split.train, split.validation, split.test]).tolist()
    people = read_people(nodes, Columns(**{role: given}, **columns))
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
        (VALUES[::-1], NODES.assign(person=ORDER), {"id": "person"}, "both the ids and the index"),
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
    people = people_of_outputs(table, Columns(group=BY_ID.iloc[ORDER]), ReadOptions())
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


def both_ways(frame, folder):
    frame.to_parquet(folder / "people.parquet")
    return frame, folder / "people.parquet", pa.Table.from_pandas(frame)


def test_categories_stay_categories_and_an_index_is_no_feature(tmp_path):
    frame = NODES.assign(
        person=[7, 3, 9, 1, 5, 8],
        postcode=pd.Categorical([10, 20, 30] * 2),
        band=pd.cut(NODES.age, [0, 40, 99]),
    ).set_index("person")
    for source in both_ways(frame.drop(columns="band"), tmp_path):
        encoder = read_people(source).with_features().encoder
        assert encoder.sources == ["age", *["postcode"] * 3]
    assert read_people(frame, Columns(group="band")).groups.names == ("(0, 40]", "(40, 99]")


def test_a_model_that_took_them_for_numbers_still_does():
    frame = pd.DataFrame({"code": pd.Categorical([10, 20])}, pd.Index([1, 2], name="person"))
    columns = tuple(EncodedColumn(name, "number") for name in ("person", "code"))
    assert Encoder(columns, None, {}).transform(read_table(frame))[0].tolist() == [[1, 10], [2, 20]]


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_a_missing_value_in_a_list_is_no_group(missing):
    for first, second in (("x", "y"), (1, 2)):
        group = [first, missing, second, second, first, missing]
        assert read_people(NODES, Columns(group=group)).groups.codes.tolist() == [
            0,
            -1,
            1,
            1,
            0,
            -1,
        ]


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
    assert len(read_outputs(frame.assign(x=[3.5, 1, 2]), Ids.row_numbers(3)).columns) > 1


def test_new_decisions_keep_the_type_of_their_column():
    given = read_outputs(pd.DataFrame({"s": [0.2, 0.7], "prediction": [0, 1]}), Ids.row_numbers(2))
    frame = given.to_frame(np.array([0.6, 0.4]), np.array(["1", "0"], dtype=object))
    assert frame.prediction.tolist() == [1, 0]


@pytest.mark.parametrize("options", [ReadOptions(), ReadOptions(decimal="comma")])
def test_typed_numbers_are_never_parsed_as_text(tmp_path, options):
    frame = pd.DataFrame({"rate": [Decimal("1.123"), Decimal("2.500")], "text": ["1,5", "2,25"]})
    for source in both_ways(frame, tmp_path):
        table = read_table(source, options)
        assert read_numbers(table, "rate").tolist() == [1.123, 2.5]
        assert read_numbers(table, "text").tolist() == [1.5, 2.25]
    mixed = pd.DataFrame({"rate": [1.123, "7"], "text": ["1,5", "2,25"]})
    mixed.to_excel(tmp_path / "book.xlsx", index=False)
    for source in (mixed, tmp_path / "book.xlsx"):
        assert read_numbers(read_table(source, options), "rate").tolist() == [1.123, 7]


def test_a_list_of_numbers_becomes_a_column_each(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(6, 3))
    frame = NODES.assign(embedding=list(vectors))
    fixed = pl.DataFrame(
        {"person": list("abcdef"), "age": NODES.age.tolist(), "embedding": vectors}
    )
    for source in (*both_ways(frame, tmp_path), fixed):
        people = read_people(source, Columns(id="person")).with_features()
        assert people.encoder.sources == ["age", "embedding_0", "embedding_1", "embedding_2"]
        assert len(people.encoder.column_weights("embedding=2")) == 3
        outputs = read_outputs(source, people.ids, columns=["embedding"])
        np.testing.assert_array_equal(outputs.values, vectors)
        without = read_people(source, Columns(id="person", drop="embedding")).with_features()
        assert without.encoder.sources == ["age"]


def test_periods_and_zoned_times_are_dates(tmp_path):
    months = pd.period_range("1970-01", periods=2, freq="M")
    frame = pd.DataFrame({"month": months, "zoned": months.to_timestamp().tz_localize("Etc/GMT-2")})
    for source in both_ways(frame, tmp_path):
        table = read_table(source)
        assert parse_dates(table, "month").tolist() == [0, 31 * 86400]
        assert parse_dates(table, "zoned").tolist() == [-7200, 31 * 86400 - 7200]


def test_a_stored_model_that_took_periods_as_numbers_still_does(tmp_path):
    months = pd.period_range("1970-03", periods=3, freq="M")
    encoder = read_people(pd.DataFrame({"month": months.asi8})).with_features().encoder
    expected, _ = encoder.transform(read_table(pd.DataFrame({"month": [2, 3, 4]})))
    for source in both_ways(pd.DataFrame({"month": months}), tmp_path):
        assert encoder.transform(read_table(source))[0].tolist() == expected.tolist()


def test_durations_count_the_same_in_any_unit():
    waits = pd.DataFrame({"wait": [dt.timedelta(days=1), dt.timedelta(days=3)]})
    encoder = read_people(waits.astype("timedelta64[s]")).with_features().encoder
    found, _ = encoder.transform(read_table(waits.astype("timedelta64[ns]")))
    assert found.tolist() == [[-1], [1]]


@pytest.mark.parametrize("cells", [[{"a": 1}] * 6, [[1.0], [1.0, 2.0]] * 3, [["x"]] * 6, [1j] * 6])
def test_a_column_of_another_type_is_refused_only_if_it_is_used(cells):
    frame = NODES.assign(odd=cells)
    with pytest.raises(InputError, match=r"'odd'.*holds.*`drop`"):
        read_people(frame).with_features()
    assert read_people(frame, Columns(drop="odd")).with_features().encoder.sources == ["age"]


@pytest.mark.parametrize(
    "source",
    [BCOO.fromdense(jnp.eye(3)), pl.LazyFrame({"a": [1]}), iter([1, 2]), {1, 2}, b"a,b", object()],
    ids=lambda source: type(source).__name__,
)
def test_an_unknown_type_is_refused_by_name(source):
    three = Ids.row_numbers(3)
    for read in (
        lambda: read_people(source),
        lambda: read_people(NODES, Columns(label=source)),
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


def test_stata(tmp_path):
    NODES.to_stata(tmp_path / "old", write_index=False)
    NODES.to_stata(tmp_path / "new", write_index=False, version=118)
    for path in tmp_path.iterdir():
        people = read_people(path, Columns(id="person"))
        assert people.ids.values.tolist() == NODES.person.tolist()
        assert read_numbers(people.table, "age").tolist() == NODES.age.tolist()


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def test_a_formula_without_a_value_is_named_if_it_is_used(tmp_path):
    path = workbook(tmp_path, people=[["age", "twice"], [30, "=A2*2"], [41, "=A3*2"]])
    with pytest.raises(InputError, match=r"cell B2 is a formula.*save it"):
        read_people(path, Columns(fill="mean")).with_features()
    assert read_people(path, Columns(drop="twice")).with_features().encoder.sources == ["age"]
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for part in old.namelist():
            content = old.read(part).replace(b"<v />", b"<v>6</v>").replace(b"<v></v>", b"<v>6</v>")
            new.writestr(part, content)
    assert read_numbers(read_table(path), "twice").tolist() == [6, 6]


def test_a_sheet_of_notes_is_passed_over_aloud(tmp_path):
    table = read_table(workbook(tmp_path, notes=[["Made in May"]], people=[["a", "b"], [1, 2]]))
    assert table.columns == ["a", "b"] and "'people'" in table.notices[0]


def test_a_far_cell_is_refused_before_the_sheet_is_filled(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "a", 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "book.xlsx")
