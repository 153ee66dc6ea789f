"""A stored network in a service: graph after graph, of any size."""

import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import redress_jax as rj
from generated_people import EDGES, FEATURES, PEOPLE, ROLES
from redress_jax.api.models import serving
from redress_jax.core.graphs import undirected
from redress_jax.training.networks.network import choose_network
from redress_jax.training.networks.peer import OracleFeatures
from redress_jax.training.step import Problem

STORED = Path(__file__).parent / "stored"
LINKS = pd.DataFrame(PEOPLE.person.to_numpy()[EDGES], columns=["payer", "payee"])


@pytest.fixture(scope="module")
def trained(brief_training, tmp_path_factory):
    people = PEOPLE.assign(illness=["rare illness"] * 9 + ["none"] * 191 + ["asthma"] * 100)
    folder = tmp_path_factory.mktemp("served")
    result = rj.train(people, LINKS, backbone="peer", method="vanilla", out=folder, **ROLES)
    return result, folder, people


def among(people):
    return LINKS[LINKS.isin(people.person.tolist()).all(axis=1)]


def test_graphs_of_many_sizes_share_one_program(trained):
    _, folder, people = trained
    rj.predict(folder, people[:50], among(people[:50]))
    with jax.no_tracing():
        for size in range(100, 250, 13):
            assert len(rj.predict(folder, people[:size], among(people[:size]))) == size


@pytest.mark.parametrize(
    ("name", "kind", "convert"),
    [
        ("gat", "score", np.asarray),
        ("sage", "score", sp.csr_array),
        ("peer", "embedding", np.asarray),
    ],
)
def test_padding_changes_nobodys_outputs(name, kind, convert, monkeypatch, brief_training):
    monkeypatch.setattr(serving, "CHEAP", 16)
    monkeypatch.setattr(serving, "CHEAP_ENTRIES", 16)
    monkeypatch.setattr(serving, "CHEAP_CELLS", 256)
    network, adjacency = choose_network(name, kind, 1), undirected(EDGES, len(FEATURES))
    features = convert(np.kron(FEATURES, np.eye(30)[:1]) if name == "sage" else FEATURES)
    seen = OracleFeatures(adjacency, FEATURES)
    graph = network.graph(features, adjacency, oracle=seen)
    shapes = jax.eval_shape(network.init, jax.random.key(0), graph)
    params = jax.tree.map(lambda each: np.random.default_rng(0).uniform(0, 0.5, each.shape), shapes)
    right = Problem(network, graph).outputs(params)
    found = serving.served_outputs(network, params, features, seen)
    np.testing.assert_allclose(found, right, rtol=1e-4, atol=1e-5)


def test_sizes_are_few_and_waste_little():
    counts = np.unique(np.geomspace(1, 1e6, 3000).astype(int))
    sizes = np.array([serving.padded_size(int(count)) for count in counts])
    assert (sizes >= counts).all() and len(set(sizes[counts <= 4096])) == 3
    assert (sizes <= 1.25 * counts)[counts > 4096].all()


def test_no_edges_get_a_warning_and_unknown_ones_a_refusal(trained, tmp_path):
    (_, folder, people), path = trained, tmp_path / "edges.csv"
    for text in ("", "payer,payee\n", "source,target\n"):
        path.write_text(text)
        told = rj.predict(folder, people[9:20], path).attrs["notices"]
        assert told == ["Warning: There are no edges, so everybody counts as having no neighbour."]
    for text in ("ann,bob\n", "x1,x2\n", "7,8\n"):
        path.write_text(text)
        with pytest.raises(rj.InputError, match=r"line 1.*is not an id"):
            rj.predict(folder, people[9:20], path)


def test_rare_values_are_not_stored_and_stored_people_are_announced(trained):
    result, folder, _ = trained
    stored = (folder / "model.json").read_text()
    assert "asthma" in stored and "rare illness" not in stored
    assert "stores everybody's features" in result.text


FORKING = """
import os, sys, redress_jax as rj
os.chdir(sys.argv[1])
table, graph = sys.argv[2:], ("format-2-gcn", "people.csv", "edges.csv")
rj.predict(*table)
print("jax" in sys.modules, flush=True)
rj.predict(*graph)
for arguments in (graph, table):
    if not os.fork():
        try:
            print(len(rj.predict(*arguments)), flush=True)
        except rj.InputError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_forked_worker_scores_tables_and_refuses_graphs(tmp_path, brief_training):
    rj.train(PEOPLE, out=tmp_path / "table", **ROLES)
    PEOPLE.to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-c", FORKING, STORED, tmp_path / "table", tmp_path / "new.csv"]
    lines = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout.splitlines()
    assert lines[::2] == ["False", "300"] and "forked after JAX had started" in lines[1]
