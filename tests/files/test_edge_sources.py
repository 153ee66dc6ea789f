"""Graphs as their users have them."""

import gzip

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import scipy.sparse
from table_samples import named, saved

from redress_jax.errors import InputError
from redress_jax.files.edges.edges import read_edges, read_judgements
from redress_jax.files.people.ids import Ids

NAMES = ["ann", "bo", "cy", "di", "ed", "flo"]


LINKS = {(0, 1): 0.5, (0, 3): 1.0, (1, 2): 0.25, (2, 3): 0.75, (3, 4): 0.5}  # flo has none.


SIX = Ids.row_numbers(6)


def graph_of(names):
    graph = nx.Graph()
    graph.add_nodes_from(names[place] for place in (5, 2, 0, 4, 1, 3))
    for (first, second), weight in LINKS.items():
        graph.add_edge(names[first], names[second], weight=weight, kind="met, once")
    return graph


def links(edges):
    return dict(zip(map(tuple, np.sort(edges.pairs).tolist()), edges.weights, strict=True))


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
    assert read_judgements(graph, ids).toarray()[2, 1] == 0.25


def test_a_graph_names_its_people_also_without_an_edge(notes):
    edges = read_edges(graph_of(NAMES), None)
    assert sorted(edges.ids.values) == NAMES and "'weight', 'kind'" in notes[0]
    with pytest.raises(InputError, match=r"edge 1.*'cy' is not a row number"):
        read_edges(graph_of(NAMES), SIX)


def test_a_networkx_list_keeps_repeats_and_numpy_weights():
    path = saved("a #b {'weight': np.float64(2.5)}\na #b {'weight': 1}\n")
    assert read_edges(path, None, weight="weight").weights.tolist() == [2.5, 1]
    with pytest.raises(InputError, match="only one id"):
        read_edges(saved("a b {}\nc\n"), None)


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


def test_matrix_market_counts_from_one():
    path = saved("%%MatrixMarket matrix coordinate pattern general\n% note\n3 3 1\n1 2")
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
    ("content", "people", "pairs", "comments"),
    [
        ("#Made in May\n#Nodes 5\n0 1\n#1 2\n2 3\n", None, 2, 3),
        ('source,target,text\na,b,"Hello\n#all"\nb,c,x\n', None, 2, 0),
        ('# Tags\nsource,target\n"#jazz",ann\nann,bo\n', None, 2, 1),
        ("# Tags\n#jazz ann\nann bo\n", ["#jazz", "ann", "bo"], 2, 1),
        ("#my graph\nann bo\n#ann cy\nbo cy\n", NAMES, 2, 2),
    ],
)
def test_marked_ids_are_read_and_comments_are_counted(content, people, pairs, comments, notes):
    edges = read_edges(saved(content), people and named(people))
    assert len(edges.pairs) == pairs
    counts = [notice.split("skipped ")[1][0] for notice in notes if "comment" in notice]
    assert counts == [str(comments)] * bool(comments)


@pytest.mark.parametrize("content", ["#jazz ann\nann bo\n", "#my graph\nann bo\n", "#jazz\t1\n"])
def test_a_line_that_could_be_a_comment_or_an_edge_is_asked_about(content):
    with pytest.raises(InputError, match="a comment, or an edge"):
        read_edges(saved(content), None)


def test_three_by_three_is_asked_about_if_it_could_be_a_matrix():
    with pytest.raises(InputError, match="a matrix of three people, or three pairs"):
        read_edges(np.array([[0, 1, 2], [1, 0, 1], [2, 1, 0]]), Ids.row_numbers(3))


def test_no_edges_are_allowed_only_if_asked():
    for source in ("", "source,target\n", "# none\n", [], np.zeros((2, 0)), nx.Graph()):
        source = saved(source) if isinstance(source, str) else source
        assert read_edges(source, SIX, may_be_empty=True).pairs.shape == (0, 2)
        with pytest.raises(InputError):
            read_edges(source, SIX)
    with pytest.raises(InputError, match="'a' is not a row number"):
        read_edges(saved("a,b\n"), SIX, may_be_empty=True)
