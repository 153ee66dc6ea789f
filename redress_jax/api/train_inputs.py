"""The people that training is about. Whatever can be refused is refused before the first search."""

from collections.abc import Mapping
from typing import Any

from redress_jax.analysis.groups import check_group_count
from redress_jax.checks import check_choice
from redress_jax.errors import InputError
from redress_jax.fit.task import Task
from redress_jax.inputs import graphs
from redress_jax.inputs.people import Columns, People, people_of_edges, read_people
from redress_jax.inputs.similarity import OracleChoice
from redress_jax.keywords import gather
from redress_jax.models.network import choose_network
from redress_jax.tables.table import ReadOptions
from redress_jax.tasks import TASKS


def task_type(label: Any) -> type[Task]:
    return next(task for task in TASKS.values() if task.serves(label))


def read_training_people(keywords: Mapping[str, Any], choice: OracleChoice) -> People:
    """With their labels and edges, but no features yet."""
    nodes, edges = keywords["nodes"], keywords["edges"]
    edge_columns = {"weight": keywords["edge_weight"], "time": keywords["edge_time"]}
    columns, reading = gather(Columns, keywords), gather(ReadOptions, keywords)
    _check_options(keywords, columns)
    if nodes is None:
        _check_without_nodes(columns, choice)
        people = people_of_edges(edges, reading, **edge_columns)
    else:
        people = read_people(nodes, columns, reading)
    graphs.check_size(len(people), has_edges=edges is not None)
    _check_roles(people, keywords["favourable"])
    return people if nodes is None or edges is None else people.with_edges(edges, **edge_columns)


def _check_options(keywords: Mapping[str, Any], columns: Columns) -> None:
    has_edges = keywords["edges"] is not None
    for keyword in ("edge_weight", "edge_time"):
        if not has_edges and keywords[keyword] is not None:
            raise InputError(f"`{keyword}` needs `edges`.")
    if columns.label is None and not has_edges:
        raise InputError("Pass `label` to classify people, or `edges` alone to predict links.")
    if columns.label is None and columns.split is not None:
        raise InputError("`split` needs `label`: link prediction holds out edges, not people.")
    if columns.label is not None and keywords["edge_time"] is not None:
        raise InputError("`edge_time` is for predicting links over time: leave out `label`.")
    task = task_type(columns.label)
    choose_network(keywords["backbone"] or "sage", task.level)
    if keywords["utility"] is not None:
        check_choice("utility", keywords["utility"], task.measures)


def _check_without_nodes(columns: Columns, choice: OracleChoice) -> None:
    if given := [f"`{name}`" for name, value in vars(columns).items() if value is not None]:
        raise InputError(f"Pass `nodes`, the table of people, with {' and '.join(given)}.")
    if choice.kind == "custom":
        raise InputError("An `oracle` object needs `nodes`, to say who each of its rows is.")


def _check_roles(people: People, favourable: str | None) -> None:
    if people.groups is not None:
        check_group_count(len(people.groups.names))
    if favourable not in (None, "high", "low"):
        raise InputError(f"`favourable` is 'high' or 'low', not {favourable!r}.")
    if favourable and (people.labels is None or len(people.labels.names) != 2):
        raise InputError("`favourable` needs a `label` with two classes.")
