"""What there is to predict. A task owns its split, its loss, its utility and its guards."""

from redress_jax.fit.task import Task
from redress_jax.tasks.amounts import Amounts
from redress_jax.tasks.classes import Classes
from redress_jax.tasks.links import Links

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classes, Links, Amounts)}
# Those that the benchmark's graphs pose.
DATASET_TASKS: dict[str, type[Classes | Links]] = {"node": Classes, "link": Links}
