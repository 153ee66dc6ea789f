"""An accelerator's dense layout: it gives a CPU's values, and its work is in matrix products."""

import re
from dataclasses import replace

import jax
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from lowering import assert_suits_accelerators, gathered_elements, lowered
from redress_jax.benchmark.generated import generate
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer
from redress_jax.core import builders, layout
from redress_jax.core.sparse import SparseRows
from redress_jax.training.baselines import InformTerm
from redress_jax.training.step import Objective, initial_state, step
from redress_jax.training.terms import RedressTerm

K = 10


def pretend_accelerator(monkeypatch):
    for module in (layout, builders):
        monkeypatch.setattr(module, "is_accelerator", lambda: True)


def with_words(data, words, per_node, name="generated"):
    shape = (len(data.labels), words)
    rng = np.random.default_rng(0)
    counts = sp.random_array(shape, density=per_node / words, format="csr", rng=rng, dtype="f")
    return replace(data, features=counts, name=name)


def fair_step(data, task, backbone, make_term=RedressTerm):
    """The arguments of the paper's fair step, with the oracle on the nodes that it has there."""
    trainer = Trainer(Trial(PreparedDataset(data, task), 0), backbone, "cosine")
    scope = trainer.trial.scope("cosine", "train", K)
    return trainer.problem, Objective(trainer.task.loss(), make_term(scope)), scope


def has_sparse_parts(tree):
    parts = jax.tree.leaves(tree, is_leaf=lambda part: isinstance(part, SparseRows))
    return any(isinstance(part, SparseRows) for part in parts)


def losses_and_gradients(problem, objective):
    state = initial_state(problem, objective.optimiser, 0)
    state, losses = step(problem, objective, state, 0.01, 1.0)
    # After one step, Adam's first moment is a tenth of the gradient.
    return jax.device_get([*losses, *jax.tree.leaves(state.optimiser[1][0].mu)])


@pytest.mark.parametrize(
    ("task", "backbone", "make_term"),
    [
        ("node", "sgc", RedressTerm),
        ("node", "peer", lambda scope: InformTerm.from_scope(scope, 203)),
        ("link", "gcn", RedressTerm),
    ],
)
def test_both_layouts_give_the_same_losses_and_gradients(monkeypatch, task, backbone, make_term):
    data = generate(nodes=203, edges=900, features=8)
    if task == "node":
        data = with_words(data, words=400, per_node=12)
    on_cpu = fair_step(data, task, backbone, make_term)[:2]
    pretend_accelerator(monkeypatch)
    on_accelerator = fair_step(data, task, backbone, make_term)[:2]

    assert has_sparse_parts(on_cpu) and not has_sparse_parts(on_accelerator)
    expected = losses_and_gradients(*on_cpu)
    for found, truth in zip(losses_and_gradients(*on_accelerator), expected, strict=True):
        assert_allclose(found, truth, rtol=0, atol=2e-5 * np.abs(truth).max())


def test_a_graph_that_does_not_fit_stays_sparse(monkeypatch):
    pretend_accelerator(monkeypatch)
    monkeypatch.setattr(layout, "MAX_DENSE_NUMBERS", 200 * 200)
    data = with_words(generate(nodes=203, edges=900, features=8), words=400, per_node=12)
    problem = fair_step(data, "node", "sgc")[0]
    assert has_sparse_parts(problem.inputs.nodes) and has_sparse_parts(problem.inputs.edges)


def like_cs():
    """Coauthor CS's nodes, edges, classes and split. It has fewer words, which cost memory."""
    return with_words(generate(18_333, 81_894, 8, 15), words=1500, per_node=60, name="cs")


def like_facebook():
    return generate(4039, 88_234, 200)


@pytest.mark.parametrize(
    ("make", "task", "backbone", "outputs"),
    [(like_cs, "node", "sgc", 15), (like_facebook, "link", "gcn", 32)],
)
def test_on_a_tpu_a_fair_step_gathers_little(monkeypatch, make, task, backbone, outputs):
    data = make()

    def program():
        problem, objective, scope = fair_step(data, task, backbone)
        state = jax.eval_shape(initial_state, problem, objective.optimiser, 0)
        return lowered("tpu", step, problem, objective, state, 0.01, 1.0), scope.size

    pretend_accelerator(monkeypatch)
    text, ranked = program()
    assert_suits_accelerators(text)
    assert not re.search(r"stablehlo\.while.*xf32>", text)  # Only random numbers come from a loop.
    edges = data.adjacency.nnz if task == "link" else 0
    allowed = 4 * ranked * K * outputs + edges
    assert gathered_elements(text) <= allowed
    assert text.count("stablehlo.dot_general") >= 4

    monkeypatch.undo()
    assert gathered_elements(program()[0]) > 3 * allowed
