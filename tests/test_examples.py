"""The scripts in examples/ run, and do what they say."""

import json
import runpy
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import jax
import pytest

import redress_jax as rj
from benchmarks import cases

pytestmark = [pytest.mark.usefixtures("brief_training"), pytest.mark.optimised, pytest.mark.slow]


EXAMPLES = Path(__file__).parents[1] / "examples"


def experiment(name, *arguments):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["experiment"](*arguments)


@pytest.fixture(autouse=True)
def default_rank_promotion():
    with jax.numpy_rank_promotion("allow"):
        yield


def test_an_nnx_gcn_gains_fairness_for_little_accuracy():
    (accuracy, ndcg), (fair_accuracy, fair_ndcg) = experiment("nnx_steering", "generated", 0)
    assert fair_ndcg > ndcg + 0.15 and fair_accuracy > accuracy - 0.025


def test_minibatches_gain_fairness():
    vanilla, steered = experiment("minibatches")
    assert steered["fairness"] > vanilla["fairness"] + 0.08
    assert steered["utility"] > vanilla["utility"] - 0.06


def test_a_researchers_own_backbone_and_method_are_compared():
    found = experiment("own_parts").set_index("method")
    assert list(found.index) == ["plus", "pull"] and found.chosen_fair_epochs.all()
    assert (found.disagreement < found.reference_disagreement).all()
    assert (found.utility > 0.9).all()


def test_the_paper_s_loop_on_the_public_core_gets_what_run_gets():
    ours = experiment("paper")
    for run in rj.compare(recipe="paper").itertuples():
        assert ours[run.method]["accuracy"] == pytest.approx(run.utility, abs=0.01)
        assert ours[run.method]["ndcg"] == pytest.approx(run.ndcg, abs=0.015)
    assert ours["redress"]["ndcg"] > ours["vanilla"]["ndcg"] + 0.1


def test_peer_loss_makes_a_recommender_s_lists_more_alike():
    names = runpy.run_path(str(EXAMPLES / "recommender.py"))
    settings = [(names["peer_loss"], 0.0), (names["peer_loss"], 3.0)]
    without, fair = names["experiment"](settings=settings).values()
    assert fair["overlap"] > without["overlap"] + 0.03


def test_the_notebook_runs_in_the_process_that_holds_the_device(tmp_path, monkeypatch):
    root, names = Path(__file__).parents[1], {}
    cells = json.loads((root / "examples" / "accelerator.ipynb").read_text())["cells"]
    settings, *code = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", sys.path.copy())
    monkeypatch.setattr("benchmarks.timing.ProcessPoolExecutor", None)
    monkeypatch.setattr("benchmarks.cases.loss", partial(cases.loss, nodes=300))
    exec(settings, names)
    names |= {"REPOSITORY": root, "CASES": ["loss", "devices"], "NODES": [300], "REPEATS": 1}
    if jax.default_backend() == "cpu":
        with pytest.raises(rj.InputError, match="JAX finds only 'cpu'"):
            exec("\n".join(code), names)
    exec("\n".join(code), names | {"DEVICE": jax.default_backend()})
    loss = json.loads((tmp_path / "runs" / "benchmark" / "loss.json").read_text())
    assert loss["device"]["count"] == jax.device_count()
    assert loss["figures"]["gradient_difference_from_jax"] < 1e-4


@pytest.mark.parametrize("jax_version", ["new", "old"])
def test_the_notebook_upgrades_a_plugin_with_jax_and_asks_for_a_restart(jax_version, monkeypatch):
    cells = json.loads((EXAMPLES / "accelerator.ipynb").read_text())["cells"]
    versions, asked = {"jax": jax_version, "libtpu": "old"}, []

    def pip(command, check):
        asked.append(command[-1])
        versions.update({"jax": "new", "redress_jax": "any"})

    def distributions():
        return [SimpleNamespace(name=name, version=each) for name, each in versions.items()]

    monkeypatch.setattr("subprocess.run", pip)
    monkeypatch.setattr("importlib.metadata.distributions", distributions)
    monkeypatch.setattr("sys.path", sys.path.copy())
    monkeypatch.delitem(sys.modules, "redress_jax")
    is_old = jax_version == "old"
    with pytest.raises(RuntimeError, match=r"Upgraded jax.*Restart") if is_old else nullcontext():
        exec("".join(cells[2]["source"]), {"REPOSITORY": "here"})
    assert asked == (["here", "jax[tpu]==new"] if is_old else ["here"])
