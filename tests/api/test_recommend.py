"""`train` and `predict` with the ranker, on generated users and items, and on one graph."""

import json

import networkx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import redress_jax as rj
from redress_jax.cli.main import main
from redress_jax.recommend import fitting

USERS, TASTES = 300, 5
_random = np.random.default_rng(0)
_users = _random.integers(0, USERS, 6000)
_items = 60 * (_users % TASTES) + (60 * _random.random(len(_users)) ** 2).astype(int)
NUMBERED = pd.DataFrame({"user": _users, "item": _items}).drop_duplicates()
PLAYS = pd.DataFrame(
    {"user": "u" + NUMBERED.user.astype(str), "item": "i" + NUMBERED.item.astype(str)}
)
PEOPLE = pd.DataFrame(
    {
        "user": [f"u{number}" for number in range(USERS)],
        "taste": [f"taste {number % TASTES}" for number in range(USERS)],
        "age": _random.normal(40, 9, USERS).round(1),
        "region": _random.choice(["east", "west"], USERS),
    }
)
FRIENDS = pd.DataFrame({"a": _users, "b": (_users + TASTES * _random.integers(1, 9, 6000)) % USERS})
FRIENDS = FRIENDS[:2500].map("u{}".format)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recommender")
    return rj.train(edges=PLAYS, max_utility_drop=5, out=folder), folder


def test_only_new_items_are_offered_and_only_to_users(trained):
    result, folder = trained
    offers = rj.predict(folder, edges=PLAYS, top=10)
    assert set(offers.source) == set(PLAYS.user) and set(offers.target) <= set(PLAYS.item)
    assert offers["rank"].tolist() == [*range(1, 11)] * USERS
    assert offers.merge(PLAYS, left_on=["source", "target"], right_on=["user", "item"]).empty
    pd.testing.assert_frame_equal(offers, result.predictions)
    assert "u17" not in "".join(path.read_text("latin-1") for path in folder.glob("*.json"))


def test_the_lists_are_more_alike_and_hardly_narrower(trained):
    summary = trained[0].report.summary
    fair, vanilla, degrees = (summary["alternatives"][n] for n in ("fair", "vanilla", "degrees"))
    assert fair["overlap_gain"] > vanilla["overlap_gain"] + 0.01
    assert fair["overlap_gain"] == pytest.approx(summary["overlap_gain"], abs=0.01)
    assert fair["reach"] >= 0.9 * vanilla["reach"]
    assert fair["effective_reach"] >= 0.9 * vanilla["effective_reach"]
    assert fair["hits"] > 0.9 > degrees["hits"]
    assert set(summary["rankers"]) == {"walk", "ease"} and "EASE" in trained[0].report.html


def test_pairs_and_longer_lists_agree_with_the_ten_best(trained):
    long = rj.predict(trained[1], edges=PLAYS, top=250)
    short = long[long["rank"] <= 10].reset_index(drop=True)
    pd.testing.assert_frame_equal(short, trained[0].predictions)
    assert (long.groupby("source").score.diff().dropna() <= 0).all()
    assert long.score.between(0, 1).all()
    scored = rj.predict(trained[1], edges=PLAYS, pairs=long[["source", "target"]])
    np.testing.assert_allclose(scored.score, long.score)
    unknown = pd.DataFrame({"item": ["i1", "a new item"], "user": ["u2", "u2"]})
    scored = rj.predict(trained[1], edges=PLAYS, pairs=unknown)
    assert scored.source.tolist() == ["u2", "u2"] and scored.score.isna().tolist() == [False, True]


def test_people_and_items_go_by_their_names_in_training(trained):
    swapped = rj.predict(trained[1], edges=PLAYS[["item", "user"]])
    pd.testing.assert_frame_equal(swapped, trained[0].predictions)


def test_a_small_part_of_the_graph_is_warned_of(trained):
    offers = rj.predict(trained[1], edges=PLAYS[PLAYS.user == "u1"])
    assert "pass the whole graph" in offers.attrs["notices"][-1]


def test_the_order_of_the_rows_changes_nothing(trained):
    shuffled = PLAYS.sample(frac=1, random_state=0)
    result = rj.train(edges=shuffled, max_utility_drop=5)
    assert result.params == trained[0].params
    found, expected = (
        each.predictions.set_index(["source", "rank"]) for each in (result, trained[0])
    )
    pd.testing.assert_frame_equal(found.sort_index(), expected.sort_index())


def test_the_test_links_decide_nothing(trained, monkeypatch):
    from redress_jax.api.learners import recommender

    split_links = recommender.split_links

    def with_another_test(links, rng):
        split = split_links(links, rng)
        return split._replace(test=split.test._replace(linked=split.test.unlinked))

    monkeypatch.setattr(recommender, "split_links", with_another_test)
    result = rj.train(edges=PLAYS, max_utility_drop=5)
    pd.testing.assert_frame_equal(result.trace, trained[0].trace)
    assert result.report.summary["alternatives"]["fair"]["hits"] < 0.4


