"""Training over snapshots, on a generated graph whose people arrive and leave."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import redress_jax as rj
from redress_jax.api.learners import checkpoints
from redress_jax.api.learners import over_time as time_walk
from redress_jax.api.learners.padding import carried_over
from redress_jax.cli.main import main
from redress_jax.files.people.reading import read_dataset
from redress_jax.training import methods
from redress_jax.training import scope as scopes
from redress_jax.training import step as learning

DAYS, CLUBS = 50, 4
# About 130 validation links cannot resolve a budget of 1 point.
OPTIONS = {"edge_time": "sent", "period": "10d", "window": 2, "max_utility_drop": 3}
# A network must be allowed to narrow the offers, or it stays at vanilla.
PEER = {**OPTIONS, "backbone": "peer", "max_narrowing": 1}
SAGE = {**PEER, "backbone": "sage"}


@pytest.fixture(scope="module", autouse=True)
def briefer_training(brief_training):
    """Every snapshot is a training of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(methods, "LIMITS", methods.EpochLimits(vanilla=40, patience=20, fair=40))
        yield


def generate(seed=0, count=2000):
    """On day d the people 2d to 2d + 119 are about, and most links stay within a club."""
    rng = np.random.default_rng(seed)
    day = np.sort(rng.random(count)) * DAYS
    first = 2 * day.astype(int)
    source, target = rng.integers(0, 120, (2, count)) + first
    target = np.where(rng.random(count) < 0.9, target - (target - source) % CLUBS, target).clip(0)
    sent = pd.Timestamp("2024-01-01") + pd.to_timedelta((86_400 * day).round(), "s")
    return pd.DataFrame({"from": source, "to": target}).map("p{}".format).assign(sent=sent)


EDGES = generate()
_NUMBERS = np.arange(400)
PEOPLE = pd.DataFrame(np.random.default_rng(1).normal(size=(400, 3)), columns=list("abc")).assign(
    who=[f"p{n}" for n in _NUMBERS], club=[f"club {n % CLUBS}" for n in _NUMBERS], side=_NUMBERS % 2
)


def snapshots(result):
    return result.report.summary["time"]["snapshots"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, briefer_training):
    folder = tmp_path_factory.mktemp("model")
    return rj.train(edges=EDGES, out=folder, **OPTIONS), folder


@pytest.fixture(scope="module")
def network(briefer_training):
    return rj.train(edges=EDGES, **PEER)


def test_the_fair_model_is_fairer_and_both_predict(trained):
    mean = trained[0].report.summary["time"]["mean"]
    assert mean["fair"]["overlap_gain"] > mean["vanilla"]["overlap_gain"] + 0.01
    assert mean["fair"]["hits"] > mean["vanilla"]["hits"] - 0.03
    assert mean["fair"]["reach"] >= 0.9 * mean["vanilla"]["reach"]
    assert mean["fair"]["utility"] > mean["vanilla"]["utility"] - 0.045
    assert mean["vanilla"]["utility"] > 0.75 > mean["degrees"]["utility"]


def test_lists_hold_only_new_partners_who_are_in_the_window(trained):
    listed = rj.predict(trained[1], edges=EDGES, top=3)
    source, target = (EDGES.iloc[:, end].astype(str) for end in (0, 1))
    linked = {*zip(source, target, strict=True), *zip(target, source, strict=True)}
    assert len(listed) and not linked & set(zip(listed.source, listed.target, strict=True))
    scored = rj.predict(trained[1], edges=EDGES, pairs=listed[["source", "target"]])
    assert_allclose(scored.score, listed.score, rtol=1e-4)


def test_mean_utility_is_weighted_by_the_pairs_tested(trained):
    rows = snapshots(trained[0])[:-1]
    expected = np.average(
        [r["fair"]["utility"] for r in rows], weights=[r["pairs_scored"] for r in rows]
    )
    assert trained[0].report.summary["time"]["mean"]["fair"]["utility"] == pytest.approx(expected)


