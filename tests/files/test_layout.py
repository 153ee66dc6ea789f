"""Headers, titles and duplicate columns."""

import gzip

import pytest
from table_samples import HEADER, ROWS, cells, lines, saved

from redress_jax.common import notices
from redress_jax.errors import InputError
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions


@pytest.mark.parametrize("separator", [", ", ",", " ", "   ", "\t", ";"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_without_a_header_everybody_is_read(separator, pack, notes):
    table = read_table(saved(pack(lines(ROWS, separator).encode() + b"\n")))
    assert cells(table, "1234") == ROWS and "no header" in notes[-1]
    assert read_dataset("people.txt", Columns(label=4, drop="3")).labels.counts == {"n": 3, "y": 3}


@pytest.mark.parametrize(
    "content",
    [
        "p,x,s\ne,x,s\np,b,y\ne,b,s\n",
        "Ann Lee,30,2.5\nBo Chan,41,1\nCy Dee,25,3\nDi Fox,30,2\n",
        "u1,0\nu2,1\nu3,0\nu4,1\n",
        "?,smith,3\n30,baker,4\n41,smith,5\n25,smith,6\n",
        "30,ca. 4,smith,no\n41,5,smith,no\n25,6,baker,yes\n33,2,smith,no\n",
        "30,,4\n41,smith,5\n25,smith,6\n33,baker,2\n",
        "2024-01-05,0\n2024-02-11,4\n2023-12-01,2\n2023-12-24,2\n",
    ],
)
def test_a_first_row_like_the_others_is_a_person(content):
    table = read_table(saved(content))
    assert (len(table), table.has_header) == (4, False)


@pytest.mark.parametrize(
    "content",
    [
        "name,2019,2020\nann,3,4\nbo,1,2\n",
        "name,0,1,2\nann,3,4,5\nbo,1,2,3\n",
        "smoker,trade\nsmoker,smith\nnon-smoker,baker\n",
        "name,5,10,20\nann,30,1,4\nbo,2,7,5\n",
        "q1,q2\nyes,no\nno,no\n",
        "name,400,410,420\nann,3,1,5\nbo,4,2,3\n",
    ],
)
def test_a_header_may_hold_numbers_and_values(content):
    assert len(read_table(saved(content))) == 2


def test_a_doubt_is_told_and_can_be_settled_both_ways(notes):
    path = saved("ann,2019\nbo,2021\ncy,2020\n")
    read_table(path)
    assert "`no_header`" in notes[0]
    assert len(read_table(path, ReadOptions(no_header=True))) == 3
    assert len(read_dataset(saved("name,18\nann,3\nbo,20\n"), Columns(id="name"))) == 2


def test_a_row_of_units_is_named():
    with pytest.raises(InputError, match=r"line 2.*units"):
        read_dataset(saved(lines([HEADER, ["years", "", "h", ""], *ROWS], ","))).with_features()


def test_only_columns_in_use_can_refuse_a_file():
    path = saved("age,note,note,hours,age\n30,a,b,,30\n41,b,b,2,41\n25,a,c,3,25\n")
    for columns in (Columns(fill="mean"), Columns(label="note")):
        with pytest.raises(InputError, match="two columns named 'note'"):
            read_dataset(path, columns).with_features()
    with pytest.raises(InputError, match=r"'hours'.*missing"):
        read_dataset(path, Columns(drop="note")).with_features(
            chosen="age,hours=2", only_chosen=True
        )
    assert read_dataset(path, Columns(drop="note,hours")).with_features().encoder.sources == ["age"]
    with notices.collecting() as told:
        people = read_dataset(path).with_features(chosen="Age", only_chosen=True)
    assert people.encoder.sources == ["age"]
    assert sum("nothing needs it" in notice for notice in told.notes) == 3
