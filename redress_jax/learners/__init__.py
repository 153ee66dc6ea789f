"""The ways in which `train` learns a model: a network, boosting, and links over time."""

from redress_jax.files.people.dataset import Dataset
from redress_jax.learners import boosting, network, over_time
from redress_jax.learners.plan import Learner, Plan


def choose_learner(people: Dataset, plan: Plan) -> Learner:
    if boosting.is_chosen(people, plan):
        return boosting.learn
    return network.learn if plan.timing.edge_time is None else over_time.learn
