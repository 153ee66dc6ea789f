import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import expit, softmax

import redress_jax as rj
import reference
from generated_people import (
    COLUMNS,
    EDGES,
    EMBEDDING,
    FEATURES,
    LOGITS,
    PEOPLE,
    ROLES,
    SCORES,
    SIGNAL,
    SIZE,
)

COSINE = reference.cosine(FEATURES)
JACCARD = reference.jaccard(EDGES, SIZE)
BY_COSINE = {"oracle": "cosine", **ROLES}
TWO_CLASSES = np.column_stack([1 - SCORES, SCORES])


def expected_quality(outputs, truth):
    predicted = reference.euclidean(outputs) if outputs.ndim == 1 else reference.cosine(outputs)
    ndcg, err = np.full((2, SIZE), np.nan)
    for node in range(SIZE):
        if ideal := reference.dcg(truth[node, reference.top(truth, node, 10)]):
            values = truth[node, reference.top(predicted, node, 10)]
            ndcg[node], err[node] = reference.dcg(values) / ideal, reference.err(values)
    return {"ndcg": ndcg, "err": err}


def assert_matches(result, outputs, truth):
    for name, expected in expected_quality(outputs, truth).items():
        np.testing.assert_allclose(result.nodes[name], expected, atol=1e-5)
        assert result.summary[name] == pytest.approx(np.nanmean(expected), abs=1e-6)


@pytest.mark.parametrize(
    "outputs", [SCORES, 7000 + SCORES / 100, TWO_CLASSES, softmax(EMBEDDING, axis=1), EMBEDDING]
)
def test_matches_brute_force(outputs):
    assert_matches(rj.audit(outputs, PEOPLE[COLUMNS], oracle="cosine"), outputs, COSINE)


def test_gaps_and_disagreement_match_brute_force():
    result = rj.audit(SCORES, PEOPLE, threshold=0.3, favourable="high", **BY_COSINE)
    peers = np.array([reference.top(COSINE, node, 10) for node in range(SIZE)])
    gaps, decided = SCORES - SCORES[peers].mean(axis=1), SCORES >= 0.3
    summary = result.summary
    np.testing.assert_allclose(result.nodes["signed_gap"], gaps, atol=1e-12)
    assert summary["peer_gap_ratio"] == pytest.approx(reference.peer_gap(SCORES, COSINE, 10))
    assert summary["disagreement"] == pytest.approx((decided[:, None] != decided[peers]).mean())
    unlike = (decided[:, None] != decided).sum() / (SIZE * (SIZE - 1))
    assert summary["shuffled"]["disagreement"] == pytest.approx(unlike)
    outvoted = (decided[:, None] != decided[peers]).mean(axis=1)

    def cases(is_refused):
        return set(PEOPLE.person[is_refused & (outvoted > 0.5)])

    assert set(result.cases.person) == cases(~decided)
    north = summary["groups"][0]
    assert north["signed_gap"] == pytest.approx(gaps[PEOPLE.region == "north"].mean())
    assert north["favourable_rate"] == pytest.approx(decided[PEOPLE.region == "north"].mean())

    low = rj.audit(SCORES, PEOPLE, threshold=0.3, favourable="low", **BY_COSINE)
    assert set(low.cases.person) == cases(decided)
    rate = low.summary["groups"][0]["favourable_rate"]
    assert rate == pytest.approx(1 - north["favourable_rate"])


def test_jaccard_leaves_out_and_counts_people_without_peers():
    result = rj.audit(SCORES, edges=EDGES.T, oracle="jaccard")
    assert_matches(result, SCORES, JACCARD)
    assert result.summary["peer_gap_ratio"] == pytest.approx(
        reference.shared_peer_gap(SCORES, JACCARD, 10)
    )
    alone = int((np.count_nonzero(JACCARD, axis=1) <= 1).sum())
    assert result.summary["nodes_without_peers"] == alone >= 20
    assert f"leave out {alone} people" in str(result)


def test_weighted_columns():
    result = rj.audit(EMBEDDING, PEOPLE, oracle_columns={"age": 2, "debt": 1, "tenure": 1}, **ROLES)
    assert_matches(result, EMBEDDING, reference.cosine(FEATURES[:, [0, 0, 2, 3]]))
    assert "age (weight 2)" in result.summary["oracle"]["description"]


