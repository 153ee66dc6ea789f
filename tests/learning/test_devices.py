"""Four CPU devices against one."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import redress_jax as rj
import sharded_program
from redress_jax.data.generated import generate

SHORT_TRAINING = """
import sys
from redress_jax.cli.main import main
from redress_jax.learning import budget
budget.Effort.__new__.__defaults__ = (30, 30, 20)
main(sys.argv[1:])
"""


def on_four_devices(*arguments):
    settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr


def test_losses_and_gradients_match_one_device(tmp_path):
    on_four_devices(sharded_program.__file__, tmp_path / "found.npz")
    expected = sharded_program.losses_and_gradients()
    del expected["edge_shards"]
    with np.load(tmp_path / "found.npz") as found:
        assert found["edge_shards"] == 4
        for name, values in expected.items():
            assert_allclose(found[name], values, atol=1e-5 * np.abs(values).max(), err_msg=name)


def test_a_model_trained_on_four_devices_predicts_on_one(tmp_path):
    data, nodes = generate(nodes=200, edges=600, features=6, classes=2), tmp_path / "nodes.csv"
    pd.DataFrame(data.features).add_prefix("x").assign(y=data.labels).to_csv(nodes, index=False)
    on_four_devices(
        "-c", SHORT_TRAINING, "train", "--nodes", nodes, "--label", "y", "--out", tmp_path / "model"
    )
    stored = pd.read_csv(tmp_path / "model" / "predictions.csv")
    assert_allclose(
        rj.predict(tmp_path / "model", nodes).probability_1, stored.probability_1, atol=1e-5
    )