def test_people_arrive_and_leave(trained):
    day = (EDGES.sent - pd.Timestamp("2024-01-01")).dt.days
    links = EDGES[EDGES["from"] != EDGES.to].assign(snapshot=day // 10 + 1)
    for row in snapshots(trained[0]):
        seen = links[links.snapshot <= row["snapshot"]]
        seen = seen[seen.sent > seen.sent.max() - pd.Timedelta(days=20)]
        people = {*seen["from"], *seen.to}
        later = links[links.snapshot == row["snapshot"] + 1]
        pairs = set(map(frozenset, zip(later["from"], later.to, strict=True)))
        assert row["nodes"] == len(people)
        assert row["pairs_scored"] == sum(pair <= people for pair in pairs)
        assert row["pairs_unseen"] == sum(not pair <= people for pair in pairs)
    assert [row["snapshot"] for row in snapshots(trained[0])] == [1, 2, 3, 4, 5]


def test_padded_figures_match_an_audit_without_padding(network):
    summary = network.report.summary
    last = summary["time"]["snapshots"][-1]
    assert last["fair"]["ndcg"] == pytest.approx(summary["ndcg"], abs=2e-3)
    assert last["vanilla"]["ndcg"] == pytest.approx(summary["before"]["ndcg"], abs=2e-3)
    assert last["fair"]["utility"] is None


def with_another_future(edges):
    """From day 30 on: other links, twice as many, for longer, and at the top of the file."""
    future = generate(seed=5, count=4000)
    future = future.assign(sent=future.sent + pd.Timedelta(days=30), to=future.to.to_numpy()[::-1])
    future = future[future.sent < "2024-02-20"]
    return pd.concat([future, future.assign(to="p399"), edges[edges.sent < "2024-01-31"]])


@pytest.mark.parametrize("with_features", [None, OPTIONS, SAGE])
def test_the_future_does_not_change_earlier_results(trained, with_features):
    if with_features:
        roles = {"id": "who", "group": "side", **with_features}
        before = snapshots(rj.train(PEOPLE, EDGES, **roles))
        # Nobody past the 180th has a link before day 30.
        others = PEOPLE.assign(a=np.where(_NUMBERS > 180, 1000, PEOPLE.a))
        others.loc[300:, "club"] = "a new club"
        after = snapshots(rj.train(others, with_another_future(EDGES), **roles))
    else:
        before = snapshots(trained[0])
        after = snapshots(rj.train(edges=with_another_future(EDGES), **OPTIONS))
    assert after[:2] == before[:2]
    # The third model is the same too, but it is tested on the fourth snapshot.
    assert after[2]["fair"]["overlap_gain"] == before[2]["fair"]["overlap_gain"]
    assert after[2]["fair"]["utility"] != before[2]["fair"]["utility"]
    assert after[3]["fair"]["overlap_gain"] != before[3]["fair"]["overlap_gain"]


def test_the_order_of_the_rows_does_not_matter_even_within_one_day():
    daily = EDGES[EDGES.sent < "2024-01-21"].assign(sent=EDGES.sent.dt.floor("D"))
    found = [snapshots(rj.train(edges=rows, **OPTIONS)) for rows in (daily, daily[::-1])]
    assert found[0] == found[1]


def test_columns_that_only_later_people_differ_in_reach_the_last_model(tmp_path):
    people = PEOPLE.assign(office=np.where(_NUMBERS < 170, "old", "new"))
    roles = {"id": "who", "group": "side", "oracle_columns": "office,a", **SAGE}
    result = rj.train(people, EDGES, out=tmp_path, **roles)
    summary = result.report.summary
    # Until somebody of the new office arrives, the oracle has no such column.
    assert [row["snapshot"] for row in snapshots(result)] == [3, 4, 5]
    assert any("Skipped 2 snapshot" in notice for notice in summary["notices"])
    assert snapshots(result)[-1]["fair"]["ndcg"] == pytest.approx(summary["ndcg"], abs=2e-3)
    pd.testing.assert_frame_equal(rj.predict(tmp_path, people, EDGES), result.predictions)


def test_weights_follow_their_features_when_the_columns_change():
    def encoded(**columns):
        return read_dataset(pd.DataFrame(columns)).with_features()

    old = encoded(town=list("bbcc"), age=[1, 2, 3, 4])
    new = encoded(town=list("aacc"), paid=[0, 1, 0, 1], age=[1, 2, 3, 4])
    weights = {"first": 1 + np.arange(32 + 129)[:, None], "second": np.ones((32, 1))}
    found = carried_over(weights, old, new, is_padded=False)
    assert found["first"][:, 0].tolist() == [0, 2, 0, 3, *range(33, 162)]
    assert found["second"].shape == (32, 1)


def test_judgements_serve_as_the_oracle():
    pairs = pd.DataFrame({"a": PEOPLE.who, "b": np.roll(PEOPLE.who, CLUBS), "similarity": 0.9})
    early = EDGES[EDGES.sent < "2024-01-21"]
    result = rj.train(PEOPLE[["who"]], early, id="who", judgements=pairs, **OPTIONS)
    summary = result.report.summary
    assert snapshots(result)[-1]["fair"]["ndcg"] == pytest.approx(summary["ndcg"], abs=2e-3)
    assert summary["oracle"]["kind"] == "judgements" and summary["ndcg"] > 0


def test_snapshots_share_their_compilations():
    learning.step.clear_cache()
    result = rj.train(
        edges=EDGES, edge_time="sent", snapshots=12, window=3, method="vanilla", backbone="peer"
    )
    assert len({(row["nodes"], row["edges"]) for row in snapshots(result)}) == 12
    assert learning.step._cache_size() <= 2


def test_each_snapshot_starts_from_the_models_of_the_last(monkeypatch):
    starts = []
    ends = []
    fit_method = time_walk.fit_method
    new_fit = time_walk.new_fit

    def starting(setup, seed, earlier=None):
        starts.append(earlier)
        return new_fit(setup, seed, earlier)

    def fitting(*arguments, **keywords):
        ends.append(fit_method(*arguments, **keywords))
        return ends[-1]

    monkeypatch.setattr(time_walk, "new_fit", starting)
    monkeypatch.setattr(time_walk, "fit_method", fitting)
    rj.train(edges=EDGES[EDGES.sent < "2024-01-21"], **SAGE)
    assert starts[-2] is None and ends[0].chosen.epoch
    np.testing.assert_equal(starts[-1].vanilla.params, ends[0].vanilla.params)
    np.testing.assert_equal(starts[-1].params, ends[0].params)


def test_the_stored_model_predicts_from_the_latest_edges(trained, network):
    result, folder = trained
    pd.testing.assert_frame_equal(rj.predict(folder, edges=EDGES), result.predictions)
    # Edges older than its window, and the order of the rows, make no difference.
    recent = EDGES[EDGES.sent >= "2024-01-25"].sample(frac=1, random_state=0)
    found = rj.predict(network, edges=recent).set_index("id")
    assert_allclose(found, network.predictions.set_index("id").loc[found.index], atol=1e-4)

    in_milliseconds = EDGES.assign(sent=EDGES.sent.astype("datetime64[ms]").astype(int))
    found = rj.predict(folder, edges=in_milliseconds)
    pd.testing.assert_frame_equal(found, result.predictions)
    assert "The model's window, from 2024-01-30" in " ".join(found.attrs["notices"])
    with pytest.raises(rj.InputError, match="were dates, but these are plain numbers"):
        rj.predict(folder, edges=EDGES.assign(sent=np.arange(len(EDGES))))

    left, right = np.random.default_rng(0).integers(100, 190, (2, 500))
    pairs = pd.DataFrame({"source": left, "target": right}).map("p{}".format)
    scores = rj.predict(folder, edges=EDGES, pairs=pairs).score
    is_scored = scores.notna().to_numpy()
    assert roc_auc_score(((left - right) % CLUBS == 0)[is_scored], scores[is_scored]) > 0.7
    renamed = EDGES.rename(columns={"sent": "at"})
    gone = EDGES.to[EDGES.to.str.len() == 2].iloc[0]  # p0 to p9 leave in the first week
    found = rj.predict(folder, edges=renamed, edge_time="at", pairs=pairs.assign(target=gone))
    assert found.score.isna().all() and "Left 500 scores empty" in found.attrs["notices"][-1]
    with pytest.raises(rj.InputError, match="not an id in the edge list"):
        rj.predict(folder, edges=EDGES, pairs=pairs.assign(target="nobody"))


def test_a_model_stored_in_format_1_still_predicts_the_same():
    stored = Path(__file__).parents[1] / "models" / "stored_time_v1"
    expected = pd.read_csv(stored / "expected.csv")
    found = rj.predict(stored / "model", edges=stored / "edges.csv", pairs=stored / "expected.csv")
    assert_allclose(found.score, expected.score, atol=1e-6)


def test_large_snapshots_search_their_oracle_as_needed(monkeypatch):
    monkeypatch.setattr(scopes, "MAX_FULL_BATCH", 100)
    result = rj.train(edges=EDGES[EDGES.sent < "2024-01-21"], **SAGE)
    summary, last = result.report.summary, snapshots(result)[-1]
    assert last["fair"]["ndcg"] == pytest.approx(summary["ndcg"], abs=2e-3)
    assert last["fair"]["overlap_gain"] > last["vanilla"]["overlap_gain"]


def test_a_stopped_command_resumes_to_the_same_result(network, tmp_path, monkeypatch, capsys):
    EDGES.to_csv(tmp_path / "edges.csv", index=False)
    flags = ["--edge-time", "sent", "--period", "10d", "--window", "2", "--max-utility-drop", "3"]
    flags += ["--backbone", "peer", "--max-narrowing", "1"]
    command = ["train", "--edges", str(tmp_path / "edges.csv"), "--out", str(tmp_path), *flags]
    test = time_walk._figures

    def stopping(stage, *rest):
        if stage.snapshot == 3:
            raise KeyboardInterrupt
        return test(stage, *rest)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(time_walk, "_figures", stopping)
        main(command)
    assert (tmp_path / checkpoints.NAME).exists()
    with pytest.raises(SystemExit) as ended:
        main(command)
    printed = capsys.readouterr()
    assert ended.value.code == 0 and "Resuming after snapshot 2" in printed.err
    assert "Mean AUC on the next snapshot, over 4 tests" in printed.out
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["time"] == network.report.summary["time"]
    page = (tmp_path / "report.html").read_text()
    assert "Over time" in page and "data:image/png" in page and "2024-01-10" in page


def test_one_graph_needs_no_features_either(tmp_path):
    links = EDGES[["from", "to"]]
    result = rj.train(
        PEOPLE[["who", "side"]],
        links,
        id="who",
        group="side",
        backbone="peer",
        max_narrowing=1,
        out=tmp_path,
    )
    summary = result.report.summary
    assert summary["oracle"]["kind"] == "jaccard" and len(summary["groups"]) == 2
    assert summary["utility"]["auc"] > 0.7 and summary["change"]["ndcg"] > 0
    found = rj.predict(tmp_path, edges=links).set_index("id")
    assert_allclose(found, result.predictions.set_index("who").loc[found.index], atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edge_time": None}, "need `edge_time`"),
        ({"snapshots": 4}, "not both"),
        ({"period": "1y"}, "such as 30d"),
        ({"period": "100d"}, "one snapshot"),
        ({"period": "10min"}, "over the limit"),
        ({"period": "4h", "window": 1}, "None of the"),
        ({"edge_time": "to"}, "is not a date"),
        ({"oracle": "cosine"}, "needs features"),
        ({"group": "side"}, "Pass `nodes`"),
        ({"nodes": PEOPLE, "id": "who", "label": "side"}, "leave out `label`"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rj.InputError, match=message):
        rj.train(**{"edges": EDGES, **OPTIONS, **options})
