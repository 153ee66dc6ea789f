"""Public data sets as their authors published them."""

import os
from pathlib import Path

import numpy as np
import pytest

from redress_jax.files.edges.edges import read_edges
from redress_jax.files.people.features import fit_encoder
from redress_jax.files.people.ids import read_ids
from redress_jax.files.people.labels import read_labels
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.reading import read_table


def real(name):
    path = Path(os.environ.get("REDRESS_DATA", "absent")) / name
    if not path.exists():
        pytest.skip(f"needs {name} under REDRESS_DATA")
    return path


def test_german(notes):
    table = read_table(real("people/german.csv"))
    assert read_labels(table, "GoodCustomer").counts == {"-1": 300, "1": 700}
    encoder = fit_encoder(table, exclude=["GoodCustomer", "Gender"])
    assert any("constant" in note for note in notes)
    assert np.isfinite(encoder.transform(table)).all()
    edges = read_edges(real("people/german_edges.txt"), read_ids(table))
    assert edges.pairs[0].tolist() == [0, 838]


def test_nba():
    table = read_table(real("people/nba.csv"))
    ids = read_ids(table, "user_id")
    assert read_labels(table, "SALARY", "-1").names == ("0", "1")
    edges = read_edges(real("people/nba_relationship.txt"), ids)
    assert ids.values[edges.pairs[2, 1]] == "725731259612196864"
    assert (len(ids), len(np.unique(edges.pairs))) == (403, 400)


def test_bail():
    table = read_table(real("people/bail.csv"))
    encoder = fit_encoder(table, exclude=["RECID", "WHITE"], drop=["TIME"])
    assert encoder.transform(table).shape == (18_876, 16)
    edges = read_edges(real("people/bail_edges.txt.gz"), read_ids(table))
    assert edges.pairs[0].tolist() == [0, 3597]


@pytest.mark.parametrize(
    ("name", "time", "expected"),
    [
        ("CollegeMsg.txt", 3, (1899, 59_835, 1082040961)),
        ("soc-sign-bitcoinotc.csv", "time", (5881, 35_592, 1289241912)),
    ],
)
def test_graphs_over_time(name, time, expected):
    edges = read_edges(real(f"temporal/{name}"), None, time=time)
    assert (len(edges.ids), len(edges.pairs), edges.times[0]) == expected


def test_adult_as_published(real_data):
    if not (path := real_data / "people" / "adult.data.gz").exists():
        pytest.skip("needs people/adult.data.gz under REDRESS_DATA")
    people = read_dataset(path, Columns(label="15", group="10", drop="3")).with_features()
    assert people.labels.counts == {"<=50K": 24_720, ">50K": 7_841}
    assert people.groups.names == ("Female", "Male") and len(people.features) == 32_561
