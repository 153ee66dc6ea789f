import json
from types import SimpleNamespace

import jax.numpy as jnp
import jraph
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import expit

import redress_jax as rj
from generated_people import COLUMNS, EDGES, FEATURES, PEOPLE, ROLES, SIGNAL, SIZE
from redress_jax.api.learners import network
from redress_jax.api.models import trained as trained_network
from redress_jax.common import limits, notices
from redress_jax.training import scope as scopes

pytestmark = pytest.mark.usefixtures("brief_training")

NAMED_EDGES = pd.DataFrame(PEOPLE.person.to_numpy()[EDGES], columns=["source", "target"])
LABELS = PEOPLE.repaid.to_numpy()


class Prepared(Exception):
    """Ends a run with all that it had prepared, just before it would train."""


def inputs(nodes=PEOPLE, edges=NAMED_EDGES, **keywords):
    def stop(people, plan, adjacency, *rest, prepare=network._oracles):
        similarity, scope = prepare(people, plan, adjacency, *rest)
        found = {"task": plan.make_task(people), "notes": notices.collected().notes}
        raise Prepared(
            SimpleNamespace(
                people=people, adjacency=adjacency, similarity=similarity, scope=scope, **found
            )
        )

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Prepared) as stopped:
        patch.setattr(network, "_oracles", stop)
        rj.train(nodes, edges, backbone="sage", **ROLES | keywords)
    return stopped.value.args[0]


@pytest.fixture(scope="module")
def trained(brief_training):
    return rj.train(PEOPLE, NAMED_EDGES, **ROLES, max_utility_drop=5)


def test_the_report_sets_the_test_people_against_vanilla(trained):
    summary, found = trained.report.summary, inputs()
    assert trained.report.nodes.person.tolist() == PEOPLE.person[found.task.parts["test"]].tolist()
    assert summary["utility"]["auc"] > 0.8
    assert "fairest model within the 5-point budget" in str(trained)
    assert summary["peer_gap_ratio"] != summary["before"]["peer_gap_ratio"]


def test_plus_lowers_the_peer_gap_ratio_of_two_classes(trained):
    vanilla = rj.train(PEOPLE, NAMED_EDGES, **ROLES, method="vanilla")
    oracle = rj.cosine_oracle(FEATURES).prepare(11)
    before, after = (
        rj.peer_gap(result.predictions.probability_1.to_numpy(), oracle)
        for result in (vanilla, trained)
    )
    assert after < 0.98 * before
    assert vanilla.report.summary["before"] is None


def test_predictions_follow_ids_and_column_names_not_their_order(trained):
    shuffled = PEOPLE[["person", *COLUMNS[::-1]]][::-1]
    found = rj.predict(trained, shuffled, NAMED_EDGES)[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, trained.predictions, atol=1e-6)


def test_new_people_are_scaled_as_in_training(trained):
    # Nobody links to the last people, so their outputs depend on their own row alone.
    others = PEOPLE[:2].assign(age=1e3, person=["x", "y"])
    newcomers = pd.concat([others, PEOPLE[-20:]]).rename(columns={"person": "code"})
    found = rj.predict(trained, newcomers, np.array([["x", "y"]]), id="code")
    expected = trained.predictions.probability_1[-20:]
    np.testing.assert_allclose(found.probability_1[2:], expected, atol=1e-6)
    unlinked = rj.predict(trained, PEOPLE[-20:], np.zeros((0, 2), int))
    np.testing.assert_allclose(unlinked.probability_1, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": None}, "trained on a graph"),
        ({"pairs": NAMED_EDGES}, "`pairs` needs a link model"),
        ({"nodes": PEOPLE.drop(columns="debt")}, "no column 'debt'"),
        ({"nodes": PEOPLE.drop(columns="person")}, "name others with `id`"),
        ({"top": 5}, "`top` needs a link model"),
        ({"explain": True}, "needs a layer or a scorecard"),
        ({"outputs": SIGNAL}, "leave out `outputs`"),
        ({"nodes": FEATURES}, "trained on a table"),
        ({"model": 3}, "model folder"),
    ],
)
def test_predict_refuses(trained, arguments, message):
    with pytest.raises(rj.InputError, match=message):
        rj.predict(**{"model": trained, "nodes": PEOPLE, "edges": NAMED_EDGES} | arguments)


