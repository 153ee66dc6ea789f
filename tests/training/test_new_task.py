"""A new task is one class, and one line in `TASKS`."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import redress_jax as rj
from generated_people import FEATURES, SIGNAL, SIZE
from redress_jax.metrics.utility import Utility
from redress_jax.training.tasks import TASKS
from redress_jax.training.tasks.regression import Regression


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PinballLoss:
    nodes: jax.Array
    targets: jax.Array

    def __call__(self, outputs, key):
        return pinball(self.targets - outputs[self.nodes, 0]).mean()


def pinball(errors):
    return 0.9 * errors - errors * (errors < 0)


class UpperDecile(Regression):
    """Predicts the amount that nine in ten such people stay below."""

    def loss(self):
        return PinballLoss(jnp.array(nodes := self.parts["train"]), jnp.array(self.targets[nodes]))

    def utility(self, outputs, part):
        nodes = self.labelled(part)
        return Utility.mean_of(1 - pinball(self.targets[nodes] - outputs[nodes, 0]))


@pytest.mark.usefixtures("brief_training")
def test_train_and_predict_reach_it(monkeypatch, tmp_path):
    monkeypatch.setitem(TASKS, "upper-decile", UpperDecile)
    amounts = SIGNAL + 2 * np.random.default_rng(1).normal(size=SIZE)
    result = rj.train(FEATURES, label=amounts, task="upper-decile", out=tmp_path)
    found = rj.predict(tmp_path, FEATURES).prediction
    assert_allclose(found, result.predictions.prediction)
    assert np.mean(amounts < found) == pytest.approx(0.9, abs=0.07)
    assert result.training["fair_epochs"] and "report.html" in {p.name for p in tmp_path.iterdir()}
