"""`compare` from Python, on users' own files, and the tables that it writes."""

import json
import logging

import jax
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import redress_jax as rj
import reference
from redress_jax.benchmark import gfairhint, methods
from redress_jax.benchmark.generated import generate
from redress_jax.benchmark.options import default_recipe
from redress_jax.benchmark.paper import Cell
from redress_jax.report.text_table import TextTable
from redress_jax.training.fairness import classes

pytestmark = pytest.mark.usefixtures("brief_training")

DATA = generate(nodes=200, edges=800, features=8, classes=3)
MASKS = np.random.default_rng(0).integers(0, 3, (2, 200)) == np.arange(3)[:, None, None]


def save_npz(path, **changes):
    matrices = {"adj": DATA.adjacency, "attr": sp.csr_array(DATA.features)}
    parts = ("data", "indices", "indptr", "shape")
    arrays = {f"{name}_{part}": getattr(m, part) for name, m in matrices.items() for part in parts}
    arrays = arrays | {"labels": DATA.labels} | changes
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    return path


def test_both_layouts_load_as_an_ordinary_graph(tmp_path):
    stored = {"Network": sp.triu(DATA.adjacency), "Attributes": DATA.features}
    scipy.io.savemat(tmp_path / "g.mat", stored | {"Label": DATA.labels[:, None] + 1})
    for path in (tmp_path / "g.mat", str(save_npz(tmp_path / "g.npz"))):
        found = rj.load_dataset(path)
        graph, linked = found.graph, np.zeros((200, 200))
        linked[graph.receivers, graph.senders] = graph.edges[:, 0]
        assert_array_equal(linked, DATA.adjacency.toarray())
        assert_array_equal(graph.nodes, DATA.features)
        assert_array_equal(found.labels, DATA.labels)
    assert rj.load_dataset(save_npz(tmp_path / "g.npz", labels=None)).usual_task == "link"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"adj_indptr": None}, "adj_indptr"),
        ({"labels": DATA.labels[:-1]}, "needs one label"),
        ({"labels": DATA.labels - 1}, "negative"),
        ({"attr_data": DATA.features.ravel() * np.nan}, "NaN"),
        ({"adj_indices": DATA.adjacency.indices + 1000}, "indices must be <"),
        ({"train_mask": MASKS[0, 0]}, "needs three masks"),
        (dict.fromkeys(("train_mask", "val_mask", "test_mask"), MASKS[0, 0]), "none twice"),
    ],
)
def test_a_file_that_is_no_graph_is_refused(tmp_path, changes, message):
    with pytest.raises(rj.InputError, match=message):
        rj.load_dataset(save_npz(tmp_path / "g.npz", **changes))


@pytest.mark.parametrize("name", ["g.npz", "g.mat"])
def test_a_file_of_another_kind_is_refused(tmp_path, name):
    (tmp_path / name).write_text("source,target\n1,2\n")
    with pytest.raises(rj.InputError, match="does not hold"):
        rj.load_dataset(tmp_path / name)


def test_a_file_with_gat_and_the_raw_cosine_among_chosen_nodes(tmp_path):
    path, out = save_npz(tmp_path / "my_graph.npz"), tmp_path / "out"
    options = {"backbone": "gat", "oracle": "raw-cosine", "fair_nodes": "not-test"}
    found = rj.compare(path, method=["redress", "plus"], seed=[1], out=out, **options)
    assert found[["method", "seed"]].values.tolist() == [["redress", 1], ["plus", 1]]
    assert set(found.fair_nodes) == {"not-test"} and found.utility.min() > 0.7  # of 3 classes

    with np.load(out / "outputs-plus-1.npz") as stored:
        parts = [stored[f"{part}_nodes"] for part in ("train", "validation", "test")]
        predicted = reference.cosine(stored["outputs"][parts[2]])
    assert sorted(np.concatenate(parts)) == list(range(200))
    truth, tested = reference.cosine(DATA.features[parts[2]]), range(len(parts[2]))
    peers, lists = ([reference.top(s, node, 10) for node in tested] for s in (truth, predicted))
    overlap = np.mean([np.isin(*pair).mean() for pair in zip(lists, peers, strict=True)])
    assert_allclose(found.overlap.iloc[-1], overlap, atol=2e-3)
    by_chance = [
        np.mean([reference.dcg(np.full(10, s)) for s in np.delete(truth[node], node)])
        / reference.dcg(truth[node, peers[node]])
        for node in tested
    ]
    assert_allclose(found.shuffled_ndcg.iloc[-1], np.mean(by_chance), atol=0.01)

    figure = f"{100 * found.ndcg[found.method == 'plus'].mean():.2f}"
    assert f"| {figure} |" in (out / "table.md").read_text("utf-8")
    latex = (out / "table.tex").read_text("utf-8")
    assert f"& {figure} &" in latex and r"my\_graph.npz" in latex