def test_test_labels_do_not_reach_the_model():
    parts = np.resize(["train", "train", "train", "val", "test"], SIZE)
    flipped = PEOPLE.assign(repaid=np.where(parts == "test", 1 - LABELS, LABELS))
    first, second = (
        rj.train(people.assign(part=parts), NAMED_EDGES, **ROLES, split="part").predictions
        for people in (PEOPLE, flipped)
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_columns_with_a_role_stay_out_of_features_and_oracle():
    found = inputs(PEOPLE.assign(part=np.resize(["train", "test"], SIZE)), split="part")
    assert found.people.encoder.sources == list(found.similarity.weights) == COLUMNS
    assert "Drew the validation people from those marked 'train'." in found.notes
    assert found.task.parts["test"].tolist() == list(range(1, SIZE, 2))


def test_the_split_is_seeded_stratified_and_only_of_labelled_people():
    people = PEOPLE.assign(repaid=np.repeat([1, 0, -1], [10, 190, 100]))
    first, again, other = (inputs(people, seed=s, unlabelled=-1).task.parts for s in (0, 0, 1))
    assert sorted(np.concatenate(list(first.values()))) == list(range(200))
    assert [(rows < 10).sum() for rows in first.values()] == [6, 2, 2]
    assert first["test"].tolist() == again["test"].tolist() != other["test"].tolist()


def test_the_neighbour_graph_of_format_1_links_the_highest_cosines():
    unit = FEATURES / np.linalg.norm(FEATURES, axis=1, keepdims=True)
    nearest = np.argsort(-(unit @ unit.T) + 9 * np.eye(SIZE), axis=1)[:, :10]
    expected = np.zeros((SIZE, SIZE), bool)
    np.put_along_axis(expected, nearest, True, axis=1)
    with notices.collecting() as told:
        found = trained_network._neighbour_graph(FEATURES, 10)
    np.testing.assert_array_equal(found.toarray(), expected | expected.T)
    assert "depend on who else" in told.notes[0]


def test_three_classes_on_a_sparse_matrix_without_edges():
    features, labels = sp.csr_array(FEATURES), np.digitize(SIGNAL, [-1, 1])
    result = rj.train(features, label=labels, max_utility_drop=10)
    summary = result.report.summary
    assert summary["utility"]["accuracy"] > 0.7
    assert any("each person alone" in notice for notice in summary["notices"])
    pd.testing.assert_frame_equal(rj.predict(result, FEATURES), result.predictions)
    alone = rj.predict(result, FEATURES[[SIGNAL.argmax()]])
    assert alone.prediction.tolist() == ["2"]
    with pytest.raises(rj.InputError, match="matrix of 4 ready features"):
        rj.predict(result, FEATURES[:, :3])


@pytest.mark.parametrize(
    ("label", "backbone", "method"),
    [(LABELS, "sgc", "redress"), (LABELS, "gcn", "vanilla"), (None, "gae", "redress")],
)
def test_other_backbones_and_methods_train_and_load(tmp_path, label, backbone, method):
    adjacency = trained_network._neighbour_graph(FEATURES, 10)
    options = {"label": label, "backbone": backbone, "method": method, "max_utility_drop": 5}
    result = rj.train(FEATURES, adjacency, out=tmp_path, **options)
    assert result.report.summary["utility"]["auc"] > 0.75
    pd.testing.assert_frame_equal(rj.predict(tmp_path, FEATURES, adjacency), result.predictions)


def test_links_are_scored_by_the_saved_embeddings(tmp_path):
    adjacency = trained_network._neighbour_graph(FEATURES, 10)
    result = rj.train(FEATURES, adjacency, backbone="peer", out=tmp_path)
    assert result.report.summary["utility"]["auc"] > 0.8
    embeddings = rj.predict(tmp_path, FEATURES, adjacency)
    pd.testing.assert_frame_equal(embeddings, result.predictions)
    scored = rj.predict(tmp_path, FEATURES, adjacency, pairs=np.array([[5, 2], [7, 9], [5, 2]]))
    values = embeddings.drop(columns="id").to_numpy(np.float64)
    assert scored.source.tolist() == ["5", "7", "5"]
    offset = json.loads((tmp_path / "model.json").read_text("utf-8"))["calibration"]["offset"]
    products = (values[[5, 7, 5]] * values[[2, 9, 2]]).sum(1)
    np.testing.assert_allclose(scored.score, expit(products + offset))

    listed = rj.predict(tmp_path, FEATURES, adjacency, top=3)
    assert list(listed) == ["source", "target", "score", "rank"]
    assert listed["rank"].tolist() == [1, 2, 3] * SIZE
    scores = np.where(adjacency.toarray() + np.eye(SIZE), -np.inf, values @ values.T)
    best = np.sort(scores, axis=1)[:, :-4:-1].ravel()
    found = scores[listed.source.astype(int), listed.target.astype(int)]
    np.testing.assert_allclose(found, best, rtol=1e-4)
    np.testing.assert_allclose(listed.score, expit(best + offset), rtol=1e-4)
    with pytest.raises(rj.InputError, match="`top` must be"):
        rj.predict(tmp_path, FEATURES, adjacency, top=0)


def test_the_jaccard_oracle_of_link_training_has_not_seen_held_out_edges():
    found = inputs(label=None, oracle="jaccard")
    everybody = np.arange(SIZE)
    for oracle, graph in (
        (found.scope.oracle, found.task.adjacency),
        (found.similarity.oracle, found.adjacency),
    ):
        linked = graph.toarray()
        shared, degrees = linked @ linked, linked.sum(axis=1)
        expected = shared / np.maximum(degrees[:, None] + degrees - shared, 1)
        np.testing.assert_allclose(oracle.similarity(everybody, everybody), expected, atol=1e-6)
    assert not found.task.adjacency[*found.task.edges["test"].T].any()


def test_many_people_train_on_anchors_and_are_told(trained, monkeypatch):
    monkeypatch.setattr(scopes, "MAX_FULL_BATCH", SIZE - 1)
    monkeypatch.setattr(network, "trains_in_batches", lambda *_: False)
    assert inputs().scope.oracle.ideal is None
    result = rj.train(PEOPLE, NAMED_EDGES, **ROLES, max_utility_drop=5)
    assert any("random anchors" in notice for notice in result.report.summary["notices"])
    # A batch of anchors holds all of so few people, so only the way to find peers differs.
    pd.testing.assert_frame_equal(result.predictions, trained.predictions, atol=1e-3)


def test_judgements_of_one_pair_suffice():
    judgements = pd.DataFrame({"source": ["0001"], "target": ["0002"], "similarity": [1]})
    parts = np.resize(["train", "test", "train", "val", "train"], SIZE)
    result = rj.train(
        PEOPLE, NAMED_EDGES, **ROLES, split=parts, judgements=judgements, max_utility_drop=5
    )
    assert (
        result.report.summary["peer_gap_ratio"] < result.report.summary["before"]["peer_gap_ratio"]
    )


def test_it_says_when_k_exceeds_the_people():
    few = pd.concat([PEOPLE[PEOPLE.repaid == label][:4] for label in (0, 1)])
    assert "There are only 7 others to rank, so k is 7." in inputs(few, None).notes


def test_the_result_gives_the_parameters_and_the_trace(trained):
    assert isinstance(trained, rj.TrainResult) and isinstance(trained.report, rj.AuditResult)
    trace = trained.trace
    assert trace.epoch.tolist() == list(range(0, 121, 10))
    (chosen,) = trace[trace.chosen].itertuples()
    assert (chosen.epoch, chosen.gamma) == (
        trained.training["fair_epochs"],
        trained.training["gamma"],
    )
    assert chosen.utility >= trace.utility[0] - 0.05 and chosen.fairness > trace.fairness[0]
    assert trained.params["skip"].shape == trained.vanilla_params["skip"].shape == (4, 2)
    assert not np.array_equal(trained.params["skip"], trained.vanilla_params["skip"])


def test_an_unlimited_budget_does_not_collapse_the_scores():
    summary = rj.train(PEOPLE, NAMED_EDGES, **ROLES, max_utility_drop=100).report.summary
    assert summary["utility"]["log_loss"] < 0.8 * summary["utility"]["baseline"]["log_loss"]
    assert summary["shuffled"]["disagreement"] > 0.4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": None}, "Pass `label`"),
        ({"label": None, "edges": NAMED_EDGES, "split": "region"}, "`split` needs `label`"),
        ({"label": "age", "task": "classification"}, "300 values among 300 people"),
        ({"label": np.zeros(SIZE)}, "one class"),
        ({"label": np.arange(SIZE) < 2}, "at least 3 people of each"),
        ({"split": np.full(SIZE, "test")}, "no labelled person as 'train'"),
        ({"oracle": "jaccard"}, "pass `edges`"),
        ({"edge_weight": 3}, "`edge_weight` needs `edges`"),
        ({"backbone": "gae"}, "does not serve the node task"),
        ({"method": "best"}, "`method`"),
        ({"utility": "f1"}, "`utility`"),
        ({"max_utility_drop": float("nan")}, "max_utility_drop"),
        ({"k": 0}, "`k`"),
        ({"seed": -1}, "`seed`"),
        ({"label": "region", "favourable": "low"}, "two classes"),
        ({"nodes": FEATURES * np.nan, "id": None, "label": LABELS, "group": None}, "NaN"),
    ],
)
def test_train_refuses(arguments, message):
    with pytest.raises(rj.InputError, match=message):
        rj.train(**{"nodes": PEOPLE, **ROLES} | arguments)


