"""`repair`, from Python and as a command."""

import networkx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import softmax

import redress_jax as rj
from generated_people import EDGES, EMBEDDING, FEATURES, PEOPLE, ROLES, SCORES, SIZE
from redress_jax.api import repair as workflow
from redress_jax.cli.main import main
from redress_jax.training import moves as moving
from redress_jax.training.baselines import inform_moves
from redress_jax.training.moves import Bounds

ORACLE = rj.cosine_oracle(FEATURES)
KINDS = {
    "embedding": EMBEDDING,
    "tiny embedding": 1e-30 * EMBEDDING,
    "score": SCORES,
    "tiny score": 1e-8 * SCORES,
    "score with an offset": 7000 + 1e-3 * SCORES,
    "huge score": 1e120 * SCORES,
    "two classes": np.column_stack([1 - SCORES, SCORES]),
    "four classes": softmax(3 * EMBEDDING, axis=1),
    "rounded classes": softmax(3 * EMBEDDING, axis=1).round(2),
}


@pytest.fixture(autouse=True)
def few_steps(request, monkeypatch):
    if not request.node.get_closest_marker("optimised"):
        monkeypatch.setattr(moving, "STEPS", 40)


def change(before, after):
    return np.linalg.norm(after - before) / np.linalg.norm(before - before.mean(axis=0))


def unfairness(outputs):
    """By the ranking core, which shares no code with the report's float64 figures."""
    if outputs.ndim == 2 and outputs.shape[1] > 2:
        return -rj.ndcg(outputs / np.abs(outputs).max(), ORACLE).mean()
    score = outputs.reshape(SIZE, -1)[:, -1]
    return rj.peer_gap((score - score.mean()) / score.std(), ORACLE)


@pytest.mark.parametrize("method", ["plus", "inform"])
@pytest.mark.parametrize("kind", KINDS)
def test_outputs_get_fairer_within_the_limit_and_stay_valid(kind, method):
    given = KINDS[kind]
    result = rj.repair(given, FEATURES, max_change=0.1, method=method)
    found = result.outputs
    assert found.shape == given.shape
    assert 0.095 < change(given, found) <= 0.1
    assert result.change == pytest.approx(change(given, found))
    assert result.largest_move == np.abs(found - given).max()
    assert unfairness(found) < unfairness(given) - 0.005
    if "classes" in kind:
        assert found.min() >= 0 and found.max() <= 1
        assert_allclose(found.sum(axis=1), given.sum(axis=1), atol=1e-9)
    if "score" in kind:
        assert given.min() <= found.min() and found.max() <= given.max()
        assert abs(found.mean() - given.mean()) < 1e-6 * given.std()


@pytest.mark.parametrize("kind", ["embedding", "score", "four classes"])
@pytest.mark.optimised
def test_plus_gains_more_than_inform(kind):
    ours, theirs = (rj.repair(KINDS[kind], FEATURES, method=m).outputs for m in ("plus", "inform"))
    assert unfairness(ours) < unfairness(theirs)


@pytest.mark.parametrize("limit", [1e-12, 1e-6, 0.5, 1])
@pytest.mark.parametrize("kind", ["embedding", "score with an offset", "four classes"])
def test_the_limit_holds_at_any_size(kind, limit):
    found = rj.repair(KINDS[kind], FEATURES, max_change=limit).outputs
    assert change(KINDS[kind], found) <= limit


@pytest.mark.parametrize(
    ("given", "limit"),
    [(SCORES, 0), (EMBEDDING, 0), (np.full(SIZE, 0.1), 0.5), (np.tile([0.1, 7, 3], (SIZE, 1)), 1)],
)
def test_no_room_or_constant_outputs_return_the_input(given, limit):
    result = rj.repair(given, FEATURES, max_change=limit)
    assert_array_equal(result.outputs, given)
    assert (result.change, result.largest_move) == (0, 0)
    assert "unchanged" in str(result)


def test_outputs_that_cannot_be_fairer_are_returned():
    result = rj.repair(FEATURES, FEATURES)
    assert_array_equal(result.outputs, FEATURES)
    assert "No move" in str(result)