def test_gfairhint_and_smoothing_are_compared(monkeypatch):
    monkeypatch.setattr(gfairhint, "HINT_EPOCHS", 30)
    monkeypatch.setattr(methods, "ALPHAS", (10.0,))
    names = "gfairhint-redress,gfairhint,smooth"
    found = rj.compare(DATA, method=names, max_utility_drop=5, recipe="paper")
    steered, alone, _ = found.itertuples()
    assert steered.reference_ndcg == alone.ndcg < steered.ndcg and alone.utility > 0.7
    assert [row[0] for row in found.attrs["table"]["rows"]] == [
        "gfairhint",
        "gfairhint-redress",
        "smooth",
    ]
    with pytest.raises(rj.InputError, match="does not serve the node task"):
        rj.compare(DATA, method="allocation")


def test_a_users_loss_is_never_taken_for_the_built_in_one_of_its_name():
    def smooth(outputs, oracle, key):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        rj.compare(DATA, method=smooth)


def test_names_stay_text_in_both_tables():
    table = TextTable("50% of $", ["method", "x"], [[r"a|b_<i>\input{c}&", "1"], ["", "2 ± 3"]], [])
    assert r"| a\|b\_\<i\>\\input{c}\& | 1 |" in table.markdown()
    assert (
        r"\textbackslash{}input\{c\}\& & 1 \\" in table.latex() and r"50\% of \$" in table.latex()
    )


def test_a_graphs_tuple_is_compared_as_its_dataset_is():
    data = rj.load_dataset("generated")
    found = rj.compare(data.graph, label=data.labels, method="vanilla")
    expected = rj.compare(data, method="vanilla")
    assert found.utility[0] == expected.utility[0] and found.ndcg[0] == expected.ndcg[0]


def test_masks_are_read_as_either_library_saves_them(tmp_path):
    names, expected = ("train_mask", "val_mask", "test_mask"), MASKS.swapaxes(0, 1)
    for masks, splits in ((MASKS[:, 0], expected[:1]), (1 * MASKS.swapaxes(1, 2), expected)):
        path = save_npz(tmp_path / "g.npz", **dict(zip(names, masks, strict=True)))
        assert_array_equal(rj.load_dataset(path).splits, splits)


def test_a_published_split_and_a_list_of_budgets(tmp_path, caplog):
    path, out = tmp_path / "g.npz", tmp_path / "out"
    masks = dict(zip(("train_masks", "val_masks", "test_masks"), MASKS, strict=True))
    edges = np.column_stack(sp.triu(DATA.adjacency).nonzero())
    np.savez(path, node_features=DATA.features, node_labels=DATA.labels, edges=edges, **masks)
    with caplog.at_level(logging.INFO, "redress_jax"):
        names = "smooth,early-stopped,same-classes"
        found = rj.compare(path, method=names, seed=[0, 3], max_utility_drop=[0, 50], out=out)
    assert f"{len(edges)} edges are listed one way only" in caplog.text
    assert found.max_utility_drop.fillna(-1).tolist() == [0, 50, -1, -1] * 2
    with np.load(out / "outputs-smooth-at-50-3.npz") as stored:
        assert_array_equal(stored["test_nodes"], np.flatnonzero(MASKS[2, 1]))
    vanilla, moved = (found[found.method == name] for name in ("early-stopped", "same-classes"))
    assert_array_equal(moved[["utility", "disagreement"]], vanilla[["utility", "disagreement"]])
    assert moved.ndcg.mean() > vanilla.ndcg.mean() + 0.03
    means = json.loads((out / "results.json").read_text("utf-8"))["means"]
    assert [each["max_utility_drop"] for each in means] == [0, 50, None, None]
    interval = scipy.stats.ttest_1samp(vanilla.ndcg, 0).confidence_interval()
    assert_allclose(means[2]["intervals"]["ndcg"], interval)
    assert (out / "trade-offs.png").read_bytes().startswith(b"\x89PNG")

    rj.compare(path, method="early-stopped", split="random", out=out)
    with np.load(out / "outputs-early-stopped-0.npz") as stored:
        assert len(stored["test_nodes"]) == 120
    with pytest.raises(rj.InputError, match="has no published `split`"):
        rj.compare(DATA, split="published")


