"""Each kind of training step, on a generated graph of any size."""

from functools import cached_property

import numpy as np
from scipy.special import softmax

import redress_jax as rj
from redress_jax.api.learners.batches import Batches
from redress_jax.api.learners.network_gaps import NetworkGaps
from redress_jax.benchmark.generated import generate
from redress_jax.core.losses import FOR_LOGITS
from redress_jax.metrics.predictions import DecisionRule, Predictions
from redress_jax.training.baselines import InformTerm
from redress_jax.training.fairness.classes import ImitationLoss, OnProbability
from redress_jax.training.fairness.decisions import DisagreementRatio, ShareTerm, SoftDecisions
from redress_jax.training.moves import repair_problem
from redress_jax.training.networks.network import choose_network
from redress_jax.training.networks.peer import OracleFeatures
from redress_jax.training.networks.sampled import HostGraph
from redress_jax.training.scope import Scope
from redress_jax.training.step import Objective, Problem
from redress_jax.training.tasks.classification import (
    Classification,
    LabelLoss,
)
from redress_jax.training.tasks.link_losses import EdgeRankingLoss, KeptScoresLoss, ListGapRatio
from redress_jax.training.tasks.links import split_links
from redress_jax.training.terms import PlusTerm, RedressTerm, Sum


class Steps:
    def __init__(self, nodes, edges, features, k):
        self.data = generate(nodes, edges, features, classes=2)
        self.scope = Scope(rj.cosine_oracle(self.data.features).prepare(k), k=k)
        self.size, self.k = nodes, k

    @cached_property
    def links(self):
        return split_links(self.data.adjacency, np.random.default_rng(0))

    def network(self, task, backbone, term=None):
        data = self.data
        if task == "node":
            adjacency, loss = data.adjacency, LabelLoss.of(np.arange(self.size // 3), data.labels)
        else:
            adjacency, loss = self.links.adjacency, self.links.loss()
        network = choose_network(backbone, {"node": "probabilities", "link": "embedding"}[task], 2)
        view = OracleFeatures(adjacency, data.features, lambda: adjacency)
        graph = network.graph(data.features, adjacency, oracle=view)
        return Problem(network, graph), Objective(loss, term)

    def some(self, count):
        nodes = np.arange(min(count, self.size), dtype=np.int32)
        return Scope(self.scope.oracle.prepare(self.k, nodes), nodes, k=self.k)

    def on_decisions(self):
        soft, ones = SoftDecisions(1.0, 0.0), np.ones((2, 2), "f")
        terms = (
            OnProbability(PlusTerm(self.scope)),
            ImitationLoss(np.full((self.size, 2), 0.5), 1.0),
            DisagreementRatio(self.scope, soft),
            ShareTerm(soft, np.ones((2, self.size), "f"), ones, ones),
        )
        return Sum(terms)

    def batch(self):
        data, parts = self.data, {"train": np.arange(100), "validation": np.arange(100, self.size)}
        task = Classification(data.labels, data.labels, parts, "accuracy", ("0", "1"))
        graph = HostGraph(data.features, data.adjacency)
        gaps = NetworkGaps(task, [], DecisionRule(), None)
        setup = Batches(graph, graph.node_tables(), task, self.scope, 0, gaps, 1.0, 0.01).setup
        term = DisagreementRatio(setup.scope, SoftDecisions(1.0, 0.0))
        return setup.problem, Objective(setup.task.loss(), term)

    def move(self, kind, width):
        given = Predictions(softmax(self.data.features[:, :3], axis=1)[:, :width], kind)
        return repair_problem(given, self.scope, 0.01)


STEPS = {
    "the paper's loss": lambda s: s.network("node", "sgc", RedressTerm(s.scope)),
    "the same on few nodes": lambda s: s.network("node", "sgc", RedressTerm(s.some(916))),
    "inform": lambda s: s.network("node", "gcn", InformTerm.from_scope(s.scope, s.size)),
    "gat": lambda s: s.network("node", "gat", OnProbability(PlusTerm(s.scope))),
    "decisions": lambda s: s.network("node", "sage", s.on_decisions()),
    "peer": lambda s: s.network("node", "peer", PlusTerm(s.scope, weights=FOR_LOGITS)),
    "jaccard": lambda s: s.network(
        "link", "gcn", RedressTerm(Scope(rj.jaccard_oracle(s.data.adjacency)), anchors=16)
    ),
    "offers": lambda s: s.network("link", "gat", ListGapRatio(s.scope)),
    "gae": lambda s: s.network(
        "link", "gae", KeptScoresLoss(s.data.features, np.ones(s.size, bool))
    ),
    "over time": lambda s: s.network(
        "link", "sage", PlusTerm(Scope.padded(rj.cosine_oracle(s.data.features), 100, s.k))
    ),
    "peer for links": lambda s: s.network(
        "link", "peer", EdgeRankingLoss.from_adjacency(s.data.adjacency, s.size, 0)
    ),
    "a batch": Steps.batch,
    "a move of scores": lambda s: s.move("score", 1),
    "a move of probabilities": lambda s: s.move("probabilities", 3),
}
