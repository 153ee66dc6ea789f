"""The `run` command, on the generated graph."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import redress_jax as rj
import reference
from redress_jax.benchmark import datasets, options, protocol
from redress_jax.benchmark.generated import generate
from redress_jax.benchmark.paper import Schedule
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.cli.main import main
from redress_jax.common.cache import cache_folder


@pytest.fixture
def short_schedule(monkeypatch):
    monkeypatch.setattr(options, "DEFAULT_SCHEDULE", Schedule(10.0, 60, 30))


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["run", *map(str, arguments)])
    return ended.value.code


def results(folder):
    stored = json.loads((folder / "results.json").read_text())
    assert stored["format_version"] == 1
    return {result["method"]: result for result in stored["results"]}


def ndcg(outputs, truth):
    predicted, values = reference.cosine(outputs), []
    for node in range(len(truth)):
        ideal = reference.dcg(truth[node, reference.top(truth, node, 10)])
        if ideal:
            values.append(reference.dcg(truth[node, reference.top(predicted, node, 10)]) / ideal)
    return np.mean(values)


@pytest.mark.optimised
@pytest.mark.usefixtures("brief_training")
def test_every_method_on_nodes_and_figures_recomputed_from_the_outputs(tmp_path, capsys):
    methods = "vanilla,redress,plus,inform,pfr"
    assert run("--method", methods, "--recipe", "paper", "--out", tmp_path) == 0
    printed = capsys.readouterr()
    assert "pass --recipe tuned" in printed.out
    assert (
        "generated graph" in printed.out
        and "fairest model within the 1-point budget" in printed.err
    )
    found, data = results(tmp_path), generate()
    assert found["vanilla"]["ndcg"] < found["redress"]["ndcg"] < found["plus"]["ndcg"]
    assert (tmp_path / "trade-off-plus-0.png").is_file()
    for baseline in ("inform", "pfr"):
        assert len(found[baseline]["chosen"]["tried"]) > 1

    with np.load(tmp_path / "outputs-redress-0.npz") as stored:
        outputs, test = stored["outputs"], stored["test_nodes"]
    hop = data.adjacency.toarray() + np.eye(len(outputs))
    hop /= hop.sum(axis=1, keepdims=True)
    truth = reference.cosine((hop @ hop @ data.features)[test])
    assert_allclose(found["redress"]["ndcg"], ndcg(outputs[test], truth), atol=2e-4)
    assert found["redress"]["utility"] == (outputs.argmax(axis=1) == data.labels)[test].mean()


@pytest.mark.optimised
def test_links_are_measured_against_the_whole_graph(tmp_path, short_schedule):
    flags = "--task link --backbone gae --oracle jaccard --metric err --recipe paper --out"
    assert run(*flags.split(), tmp_path) == 0
    found, data = results(tmp_path), generate()
    assert found["redress"]["err"] > found["vanilla"]["err"]
    with np.load(tmp_path / "outputs-redress-0.npz") as stored:
        outputs, pairs = (
            stored["outputs"],
            np.vstack([stored["test_edges"], stored["test_non_edges"]]),
        )
    is_edge = data.adjacency[pairs[:, 0], pairs[:, 1]] > 0
    scores = (outputs[pairs[:, 0]] * outputs[pairs[:, 1]]).sum(axis=1)
    assert_allclose(found["redress"]["utility"], roc_auc_score(is_edge, scores), atol=1e-4)
    truth = reference.jaccard(np.transpose(data.adjacency.nonzero()), len(outputs))
    assert_allclose(found["redress"]["ndcg"], ndcg(outputs, truth), atol=2e-4)


def test_the_training_oracle_has_not_seen_held_out_edges():
    trial = Trial(PreparedDataset(generate(), "link"), seed=3)
    everyone = np.arange(trial.data.size)
    expected = reference.jaccard(np.transpose(trial.adjacency.nonzero()), trial.data.size)
    assert trial.adjacency.nnz < trial.data.dataset.adjacency.nnz
    for part in ("train", "validation", "all"):
        found = trial.scope("jaccard", part).oracle.similarity(everyone, everyone)
        assert_allclose(found, expected, atol=1e-6)


def test_shared_epochs_change_no_result(short_schedule):
    shared = rj.compare(method="vanilla,redress", recipe="paper").iloc[-1]
    alone = rj.compare(method="redress", recipe="paper").iloc[-1]
    assert shared.drop("seconds").equals(alone.drop("seconds"))


def test_short_lists_are_announced(capsys, short_schedule):
    assert run("--k", 500, "--method", "vanilla", "--recipe", "paper") == 0
    assert "lists hold the 239 others" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--dataset imdb", "cora"),
        ("--backbone gae", "sgc, gcn, sage"),
        ("--method vanilla,best", "'best'"),
        ("--seed 1,x", "0,1,2"),
        ("--k 0", "--k must be a whole number from 1"),
        ("--gamma nan", "finite"),
        ("--gamma 1,x", "0.1,1,10"),
        ("--recipe best", "paper, tuned"),
        ("--max-utility-drop -1", "at least 0"),
        ("--dataset cora --data-dir no-such-folder", "does not exist"),
    ],
)
def test_bad_flags_get_one_clear_line(arguments, message, capsys):
    assert run(*arguments.split()) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1


def test_the_command_loads_no_other_product():
    code = """
import sys
from redress_jax.benchmark import options
from redress_jax.cli.main import app
options.DEFAULT_SCHEDULE = options.Schedule(10.0, 1, 1)
app(["run", "--method", "vanilla", "--recipe", "paper"], standalone_mode=False)
others = "auditing", "scorecard", "recommend", "files", "api.learners", "report.audit_page"
unwanted = {"pandas", "pyarrow", "jinja2", "matplotlib", *(f"redress_jax.{o}" for o in others)}
assert not unwanted & set(sys.modules), unwanted & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_help_and_import_stay_light():
    code = """
import sys, redress_jax
from redress_jax.cli.main import app
app(["run", "--help"], standalone_mode=False)
assert not {"jax", "pandas"} & set(sys.modules)
redress_jax.fairness_loss
assert not {"flax", "pandas", "sklearn", "matplotlib"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.optimised
@pytest.mark.usefixtures("brief_training")
def test_redress_is_fairer_on_cora(real_data, tmp_path):
    if not datasets.is_local("cora", real_data):
        pytest.skip("cora is not in REDRESS_DATA")
    assert run("--dataset", "cora", "--out", tmp_path) == 0
    found = results(tmp_path)
    assert found["redress"]["ndcg"] > found["vanilla"]["ndcg"]
    assert found["redress"]["utility"] > 0.75


def test_kept_test_peers_are_reused_only_for_the_same_graph(monkeypatch):
    monkeypatch.setattr(protocol, "MAX_STORED_NODES", 10)

    def peers(data):
        trial = Trial(PreparedDataset(data, "node"), 0)
        fresh = trial.data.oracle("cosine").prepare(10, trial.nodes("test"))
        return trial.scope("cosine", "test").oracle.peers()[0], fresh.peers()[0]

    data = generate(100, 300)
    rewired = replace(data, adjacency=generate(100, 300, seed=1).adjacency)
    for graph in (data, data, rewired):
        kept, fresh = peers(graph)
        assert (kept == fresh).all()
    assert list(cache_folder().glob("peers-*"))