def test_a_seed_fixes_the_result_and_labels_play_no_part():
    first = rj.repair(EMBEDDING, PEOPLE, **ROLES).outputs
    other_labels = PEOPLE.assign(repaid=1 - PEOPLE.repaid, region=PEOPLE.region.to_numpy()[::-1])
    assert_array_equal(rj.repair(EMBEDDING, other_labels, **ROLES).outputs, first)
    assert not np.array_equal(rj.repair(EMBEDDING, PEOPLE, seed=1, **ROLES).outputs, first)


@pytest.mark.parametrize("method", ["plus", "inform"])
def test_jaccard_with_people_who_have_no_peer(method):
    result = rj.repair(SCORES, edges=EDGES, oracle="jaccard", method=method)
    assert result.report.summary["change"]["verdict"] == "fairer"
    assert result.report.summary["nodes_without_peers"] >= 20


def test_fewer_people_than_k():
    given = np.array([0.2, 0.7, 0.4, 0.9])
    twins = rj.matrix_oracle(np.kron(np.eye(2), np.ones((2, 2))))
    found = rj.repair(given, oracle=twins, max_change=0.9).outputs
    assert change(given, found) <= 0.9
    assert rj.peer_gap(found, twins) < rj.peer_gap(given, twins) - 0.1


def test_a_move_that_keeps_everybody_in_order_is_no_gain():
    decisions = 1.0 * (SCORES > 0.5)
    assert_array_equal(rj.repair(decisions, FEATURES).outputs, decisions)


def test_an_outlier_that_inflates_the_spread_is_pointed_out():
    assert "extreme outputs" in str(rj.repair(np.append(SCORES[1:], 9999), FEATURES))
    assert "extreme outputs" not in str(rj.repair(SCORES, FEATURES))


@pytest.mark.parametrize("columns", [["probability_no", "probability_yes"], ["probability_yes"]])
def test_a_prediction_column_follows_the_decisions_that_it_states(columns):
    frame = pd.DataFrame({"probability_no": 1 - SCORES, "probability_yes": SCORES})[columns]
    frame = frame.assign(prediction=np.where(SCORES >= 0.3, "yes", "no"))
    table = rj.repair(frame, FEATURES, threshold=0.3).table
    assert table.prediction.tolist() == np.where(table.probability_yes >= 0.3, "yes", "no").tolist()
    assert table.prediction.tolist() != frame.prediction.tolist()
    with pytest.raises(rj.InputError, match=r"between the scores 0\.29\d+ and 0\.30.*`threshold`"):
        rj.repair(frame, FEATURES)


def test_flips_between_classes_are_counted_by_direction_and_group():
    given = KINDS["four classes"]
    frame = pd.DataFrame(given, columns=[f"probability_{name}" for name in "abcd"])
    result = rj.repair(frame, PEOPLE, max_change=0.3, id="person", group="region", drop="repaid")
    names = np.array(list("abcd"))
    moved = pd.DataFrame({"old": names[given.argmax(1)], "new": names[result.outputs.argmax(1)]})
    moved = moved.assign(region=PEOPLE.region).query("old != new")
    decisions = result.report.summary["change"]["decisions"]
    assert decisions["changed"] == len(moved) > 0
    found = {
        (group["name"], move["from"], move["to"]): move["nodes"]
        for group in decisions["groups"]
        for move in group["moves"]
    }
    assert found == moved.groupby(["region", "old", "new"]).size().to_dict()


def test_another_column_of_decisions_is_pointed_out():
    frame = pd.DataFrame({"score": SCORES, "verdict": np.where(SCORES >= 0.5, "yes", "no")})
    assert "'verdict' agrees with the old decisions" in str(rj.repair(frame, FEATURES))
    assert "agrees" not in str(rj.repair(frame.assign(verdict=PEOPLE.region), FEATURES))


