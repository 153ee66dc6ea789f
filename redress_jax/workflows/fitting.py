"""What training is asked for, as a problem and a goal for the budget search. No files here."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import jax
import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from redress_jax.analysis import peers
from redress_jax.core.oracles import Oracle, node_count
from redress_jax.data.cache import fingerprint
from redress_jax.errors import InputError
from redress_jax.learning import budget, devices, terms
from redress_jax.learning.backbones import make_backbone
from redress_jax.learning.graph import make_graph
from redress_jax.learning.link_task import LinkTask
from redress_jax.learning.node_task import WEIGHT_DECAY, NodeTask
from redress_jax.learning.plus import GapTerm, PlusTerm, judge
from redress_jax.learning.train import Loss, Problem, Progress
from redress_jax.workflows.two_classes import for_fair_epochs

METHODS = ("plus", "redress", "vanilla")
UTILITIES = ("accuracy", "auc")
# With fewer people who have a peer, a batch of anchors may hold none.
LEAST_SHARE_WITH_PEERS = 0.02
PEER_SAMPLE = 2048

Task = NodeTask | LinkTask


@dataclass(frozen=True)
class Settings:
    method: str = "plus"
    backbone: str = "sage"
    max_utility_drop: float = 1.0  # in points
    utility: str | None = None  # None for the task's own
    k: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"--method is one of {', '.join(METHODS)}, not {self.method!r}.")
        if self.utility not in (None, *UTILITIES):
            raise InputError(f"--utility is {' or '.join(UTILITIES)}, not {self.utility!r}.")
        drop = self.max_utility_drop
        if not (isinstance(drop, Real) and math.isfinite(drop) and 0 <= float(drop) <= 100):
            raise InputError(f"--max-utility-drop is from 0 to 100 points, not {drop!r}.")
        peers.check_whole("--k", self.k, 1, peers.MAX_K)
        peers.check_whole("--seed", self.seed, 0, 2**31 - 1)
        # NumPy's scalars would not go into JSON.
        for name, kind in (("max_utility_drop", float), ("k", int), ("seed", int)):
            object.__setattr__(self, name, kind(getattr(self, name)))

    @property
    def effort(self) -> budget.Effort:
        effort = budget.Effort()
        return effort._replace(fair_epochs=0) if self.method == "vanilla" else effort


def make_problem(
    task: Task, features: object, adjacency: sp.csr_array, backbone: str, classes: int
) -> Problem:
    """For links, `adjacency` must hold the training edges alone."""
    graph = make_graph(features, adjacency)
    if isinstance(task, LinkTask):
        return Problem(make_backbone("link", backbone), graph, task.loss())
    network = make_backbone("node", backbone, classes)
    return Problem(network, graph, task.loss(), weight_decay=WEIGHT_DECAY)


def make_scope(oracle: Oracle, k: int) -> tuple[terms.Scope, list[str]]:
    """Fairness among everybody, and notices. An oracle that gives too few peers is refused."""
    size = node_count(oracle)
    if size <= terms.MAX_FULL_BATCH:
        # The report asks for one peer more, to find ties.
        oracle = oracle.prepare(k + 1)
        peers.find_peers(oracle, peers.Scope(k))
        return terms.Scope(oracle, k=k), []
    share = peers.find_peers(oracle, peers.Scope(k, PEER_SAMPLE)).has_peer.mean()
    if share < LEAST_SHARE_WITH_PEERS:
        raise InputError(
            f"Only {share:.1%} of people have a peer under this oracle. Above "
            f"{terms.MAX_FULL_BATCH:,} people, training needs {LEAST_SHARE_WITH_PEERS:.0%}."
        )
    notice = (
        f"There are more than {terms.MAX_FULL_BATCH:,} people, so each step measures fairness on "
        "random anchors: a batch of people, each compared with everybody."
    )
    return terms.Scope(oracle, k=k), [notice]


def make_goal(task: Task, scope: terms.Scope, settings: Settings, classes: int) -> budget.Goal:
    term: Loss = GapTerm(scope) if classes == 2 else PlusTerm(scope)
    if settings.method == "redress":
        term = terms.RedressTerm(scope, anchors=terms.anchors_for(scope.size))
    fairness = judge(scope, _judged(task, scope), two_classes=classes == 2)
    return budget.Goal(
        term,
        lambda outputs: task.utility(outputs, "validation"),
        # By probabilities, as the report is: shifting logits would count as a gain otherwise.
        (lambda logits: fairness(softmax(logits, axis=1))) if classes > 2 else fairness,
        settings.max_utility_drop / 100,
        tethered=scope.members() if classes > 2 else None,
    )


def fit(
    problem: Problem,
    goal: budget.Goal,
    search: budget.Search,
    effort: budget.Effort,
    progress: Progress | None = None,
    on_check: Callable[[budget.Search], None] = lambda _: None,
) -> budget.Search:
    """Carry a fresh or stored search on to its end."""
    with devices.everywhere(problem) as problem:
        search = budget.finish_vanilla(problem, goal, search, effort, progress, on_check)
        if isinstance(goal.term, GapTerm):
            problem, goal = for_fair_epochs(problem, goal, search, effort)
        # On the host, so that what follows is not tied to these devices.
        return jax.device_get(budget.finish(problem, goal, search, effort, progress, on_check))


def run_key(task: Task, problem: Problem, goal: budget.Goal, settings: Settings) -> str:
    """A hash of all that a search depends on."""
    held_out = (
        (task.labels, task.parts) if isinstance(task, NodeTask) else (task.edges, task.non_edges)
    )
    arrays = map(np.asarray, jax.tree.leaves((problem, goal.term, held_out)))
    return fingerprint(settings, settings.effort, problem.model, *arrays)


def _judged(task: Task, scope: terms.Scope) -> np.ndarray | None:
    """The people whose treatment picks the checkpoint: those for validation, if they have peers."""
    validation = task.parts["validation"] if isinstance(task, NodeTask) else None
    if scope.oracle.ideal is None:
        return validation
    with_peers = np.flatnonzero(np.asarray(scope.oracle.ideal.scores)[:, 0] > 0)
    judged = with_peers if validation is None else np.intersect1d(with_peers, validation)
    return judged if len(judged) else with_peers