def test_judgements_by_id():
    first, second = np.nonzero(np.triu(JACCARD, 1))
    ids = PEOPLE.person.to_numpy()
    judged = pd.DataFrame({"a": ids[first], "b": ids[second], "similarity": JACCARD[first, second]})
    assert_matches(
        rj.audit(SCORES, PEOPLE[["person"]], id="person", judgements=judged), SCORES, JACCARD
    )


def test_every_kind_of_input_gives_one_result():
    shuffled = pd.DataFrame({"person": PEOPLE.person, "score": SCORES}).sample(
        frac=1, random_state=0
    )
    arrays = {"label": PEOPLE.repaid.to_numpy(), "group": PEOPLE.region.tolist()}
    expected = rj.audit(shuffled, PEOPLE, **BY_COSINE).summary
    for result in (
        rj.audit(SCORES, FEATURES, **arrays),
        rj.audit(SCORES.tolist(), sp.csr_matrix(FEATURES), **arrays),
        rj.audit(pd.Series(SCORES), oracle=rj.cosine_oracle(FEATURES), **arrays),
    ):
        assert result.summary["ndcg"] == pytest.approx(expected["ndcg"])
        assert result.summary["utility"] == expected["utility"]
        assert result.summary["groups"][1]["signed_gap"] == expected["groups"][1]["signed_gap"]


def test_a_missing_label_in_an_array_keeps_the_rows_in_line():
    labels = np.where(np.arange(SIZE) < 5, np.nan, PEOPLE.repaid)
    result = rj.audit(SCORES, FEATURES, label=labels)
    assert result.nodes["label"].isna().tolist() == np.isnan(labels).tolist()


@pytest.mark.parametrize(
    "after",
    [
        SCORES / 10,
        0.5 + (SCORES - 0.5) / 1e6,
        1000 * SCORES + 7,
        expit(LOGITS / 4),
        SCORES.round(1),
    ],
    ids=["scaled", "shrunken", "stretched", "squashed", "rounded"],
)
def test_rescaling_is_no_gain(after):
    assert rj.audit(after, FEATURES, before=SCORES).summary["change"]["verdict"] == "rescaled"


def test_scale_moves_no_figure():
    plain, tiny = (rj.audit(scores, FEATURES).summary for scores in (SCORES, SCORES * 1e-8))
    for name in ("ndcg", "peer_gap_ratio"):
        assert tiny[name] == pytest.approx(plain[name])
    change = rj.audit(EMBEDDING / 1000, FEATURES, before=EMBEDDING).summary["change"]
    assert (change["verdict"], change["ndcg"]) == ("unclear", 0)


@pytest.mark.parametrize(
    "constant", [np.full(SIZE, 0.3), np.zeros((SIZE, 3)), np.outer(SCORES, [1, 2, 3])]
)
def test_constant_outputs_get_no_verdict(constant):
    before = SCORES if constant.ndim == 1 else EMBEDDING
    summary = rj.audit(constant, PEOPLE, before=before, **ROLES).summary
    assert summary["verdict"] is None and summary["peer_gap_ratio"] is None
    assert summary["change"]["verdict"] == "constant"
    assert summary["ndcg"] < 0.5 and not summary["cases"]
    assert "collapsed" in summary["warnings"][-1]


def test_a_real_gain_and_a_real_loss_are_told_apart():
    gain = rj.audit(expit(SIGNAL), FEATURES, before=SCORES).summary
    assert gain["change"]["verdict"] == "fairer"
    difference = gain["peer_gap_ratio"] - gain["before"]["peer_gap_ratio"]
    assert gain["change"]["peer_gap_ratio"] == pytest.approx(difference)
    assert gain["change"]["decisions"]["to_favourable"] == ((SIGNAL >= 0) & (LOGITS < 0)).sum()
    assert (
        rj.audit(EMBEDDING, FEATURES, before=FEATURES).summary["change"]["verdict"] == "less_fair"
    )


def test_verdicts():
    lottery = np.random.default_rng(0).permutation(SCORES)
    outputs = (FEATURES, SCORES, lottery, np.random.default_rng(0).permutation(EMBEDDING))
    levels = [rj.audit(values, FEATURES).summary["verdict"] for values in outputs]
    assert levels == ["strong", "moderate", "chance", "chance"]
    assert "Usefulness was not checked" in str(rj.audit(SCORES, FEATURES))