def test_two_numberings_are_asked_about_and_then_kept_apart(tmp_path, capsys):
    NUMBERED.to_csv(tmp_path / "plays.csv", index=False)
    command = ["train", "--edges", str(tmp_path / "plays.csv"), "--out", str(tmp_path / "model")]
    with pytest.raises(SystemExit):
        main(command)
    assert "--no-bipartite" in capsys.readouterr().err
    with pytest.raises(SystemExit) as ended:
        main([*command, "--bipartite", "--max-narrowing", "5%"])
    assert ended.value.code == 0
    stored = json.loads((tmp_path / "model" / "model.json").read_text())
    assert stored["backbone"]["fields"]["max_narrowing"] == 0.05

    offers = rj.predict(tmp_path / "model", edges=NUMBERED, top=5).astype(
        {"source": int, "target": int}
    )
    assert (offers.target // 60 == offers.source % TASTES).mean() > 0.99
    assert (offers.source == offers.target).any()  # User 7 may well be offered item 7.
    matrix = sp.csr_array((np.ones(len(NUMBERED)), (NUMBERED.user, NUMBERED.item)), (USERS, 400))
    of_matrix = rj.predict(tmp_path / "model", edges=matrix, top=5)
    assert set(zip(of_matrix.source.astype(int), of_matrix.target.astype(int), strict=True)) == set(
        zip(offers.source, offers.target, strict=True)
    )


@pytest.mark.parametrize("oracle", ["cosine", "distance"])
def test_peers_may_go_by_the_node_table(oracle, tmp_path):
    newcomer = pd.DataFrame([("u-new", "taste 1", 30.0, "east")], columns=PEOPLE.columns)
    people = pd.concat([PEOPLE, newcomer], ignore_index=True)
    roles = {"id": "user", "group": "region", "oracle": oracle, "max_utility_drop": 5}
    result = rj.train(people, PLAYS, out=tmp_path, **roles)
    summary = result.report.summary
    assert summary["oracle"]["kind"] == oracle and summary["change"]["overlap_gain"] > 0
    assert all(
        row["fair"]["offers"] is None and row["fair"]["hits"] for row in summary["group_offers"]
    )
    offers = rj.predict(tmp_path, people, PLAYS)
    pd.testing.assert_frame_equal(offers, result.predictions)
    assert (offers.source == "u-new").sum() == 10


def test_each_group_s_share_of_offers_is_reported(monkeypatch):
    shown = []
    fairest_lists = fitting.fairest_lists

    def watched(*arguments):
        shown.append(fairest_lists(*arguments))
        return shown[-1]

    monkeypatch.setattr(fitting, "fairest_lists", watched)
    result = rj.train(PEOPLE[["user", "region"]], FRIENDS, id="user", group="region")
    in_hash_order = np.argsort(pd.util.hash_array(PEOPLE.user.to_numpy(object), categorize=False))
    regions = PEOPLE.region.to_numpy()[in_hash_order][shown[0][0].candidates[:, :10]]
    east, west = result.report.summary["group_offers"]
    assert east["fair"]["offers"] == pytest.approx(np.mean(regions == "east"))
    assert east["vanilla"]["offers"] + west["vanilla"]["offers"] == pytest.approx(1)
    assert "Offers by group" in result.report.html


def test_users_and_items_over_time():
    timed = PLAYS.assign(day=np.arange(len(PLAYS)))
    result = rj.train(edges=timed, edge_time="day", snapshots=3)
    mean = result.report.summary["time"]["mean"]
    assert mean["fair"]["hits"] > 0.7 > mean["degrees"]["hits"]
    assert result.predictions.target.str.startswith("i").all()


def test_an_audit_finds_peers_by_shared_items():
    scores = PEOPLE[["user"]].assign(score=np.arange(USERS) % TASTES / TASTES)
    summary = rj.audit(scores, id="user", edges=PLAYS).summary
    assert summary["peer_gap_ratio"] < 0.01 and "common items" in summary["oracle"]["description"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": PLAYS[["item", "user"]]}, "edge_ends='user,item'"),
        ({"backbone": "sage"}, "need `backbone='ranker'`"),
        ({"method": "redress"}, "plus or vanilla"),
        ({"max_narrowing": 10}, "`max_narrowing` must"),
        ({"nodes": PEOPLE, "id": "user", "label": "region"}, "link people with items"),
        ({"nodes": pd.DataFrame({"id": np.unique(PLAYS)}), "id": "id"}, "list only the people"),
        ({"edges": networkx.Graph(PLAYS.to_numpy().tolist())}, "two different kinds"),
        ({"edges": networkx.Graph(PLAYS.to_numpy().tolist()), "bipartite": True}, "which end"),
        ({"edges": PLAYS[["item", "user"]], "bipartite": True}, "edge_ends='user,item'"),
        ({"edges": NUMBERED[NUMBERED.user < 200].set_axis(["left", "right"], axis=1)}, "apart"),
        ({"edges": NUMBERED[NUMBERED.user < 200].set_axis(["from", "to"], axis=1)}, "apart"),
        ({"edges": PLAYS[:2]}, "need 3 links"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rj.InputError, match=message):
        rj.train(**{"edges": PLAYS, **options})