@pytest.mark.parametrize(
    ("limit", "edges"),
    [("MAX_PEOPLE", NAMED_EDGES), ("MAX_EDGES", NAMED_EDGES), ("MAX_PEOPLE", None)],
)
def test_size_limits(monkeypatch, limit, edges):
    monkeypatch.setattr(limits, limit, 299)
    with pytest.raises(rj.InputError, match="299"):
        rj.train(PEOPLE, edges, **ROLES)


def test_a_model_is_saved_even_if_no_test_person_has_a_peer(tmp_path):
    judgements = pd.DataFrame({"source": ["0001"], "target": ["0002"], "similarity": [1]})
    parts = np.resize(["train", "train", "train", "val", "test"], SIZE)
    rj.train(PEOPLE, NAMED_EDGES, **ROLES, split=parts, judgements=judgements, out=tmp_path)
    assert "No test person has a peer" in (tmp_path / "report.html").read_text("utf-8")
    assert len(rj.predict(tmp_path, PEOPLE, NAMED_EDGES)) == SIZE


def test_a_label_given_as_the_values_of_a_feature_column_is_refused():
    with pytest.raises(rj.InputError, match="also the column 'repaid'"):
        inputs(label=LABELS)
    assert inputs(label=LABELS, drop="repaid").people.features.shape == FEATURES.shape


