"""The `peer` backbone, and what training says of the simple alternatives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import redress_jax as rj
from generated_people import EDGES, PEOPLE, SIGNAL
from redress_jax.report.alternatives import alternative_warnings

pytestmark = pytest.mark.usefixtures("brief_training")

TABLE = PEOPLE.drop(columns=["region", "repaid"]).assign(band=np.digitize(SIGNAL, [-1, 1]))
NAMED_EDGES = pd.DataFrame(PEOPLE.person.to_numpy()[EDGES], columns=["source", "target"])


@pytest.mark.parametrize("similarity", [{"oracle_columns": "age=2,debt"}, {"oracle": "jaccard"}])
def test_a_newcomers_peers_are_stored_people_and_never_the_rest_of_the_batch(tmp_path, similarity):
    options = {"id": "person", "label": "band", "backbone": "peer", "method": "vanilla"}
    result = rj.train(TABLE, NAMED_EDGES, out=tmp_path, **options, **similarity)
    pd.testing.assert_frame_equal(rj.predict(tmp_path, TABLE, NAMED_EDGES), result.predictions)
    tested = result.report.nodes
    decisions = result.predictions.set_index("person").prediction[tested.person]
    assert decisions.tolist() == tested.decision.tolist()
    chances = result.predictions.set_index("person").loc[tested.person].filter(like="probability")
    found = -np.log(chances.to_numpy()[np.arange(len(tested)), tested.label.astype(int)]).mean()
    assert_allclose(found, result.report.summary["utility"]["log_loss"], rtol=1e-4)

    # The newcomer's only neighbour is a stored person. Their look-alikes are linked in pairs.
    newcomer = pd.concat([TABLE[:1], TABLE[1:2].assign(person="new")])
    alike = TABLE.iloc[[1] * 20].assign(person=[f"x{n}" for n in range(20)], income=9.0)
    link = [[TABLE.person[0], "new"]]
    alone = rj.predict(tmp_path, newcomer, np.array(link))
    others = alike.person.to_numpy().reshape(-1, 2).tolist()
    crowded = rj.predict(tmp_path, pd.concat([alike, newcomer]), np.array(others + link))
    assert_allclose(crowded.iloc[-1, 2:].astype(float), alone.iloc[-1, 2:].astype(float), atol=1e-6)
    network = result.model.predictor
    for name, push in enumerate(np.float32(99 * np.eye(3))):
        people = replace(network.people, logits=network.people.logits + push[None, :])
        model = replace(result.model, predictor=replace(network, people=people))
        found = rj.predict(replace(result, model=model), newcomer, np.array(link))
        assert found.prediction[1] == str(name)


def test_peer_needs_an_oracle_that_applies_to_newcomers():
    with pytest.raises(rj.InputError, match="needs cosine or jaccard"):
        rj.train(
            TABLE,
            NAMED_EDGES,
            id="person",
            backbone="peer",
            oracle=rj.cosine_oracle(SIGNAL[:, None]),
        )


def test_links_by_hits_are_set_beside_the_alternatives():
    places = np.random.default_rng(0).integers(0, 300, 2400)
    edges = np.column_stack([places, (places + np.arange(2400) % 12 + 1) % 300])
    result = rj.train(edges=edges, utility="hits", backbone="peer")
    rows = result.report.summary["alternatives"]
    assert list(rows) == ["fair", "vanilla", "degrees", "allocation", "smooth", "untrained"]
    assert rows["fair"]["hits"] == result.report.summary["utility"]["hits"] > 0.9
    assert rows["degrees"]["hits"] < 0.3 and rows["fair"]["ndcg"] > 0.75
    assert rows["fair"]["partner_overlap"] > 3 * rows["fair"]["random_partner_overlap"]
    assert "Resource allocation" in result.report.html and "Offered in effect" in result.report.html
    assert "took the overlap gain from" in str(result) and "anybody's ten best" in str(result)
    assert rows["fair"]["reach"] >= 0.9 * rows["vanilla"]["reach"]
    assert rows["fair"]["overlap_gain"] > rows["vanilla"]["overlap_gain"]
    assert_allclose(rows["fair"]["ndcg"], result.report.summary["ndcg"], atol=2e-3)
    linked, far = (
        rj.predict(result, edges=edges, pairs=(edges + gap) % 300) for gap in (0, [0, 99])
    )
    assert linked.score.mean() > 0.7 and far.score.mean() < 0.4
    with pytest.raises(
        rj.InputError, match="`utility` must be one of accuracy, balanced-accuracy, auc,"
    ):
        rj.train(TABLE, label="band", utility="hits")


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        ({"utility": 0.9, "overlap_gain": 0.6}, "does better"),
        ({"utility": 0.95, "overlap_gain": 0}, "by more than the budget"),
        ({"utility": 0.925, "overlap_gain": 0}, None),  # Within the budget and the noise.
        ({"utility": 0.89, "overlap_gain": 0.9}, None),
        ({"utility": 0.9, "overlap_gain": 0.505}, None),
    ],
)
def test_a_warning_names_an_alternative_only_if_it_is_clearly_better(theirs, message):
    rows = {
        "fair": {"utility": 0.9, "overlap_gain": 0.5},
        "untrained": theirs | {"standard_error": 0.01},
    }
    found = alternative_warnings(rows, "auc", budget=0.01)
    assert [message in text for text in found] == [True] * bool(message)


def test_peers_agree_more_on_four_noisy_classes():
    rng = np.random.default_rng(1)
    features = rng.normal(size=(2000, 10))
    labels = (2 * features[:, :4] + rng.gumbel(size=(2000, 4))).argmax(axis=1)
    summary = rj.train(features, label=labels, seed=1).report.summary
    assert summary["change"]["disagreement"] < -0.005
    assert summary["utility"]["log_loss"] < 1.05 * summary["before"]["utility"]["log_loss"]