@pytest.mark.parametrize(
    ("penalty", "favourable", "found"),
    [(0, "high", []), (-1, "high", ["west"]), (1, "low", ["west"])],
)
def test_a_planted_penalty_is_found(penalty, favourable, found):
    scores = expit(SIGNAL + penalty * (PEOPLE.region == "west"))
    result = rj.audit(scores.to_numpy(), PEOPLE, favourable=favourable, **ROLES)
    assert [g["name"] for g in result.summary["groups"] if g["disadvantaged"]] == found
    assert ("'west'" in result.summary["headline"]) == bool(found)


@pytest.mark.parametrize(
    ("outputs", "features", "warning"),
    [
        (SCORES.round(), FEATURES, "Heavy ties in the outputs"),
        (SCORES, np.sign(FEATURES), "Heavy ties in the oracle"),
        (0.5 + LOGITS / 1e6, FEATURES, "nearly collapsed"),
        (LOGITS, FEATURES, "needs `threshold`"),
        (np.c_[-LOGITS, SIGNAL], FEATURES, "audited as an embedding"),
        (SCORES / 10, FEATURES, "same decision"),
        (np.random.default_rng(0).permutation(SCORES), FEATURES, "uninformed guess"),
    ],
)
def test_warnings(outputs, features, warning):
    (found,) = rj.audit(outputs, features, label=PEOPLE.repaid).summary["warnings"]
    assert warning in found


def test_a_sample_is_ranked_against_everybody():
    whole = rj.audit(expit(SIGNAL), FEATURES, before=SCORES)
    part = rj.audit(expit(SIGNAL), FEATURES, before=SCORES, sample=100)
    assert part.summary["sampled"] and len(part.nodes) == part.summary["nodes_audited"] == 100
    same_people = whole.nodes.iloc[part.nodes["id"].astype(int)].reset_index(drop=True)
    pd.testing.assert_frame_equal(part.nodes, same_people)
    for exact, estimated in (
        (whole.summary, part.summary),
        (whole.summary["change"], part.summary["change"]),
    ):
        low, high = estimated["intervals"]["peer_gap_ratio"]
        assert low < exact["peer_gap_ratio"] < high


def test_two_people(tmp_path):
    rj.audit([0.2, 0.9], [[1, 0], [1, 1]], group=["a", "b"], label=[0, 1]).save(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["k"], summary["ndcg"], summary["peer_gap_ratio"]) == (1, 1, 1)
    assert "k is 1" in summary["notices"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "`k` must be"),
        ({"k": 101}, "from 1 to 100"),
        ({"sample": 10**6}, "to 200,000"),
        ({"favourable": "up"}, "'high' or 'low'"),
        ({"threshold": np.nan}, "finite"),
        ({"top_share": 10}, "0.1 for 10%"),
        ({"top_share": 0}, "above 0"),
        ({"top_share": 0.1, "threshold": 0.5}, "not both"),
        ({"min_similarity": 2}, "from 0 to 1"),
        ({"min_similarity": 1}, "no peers"),
        ({"positive": "maybe", "label": PEOPLE.repaid}, "the classes are '0', '1'"),
        ({"outputs": EMBEDDING, "positive": 1}, "needs one score"),
        ({"split": ["test"] * SIZE}, "needs `label`"),
        ({"person": SIZE}, "a row number from 0 to 299"),
        ({"oracle": "euclid"}, "'cosine', 'distance', 'jaccard'"),
        ({"oracle": "jaccard"}, "pass `edges`"),
        ({"oracle": "jaccard", "edges": np.array([[0, 1]] * 3)}, "no peers"),
        ({"oracle": "jaccard", "oracle_columns": "age"}, "only to an oracle on features"),
        ({"oracle": "cosine", "judgements": JACCARD}, "with no other `oracle`"),
        ({"outputs": EMBEDDING, "threshold": 0.5}, "need one score"),
        ({"outputs": SCORES[:-5]}, "295 rows for 300"),
        ({"outputs": np.where(SCORES > 0.9, np.nan, SCORES)}, "not a finite number"),
        ({"outputs": SCORES * 1e200}, "Rescale"),
        ({"before": EMBEDDING}, "of one kind"),
        ({"nodes": None}, "Features are needed"),
        ({"nodes": FEATURES[:1]}, "at least 2"),
        ({"label": "repaid"}, "or else an array"),
        ({"label": [0, 1]}, "one value for each"),
        ({"nodes": PEOPLE, "label": PEOPLE.repaid}, "stays out of the features"),
        ({"nodes": np.ones((1001, 2)), "group": [f"g{n}" for n in range(1001)]}, "limit of 1,000"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(rj.InputError, match=message):
        rj.audit(**{"outputs": SCORES, "nodes": FEATURES, **arguments})
