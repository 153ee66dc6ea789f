"""A user's own Flax module and fairness loss in `train` and `predict`."""

import json
import sys

import flax.linen as nn
import jax.numpy as jnp
import jraph
import numpy as np
import pandas as pd
import pytest
from flax import nnx
from flax.traverse_util import flatten_dict

import redress_jax as rj
from generated_people import EDGES, FEATURES, PEOPLE
from redress_jax.cli.main import main
from redress_jax.common import notices

pytestmark = pytest.mark.usefixtures("brief_training")


class Summing(nn.Module):
    outputs: int
    hidden: list = None  # A list has no hash.

    @nn.compact
    def __call__(self, graph, training):
        messages = graph.edges * graph.nodes[graph.senders]
        summed = jraph.segment_sum(messages, graph.receivers, len(graph.nodes))
        values = nn.Dense(self.outputs)(graph.nodes) + nn.Dense(self.outputs)(summed / 10)
        return graph._replace(nodes=nn.Dropout(0.1, deterministic=not training)(values))


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, graph, training):
        return nn.BatchNorm(use_running_average=not training)(nn.Dense(2)(graph.nodes))


class InNNX(nnx.Module):
    def __init__(self, in_features, width, *, rngs):
        self.linear = nnx.Linear(in_features, width, rngs=rngs)
        self.norm = nnx.BatchNorm(width, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)

    def __call__(self, graph):
        return self.dropout(self.norm(self.linear(graph.nodes)))


class InBfloat16(nn.Module):
    @nn.compact
    def __call__(self, graph, training):
        return nn.Dense(2, dtype=jnp.bfloat16, param_dtype=jnp.bfloat16)(graph.nodes)


def nnx_in_bfloat16(width, *, rngs):
    model = InNNX(4, width, rngs=rngs)
    model.linear = nnx.Linear(4, width, dtype=jnp.bfloat16, param_dtype=jnp.bfloat16, rngs=rngs)
    return model


def gap(outputs, oracle, key):
    return rj.plus_loss(outputs[:, 1] - outputs[:, 0], oracle, key)


def train(**options):
    return rj.train(FEATURES, EDGES, label=PEOPLE.repaid, max_utility_drop=5, **options)


def test_an_own_module_is_stored_without_code_and_passed_again(tmp_path):
    result = train(backbone=Summing(2, [8]), method=gap, out=tmp_path)
    assert result.report.summary["utility"]["auc"] > 0.8 and result.trace.chosen[1:].any()
    assert (result.training["backbone"], result.training["method"]) == ("Summing", "gap")
    for found in (
        rj.predict(result, FEATURES, EDGES),
        rj.predict(tmp_path, FEATURES, EDGES, backbone=Summing),
    ):
        pd.testing.assert_frame_equal(found, result.predictions)
    for backbone, message in (
        (None, "holds no code, so pass it as `backbone`"),
        (Summing(3), "'outputs': 2.*but `backbone` is.*'outputs': 3"),
        ("sage", "your own module"),
    ):
        with pytest.raises(rj.InputError, match=message):
            rj.predict(tmp_path, FEATURES, EDGES, backbone=backbone)


@pytest.mark.parametrize("backbone", [Normalised(), InNNX, InNNX(4, 2, rngs=nnx.Rngs(5))])
def test_a_module_with_state_or_in_nnx_trains_and_keeps_its_statistics(backbone, tmp_path):
    features, options = FEATURES + 5, {"backbone": backbone, "method": "vanilla"}
    result = rj.train(features, EDGES, label=PEOPLE.repaid, out=tmp_path, **options)
    assert result.report.summary["utility"]["auc"] > 0.8
    (means,) = (v for k, v in flatten_dict(result.params, sep=".").items() if k.endswith("mean"))
    assert np.abs(means).max() > 0.1  # They began at 0, and no gradient moves them.
    alone = rj.predict(tmp_path, features[-3:], EDGES[:0], backbone=backbone)
    np.testing.assert_allclose(
        alone.probability_1, result.predictions.probability_1[-3:], atol=1e-6
    )


@pytest.mark.parametrize("backbone", [InBfloat16(), nnx_in_bfloat16])
def test_a_module_in_bfloat16_trains_and_is_stored(backbone, tmp_path):
    result = train(backbone=backbone, out=tmp_path)
    assert result.report.summary["utility"]["auc"] > 0.8
    found = rj.predict(tmp_path, FEATURES, EDGES, backbone=backbone)
    pd.testing.assert_frame_equal(found, result.predictions)


def test_a_checkpoint_of_another_module_or_loss_is_refused(tmp_path, monkeypatch):
    calls = []

    def edited(outputs, oracle, key):
        return outputs.var()

    def interrupt(count):
        calls.append(count)
        if len(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(notices, "count_epochs", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(backbone=Summing(2, [8]), method=gap, out=tmp_path)
    edited.__name__ = "gap"
    for backbone, method in ((Summing(2, [16]), gap), (Summing(2, [8]), edited)):
        with pytest.raises(rj.InputError, match="other data, settings or version"):
            train(backbone=backbone, method=method, out=tmp_path)


PARTS = """
import flax.linen as nn
class Mine(nn.Module):
    width: int
    @nn.compact
    def __call__(self, graph, training):
        return nn.Dense(self.width)(graph.nodes)
"""


def test_the_command_imports_a_module_only_when_a_flag_names_it(tmp_path, monkeypatch, capsys):
    def run(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return ended.value.code

    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_parts.py").write_text(PARTS)
    pd.DataFrame(EDGES).assign(day=np.arange(len(EDGES))).to_csv("e.csv", index=False, header=False)
    over_time = "--edges e.csv --edge-time 3 --snapshots 2 --method vanilla"
    assert run(f"train {over_time} --backbone my_parts:Mine --out model --records own") == 0
    manifest = json.loads((tmp_path / "model" / "model.json").read_text())
    assert manifest["training"]["backbone"] == "my_parts:Mine"
    del sys.modules["my_parts"]
    assert run("predict --model model --edges e.csv --out p.csv") == 2
    assert "pass it as --backbone" in capsys.readouterr().err and "my_parts" not in sys.modules
    assert run("predict --model model --edges e.csv --out p.csv --backbone my_parts:Mine") == 0
    assert (tmp_path / "p.csv").read_bytes() == (tmp_path / "own/predictions.csv").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": Summing(5)}, r"row of 2 outputs .* returns \(300, 5\)"),
        ({"backbone": nn.Dense(2)}, r"called with \(graph, training\)"),
        ({"backbone": lambda width: width}, "must be a Flax module"),
        ({"backbone": "absent:Mine"}, "Cannot load the `backbone`"),
        ({"method": lambda outputs: 0}, r"called with \(outputs, oracle, key\)"),
        ({"method": lambda outputs, oracle, key: outputs[:, 0]}, r"one number.*\(300,\)"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rj.InputError, match=message):
        train(**options)


def test_a_gcn_trains_on_raw_binary_features_with_hundreds_set():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 5, 600)
    features = rng.random((600, 1000)) < rng.normal(0.3, 0.08, (5, 1000))[labels]
    edges = rng.integers(0, 600, (15_000, 2))
    edges = edges[np.ptp(labels[edges], axis=1) == 0]
    oracle = rj.cosine_oracle(np.eye(5)[labels])
    for seed in range(6):
        options = {"backbone": "gcn", "method": "vanilla", "oracle": oracle, "seed": seed}
        assert rj.train(features, edges, label=labels, **options).trace.utility[0] > 0.95
