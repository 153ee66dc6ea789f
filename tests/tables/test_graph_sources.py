"""Graphs as their users have them."""

import gzip

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import scipy.sparse

from redress_jax.errors import InputError
from redress_jax.inputs.people import people_of_edges
from redress_jax.tables.edges import read_edges, read_judgements
from redress_jax.tables.ids import Ids, read_ids
from redress_jax.tables.reading import read_table
from redress_jax.tables.table import ReadOptions

NAMES = ["ann", "bo", "cy", "di", "ed", "flo"]
LINKS = {(0, 1): 0.5, (0, 3): 1.0, (1, 2): 0.25, (2, 3): 0.75, (3, 4): 0.5}  # flo has none.
SIX = Ids.row_numbers(6)


def named(ids):
    return read_ids(read_table(pd.DataFrame({"id": ids})), "id")


def graph_of(names):
    graph = nx.Graph()
    graph.add_nodes_from(names[place] for place in (5, 2, 0, 4, 1, 3))
    for (first, second), weight in LINKS.items():
        graph.add_edge(names[first], names[second], weight=weight, kind="met, once")
    return graph


def links(edges):
    return dict(zip(map(tuple, np.sort(edges.pairs).tolist()), edges.weights, strict=True))


@pytest.fixture
def file(tmp_path):
    def file(content):
        (tmp_path / "edges").write_text(content)
        return tmp_path / "edges"

    return file


@pytest.mark.parametrize(("names", "ids"), [(NAMES, named(NAMES)), (range(6), SIX)])
def test_a_networkx_graph_in_every_form(tmp_path, names, ids):
    graph = graph_of(names)
    nx.write_gml(graph, tmp_path / "a")
    nx.write_graphml(graph, tmp_path / "b")
    nx.write_edgelist(graph, tmp_path / "c")
    nx.write_edgelist(graph, tmp_path / "d", delimiter=",")
    nx.to_pandas_adjacency(graph).to_csv(tmp_path / "e")
    (tmp_path / "f").write_bytes(gzip.compress((tmp_path / "b").read_bytes()))
    frames = nx.to_pandas_adjacency(graph), nx.to_pandas_edgelist(graph)
    for source in (graph, *frames, *tmp_path.iterdir()):
        assert links(read_edges(source, ids, weight="weight")) == LINKS
    assert len(read_edges(graph.edges, ids).pairs) == len(LINKS)
    assert read_judgements(graph, ids)[0].toarray()[2, 1] == 0.25


def test_a_graph_names_its_people_also_without_an_edge():
    edges = read_edges(graph_of(NAMES), None)
    assert sorted(edges.ids.values) == NAMES and "'weight', 'kind'" in edges.notices[0]
    with pytest.raises(InputError, match=r"edge 1.*'cy' is not a row number"):
        read_edges(graph_of(NAMES), SIX)


def test_a_networkx_list_keeps_repeats_and_numpy_weights(file):
    path = file("a #b {'weight': np.float64(2.5)}\na #b {'weight': 1}\n")
    assert read_edges(path, None, weight="weight").weights.tolist() == [2.5, 1]
    with pytest.raises(InputError, match="only one id"):
        read_edges(file("a b {}\nc\n"), None)


MATRIX = nx.to_numpy_array(graph_of(range(6)), range(6))


def test_a_matrix_in_every_form(tmp_path):
    scipy.io.mmwrite(tmp_path / "sparse.mtx", scipy.sparse.coo_array(MATRIX))
    scipy.io.mmwrite(tmp_path / "dense.mtx", MATRIX)
    np.save(tmp_path / "dense.npy", MATRIX)
    np.savetxt(tmp_path / "dense.txt", MATRIX)
    for source in (MATRIX, MATRIX.tolist(), pd.DataFrame(MATRIX), *tmp_path.iterdir()):
        for ids in (SIX, named(NAMES), None):
            assert links(read_edges(source, ids, weight="weight")) == LINKS
    assert len(read_edges(MATRIX > 0, SIX).pairs) == 2 * len(LINKS)


def test_matrix_market_counts_from_one(file):
    path = file("%%MatrixMarket matrix coordinate pattern general\n% note\n3 3 1\n1 2")
    assert read_edges(path, named([3, 2, 1])).pairs.tolist() == [[2, 1]]
    assert read_edges(path, None).ids.values.tolist() == ["1", "2", "3"]


