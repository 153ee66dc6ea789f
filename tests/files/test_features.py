import json

import numpy as np
import pandas as pd
import pytest

from redress_jax.errors import InputError
from redress_jax.files.people.features import fit_encoder
from redress_jax.files.people.groups import read_groups
from redress_jax.files.people.labels import read_labels, read_split
from redress_jax.files.people.schema import Encoder
from redress_jax.files.tables.reading import read_table


def table_of(**columns):
    return read_table(pd.DataFrame(columns))


PEOPLE = table_of(age=[20, 40, 20, 40], city=list("abba"), same=[0.1] * 4, label=[1, 0, 1, 0])
ENCODER = fit_encoder(PEOPLE, exclude=["label", None])


def test_numbers_are_standardised_text_is_one_hot_and_constants_go(notes):
    fit_encoder(PEOPLE, exclude=["label"])
    features = ENCODER.transform(PEOPLE)
    assert features.tolist() == [[-1, 1, 0], [1, 0, 1], [-1, 0, 1], [1, 1, 0]]
    assert ENCODER.sources == ["age", "city", "city"]
    assert notes == ["Column 'same' was dropped: it is constant."]
    assert list(ENCODER.descriptions) == ["age", "city", "same"]


def test_a_saved_encoder_serves_a_new_table(notes):
    encoder = Encoder.from_json(json.loads(json.dumps(ENCODER.to_json())))
    assert (encoder.columns, encoder.fill) == (ENCODER.columns, ENCODER.fill)
    features = encoder.transform(table_of(city=["b", "new"], extra=[1, 2], Age=[50, 30]))
    assert features.tolist() == [[2, 0, 1], [0, 0, 0]]
    assert "'new'" in notes[0]
    with pytest.raises(InputError, match="no column 'age'"):
        encoder.transform(table_of(city=["a"]))


def test_only_the_chosen_rows_are_learned_from():
    table = table_of(x=[1, 3, 100], city=["a", "b", "later"])
    features = fit_encoder(table, rows=np.array([0, 1])).transform(table)
    assert features.tolist() == [[-1, 1, 0], [1, 0, 1], [98, 0, 0]]


def test_an_empty_cell_is_refused_unless_filled():
    table = table_of(x=[1, None, 3, 2], city=["a", "a", None, "a"])
    with pytest.raises(InputError, match=r"row 1, column 'x'.*`fill`"):
        fit_encoder(table)
    with pytest.raises(InputError, match=r"row 2, column 'city'.*`fill`"):
        fit_encoder(table, drop=["x"])
    features = fit_encoder(table, fill="median").transform(table)
    assert features[1:3, 1:].tolist() == [[1, 0], [0, 1]]
    assert features[1, 0] == 0


def test_stray_words_do_not_turn_numbers_into_categories():
    table = table_of(rooms=["1", "2", "2", "4+"])
    with pytest.raises(InputError, match=r"row 3.*'4\+'.*`categorical`"):
        fit_encoder(table, fill="mean")
    assert fit_encoder(table, categorical=["rooms"]).columns[0].categories == ("1", "2", "4+")


def test_many_distinct_texts_keep_the_matrix_narrow(notes):
    rows = range(3000)
    table = table_of(name=[f"p{i}" for i in rows], town=[f"t{i % 500}" for i in rows])
    encoder = fit_encoder(table)
    assert encoder.sources == ["town"] * 100
    assert "'name' was dropped" in notes[0]


def test_dates_become_numbers():
    table = table_of(day=["2024-01-01", "2024-01-03"])
    assert fit_encoder(table).transform(table).tolist() == [[-1], [1]]


def test_oracle_columns():
    features = ENCODER.transform(PEOPLE)
    assert ENCODER.oracle_features(features, "age=4, city")[0].tolist() == [-2, 1, 0]
    assert ENCODER.oracle_features(features, ["city"]).shape == (4, 2)


@pytest.mark.parametrize(
    ("weights", "message"),
    [("agee", "Did you mean 'age'"), ("label", "not a feature"), ("age=-1", "0 or more")],
)
def test_bad_oracle_columns(weights, message):
    with pytest.raises(InputError, match=message):
        ENCODER.column_weights(weights)


def test_minus_one_is_a_class_unless_named():
    table = table_of(y=["1", "1.0", "-1", "", "10", "2"])
    assert read_labels(table, "y").counts == {"-1": 1, "1": 2, "2": 1, "10": 1}
    assert read_labels(table, "y", "-1.0").codes.tolist() == [0, 0, -1, -1, 2, 1]


def test_groups_and_splits():
    table = table_of(group=["NA", "de", "", "de"], part=["Train", "val", "TEST", ""])
    assert read_groups(table, "group").counts == {"de": 2}
    split = read_split(table, "part")
    assert (split.train.tolist(), split.validation.tolist(), split.test.tolist()) == ([0], [1], [2])
    with pytest.raises(InputError, match="'NA' is not train"):
        read_split(table, "group")