def test_an_edge_of_weight_zero_is_no_neighbour_for_the_oracle():
    weighted = NAMED_EDGES.assign(weight=np.arange(len(EDGES)) % 2)
    found, everyone = (
        inputs(edges=weighted, oracle="jaccard", edge_weight="weight"),
        np.arange(SIZE),
    )
    expected = inputs(edges=NAMED_EDGES[1::2], oracle="jaccard")
    blocks = (each.similarity.oracle.similarity(everyone, everyone) for each in (found, expected))
    np.testing.assert_array_equal(*blocks)


def test_training_spreads_tied_peers_and_reports_on_the_chosen_class_and_every_group():
    tied = PEOPLE.assign(
        **{name: np.sign(PEOPLE[name]) for name in COLUMNS}, shift=["a", "b"] * 150
    )
    roles = ROLES | {"group": ["region", "shift"]}
    scope = inputs(tied, oracle="distance", **roles).scope
    assert len(np.unique(scope.oracle.peers(10)[0])) > 0.95 * SIZE
    result = rj.train(tied, NAMED_EDGES, oracle="distance", min_similarity=0.7, positive=0, **roles)
    summary = result.report.summary
    assert (summary["outputs"]["positive"], summary["oracle"]["kind"]) == ("0", "distance")
    assert {group["column"] for group in summary["groups"]} == {"region", "shift", "region & shift"}
    assert summary["utility"]["auc"] > 0.5


def test_a_model_of_format_1_links_only_so_many(monkeypatch):
    monkeypatch.setattr(trained_network, "MAX_LINKED_PEOPLE", SIZE - 1)
    with pytest.raises(rj.InputError, match="takes 299"):
        trained_network._neighbour_graph(FEATURES, 10)


def test_a_graphs_tuple_stands_for_its_features_and_edges():
    senders, receivers = jnp.array(EDGES.T)
    sizes = jnp.array([SIZE]), jnp.array([len(EDGES)])
    graph = jraph.GraphsTuple(jnp.array(FEATURES), None, receivers, senders, None, *sizes)
    found, expected = (
        rj.train(*given, label=LABELS, method="vanilla")
        for given in ([graph], [np.float32(FEATURES), EDGES])
    )
    pd.testing.assert_frame_equal(found.predictions, expected.predictions)
    pd.testing.assert_frame_equal(rj.predict(found, graph), expected.predictions)