@pytest.mark.parametrize("matrix", [MATRIX[:5, :5], MATRIX[:, :5] > 0, np.ones((3, 40), int)])
def test_a_matrix_of_another_shape_is_refused(matrix):
    with pytest.raises(InputError, match="shape"):
        read_edges(matrix, SIX)


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series])
def test_sources_and_targets(kind, count):
    pairs = list(map(list, LINKS))[:count]
    sources, targets = map(list, zip(*pairs, strict=True))
    assert read_edges((kind(sources), kind(targets)), SIX).pairs.tolist() == pairs
    with pytest.raises(InputError, match="equal lengths"):
        read_edges((kind(sources), kind([*targets, 1])), SIX)


def test_an_edge_index_of_names():
    index = np.array([NAMES[:3], NAMES[1:4]], object)
    assert read_edges(index, named(NAMES)).pairs.tolist() == [[0, 1], [1, 2], [2, 3]]


def test_a_few_weighted_pairs_stay_pairs():
    for count in (2, 3):
        rows = [(*pair, weight) for pair, weight in LINKS.items()][:count]
        assert len(links(read_edges(rows, SIX, weight=3))) == count
        assert read_edges(rows, SIX).pairs.tolist() == [list(row[:2]) for row in rows]


@pytest.mark.parametrize(
    ("content", "pairs", "comments"),
    [
        ("source,target\n#jazz,#folk\n#jazz,ann\nann,bo\n", 3, 0),
        ("# Tags\n#jazz ann\n#folk bo\nann bo\n", 3, 1),
        ("#jazz\t1\n#folk\t2\n", 2, 0),
        ("tag,user\n%off,u1\nu1,u2\n% the end\n", 2, 1),
        ("#Made in May\n#Nodes 5\n0 1\n#1 2\n2 3\n", 2, 3),
        ("#my graph\nann bo\n#ann cy\nbo cy\n", 2, 2),
        ('source,target,text\na,b,"Hello\n#all"\nb,c,x\n', 2, 0),
    ],
)
def test_marked_ids_are_read_and_comments_are_counted(file, content, pairs, comments):
    edges = read_edges(file(content), None)
    assert len(edges.pairs) == pairs
    counts = [notice.split("skipped ")[1][0] for notice in edges.notices if "comment" in notice]
    assert counts == [str(comments)] * bool(comments)
    assert len(read_edges(file(content), edges.ids).pairs) == pairs


RATINGS = "".join(f"{u} {i}\n" for u in range(1, 20) for i in range(1, 9) if (u * i + u) % 3 == 0)


@pytest.mark.parametrize("top", ["user_id item_id\n", "% bip unweighted\n", ""])
def test_two_numberings_are_warned_of(file, top):
    (warning,) = people_of_edges(file(top + RATINGS), ReadOptions()).warnings
    assert "bipartite" in warning and "prefix" in warning
    assert not read_edges(file(top + RATINGS.replace(" ", " item-")), None).warnings


@pytest.mark.parametrize("top", ["follower followed\n", "source target\n", ""])
def test_an_ordinary_graph_is_not(file, top):
    pairs = np.random.default_rng(0).integers(0, 30, (200, 2))
    assert not read_edges(file(top + "".join(f"{a} {b}\n" for a, b in pairs)), None).warnings


@pytest.mark.parametrize("top", ["", "t\ti\tj\n"])
@pytest.mark.parametrize("times", ["{}", "{}.5", "2024-01-01 09:{:02}"])
def test_times_in_the_first_column_do_not_become_people(file, top, times):
    rows = [(times.format(20 + i), i % 9, (i % 9 + 1 + i // 9) % 9) for i in range(30)]
    path = file(top + "".join("{}\t{}\t{}\n".format(*row) for row in rows))
    for ids in (None, Ids.row_numbers(9)):
        with pytest.raises(InputError, match=r"looks like times.*`edge_time="):
            read_edges(path, ids)
    assert len(read_edges(path, None, time=1).ids) == 9


def test_no_edges_are_allowed_only_if_asked(file):
    for source in ("", "source,target\n", "a,b\n", "# none\n", [], np.zeros((2, 0)), nx.Graph()):
        source = file(source) if isinstance(source, str) else source
        assert read_edges(source, SIX, may_be_empty=True).pairs.shape == (0, 2)
        with pytest.raises(InputError):
            read_edges(source, SIX)
