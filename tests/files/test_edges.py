"""Edge lists with weights and times, and judgements."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from table_samples import named, saved

import redress_jax as rj
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import read_edges, read_judgements
from redress_jax.files.people.ids import Ids
from redress_jax.files.people.reading import dataset_of_edges
from redress_jax.files.tables.table import ReadOptions

THREE = Ids.row_numbers(3)


@pytest.mark.parametrize(
    "content",
    [
        "0 1\n1 0\n0 2\n",
        "0,1\n1,0\n0,2",
        "0, 1\n1, 0\n0, 2",
        "# A graph, undirected\n# From\tTo\n0\t1\n# more\tbelow\n1\t0\n\n0\t2\n",
        "% comment\n  0   1\n1\t0 \n0 2\n",
        "a b\n0 1\n1 0\n0 2\n",
        "target,source\n1,0\n0,1\n2,0\n",
        ",0,1\n0,0,1\n1,1,0\n2,0,2\n",
        "0.0e+00 1.0e+00\n1.0e+00 0.0e+00\n0.0e+00 2.000000000000000000e+00\n",
    ],
)
def test_edge_files_keep_their_order(content):
    assert read_edges(saved(content), THREE).pairs.tolist() == [[0, 1], [1, 0], [0, 2]]


@pytest.mark.parametrize("end", ["3", "-1", "1.5", "x"])
def test_an_end_out_of_range_names_its_line(end):
    with pytest.raises(InputError, match=f"line 3.*'{end}' is not a row number from 0 to 2"):
        read_edges(saved(f"# edges\n0 1\n0 {end}\n"), THREE)


def test_ids_are_matched_as_text():
    ids = named(["007", "7", "NA", "725731259612196864", "725731259612196865", "#tag"])
    edges = read_edges(saved("NA #tag\n#tag 007\n7 725731259612196865\n"), ids)
    assert edges.pairs.tolist() == [[2, 5], [5, 0], [1, 4]]
    with pytest.raises(InputError, match=r"line 1.*'07' is not an id"):
        read_edges(saved("07 7\n"), ids)


def test_a_third_column_is_used_only_as_asked(notes):
    path = saved("a,b,w\n0,1,2.5\n1,2,-1\n")
    edges = read_edges(path, THREE)
    assert edges.weights is None
    assert "ignored the column(s) 'w'" in notes[0]
    assert read_edges(path, THREE, time=3).times.tolist() == [2.5, -1]
    with pytest.raises(InputError, match=r"line 3.*negative"):
        read_edges(path, THREE, weight="w")


@pytest.mark.parametrize(
    "dates",
    [
        ("86400", "2592000"),
        ("1970-01-02", "1970-01-31T01:00:00+01:00"),
        ("02/01/1970", "31/01/1970"),
        ("1/2/1970 12:00 AM", "1/31/1970 12:00 AM"),
        ("2.1.1970", "31.1.1970"),
        ("2 Jan 1970", "31 January 1970"),
    ],
)
def test_times(dates):
    edges = read_edges(saved("0,1,{}\n1,2,{}\n".format(*dates)), THREE, time="3")
    assert edges.times.tolist() == [86400, 30 * 86400]


@pytest.mark.parametrize(
    ("date", "message"), [("01/02/2024", "day or the month"), ("2024-13-01", "not a date")]
)
def test_doubtful_dates_are_refused(date, message):
    with pytest.raises(InputError, match=f"line 1.*{message}"):
        read_edges(saved(f"0,1,{date}\n"), THREE, time=3)


def test_serial_days_stay_numbers_aloud(notes):
    edges = read_edges(saved("0,1,45000.5\n1,2,45003\n"), THREE, time=3)
    assert edges.times.tolist() == [45000.5, 45003] and "serial days" in notes[0]


def test_without_a_node_table_people_come_in_order_of_appearance():
    edges = read_edges(saved("9 007\n7 9\n"), None)
    assert edges.ids.values.tolist() == ["9", "007", "7"]
    assert edges.pairs.tolist() == [[0, 1], [2, 0]]


def test_sources_from_python():
    pairs = [[0, 1], [1, 2], [2, 0]]
    matrix = scipy.sparse.coo_array(([2, 3, 4], np.transpose(pairs)))
    for source in (pairs, np.array(pairs, float), np.transpose(pairs), pd.DataFrame(pairs), matrix):
        assert read_edges(source, THREE).pairs.tolist() == pairs
    assert read_edges(matrix, named(["c", "b", "a"]), weight="weight").weights.tolist() == [2, 3, 4]
    with pytest.raises(InputError, match="shape"):
        read_edges(matrix, Ids.row_numbers(4))


def test_judgements_count_both_ways():
    matrix = read_judgements(saved("a,b,0.5\nb,a,0.5\nc,a,1\na,a,1\n"), named(["a", "b", "c"]))
    assert matrix.toarray().tolist() == [[0, 0.5, 1], [0.5, 0, 0], [1, 0, 0]]
    assert (read_judgements(matrix, THREE) != matrix).nnz == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,1,0.5\n1,0,0.7\n", r"line 2.*contradicts the 0\.5 that line 1"),
        ("0,1,7\n", "'7' is not a similarity"),
        ("0,1,-0.5\n", "not a similarity"),
        ("0,1\n", "three columns"),
    ],
)
def test_bad_judgements(content, message):
    with pytest.raises(InputError, match=message):
        read_judgements(saved(content), THREE)


RATINGS = "".join(f"{u} {i}\n" for u in range(1, 20) for i in range(1, 9) if (u * i + u) % 3 == 0)


@pytest.mark.parametrize("top", ["user_id item_id\n", "% bip unweighted\n", ""])
def test_two_numberings_are_asked_about(top):
    with pytest.raises(rj.InputError, match=r"`bipartite=True`.*`bipartite=False`"):
        dataset_of_edges(saved(top + RATINGS), ReadOptions())
    apart = read_edges(saved(top + RATINGS), None, ReadOptions(bipartite=True))
    joined = read_edges(saved(top + RATINGS), None, ReadOptions(bipartite=False))
    assert len(apart.ids) + len(apart.items) > len(joined.ids) and joined.items is None


def test_few_edges_do_not_show_two_kinds():
    assert read_edges(saved("a x\nb x\nc y\n"), None).items is None


@pytest.mark.parametrize("top", ["follower followed\n", "source target\n", ""])
def test_an_ordinary_graph_is_not(top):
    pairs = np.random.default_rng(0).integers(0, 30, (200, 2))
    assert not read_edges(saved(top + "".join(f"{a} {b}\n" for a, b in pairs)), None).items


def timed_contacts(top, times):
    rows = [(times.format(20 + i), i % 9, (i % 9 + 1 + i // 9) % 9) for i in range(30)]
    path = saved(top + "".join("{}\t{}\t{}\n".format(*row) for row in rows))
    return path, [[str(first), str(second)] for _, first, second in rows]


@pytest.mark.parametrize("top", ["", "t\ti\tj\n"])
@pytest.mark.parametrize(
    ("times", "ids"), [("{}", Ids.row_numbers(9)), ("{}.5", None), ("2024-01-01 09:{:02}", None)]
)
def test_the_ends_are_the_only_two_columns_that_could_be_people(top, times, ids):
    path, pairs = timed_contacts(top, times)
    edges = read_edges(path, ids)
    assert edges.ids.values[edges.pairs].tolist() == pairs


@pytest.mark.parametrize("top", ["", "t\ti\tj\n"])
def test_of_three_columns_that_could_be_people_the_user_names_two(top):
    path, pairs = timed_contacts(top, "{}")
    with pytest.raises(InputError, match="`edge_ends`"):
        read_edges(path, None)
    for edges in (
        read_edges(path, None, time=1),
        read_edges(path, None, ReadOptions(edge_ends="2,3")),
    ):
        assert edges.ids.values[edges.pairs].tolist() == pairs