def push_apart(outputs, oracle, key):
    """A term that does harm: it drives each node's direction away from its peers'."""
    unit = outputs / jax.numpy.linalg.norm(outputs, axis=1, keepdims=True)
    return (unit[:, None] * unit[oracle.peers(10)[0]]).sum(axis=2).mean()


def test_a_list_of_gammas_gives_curves_and_a_table_to_print(tmp_path):
    found = rj.compare(DATA, method=["vanilla", push_apart, "inform"], gamma=[100, 0], out=tmp_path)
    assert found.gamma.fillna(-1).tolist() == [-1, 0, 100, 0, 100]
    vanilla, unweighted, pushed, also_unweighted, _ = found.itertuples()
    assert pushed.reference_ndcg == vanilla.ndcg > pushed.ndcg + 0.1
    assert unweighted.ndcg == pytest.approx(also_unweighted.ndcg, abs=0.005)
    assert (tmp_path / "outputs-push_apart-at-gamma-100-0.npz").exists()
    plot = (tmp_path / "trade-offs.pdf").read_bytes()
    assert plot.startswith(b"%PDF") and b"/Type3" not in plot
    latex = (tmp_path / "table.tex").read_text("utf-8")
    assert r"Method & Accuracy & NDCG@10 & Peers' disagreement \\" in latex

    stored = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert (stored["settings"]["gamma"], stored["recipe"]["name"]) == ([0, 100], "tuned")
    chosen = stored["results"][0]["chosen"]
    tried = dict(chosen["weight_decays_tried"])
    assert list(tried) == stored["recipe"]["weight_decays"]
    assert tried[chosen["weight_decay"]] == max(tried.values())


def test_a_term_that_never_helps_is_not_told_to_raise_its_budget(caplog, monkeypatch):
    monkeypatch.setattr(classes, "make_judge", lambda *_: lambda outputs: 0.5)
    with caplog.at_level(logging.INFO, "redress_jax"):
        rj.compare(DATA, method=push_apart)
    assert "never improved the NDCG@10" in caplog.text and "A larger" not in caplog.text


def test_checkpoints_are_picked_by_the_figure_that_was_asked_for(caplog):
    with caplog.at_level(logging.INFO, "redress_jax"):
        found = rj.compare(DATA, method="plus", select_by="disagreement", max_utility_drop=10)
    assert "took the disagreement ratio" in caplog.text
    assert found.disagreement[0] < found.reference_disagreement[0]
    with pytest.raises(rj.InputError, match="ranking, disagreement, not 'overlap-gain'"):
        rj.compare(DATA, select_by="overlap-gain")


def test_a_baseline_s_weight_is_searched_up_to_the_edge_of_its_budget():
    data = generate(nodes=200, edges=800, features=8, classes=3, hard=True)
    found = rj.compare(data, method="inform", max_utility_drop=5).iloc[0]
    floor = max(dict(found.chosen_weight_decays_tried).values()) - 0.05
    weights, utilities, _ = np.transpose(found.chosen_tried)
    strongest = weights[utilities >= floor].max()
    assert weights[weights > strongest].min() < 1.2 * strongest


def test_pfr_is_tuned_as_vanilla_is():
    vanilla, pfr = rj.compare(DATA, method="vanilla,pfr").itertuples()
    assert (
        dict(pfr.chosen_weight_decays_tried).keys()
        == dict(vanilla.chosen_weight_decays_tried).keys()
    )
    assert pfr.ndcg != vanilla.ndcg and pfr.utility > 0.6  # of 3 classes


def test_the_paper_s_recipe_is_the_default_only_in_its_cells_and_names_the_other():
    assert default_recipe(Cell("node", "cs", "sgc", "cosine")) == "paper"
    for other in ({"backbone": "sage"}, {"dataset": "cora"}, {"oracle": "raw-cosine"}):
        assert default_recipe(Cell("node", "cs", "sgc", "cosine")._replace(**other)) == "tuned"
    notes = rj.compare(DATA, method="early-stopped", recipe="paper").attrs["table"]["notes"]
    assert "pass `recipe='tuned'`" in notes[-1]