def test_pagerank_on_a_bare_graph_comes_back_in_its_own_order():
    graph = networkx.relabel_nodes(networkx.karate_club_graph(), "member {}".format)
    ranks = dict(sorted(networkx.pagerank(graph).items()))
    result = rj.repair(ranks, edges=networkx.to_pandas_edgelist(graph))
    assert result.table.id.tolist() == list(ranks)
    assert_array_equal(result.table.score, result.outputs)
    assert change(np.array(list(ranks.values())), result.outputs) <= 0.1
    assert result.outputs.sum() == pytest.approx(1)
    summary = result.report.summary
    assert summary["change"]["peer_gap_ratio"] < 0 and summary["outputs"]["threshold"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_change": 10}, "0.1 for 10%"),
        ({"max_change": -0.1}, "from 0 to 1"),
        ({"max_change": float("nan")}, "from 0 to 1"),
        ({"method": "redress"}, "one of plus, inform"),
        ({"nodes": ORACLE}, "oracle="),
        ({"oracle": rj.matrix_oracle(np.eye(SIZE))}, "no peers"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rj.InputError, match=message):
        rj.repair(SCORES, **{"nodes": FEATURES, **options})


def test_too_many_people_are_refused(monkeypatch):
    monkeypatch.setattr(workflow, "MAX_PEOPLE", SIZE - 1)
    with pytest.raises(rj.InputError, match="300 people"):
        rj.repair(SCORES, FEATURES)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_the_nearest_bounded_move_matches_a_general_solver(seed):
    rng = np.random.default_rng(seed)
    lower, upper, wanted = -rng.random(6), rng.random(6), 2 * rng.normal(size=6)
    solved = minimize(
        lambda moves: np.square(moves - wanted).sum(),
        np.zeros(6),
        bounds=list(zip(lower, upper, strict=True)),
        constraints={"type": "eq", "fun": np.sum},
        tol=1e-12,
    )
    assert_allclose(Bounds(lower, upper, 0).nearest(wanted), solved.x, atol=1e-5)


@pytest.mark.parametrize("weight", [1e-4, 0.3, 50])
def test_inform_solves_its_equation_at_the_distance_asked_for(weight):
    similarity = sp.random_array((40, 40), density=0.2, rng=0).toarray() * (1 - np.eye(40))
    similarity += similarity.T
    system = np.eye(40) + weight * (np.diag(similarity.sum(axis=1)) - similarity)
    expected = np.linalg.solve(system, EMBEDDING[:40]) - EMBEDDING[:40]
    found = inform_moves(EMBEDDING[:40], sp.csr_array(similarity), np.linalg.norm(expected))
    assert np.linalg.norm(found - expected) < 2e-3 * np.linalg.norm(expected)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PEOPLE.to_csv("people.csv", index=False)
    scores = pd.DataFrame({"note": "=1+1", "person": PEOPLE.person, "score": SCORES})
    scores.sample(frac=1, random_state=0).to_csv("scores.csv", index=False)
    roles = ["--id", "person", "--label", "repaid", "--group", "region"]
    return ["repair", "--nodes", "people.csv", "--outputs", "scores.csv", *roles]


def run(arguments):
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    return ended.value.code


def test_the_command_writes_the_same_columns_and_says_who_was_affected(files, capsys):
    assert run([*files, "--max-change", "20%", "--favourable", "low", "--out", "new.csv"]) == 0
    old, new = (pd.read_csv(name, dtype={"person": str}) for name in ("scores.csv", "new.csv"))
    assert list(new.columns) == list(old.columns) and new.person.equals(old.person)
    assert set(new.note) == {"'=1+1"}
    assert 0.19 < change(old.score.to_numpy(), new.score.to_numpy()) <= 0.2
    printed, moves = capsys.readouterr().out, new.score - old.score
    assert f"of person {old.person[moves.abs().idxmax()]} went" in printed
    assert "Fairer than before" in printed and "who else is in the file" in printed
    is_north = old.person.map(PEOPLE.set_index("person").region) == "north"
    better = ((old.score >= 0.5) & (new.score < 0.5) & is_north).sum()
    worse = ((old.score < 0.5) & (new.score >= 0.5) & is_north).sum()
    north = next(line for line in printed.splitlines() if line.startswith("In the group 'north'"))
    assert f"{better} for the better and {worse} for the worse" in north


def test_the_command_says_how_to_get_the_cases_unless_it_wrote_them(files, capsys):
    assert run([*files, "--out", "new.csv"]) == 0
    assert "add --records" in capsys.readouterr().out
    assert run([*files, "--out", "new.csv", "--records", "private"]) == 0
    assert "add --records" not in capsys.readouterr().out


@pytest.mark.parametrize(("out", "message"), [("scores.csv", "overwrite"), ("new.xlsx", ".csv")])
def test_the_command_refuses_a_bad_destination_before_any_work(files, capsys, out, message):
    assert run([*files, "--out", out]) == 2
    printed = capsys.readouterr().err
    assert message in printed and "Read 300" not in printed
